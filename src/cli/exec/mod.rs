//! `loadwatch exec` runs a loader, and leaves a record of how it ended for the agent. Whatever goes wrong in loadwatch,
//! the loader still runs, and its output and exit code are passed on. Only `--guard` can hold it back, and only for a
//! fault that it has seen.

mod guard;
mod present;
mod record;
mod relay;

use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};

use super::flags::ConfigFlags;
use crate::base::time::Time;
use crate::cause::Reason;
use crate::config::{Config, SourceConfig};
use crate::evidence::spool::{ExecRecord, RunningMark};
use crate::ledger::StateDir;
use crate::platform::{self, Signal, Signals};
use crate::run::{Checksum, Report};
use guard::Refusal;
use relay::Relay;

#[derive(clap::Args)]
pub struct Args {
    /// The sync that the loader is a run of
    #[arg(long, value_name = "NAME")]
    sync: String,

    /// Do not start the loader, and exit 75, if a sync in its `depends_on` has failed or is overdue, or its `input` is
    /// missing, outside `min_rows` and `max_rows`, or stale
    #[arg(long)]
    guard: bool,

    /// The loader's command line
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,

    #[command(flatten)]
    config: ConfigFlags,
}

/// What a shell gives for a command that cannot be started.
const NOT_STARTED: i32 = 127;
/// `EX_TEMPFAIL`: it may well work if it is tried again later.
const REFUSED: i32 = 75;
/// What Java exits with when it is interrupted or asked to stop.
const STOPPED: [i32; 2] = [130, 143];

pub fn main(args: Args) -> i32 {
    let config = attempt(|| args.config.load());
    // Without the configuration there is still a state directory, from the flag or by default.
    let config = config.or_else(|| attempt(|| args.config.load_file(None))).map(Arc::new);
    let running = config.as_ref().and_then(|config| {
        attempt(|| {
            let spool = StateDir::new(config.state_dir()?).spool();
            RunningMark::create(&spool, &args.sync, Time::now())
                .with_context(|| format!("cannot write to {}", spool.display()))
        })
    });
    if config.as_ref().is_some_and(|config| !config.syncs.is_empty() && config.sync(&args.sync).is_none()) {
        eprintln!(
            "loadwatch: no sync of the configuration is named `{}`, so only a found or renamed one can take this run",
            args.sync
        );
    }

    let verdict = if args.guard { run_guard(&args.sync, config.as_ref()) } else { Ok(None) };
    let (code, record) = match verdict {
        Ok(input_checksum) => run_loader(&args, config.as_deref(), input_checksum),
        Err(Refusal { reason, words }) => {
            eprintln!("loadwatch: `{}` is not started: {words}", args.sync);
            let report = Report { is_refusal: true, ..exit_report(&args.sync, Time::now(), REFUSED, Some(reason)) };
            (REFUSED, ExecRecord { report, ..ExecRecord::default() })
        }
    };
    if let Some((running, config)) = running.zip(config) {
        let is_upstream = config.syncs.iter().any(|sync| sync.depends_on.iter().any(|name| **name == *args.sync));
        if is_upstream {
            attempt(|| running.keep_as_last(&record.report).context("cannot record the run for the jobs downstream"));
        }
        attempt(|| running.finish(&record).context("cannot record the run"));
    }
    code
}

fn run_guard(sync: &str, config: Option<&Arc<Config>>) -> Result<Option<Checksum>, Refusal> {
    let check = || {
        let found = config.and_then(|config| Some((config, config.sync(sync)?)));
        let (config, sync) = found.context("--guard checks nothing without the sync's settings")?;
        Ok(guard::check(config, sync))
    };
    attempt(check).unwrap_or(Ok(None))
}

/// Gives the loader's exit code, and the record of its run.
fn run_loader(args: &Args, config: Option<&Config>, input_checksum: Option<Checksum>) -> (i32, ExecRecord) {
    let (started, source) = (Time::now(), config.and_then(|config| source_of(config, &args.sync)));
    // Unlike cmd, `Command` does not look in the working folder, where a task often has its `process.bat`.
    let program = Path::new(&args.command[0]);
    let program = if cfg!(windows) && program.is_file() { Path::new(".").join(program) } else { program.into() };
    let new_command = || {
        let mut command = Command::new(&program);
        command.args(&args.command[1..]);
        command
    };
    let mut command = new_command();
    let relays = attempt(|| Ok(Relay::attach(&mut command, source.map(|source| source.zone()).unwrap_or_default())?));
    // The command is dropped here, so that only the loader holds its ends of the pipes.
    let child = if relays.is_some() { command } else { new_command() }.spawn();
    let (code, failure) = match child.and_then(wait) {
        Ok(0) => (0, None),
        Ok(code) if STOPPED.contains(&code) => (code, Some(Reason::Cancelled)),
        Ok(code) => (code, Some(Reason::Unknown)),
        Err(error) => {
            eprintln!("loadwatch: cannot run {}: {error}", args.command[0].display());
            (NOT_STARTED, Some(Reason::Setup))
        }
    };

    let exit = Report { input_checksum, ..exit_report(&args.sync, started, code, failure) };
    let consoles: Vec<_> = relays.into_iter().flatten().map(Relay::finish).collect();
    let record = attempt(|| Ok(record::with_consoles(exit.clone(), consoles.into_iter())));
    let mut record = record.unwrap_or(ExecRecord { report: exit, ..ExecRecord::default() });
    if let Some(config) = config {
        record.runs = attempt(|| record::fixed_runs(config, &args.sync, started, &record)).unwrap_or_default();
    }
    (code, record)
}

fn source_of(config: &Config, sync: &str) -> Option<SourceConfig> {
    config.sources().into_iter().find(|source| source.syncs.iter().any(|own| *own.name == *sync))
}

/// Of a command that has just ended.
fn exit_report(sync: &str, started: Time, code: i32, failure: Option<Reason>) -> Report {
    Report {
        sync: Some(sync.into()),
        started: Some(started),
        ended: Time::now(),
        failure,
        exit_code: Some(code),
        parent: std::env::var("TRACEPARENT").ok(),
        ..Report::default()
    }
}

/// Does `work` on another thread, and gives up on it after `limit`, since a share can hang.
fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let (sender, result) = std::sync::mpsc::channel();
    std::thread::Builder::new().spawn(move || _ = sender.send(work()))?;
    result.recv_timeout(limit).context("no answer came in time")?
}

/// Does a part of loadwatch's own work, and only warns if that fails.
fn attempt<T>(work: impl FnOnce() -> anyhow::Result<T>) -> Option<T> {
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("it has panicked")));
    result.inspect_err(|error| eprintln!("loadwatch: {error:#}; the loader is not affected")).ok()
}

/// Waits for the loader. A request to stop is passed on to it, so that its end is still recorded.
fn wait(mut child: Child) -> std::io::Result<i32> {
    let id = child.id();
    attempt(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut signals = runtime.block_on(async { Signals::listen() })?;
        let forward = async move {
            loop {
                if signals.next().await == Signal::Stop {
                    platform::ask_to_stop(id);
                }
            }
        };
        Ok(std::thread::Builder::new().spawn(move || runtime.block_on(forward))?)
    });
    child.wait().map(platform::exit_code)
}
