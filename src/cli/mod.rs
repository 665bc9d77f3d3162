//! The command line: a file for each command, and a few for what they share.

mod archive;
mod check;
mod demo;
mod exec;
mod flags;
mod init;
mod logging;
mod otlp;
mod output;
mod overwrite;
mod password;
mod progress;
mod prometheus;
mod recount;
mod run;
mod scan;
mod setup;
mod status;
mod triage;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Watches the result files of Salesforce loaders, and reports whether data is flowing.
#[derive(Parser)]
#[command(name = "loadwatch", version, max_term_width = 110, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "Start with `loadwatch scan FOLDER`, or without a loader at hand, `loadwatch demo`.

Exit codes: 0, all is well. 1, scan found a run that went wrong, status a sync that needs attention, or find found nothing. 2, the command could not do \
its job.";

#[derive(Subcommand)]
enum Command {
    /// Watch folders, and serve metrics and a status page
    Run(run::Args),
    /// Show how each sync of the running agent stands
    Status(status::Args),
    /// Read result files once, and list their runs, totals and causes
    Scan(scan::Args),
    /// Print a configuration made from process-conf.xml, or from what a folder holds
    Init(init::Args),
    /// Validate the configuration, and show what each sync matches and when it is due, or test the way of its alerts
    Check(check::Args),
    /// Sort the counted runs again, after `columns` or patterns were corrected
    Recount(recount::Args),
    /// Run a loader, and record its start, end and exit code
    Exec(exec::Args),
    /// Archive and prune once, as the agent does by itself
    Archive(archive::Args),
    #[command(flatten)]
    Triage(triage::Command),
    /// Make a user for the status page, to put in --web.config.file
    Password(password::Args),
    /// Write believable loader files, healthy and sick, and watch them
    Demo(demo::Args),
    #[command(flatten)]
    Setup(setup::Command),
}

/// What a command that ran to its end has found, which decides between the exit codes 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Fine,
    Trouble,
}

fn run_command() -> anyhow::Result<Status> {
    let mut definition = Cli::command();
    let given = definition.get_matches_mut();
    let cli = Cli::from_arg_matches(&given).unwrap_or_else(|error| error.format(&mut definition).exit());
    if let Some((name, given)) = given.subcommand()
        && let Some(command) = definition.find_subcommand(name)
    {
        overwrite::check(command, given)?;
    }
    match cli.command {
        Command::Run(args) => run::main(args),
        Command::Status(args) => status::main(args),
        Command::Recount(args) => recount::main(args),
        Command::Scan(args) => scan::main(args),
        Command::Init(args) => init::main(args),
        Command::Check(args) => check::main(args),
        Command::Exec(args) => std::process::exit(exec::main(args)),
        Command::Archive(args) => archive::main(args),
        Command::Triage(command) => triage::main(command),
        Command::Password(args) => password::main(args),
        Command::Demo(args) => demo::main(args),
        Command::Setup(command) => setup::main(command),
    }
}

pub fn main() -> ExitCode {
    match run_command() {
        Ok(Status::Fine) => ExitCode::SUCCESS,
        Ok(Status::Trouble) => ExitCode::from(1),
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("loadwatch: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Whether the output's reader has closed the pipe, as `head` does. That is no error.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let of_json = || cause.downcast_ref::<serde_json::Error>()?.io_error_kind();
        cause.downcast_ref::<std::io::Error>().map(std::io::Error::kind).or_else(of_json) == Some(ErrorKind::BrokenPipe)
    })
}
