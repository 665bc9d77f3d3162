//! What is usual for a sync: its rhythm, how long a run takes, and how often rows come. Learned about once a day.

use std::time::Duration;

use chrono::NaiveDateTime;
use serde::{Deserialize, Serialize};

use super::Policy;
use crate::run::{Outcome, RunSummary};
use crate::schedule::{self, NoRhythm, Rhythm, Schedule, lookback};
use crate::time::{DAY, HOUR, MINUTE, Time};

/// Fewer runs than this say nothing about what is usual.
const FEWEST: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Usual {
    basis: Option<Basis>,
    rhythm: Option<Rhythm>,
    is_irregular: bool,
    /// The duration that nearly all good runs stay under.
    long_run: Option<Duration>,
    /// The median of the runs that loaded any rows.
    rows: Option<u64>,
    /// The longest recurring wait for a run with enough rows.
    dry_spell: Option<Duration>,
}

/// What was learned from, to tell when to learn again.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Basis {
    at: Time,
    runs: usize,
    newest: Time,
    /// `newest` on the wall clock, which shows a change of zone.
    wall: NaiveDateTime,
    wanted_rhythm: bool,
}

impl Usual {
    pub fn refresh(&mut self, policy: &Policy, runs: &[RunSummary], now: Time) {
        let Some(newest) = runs.last() else { return };
        if !self.is_stale(policy, runs, newest, now) {
            return;
        }
        let wanted_rhythm = policy.schedule == Schedule::Learned;
        let wall = policy.zone.wall(newest.finished);
        self.basis = Some(Basis { at: now, runs: runs.len(), newest: newest.finished, wall, wanted_rhythm });
        let recent = lookback(runs, |run| run.finished);
        if wanted_rhythm {
            self.learn_rhythm(policy, recent);
        }
        let worked =
            recent.iter().filter(|run| run.outcome != Outcome::Idle && run.is_success(policy.max_failed_ratio));
        self.long_run = percentile(worked.filter_map(|run| Some(run.finished.since(run.started?))).collect(), 98);
        self.learn_flow(runs);
    }

    fn is_stale(&self, policy: &Policy, runs: &[RunSummary], newest: &RunSummary, now: Time) -> bool {
        let Some(basis) = &self.basis else { return true };
        let known = runs.partition_point(|run| run.finished <= basis.newest);
        let gained_history = known > basis.runs
            && (known * 20 > basis.runs * 21
                || now.distance(basis.at) >= MINUTE
                || self.completes_a_week(runs, known - basis.runs));
        // Only a good run may move the rhythm on: otherwise a stall could end with nothing mended.
        let moved_on = newest.is_success(policy.max_failed_ratio)
            && (newest.finished.distance(basis.newest) >= DAY - 4 * HOUR || runs.len() >= 2 * basis.runs);
        gained_history
            || moved_on
            || policy.zone.wall(basis.newest) != basis.wall
            || (policy.schedule == Schedule::Learned) != basis.wanted_rhythm
    }

    /// Whether the `added` oldest runs are what makes the history long enough to learn from.
    fn completes_a_week(&self, runs: &[RunSummary], added: usize) -> bool {
        let covers_week = |from: usize| runs[runs.len() - 1].finished.since(runs[from].finished) >= 7 * DAY;
        self.rhythm.is_none() && covers_week(0) && !covers_week(added)
    }

    fn learn_rhythm(&mut self, policy: &Policy, recent: &[RunSummary]) {
        // Failed runs count too: they show when the scheduler starts the job.
        let times: Vec<_> = recent.iter().map(|run| run.finished).collect();
        match schedule::learn(&times, policy.zone) {
            Ok(rhythm) => (self.rhythm, self.is_irregular) = (Some(rhythm), false),
            Err(NoRhythm::Irregular) => (self.rhythm, self.is_irregular) = (None, true),
            // After a long outage the recent history is short again, and the old rhythm is the best guess.
            Err(NoRhythm::TooLittleHistory) => self.is_irregular = false,
        }
    }

    fn learn_flow(&mut self, runs: &[RunSummary]) {
        let loads: Vec<_> = runs.iter().filter(|run| run.succeeded.is_some_and(|rows| rows > 0)).collect();
        let loads = lookback(&loads, |run| run.finished);
        let span = loads.first().zip(loads.last()).map(|(first, last)| last.finished.since(first.finished));
        let Some(span) = span.filter(|span| *span >= 7 * DAY) else { return };
        self.rows = percentile(loads.iter().filter_map(|run| run.succeeded).collect(), 50);
        let flows: Vec<_> = loads.iter().filter(|run| self.is_flow(run)).map(|run| run.finished).collect();
        let mut spells: Vec<_> = flows.windows(2).map(|pair| pair[1].since(pair[0])).collect();
        // With enough history the longest one or two are left out as outages: weekends recur more often than that.
        let outages = (span.as_secs() / (15 * DAY.as_secs())).min(spells.len() as u64 / 8).min(2) as usize;
        self.dry_spell =
            (spells.len() + 1 >= FEWEST).then(|| *spells.select_nth_unstable_by(outages, |a, b| b.cmp(a)).1);
    }

    pub fn rhythm(&self) -> Result<&Rhythm, NoRhythm> {
        self.rhythm.as_ref().ok_or(if self.is_irregular { NoRhythm::Irregular } else { NoRhythm::TooLittleHistory })
    }

    pub fn rows(&self) -> Option<u64> {
        self.rows
    }

    /// Whether the run brought at least a tenth of the usual rows, or may have.
    pub fn is_flow(&self, run: &RunSummary) -> bool {
        run.succeeded.is_none_or(|rows| rows > 0 && rows >= self.rows.unwrap_or(0) / 10)
    }

    /// How long good runs may go on without a flow of rows.
    pub fn dry_limit(&self) -> Duration {
        self.dry_spell.map_or(4 * DAY, |spell| 2 * spell + 6 * HOUR)
    }

    /// How long a run may stay open.
    pub fn stuck_after(&self) -> Duration {
        self.long_run.map_or(6 * HOUR, |long| (3 * long).max(30 * MINUTE))
    }
}

fn percentile<T: Ord + Copy>(mut values: Vec<T>, percent: usize) -> Option<T> {
    let rank = values.len() * percent / 100;
    (values.len() >= FEWEST).then(|| *values.select_nth_unstable(rank).1)
}
