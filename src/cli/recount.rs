//! `loadwatch recount`: sorts the stored runs again after the settings that match them were corrected. A running agent
//! is asked to do it, since only the process that counts may move runs.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::Status;
use super::flags::ConfigFlags;
use super::output::{self, count, number};
use crate::agent;
use crate::agent::requests::{self, Request};
use crate::base::time::Time;
use crate::config::Config;
use crate::ledger::{self, StateDir};
use crate::tracker::{self, Recount};

#[derive(clap::Args)]
#[command(after_help = "Acks, pauses and archives are kept, and no run is counted twice. The agent may be running.")]
pub struct Args {
    /// Folders, if `run` is given any
    #[arg(value_name = "DIR")]
    folders: Vec<std::path::PathBuf>,

    /// Say which runs would move, and move none
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    config: ConfigFlags,
}

pub fn main(args: Args) -> anyhow::Result<Status> {
    let config = args.config.load_with(&args.folders)?;
    let Recount { moves, unsorted, joined, files } = recount(&config, args.dry_run)?;
    let rows =
        moves.iter().flat_map(|(from, to)| to.iter().map(|(to, runs)| vec![number(*runs), from.clone(), to.clone()]));
    let (rows, mut out) = (rows.collect::<Vec<_>>(), output::stdout());
    if rows.is_empty() {
        writeln!(out, "No run needs to move.")?;
    } else {
        let heading = if args.dry_run { ">RUNS TO MOVE" } else { ">RUNS MOVED" };
        writeln!(out, "{}", output::table(&[heading, "FROM", "TO"], rows))?;
    }
    if unsorted > 0 {
        let runs = count(unsorted, "run");
        writeln!(out, "Left in place: {runs} of which too little is kept, or of a job that no longer runs.")?;
    }
    if joined > 0 {
        let verb = if args.dry_run { "would be" } else { "are now" };
        writeln!(out, "The two files of {} had been counted apart, and {verb} joined.", count(joined, "run"))?;
    }
    if files > 0 {
        let verb = if args.dry_run { "would" } else { "will" };
        writeln!(out, "The agent {verb} look again at {} that it had not taken for results.", count(files, "file"))?;
    }
    Ok(out.flush().map(|()| Status::Fine)?)
}

fn recount(config: &Config, is_dry: bool) -> anyhow::Result<Recount> {
    let state = StateDir::new(config.state_dir()?);
    let dir = state.path().display();
    let is_in_use = state.is_counting()? || state.has_ledger();
    ensure!(is_in_use, "nothing has been counted in {dir}: give the agent's --config.file or --state.dir");
    let now = Time::now();
    if is_dry {
        return tracker::recount(&state.ledger()?, config, true, now);
    }
    let Some(_counting) = state.try_lock_for_counting()? else {
        let answer = requests::ask(&state, Request::Recount)?.context("the agent has just stopped: try again")?;
        return Ok(serde_json::from_str(&answer)?);
    };
    let ledger = Arc::new(state.ledger()?);
    tracker::follow_config(&ledger, config, now, |_| {}).map_err(ledger::explain)?;
    agent::recount(&ledger, config, now)
}
