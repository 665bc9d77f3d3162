//! mtail, the general log tailer, counting the same files with benches/peers/rows.mtail.

use std::fs;
use std::process::Command;

use anyhow::Result;

use crate::Bench;
use crate::agent::Server;
use crate::measure::{Cost, Counts, PEERS};

impl Bench<'_> {
    fn mtail_flags(&self) -> Vec<String> {
        let logs = format!("--logs={}/input/*.csv", self.dir.display());
        vec![format!("--progs={PEERS}/rows.mtail"), logs, format!("--log_dir={}", self.dir.display())]
    }

    /// Follows the folder `input`, polling as often as it does by default.
    pub fn mtail(&self) -> Result<Server> {
        Server::start(self.dir.join("mtail.log"), |address| {
            let mut command = Command::new("mtail");
            command.args(self.mtail_flags()).arg(format!("--address={}", address.ip()));
            command.arg(format!("--port={}", address.port()));
            command
        })
    }

    /// Reads the folder `input` from its start, once.
    pub fn mtail_once(&self) -> Result<(Cost, Counts)> {
        let once = ["--one_shot", "--one_shot_format=prometheus", "--address=127.0.0.1", "--port=0"].map(String::from);
        let cost = self.command("mtail", &[self.mtail_flags(), once.into()].concat())?;
        let scrape = fs::read_to_string(self.output())?;
        let count = |name| crate::agent::sum(&scrape, &format!("rows_{name}_total")).unwrap_or(0);
        Ok((cost, ["succeeded", "failed"].map(|name| (name.into(), count(name))).into()))
    }
}
