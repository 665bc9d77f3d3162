//! Decides whether a sync's newest run had an unusual number of rows, for `LoadwatchUnusualVolume`: by the stated
//! bounds, and by its history. [`super::Health`] keeps the result.

mod peers;
mod side;
mod surprise;
mod usual;
mod waits;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Policy;
use crate::base::time::{DAY, Time};
pub(super) use peers::RowHistory;
use peers::whole_rows;
pub use side::Side;
use surprise::Precedent;
use usual::Usual;

/// How far back the start of a streak is looked for, where none of it was seen as it happened.
const MAX_STREAK: usize = 100;
/// How long the bursts that were learned are trusted to let runs pass. A run beyond them has them learned afresh.
const BURSTS_LIFE: Duration = DAY.saturating_mul(7);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Volume {
    pub unusual: Option<UnusualRuns>,
    /// The usual rows at the weekday and time of the newest run.
    pub expected: Option<u64>,
    /// [`RowHistory::bursts`] above and below, with the time of the run for which each was learned. Learning walks weeks
    /// of runs, so it is done only when a run needs it.
    bursts: [(Vec<Precedent>, Time); 2],
}

/// Runs that are unusual on the same side, with no ordinary one between them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnusualRuns {
    pub since: Time,
    /// When the agent first found it so.
    pub noticed: Time,
    /// The newest of them: when it ended, its rows, and what is wrong with those.
    pub newest: Time,
    pub rows: u64,
    pub side: Side,
    /// The `min_rows` or `max_rows` that it has passed, if it has.
    pub bound: Option<u64>,
}

impl Policy {
    /// The `min_rows` or `max_rows` that so many rows are beyond.
    pub fn passed_bound(&self, rows: u64) -> Option<(Side, u64)> {
        let above = self.max_rows.filter(|most| rows > *most).map(|most| (Side::Above, most));
        above.or(self.min_rows.filter(|least| rows < *least).map(|least| (Side::Below, least)))
    }
}

impl Volume {
    pub(super) fn update(&mut self, history: RowHistory, now: Time) {
        let RowHistory { runs, baseline, .. } = history;
        let before = self.unusual.take();
        // A run that died with no rows says nothing of their number.
        let tells = |n: &usize| whole_rows(&runs[*n]).or(runs[*n].rows().filter(|rows| *rows > 0)).is_some();
        // Nor does a small extra run, so it ends no warning.
        let is_extra = |n: usize| {
            runs[n].rows().and_then(|rows| history.policy.passed_bound(rows)).is_none()
                && history.usual(n).is_some_and(|usual| history.is_small_extra(n, usual))
        };
        let mut newest_first = (0..runs.len()).rev().filter(|n| tells(n) && !is_extra(*n));
        let Some(n) = newest_first.next() else { return };
        let (run, rows) = (&runs[n], runs[n].rows().unwrap_or(0));
        let usual = history.usual(n);
        self.expected = usual.map(|usual| usual.median);

        let Some((side, bound)) = self.judge(history, n, usual, before.is_some()) else {
            // Too few rows are mended only by a run that brings enough. Otherwise one dry spell would be told of after
            // each weekend, and again as `LoadwatchNoRowsFlowing`.
            let is_dry = |before: &UnusualRuns| before.side == Side::Below && !baseline.has_enough_rows(run);
            let goes_on = |before: &UnusualRuns| match whole_rows(run) {
                Some(_) => before.bound.is_none() && is_dry(before),
                None => true,
            };
            self.unusual = before.filter(|before| before.noticed < run.finished && goes_on(before));
            return;
        };
        // Too few rows after too many are another fault, and the other way round.
        let before = before.filter(|before| before.side == side);
        let mut streak = UnusualRuns { since: run.finished, noticed: now, newest: run.finished, rows, side, bound };
        for n in newest_first.take(MAX_STREAK) {
            if before.as_ref().is_some_and(|before| runs[n].finished <= before.newest)
                || self.judge(history, n, history.usual(n), true).is_none_or(|(other, _)| other != side)
            {
                break;
            }
            streak.since = runs[n].finished;
        }
        if let Some(before) = before {
            (streak.since, streak.noticed) = (streak.since.min(before.since), before.noticed);
        }
        self.unusual = Some(streak);
    }

    /// On which side a run is unusual, and the stated bound that it has passed, if any. Within a streak the bursts stay
    /// as they were learned at its start.
    fn judge(
        &mut self,
        history: RowHistory,
        n: usize,
        usual: Option<Usual>,
        is_in_streak: bool,
    ) -> Option<(Side, Option<u64>)> {
        let run = &history.runs[n];
        match history.policy.passed_bound(run.rows()?) {
            Some((Side::Below, _)) if whole_rows(run).is_none() => return None,
            Some((side, bound)) => return Some((side, Some(bound))),
            None => {}
        }
        let surprise = history.surprise(n, usual?)?;
        let (bursts, learned) = &mut self.bursts[surprise.side as usize];
        let is_known = learned.distance(run.finished) < BURSTS_LIFE;
        let limit = surprise.limit(if is_known { bursts } else { &[] });
        if surprise.factor <= limit {
            return None;
        }
        let factor = surprise.factor / history.explained(n, surprise);
        if factor <= limit {
            return None;
        }
        // The same run is judged again as a first start finds more of its history.
        if !(is_in_streak && is_known) || *learned == run.finished {
            (*bursts, *learned) = (history.bursts(n, surprise.side), run.finished);
        }
        (factor > surprise.limit(bursts)).then_some((surprise.side, None))
    }
}
