//! The runs and files that the reading commands work on: it lists sources and their archives, counts them once, and
//! opens the counted files again for their rows.

mod archived;
mod count;
mod counted;
pub mod file;
pub mod keys;
mod listing;
mod names;
mod zip_cache;
mod zips;

use crate::base::time::Time;
use crate::config::Config;
use crate::run::{Outcome, Run};
use crate::tracker::SyncView;
pub use count::{Count, recall_logged_codes, temporary_ledger};
pub use counted::RunFiles;
pub use listing::{SourceListing, Target};

pub struct ScannedRun {
    /// Its place among [`Scan::places`].
    pub place: usize,
    pub run: Run,
    pub sync: String,
    pub object: String,
    /// Absent while it is running.
    pub outcome: Option<Outcome>,
    pub succeeded: Option<u64>,
    pub failed: u64,
    pub time: Time,
}

pub struct Ignored {
    pub file: String,
    pub reason: String,
    /// It is named like a result, and could not be understood.
    pub is_unreadable: bool,
}

/// A [`Count`] with all its runs in memory.
#[derive(Default)]
pub struct Scan {
    pub places: Vec<SourceListing>,
    /// The oldest first.
    pub runs: Vec<ScannedRun>,
    pub ignored: Vec<Ignored>,
    pub syncs: Vec<SyncView>,
}

impl Scan {
    pub fn take(config: &Config, places: Vec<SourceListing>, now: Time) -> anyhow::Result<Self> {
        let (count, mut runs) = (Count::take(config, places, now)?, Vec::new());
        count.each_run(|run| {
            runs.push(run);
            Ok(())
        })?;
        Ok(Scan { runs, places: count.places, ignored: count.ignored, syncs: count.syncs })
    }

    /// The names of a run's input columns, read again from its files.
    pub fn columns(&self, run: &ScannedRun) -> Option<Vec<String>> {
        Some(RunFiles::of_scan(self, run).open(&[]).ok()?.pop()?.names)
    }
}
