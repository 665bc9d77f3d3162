//! The benchmark: `cargo bench --bench speed -- [--scale 0.1] [CASE...]`.
//!
//! It writes its inputs with the demo's writer, runs the built program and its peers on them in turn, and prints a
//! Markdown table. A time is shown only if the peer's counts equal loadwatch's. It measures on Linux only.

mod agent;
mod cases;
mod collector;
mod inputs;
mod measure;
mod mtail;
mod report;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::cases::Case;

/// Times loadwatch beside its peers, and prints a Markdown table.
#[derive(Parser)]
#[command(name = "speed", bin_name = "cargo bench --bench speed --", after_help = cases::list())]
struct Options {
    /// The cases to run, each by its name or the start of it [default: all but the slow ones]
    cases: Vec<String>,
    /// Multiplies the size of every input. The targets are set for 1
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How often each command is timed, unless it takes seconds. The table has the median
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    repeats: u8,
    /// A Python that has polars and duckdb
    #[arg(long, env = "LOADWATCH_BENCH_PYTHON", default_value = "python3")]
    python: PathBuf,
    /// The loadwatch to time
    #[arg(long, default_value = env!("CARGO_BIN_EXE_loadwatch"))]
    program: PathBuf,
    /// Where inputs are written, on the disk to be measured. Each case removes its own
    #[arg(long, default_value = env!("CARGO_TARGET_TMPDIR"))]
    dir: PathBuf,
    /// Given by `cargo bench`, and not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

/// What a case works with: the options, and an empty folder of its own.
struct Bench<'a> {
    options: &'a Options,
    dir: PathBuf,
}

impl Bench<'_> {
    fn scaled(&self, size: u64) -> u64 {
        ((size as f64 * self.options.scale) as u64).max(1)
    }

    /// The folder `name`, emptied.
    fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.dir.join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// Writes the case's configuration, and gives the flags that name it and an empty state directory.
    fn configure(&self, configuration: &str) -> Result<Vec<String>> {
        let file = self.dir.join("loadwatch.toml");
        fs::write(&file, configuration)?;
        Ok(vec![
            format!("--config.file={}", file.display()),
            format!("--state.dir={}", self.folder("state")?.display()),
        ])
    }
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if !options.bench {
        eprintln!("Run the benchmark with `cargo bench --bench speed`.");
        return Ok(ExitCode::SUCCESS);
    }
    ensure!(cfg!(target_os = "linux"), "the benchmark reads /proc, so it runs on Linux only");
    let chosen = cases::choose(&options.cases)?;
    let mut status = ExitCode::SUCCESS;
    println!("{}", report::HEADING);
    for case in chosen {
        let began = Instant::now();
        match run(case, &options) {
            Ok(rows) => rows.iter().for_each(|row| println!("| `{}` {row}", case.name)),
            Err(error) => {
                eprintln!("{} failed: {error:#}", case.name);
                status = ExitCode::FAILURE;
            }
        }
        eprintln!("{} took {:.0?}", case.name, began.elapsed());
    }
    Ok(status)
}

fn run(case: &Case, options: &Options) -> Result<Vec<report::Row>> {
    let dir = tempfile::tempdir_in(&options.dir).with_context(|| format!("cannot use {}", options.dir.display()))?;
    (case.run)(&Bench { options, dir: dir.path().canonicalize()? })
}
