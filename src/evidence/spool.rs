//! The spool: the folder in which `exec` leaves its records for the agent, which may be down at the time.
//!
//! While the loader runs, `exec` holds a lock on an empty `<sync>-<start>-<pid>.run`. When it ends, `exec` renames
//! a finished `.json` into place. The agent deletes that only after it has stored it.
//!
//! For a sync that others depend on, `exec` also keeps its newest report in `<sync>-last`, which only `--guard` reads.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::base::time::{MINUTE, Time};
use crate::platform;
use crate::run::{Report, Run};

const MAX_RECORD_BYTES: u64 = 16 << 20;

/// What `exec` has seen of one command.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ExecRecord {
    /// The report on its exit, and on the last loader that it started.
    pub report: Report,
    /// The reports on the loaders that it started before that one, from its console.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Report>,
    /// The codes that its console has stated, by a hash of each message.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub codes: BTreeMap<u64, String>,
    /// The fixed-name runs as the loader left them, since the next may overwrite them before the agent looks.
    pub runs: Vec<Run>,
}

/// The mark of a loader that is running.
pub struct RunningMark {
    path: PathBuf,
    _lock: File,
}

fn prefix(sync: &str) -> String {
    format!("{:016x}-", xxh3_64(sync.as_bytes()))
}

fn last_name(sync: &str) -> String {
    prefix(sync) + "last"
}

impl RunningMark {
    pub fn create(spool: &Path, sync: &str, started: Time) -> io::Result<Self> {
        platform::create_private_dir(spool)?;
        let path = spool.join(format!("{}{}-{}.run", prefix(sync), started.0, std::process::id()));
        let lock = platform::create_for_group(&path)?;
        lock.lock()?;
        Ok(RunningMark { path, _lock: lock })
    }

    pub fn keep_as_last(&self, report: &Report) -> io::Result<()> {
        let name = last_name(report.sync.as_deref().unwrap_or_default());
        self.write(&self.path.with_file_name(name), report)
    }

    pub fn finish(self, record: &ExecRecord) -> io::Result<()> {
        self.write(&self.path.with_extension("json"), record)?;
        fs::remove_file(&self.path)
    }

    /// The file appears whole, or not at all.
    fn write(&self, path: &Path, contents: &impl Serialize) -> io::Result<()> {
        let draft = self.path.with_extension("tmp");
        let mut file = platform::create_for_group(&draft)?;
        file.write_all(&serde_json::to_vec(contents)?)?;
        file.sync_all()?;
        fs::rename(&draft, path).inspect_err(|_| _ = fs::remove_file(&draft))
    }
}

/// What is in the spool for some syncs.
pub struct SpoolListing {
    /// Each loader that is running: its sync and its start.
    pub running: Vec<(String, Time)>,
    /// The names of the records, the oldest of each sync first.
    pub records: Vec<String>,
}

pub fn list<'a>(spool: &Path, syncs: impl Iterator<Item = &'a str> + Clone, now: Time) -> SpoolListing {
    // The loader's user may write here, and is not trusted with anything but small plain files.
    let is_plain = |item: &fs::DirEntry| {
        item.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_RECORD_BYTES)
    };
    let ending_in = |ending: &'static str| {
        fs::read_dir(spool)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|item| {
                let name = item.file_name().into_string().ok().filter(|name| name.ends_with(ending))?;
                let sync = syncs.clone().find(|sync| name.starts_with(&prefix(sync)))?;
                is_plain(&item).then_some((sync, name))
            })
            .collect::<Vec<_>>()
    };
    let mut running = Vec::new();
    for (sync, name) in ending_in(".run") {
        let started = Time(name.split('-').nth(1).and_then(|start| start.parse().ok()).unwrap_or_default());
        let path = spool.join(name);
        if File::open(&path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))) {
            running.push((sync.into(), started));
        } else if now.since(started) > MINUTE {
            // `exec` was killed. The loader may have lived on, so this says nothing of the run.
            let _ = fs::remove_file(path);
        }
    }
    // Records are listed after marks. `exec` writes its record before it removes its mark, so none is missed as it ends.
    let mut records: Vec<_> = ending_in(".json").into_iter().map(|(_, name)| name).collect();
    records.sort();
    SpoolListing { running, records }
}

pub fn read(spool: &Path, name: &str) -> io::Result<ExecRecord> {
    Ok(serde_json::from_slice(&fs::read(spool.join(name))?)?)
}

/// What `exec` saw of a sync's newest run, whether or not the agent has taken the record. `listing` is of that sync alone.
pub fn last_report(spool: &Path, sync: &str, listing: &SpoolListing) -> Option<Report> {
    let waiting = listing.records.last().and_then(|name| read(spool, name).ok()).map(|record| record.report);
    let kept = fs::read(spool.join(last_name(sync))).ok().and_then(|json| serde_json::from_slice(&json).ok());
    waiting.into_iter().chain(kept).max_by_key(|report| report.ended)
}
