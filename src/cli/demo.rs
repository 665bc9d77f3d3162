//! `loadwatch demo`.

use std::path::PathBuf;

use anyhow::Context;

use super::flags::ConfigFlags;
use super::logging::LogFlags;
use super::{Status, run};
use crate::agent::Stopper;
use crate::demo::{Demo, TICK};
use crate::time::Time;
use crate::web;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the files: a new or empty folder, or an earlier demo's
    #[arg(value_name = "DIR", default_value = "loadwatch-demo")]
    dir: PathBuf,

    #[command(flatten)]
    web: web::Options,

    #[command(flatten)]
    log: LogFlags,
}

pub fn main(Args { dir, web, log }: Args) -> anyhow::Result<Status> {
    log.start(std::io::stderr);
    let mut demo =
        Demo::create(&dir, Time::now()).with_context(|| format!("cannot write the demo to {}", dir.display()))?;
    let config = ConfigFlags { config_file: Some(demo.config_file()), state_dir: Some(demo.state_dir()), settle: None };
    let stopper = Stopper::default();
    let writer = stopper.clone();
    std::thread::spawn(move || while writer.sleep(TICK) && demo.tick(Time::now()).is_ok() {});
    run::serve(run::Args { folders: Vec::new(), config, web, log }, stopper).map(|()| Status::Fine)
}
