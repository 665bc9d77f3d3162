//! The folder in which `exec` leaves word for the agent, which may be down at the time.
//!
//! While the loader runs, `exec` holds a lock on an empty `<sync>-<start>-<pid>.run`. When it ends, `exec` renames
//! a finished `.json` into place. The agent deletes that only after it has stored it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::platform;
use crate::run::{Report, Run};
use crate::time::{MINUTE, Time};

const MAX_LETTER: u64 = 16 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Letter {
    pub report: Report,
    /// The fixed-name runs as the loader left them, since the next may overwrite them before the agent looks.
    pub runs: Vec<Run>,
}

/// The mark of a loader that is running.
pub struct Running {
    path: PathBuf,
    _lock: File,
}

fn prefix(sync: &str) -> String {
    format!("{:016x}-", xxh3_64(sync.as_bytes()))
}

impl Running {
    pub fn start(spool: &Path, sync: &str, started: Time) -> io::Result<Self> {
        platform::create_private_dir(spool)?;
        let path = spool.join(format!("{}{}-{}.run", prefix(sync), started.0, std::process::id()));
        let lock = platform::create_for_group(&path)?;
        lock.lock()?;
        Ok(Running { path, _lock: lock })
    }

    pub fn finish(self, letter: &Letter) -> io::Result<()> {
        let draft = self.path.with_extension("tmp");
        let mut file = platform::create_for_group(&draft)?;
        file.write_all(&serde_json::to_vec(letter)?)?;
        file.sync_all()?;
        fs::rename(draft, self.path.with_extension("json"))?;
        fs::remove_file(&self.path)
    }
}

/// What is in the spool for some syncs.
#[derive(Default)]
pub struct Post {
    /// Each loader that is running: its sync and its start.
    pub running: Vec<(String, Time)>,
    /// The names of the letters, the oldest of each sync first.
    pub letters: Vec<String>,
}

pub fn look<'a>(spool: &Path, syncs: impl Iterator<Item = &'a str> + Clone, now: Time) -> Post {
    let mut post = Post::default();
    // The loader's user may write here, and is not trusted with anything but small plain files.
    let is_plain =
        |item: &fs::DirEntry| item.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_LETTER);
    for item in fs::read_dir(spool).into_iter().flatten().flatten() {
        let name = item.file_name().to_string_lossy().into_owned();
        let Some((sync, rest)) = syncs.clone().find_map(|sync| Some((sync, name.strip_prefix(&prefix(sync))?))) else {
            continue;
        };
        let started = Time(rest.split('-').next().and_then(|start| start.parse().ok()).unwrap_or_default());
        if !is_plain(&item) {
            continue;
        }
        let is_held = || {
            File::open(item.path()).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
        };
        if name.ends_with(".json") {
            post.letters.push(name);
        } else if name.ends_with(".run") && is_held() {
            post.running.push((sync.into(), started));
        } else if name.ends_with(".run") && now.since(started) > MINUTE {
            // `exec` was killed. The loader may have lived on, so this says nothing of the run.
            let _ = fs::remove_file(item.path());
        }
    }
    post.letters.sort();
    post
}

pub fn read(spool: &Path, name: &str) -> io::Result<Letter> {
    Ok(serde_json::from_slice(&fs::read(spool.join(name))?)?)
}
