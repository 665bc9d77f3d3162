//! Finds a stale input: the same rows again and again, in a sync whose rows nearly always differ. [`super::Health`]
//! keeps the result, for `LoadwatchSameRowsAgain` and for `exec --guard`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Health, Policy};
use crate::base::median;
use crate::base::time::{DAY, Time};
use crate::run::{Checksum, Outcome, RunSummary};
use crate::schedule::TimeOff;

/// So many runs in a row with the same rows make an input stale.
const STALE_RUNS: usize = 3;
/// So many earlier runs must show that the rows usually differ.
const MIN_EARLIER: usize = 10;
/// The earlier runs are the last 20, or those of this span if that is more. It takes in the nights and the weekend of a
/// sync that sends everything each time, and so differs only in office hours.
const EARLIER: (usize, Duration) = (20, DAY.saturating_mul(8));
/// This much history shows whether a long stretch of the same rows comes each week.
const THREE_WEEKS: Duration = DAY.saturating_mul(21);

/// Two or more newest runs with the same rows, in a sync in which that is rare.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repeat {
    checksum: Checksum,
    runs: usize,
    /// When the rows were first sent a second time.
    since: Time,
    /// Until then the rows are still the newest that the sync can be expected to have: since they were first sent, less
    /// than half its usual time between runs has passed.
    #[serde(default)]
    fresh_until: Time,
}

impl Repeat {
    pub(super) fn find(policy: &Policy, time_off: TimeOff, runs: &[RunSummary]) -> Option<Repeat> {
        let is_good = |run: &RunSummary| run.is_success(policy.max_failed_ratio);
        let has_sent_input = |n: &usize| {
            let run = &runs[*n];
            matches!(run.outcome, Outcome::Succeeded | Outcome::Partial)
                && !runs[..*n].last().is_some_and(|before| run.may_be_retry_of(before))
                && !time_off.is_day_off(run.finished)
        };
        let newest_first = || (0..runs.len()).rev().filter(has_sent_input).map(|n| &runs[n]);
        let newest = newest_first().next()?;
        let checksum = newest.checksum?;
        // The rows of a bad run are sent again on purpose, until they load.
        let mut sent = newest_first().filter(|run| is_good(run) || !is_good(newest)).peekable();
        let same: Vec<_> = std::iter::from_fn(|| sent.next_if(|run| run.checksum == Some(checksum))).collect();
        let [.., second, first] = same[..] else { return None };

        let stale = earlier_stale_input(sent.clone(), first.finished);
        let is_recent =
            |(n, run): &(usize, &RunSummary)| *n < EARLIER.0 || first.finished.since(run.finished) < EARLIER.1;
        let recent = sent.filter(|run| stale.is_none() || run.checksum != stale).enumerate().take_while(is_recent);
        let recent: Vec<_> = std::iter::once(first).chain(recent.map(|(_, run)| run)).collect();
        let checksums: Vec<_> = recent.iter().filter_map(|run| run.checksum).collect();
        let (earlier, repeats) = (checksums.len() - 1, checksums.windows(2).filter(|two| two[0] == two[1]).count());
        if earlier < MIN_EARLIER || repeats * 10 > earlier {
            return None;
        }
        let usual_gap = median(recent.windows(2).map(|two| two[0].finished.since(two[1].finished)).collect())?;
        Some(Repeat { checksum, runs: same.len(), since: second.finished, fresh_until: first.finished + usual_gap / 2 })
    }
}

/// The rows of the longest stretch of equal runs in the three weeks before `time`, if it has over twice the repeats of any
/// other. They were a stale input too, and do not show what is usual.
fn earlier_stale_input<'a>(newest_first: impl Iterator<Item = &'a RunSummary>, time: Time) -> Option<Checksum> {
    let mut checksums = Vec::new();
    for run in newest_first {
        checksums.push(run.checksum?);
        if time.since(run.finished) >= THREE_WEEKS {
            let mut stretches: Vec<_> = checksums.chunk_by(PartialEq::eq).collect();
            stretches.sort_unstable_by_key(|same| same.len());
            let [.., second, longest] = stretches[..] else { return None };
            return (longest.len() - 1 > 2 * (second.len() - 1)).then_some(longest[0]);
        }
    }
    None
}

impl Health {
    pub(super) fn same_rows_since(&self) -> Option<Time> {
        self.repeat.as_ref().filter(|repeat| repeat.runs >= STALE_RUNS).map(|repeat| repeat.since)
    }

    /// Whether a run at `now` that sent these rows would raise `LoadwatchSameRowsAgain`, or keep it up. Rows that
    /// are still fresh are not stale, so that a script may be run again and again until its last job has loaded.
    pub fn would_be_stale(&self, policy: &Policy, checksum: Checksum, now: Time) -> bool {
        let is_next =
            |repeat: &Repeat| repeat.checksum == checksum && repeat.runs + 1 >= STALE_RUNS && now >= repeat.fresh_until;
        self.repeat.as_ref().is_some_and(is_next) && !self.time_off(policy).is_day_off(now)
    }
}
