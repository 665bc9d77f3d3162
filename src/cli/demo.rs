//! `loadwatch demo`: runs made-up loaders, and an agent that watches their files.

use std::panic::resume_unwind;
use std::path::PathBuf;
use std::{io, thread};

use anyhow::Context;

use super::flags::ConfigFlags;
use super::logging::LogFlags;
use super::{Status, run};
use crate::base::time::Time;
use crate::demo::{self, Demo, TICK};
use crate::status::Stopper;
use crate::web;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the files: a new or empty folder, or an earlier demo's
    #[arg(value_name = "DIR", default_value = "loadwatch-demo")]
    dir: PathBuf,

    /// Only write the tutorial's sample into a new or empty folder: 15 Data Loader jobs, their schedules and results
    #[arg(long)]
    sample: bool,

    #[command(flatten)]
    web: web::Options,

    #[command(flatten)]
    log: LogFlags,
}

pub fn main(Args { dir, sample, web, log }: Args) -> anyhow::Result<Status> {
    log.start(io::stderr);
    let cannot_write = || format!("cannot write the demo to {}", dir.display());
    if sample {
        demo::sample::write(&dir, Time::now()).with_context(cannot_write)?;
        tracing::info!("wrote 15 made-up Data Loader jobs, with two weeks of results, to {}", dir.display());
        return Ok(Status::Fine);
    }
    let mut demo = Demo::create(&dir, Time::now()).with_context(cannot_write)?;
    let config = ConfigFlags { config_file: Some(demo.config_file()), state_dir: Some(demo.state_dir()), settle: None };
    tracing::info!("wrote two weeks of synthetic runs to {}, and more will follow until Ctrl-C", dir.display());
    tracing::info!("to see every run: loadwatch scan --config.file \"{}\"", demo.config_file().display());

    let stopper = Stopper::default();
    thread::scope(|scope| {
        // A demo that cannot write would look like a dozen stalled syncs, so either side's end stops the other.
        let loaders = scope.spawn(|| {
            while stopper.sleep(TICK) {
                demo.tick(Time::now()).inspect_err(|_| stopper.stop())?;
            }
            demo.finish()
        });
        let served = run::serve(run::Args { folders: Vec::new(), config, web, log }, stopper.clone());
        stopper.stop();
        loaders.join().unwrap_or_else(|panic| resume_unwind(panic)).with_context(cannot_write)?;
        served.map(|()| Status::Fine)
    })
}
