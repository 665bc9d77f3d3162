//! Why `retry` leaves a failed row out, and how many rows each reason has. Each failed row is counted exactly once, so
//! the counts and the written rows add up to the failed rows that were read.

use std::collections::BTreeMap;

use crate::triage::timeline::Gap;

/// Where several hold, the first counts. Those that show that a row needs no retry come before those that only doubt it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LeftOut {
    /// The same values have loaded since.
    Loaded,
    /// A later run has loaded its key with other values.
    Replaced,
    FailedInLaterRun,
    FailedLaterInRun,
    AfterUntil,
    Filtered,
    /// Its file has been saved again by something other than the loader.
    Altered,
    /// Its key also loaded in the same run, with other values.
    AlsoLoadedInRun,
    /// Its key has another result in a run that may have come before or after.
    Unordered,
    /// Its key has since loaded in a run that may be of another job.
    Contested,
    /// A run that may be later does not show all its results.
    Gap(Gap),
    /// There is no key by which to find it in a run that may be later.
    NoKey,
    /// It would delete a record of another object than its job's.
    OtherObject,
    /// It has more or fewer cells than there are columns.
    Misshapen,
    /// The loader has written over one of its cells.
    Overwritten,
    /// It would have to be converted from a charset that is only guessed.
    UnknownCharset,
    /// The file that was given as its source does not have it with the same values.
    NotInSource,
}

#[derive(Debug, Default)]
pub struct Counts {
    pub written: u64,
    /// Of those written: the key is blank, so they were followed by all their cells.
    pub keyless: u64,
    /// Of those written: the request allowed it although a later run has a gap.
    pub past_gaps: u64,
    /// Of those written: the request allowed it although they are [`LeftOut::Contested`].
    pub contested: u64,
    pub left_out: BTreeMap<LeftOut, u64>,
    /// For some of the reasons, the first file, sync or column that gave rise to it.
    pub examples: BTreeMap<LeftOut, String>,
}

impl Counts {
    pub fn leave_out(&mut self, reason: LeftOut, rows: u64) {
        if rows > 0 {
            *self.left_out.entry(reason).or_default() += rows;
        }
    }

    pub fn give_example(&mut self, reason: LeftOut, example: &str) {
        self.examples.entry(reason).or_insert_with(|| example.into());
    }

    /// How many rows may still be failing: those written, and those that are left out only for a doubt.
    pub fn unresolved(&self) -> u64 {
        self.written + self.left_out.range(LeftOut::Altered..).map(|(_, rows)| rows).sum::<u64>()
    }
}
