//! The state directory, and the locks that keep two processes from counting into one ledger.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::Ledger;
use crate::base::time::Time;
use crate::platform;

const LEDGER: &str = "ledger.sqlite";
const AGENT_LOCK: &str = "agent.lock";
const COUNTING_LOCK: &str = "counting.lock";

#[derive(Clone, Debug)]
pub struct StateDir(PathBuf);

impl StateDir {
    pub fn new(path: &Path) -> Self {
        StateDir(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Where `exec` leaves its reports for the agent.
    pub fn spool(&self) -> PathBuf {
        self.0.join("exec")
    }

    /// Where the agent keeps the index of archives.
    pub fn index(&self) -> PathBuf {
        self.0.join("index")
    }

    fn ledger_file(&self) -> PathBuf {
        self.0.join(LEDGER)
    }

    pub fn has_ledger(&self) -> bool {
        self.ledger_file().exists()
    }

    /// Whether a path is that of the ledger, one of SQLite's files beside it, a lock, or in the spool or the index.
    pub fn owns(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_own_name = name.starts_with(LEDGER) || [AGENT_LOCK, COUNTING_LOCK].contains(&&*name);
        is_own_name && path.parent() == Some(&self.0)
            || path.starts_with(self.spool())
            || path.starts_with(self.index())
    }

    /// Opens the ledger, and makes it and the directory if need be.
    pub fn ledger(&self) -> anyhow::Result<Ledger> {
        self.create()?;
        Ledger::open(&self.ledger_file())
    }

    /// Opens the ledger if there is one, and makes nothing.
    pub fn existing_ledger(&self) -> anyhow::Result<Option<Ledger>> {
        Ledger::open_existing(&self.ledger_file())
    }

    /// The locks that an agent holds for its life. It waits for a command that is counting, but not for an agent.
    pub fn lock_for_agent(&self) -> anyhow::Result<[File; 2]> {
        let Some(agent) = self.try_lock(AGENT_LOCK)? else {
            bail!("another agent is using {}: stop it, or give this one its own --state.dir", self.0.display());
        };
        let counting = self.lock_file(COUNTING_LOCK)?;
        counting.lock().context("cannot lock the state directory")?;
        Ok([agent, dated_now(counting)])
    }

    /// The right to count, for a command. `None` while an agent or another command has it.
    pub fn try_lock_for_counting(&self) -> anyhow::Result<Option<File>> {
        Ok(self.try_lock(COUNTING_LOCK)?.map(dated_now))
    }

    /// Whether an agent or a command has the right to count now. It makes nothing.
    pub fn is_counting(&self) -> anyhow::Result<bool> {
        let denied =
            || format!("cannot read {}: run this as an administrator, or as the agent's user", self.0.display());
        Ok(self.ledger_file().try_exists().with_context(denied)? && self.try_lock(COUNTING_LOCK)?.is_none())
    }

    /// When an agent or a command last took the right to count.
    pub fn counting_since(&self) -> Option<Time> {
        self.0.join(COUNTING_LOCK).metadata().and_then(|metadata| metadata.modified()).ok().map(Time::from)
    }

    fn try_lock(&self, name: &str) -> anyhow::Result<Option<File>> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context("cannot lock the state directory"),
        }
    }

    fn lock_file(&self, name: &str) -> anyhow::Result<File> {
        self.create()?;
        platform::private_file().create(true).write(true).open(self.0.join(name)).with_context(|| self.cannot_write())
    }

    fn create(&self) -> anyhow::Result<()> {
        platform::create_private_dir(&self.0).with_context(|| self.cannot_write())
    }

    fn cannot_write(&self) -> String {
        format!("cannot write to the state directory {} (give another with --state.dir)", self.0.display())
    }
}

/// The time of the counting lock is what [`StateDir::counting_since`] gives. A failure to set it must not stop an agent.
fn dated_now(lock: File) -> File {
    _ = lock.set_modified(std::time::SystemTime::now());
    lock
}
