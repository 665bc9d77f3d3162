//! Runs a command to its end, and tells its time, its peak memory and what it printed.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::Bench;

pub const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers");

/// For each repeat that is asked for, a command gets this long. Slower ones vary less, and are timed fewer times.
const ENOUGH: Duration = Duration::from_millis(700);

/// A program's answer, such as rows by code.
pub type Counts = BTreeMap<String, u64>;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub time: Duration,
    /// The most bytes that were resident at once.
    pub memory: Option<u64>,
}

impl Cost {
    /// The median time (of two, the shorter) and the highest peak.
    pub fn typical(mut costs: Vec<Cost>) -> Cost {
        costs.sort_by_key(|cost| cost.time);
        Cost { time: costs[(costs.len() - 1) / 2].time, memory: costs.iter().filter_map(|cost| cost.memory).max() }
    }
}

/// Fails unless the peer counted something, and each of its counts is also loadwatch's.
pub fn agree(ours: &Counts, peer: &str, theirs: &Counts) -> Result<()> {
    let same = theirs.iter().all(|(name, count)| ours.get(name).unwrap_or(&0) == count);
    ensure!(same && theirs.values().any(|count| *count > 0), "loadwatch counted {ours:?}, and {peer} {theirs:?}");
    Ok(())
}

pub struct Peer {
    /// As the script has timed itself, so that starting Python and importing are not held against it.
    pub query: Cost,
    pub command: Cost,
    pub counts: Counts,
}

/// The last line that a Python peer prints.
#[derive(Deserialize)]
struct PeerAnswer {
    seconds: f64,
    counts: Counts,
}

impl Bench<'_> {
    /// The file that holds what the last command printed.
    pub fn output(&self) -> PathBuf {
        self.dir.join("output")
    }

    pub fn repeat(&self, mut once: impl FnMut() -> Result<Cost>) -> Result<Cost> {
        let (began, mut costs) = (Instant::now(), vec![once()?]);
        while costs.len() < self.options.repeats.into() && began.elapsed() < ENOUGH * self.options.repeats.into() {
            costs.push(once()?);
        }
        Ok(Cost::typical(costs))
    }

    /// Runs a command in the case's folder. Exit code 1 is no failure: it is how `scan` says that rows failed.
    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &[impl AsRef<OsStr>]) -> Result<Cost> {
        // A child's own peak starts at its parent's, so a small parent is put in between.
        let peak_file = self.dir.join("peak");
        let mut command = Command::new("time");
        command.args(["--quiet", "--format=%M", "--output"]).arg(&peak_file).arg(&program).args(arguments);
        command.current_dir(&self.dir).stdin(Stdio::null()).stdout(File::create(self.output())?);
        let began = Instant::now();
        let ended = command.output().context("cannot run GNU time: install it")?;
        let time = began.elapsed();
        let (name, errors) = (program.as_ref().display(), String::from_utf8_lossy(&ended.stderr));
        let printed = self.output().metadata()?.len() > 0;
        ensure!(ended.status.success() || (ended.status.code() == Some(1) && printed), "{name} failed: {errors}");
        let kibibytes: u64 = fs::read_to_string(peak_file)?.trim().parse()?;
        Ok(Cost { time, memory: Some(kibibytes * 1024) })
    }

    pub fn loadwatch(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Cost> {
        self.command(&self.options.program, arguments)
    }

    /// Times loadwatch and some scripts of benches/peers in turns, so that a slow spell of the machine falls on all.
    pub fn in_turns<const N: usize>(
        &self,
        ours: impl Fn() -> Result<Cost>,
        scripts: [&str; N],
        arguments: &[&str],
    ) -> Result<(Cost, [Peer; N])> {
        let (mut own, mut peers) = (Vec::new(), scripts.map(|_| (Vec::new(), Vec::new(), Counts::new())));
        for _ in 0..self.options.repeats {
            for (script, (queries, commands, counts)) in scripts.iter().zip(&mut peers) {
                let script = format!("{PEERS}/{script}");
                let cost = self.command(&self.options.python, &[&["-B", &script], arguments].concat())?;
                let answer: PeerAnswer = serde_json::from_slice(&fs::read(self.output())?)?;
                *counts = answer.counts;
                queries.push(Cost { time: Duration::from_secs_f64(answer.seconds), ..cost });
                commands.push(cost);
            }
            own.push(ours()?);
        }
        let peer = |(queries, commands, counts)| Peer {
            query: Cost::typical(queries),
            command: Cost::typical(commands),
            counts,
        };
        Ok((Cost::typical(own), peers.map(peer)))
    }

    /// Puts the inputs on the disk, so that writing them back does not slow whichever program is timed first.
    pub fn flush(&self) -> Result<()> {
        self.command("sync", &["--file-system", "."]).map(drop)
    }
}
