//! Most runs are *regular*: a stamped pair that its loader finished. Such a run says nothing of any other, so a command
//! that does not need its rows keeps only its [`Outline`].

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::base::file::Stat;
use crate::base::time::{MINUTE, Time};
use crate::format::Claim;
use crate::run::{Outcome, Part, Run, RunSummary, Verdict};
use crate::syncs::Traits;

/// How many bits the hashes here have. That is five bytes in the index, and two of a million seldom collide.
const HASH_BITS: u32 = 35;

pub fn shorten(hash: u64) -> u64 {
    hash >> (64 - HASH_BITS)
}

/// What a file has in common with every copy of it that could be taken for a run: its stamp and role, or else its size
/// and time. Files that share a mark are always read together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mark(pub u64);

impl Mark {
    pub fn of(claim: &Claim, stat: Stat) -> Self {
        // A zip may keep times only to two seconds.
        let (time, seed) = match claim.identity.stamp() {
            Some(stamp) => (stamp.0, claim.role as u64),
            None => (stat.modified / 2_000_000_000, !stat.size),
        };
        Mark(shorten(xxh3_64_with_seed(&time.to_le_bytes(), seed)))
    }

    /// Those of a run's first and last file.
    pub fn of_run(run: &Run) -> Option<[Mark; 2]> {
        let ends = [run.parts.first()?, run.parts.last()?];
        Some(ends.map(|part| Mark::of(&part.claim, part.stat)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outline {
    /// A hash of all that tells its job from another. Runs of one kind differ only in their rows and times.
    pub kind: u64,
    pub marks: [Mark; 2],
    /// Those of its success file and its error file: see [`Outline::contents_of`].
    pub contents: [u64; 2],
    pub started: Time,
    pub finished: Time,
    pub outcome: Outcome,
    pub succeeded: u64,
    pub failed: u64,
    /// Its files were counted by this command, and were not left closed.
    pub was_read: bool,
}

impl Outline {
    /// `None` unless the run is regular.
    pub fn of(run: &Run) -> Option<Self> {
        let (verdict, [success, error]) = (run.verdict.as_ref()?, &run.parts[..]) else { return None };
        let is_loaders = |part: &Part| part.reading.quoted && part.reading.complaint().is_none() && !part.copied;
        let is_regular = run.stamp().is_some()
            && run.format().format().writes_file_pairs()
            && !matches!(verdict.outcome, Outcome::Fatal | Outcome::Interrupted)
            && run.parts.iter().all(is_loaders)
            && success.stat.time().distance(error.stat.time()) <= MINUTE;
        if !is_regular {
            return None;
        }
        Some(Outline {
            kind: kind(run),
            marks: Mark::of_run(run)?,
            contents: [success, error].map(Outline::contents_of),
            started: verdict.started?,
            finished: verdict.finished,
            outcome: verdict.outcome,
            succeeded: verdict.succeeded?,
            failed: verdict.failed,
            was_read: true,
        })
    }

    /// A hash of a file's bytes.
    pub fn contents_of(part: &Part) -> u64 {
        shorten(xxh3_64_with_seed(&part.reading.check.to_le_bytes(), part.stat.size))
    }

    pub fn summary(&self) -> RunSummary {
        let Outline { started, finished, outcome, succeeded, failed, .. } = *self;
        let (started, succeeded) = (Some(started), Some(succeeded));
        Verdict { outcome, reason: None, started, finished, succeeded, failed, history: true }.summary()
    }
}

fn kind(run: &Run) -> u64 {
    let of_part = |part: &'_ Part| {
        let (reading, tally) = (&part.reading, part.reading.tally());
        let claim = (part.claim.job.clone(), part.claim.sync.clone());
        (claim, reading.signature, tally.prefix.clone(), tally.actions.keys().next().copied())
    };
    let has_rows = run.parts.iter().any(|part| part.reading.tally().rows() > 0);
    let described = (Traits::of(run), Vec::from_iter(run.parts.iter().map(of_part)), has_rows);
    xxh3_64(&serde_json::to_vec(&described).unwrap_or_default())
}
