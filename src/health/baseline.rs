//! What is usual for a sync: its rhythm, how long a run takes, and how often rows come. [`super::Health`] has it
//! learned again from the run history about once a day.

use std::ops::Range;
use std::time::Duration;

use chrono::NaiveDateTime;
use serde::{Deserialize, Serialize};

use super::{Policy, is_good_load};
use crate::base::median;
use crate::base::time::{DAY, HOUR, MINUTE, Time};
use crate::run::RunSummary;
use crate::schedule::{self, NoRhythm, Rhythm, Schedule, Spans, TimeOff, lookback};

/// Fewer runs than this say nothing about what is usual.
const MIN_RUNS: usize = 5;
const LONG_WEEKEND: Duration = HOUR.saturating_mul(108);
/// A lack of rows is compared with the others in this time, which is long enough to hold a monthly one twice.
const OUTAGE_LOOKBACK: Duration = DAY.saturating_mul(91);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    basis: Option<LearnedFrom>,
    rhythm: Option<Rhythm>,
    is_irregular: bool,
    /// The longest duration of a good run, leaving out one or two that may have hung.
    long_run: Option<Duration>,
    /// The median number of rows of the runs that loaded any.
    rows: Option<u64>,
    /// How long good runs may go on bringing too few rows before that alerts.
    dry_limit: Option<Duration>,
    /// A time without rows that was over twice as long as any other.
    outage: Option<Range<Time>>,
}

/// The history as it was at the last learning, to tell when to learn again.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct LearnedFrom {
    at: Time,
    runs: usize,
    newest: Time,
    /// `newest` on the wall clock, which shows a change of zone.
    wall: NaiveDateTime,
    wanted_rhythm: bool,
    /// How many days off the calendar had. A holiday that is added to it may explain a silence in the history.
    #[serde(default)]
    days_off: usize,
}

impl Baseline {
    pub fn refresh(&mut self, policy: &Policy, time_off: TimeOff, runs: &[RunSummary], now: Time) {
        let Some(newest) = runs.last() else { return };
        if !self.is_stale(policy, time_off, runs, now) {
            return;
        }
        let wanted_rhythm = policy.schedule == Schedule::Learned;
        let wall = policy.zone.wall(newest.finished);
        let days_off = days_off(time_off);
        self.basis =
            Some(LearnedFrom { at: now, runs: runs.len(), newest: newest.finished, wall, wanted_rhythm, days_off });
        let recent = lookback(runs, |run| run.finished);
        let worked = recent.iter().filter(|run| is_good_load(run, policy));
        let durations: Vec<_> = worked.filter_map(|run| Some(run.finished.since(run.started?))).collect();
        // The longest one or two may have hung. A big run that comes every night is not left out with them.
        let hangs = (durations.len() / MIN_RUNS).min(2);
        self.long_run = (durations.len() >= MIN_RUNS).then(|| longest_without(hangs, durations)).flatten();
        if wanted_rhythm {
            self.learn_rhythm(policy, &time_off.spans(recent[0].began()..newest.finished), recent);
        }
        self.learn_row_volume(policy, time_off, runs);
        self.outage = self.find_outage(time_off, runs, newest.finished);
    }

    fn is_stale(&self, policy: &Policy, time_off: TimeOff, runs: &[RunSummary], now: Time) -> bool {
        let (Some(basis), Some(newest)) = (&self.basis, runs.last()) else { return true };
        let known = runs.partition_point(|run| run.finished <= basis.newest);
        let gained_history = known > basis.runs
            && (known * 20 > basis.runs * 21
                || now.distance(basis.at) >= MINUTE
                || self.completes_a_week(runs, known - basis.runs));
        // Only a good run causes learning. Otherwise failing runs could change the rhythm, and end a stall with nothing
        // mended.
        let moved_on = newest.is_success(policy.max_failed_ratio)
            && (newest.finished.distance(basis.newest) >= DAY - 4 * HOUR || runs.len() >= 2 * basis.runs);
        gained_history
            || moved_on
            || policy.zone.wall(basis.newest) != basis.wall
            || (policy.schedule == Schedule::Learned) != basis.wanted_rhythm
            || (days_off(time_off) != basis.days_off && newest.is_success(policy.max_failed_ratio))
    }

    /// Whether the `added` oldest runs are what makes the history long enough to learn from.
    fn completes_a_week(&self, runs: &[RunSummary], added: usize) -> bool {
        let covers_week = |from: usize| runs[runs.len() - 1].finished.since(runs[from].finished) >= 7 * DAY;
        self.rhythm.is_none() && covers_week(0) && !covers_week(added)
    }

    fn learn_rhythm(&mut self, policy: &Policy, off: &Spans, recent: &[RunSummary]) {
        // Failed runs count too: they show when the scheduler starts the job. So does one that hung, by its start.
        let end = |run: &RunSummary| match self.long_run {
            Some(long) if run.finished.since(run.began()) > self.stuck_after() => run.began() + long,
            _ => run.finished,
        };
        let mut times: Vec<_> = recent.iter().map(end).collect();
        times.sort_unstable();
        // Runs that take very different times may still start like clockwork.
        let by_starts = |why: NoRhythm| {
            let starts: Option<Vec<_>> = recent.iter().map(|run| run.started).collect();
            let mut starts = starts.ok_or(why)?;
            starts.sort_unstable();
            Ok(schedule::learn(&starts, off, policy.zone).or(Err(why))?.allowing(self.run_length()))
        };
        match schedule::learn(&times, off, policy.zone).or_else(by_starts) {
            Ok(rhythm) => (self.rhythm, self.is_irregular) = (Some(rhythm), false),
            Err(NoRhythm::Irregular) => (self.rhythm, self.is_irregular) = (None, true),
            // After a long outage the recent history is short again, and the old rhythm is the best guess.
            Err(NoRhythm::TooLittleHistory) => self.is_irregular = false,
        }
    }

    fn learn_row_volume(&mut self, policy: &Policy, time_off: TimeOff, runs: &[RunSummary]) {
        let loads: Vec<_> = runs.iter().filter(|run| run.has_loaded_rows()).collect();
        let loads = lookback(&loads, |run| run.finished);
        let [first, .., last] = loads else { return };
        let span = last.finished.since(first.finished);
        if span < 7 * DAY || loads.len() < MIN_RUNS {
            return;
        }
        self.rows = median(loads.iter().filter_map(|run| run.succeeded).collect());
        let off = time_off.spans(first.finished..last.finished);
        let (mut waits, mut spells) = (Vec::new(), Vec::new());
        let (mut last_flow, mut dry) = (first.finished, None);
        for run in runs.iter().filter(|run| run.finished > first.finished) {
            if self.has_enough_rows(run) {
                waits.push(off.time_outside(std::mem::replace(&mut last_flow, run.finished)..run.finished));
                spells.push(dry.take().map_or(Duration::ZERO, |(from, to): (Time, Time)| off.time_outside(from..to)));
            } else if run.is_success(policy.max_failed_ratio) {
                dry.get_or_insert((run.finished, run.finished)).1 = run.finished;
            }
        }
        // With enough history the longest one or two are left out as outages: weekends recur more often than that.
        let outages = (span.as_secs() / (15 * DAY.as_secs())).min(waits.len() as u64 / 8).min(2) as usize;
        let limit = |spans| longest_without(outages, spans).map(|longest| 2 * longest + 6 * HOUR);
        // The limit is also at least twice the longest wait for rows, up to a long weekend: a sync that rests at
        // weekends has no dry spells in its history, but does run idle on the holidays around one.
        self.dry_limit = limit(spells).max(limit(waits).map(|limit| limit.min(LONG_WEEKEND)));
    }

    fn find_outage(&self, time_off: TimeOff, runs: &[RunSummary], newest: Time) -> Option<Range<Time>> {
        let from = newest - OUTAGE_LOOKBACK;
        let off = time_off.spans(from..newest);
        let flows = runs.iter().filter(|run| self.has_enough_rows(run)).map(|run| run.finished);
        let flows: Vec<_> = flows.chain([newest]).collect();
        let gaps = flows.windows(2).map(|two| two[0]..two[1]).filter(|gap| gap.end > from);
        let gaps: Vec<_> = gaps.map(|gap| (off.time_outside(gap.clone()), gap)).collect();
        let second_longest = longest_without(1, gaps.iter().map(|(length, _)| *length).collect())?;
        gaps.into_iter().find(|(length, _)| *length > 2 * second_longest).map(|(_, gap)| gap)
    }

    /// Whether the run came during an outage or ended it, so that its rows say nothing of what is usual.
    pub fn is_in_outage(&self, run: &RunSummary) -> bool {
        self.outage.as_ref().is_some_and(|outage| outage.start < run.finished && run.finished <= outage.end)
    }

    /// How long the outage lasted, if some of it was in `span`.
    pub fn outage_in(&self, span: Range<Time>) -> Duration {
        let outage = self.outage.iter().find(|outage| outage.start < span.end && span.start < outage.end);
        outage.map_or(Duration::ZERO, |outage| outage.end.since(outage.start))
    }

    pub fn rhythm(&self) -> Result<&Rhythm, NoRhythm> {
        self.rhythm.as_ref().ok_or(if self.is_irregular { NoRhythm::Irregular } else { NoRhythm::TooLittleHistory })
    }

    pub fn rows(&self) -> Option<u64> {
        self.rows
    }

    /// Whether the run brought at least a tenth of the usual rows. One whose count is unknown passes.
    pub fn has_enough_rows(&self, run: &RunSummary) -> bool {
        run.succeeded.is_none_or(|rows| rows > 0 && rows >= self.rows.unwrap_or(0) / 10)
    }

    pub fn dry_limit(&self) -> Duration {
        self.dry_limit.unwrap_or(4 * DAY)
    }

    /// How long a good run may take, or zero while that is not known.
    pub fn run_length(&self) -> Duration {
        self.long_run.unwrap_or_default()
    }

    /// How long a run may stay open before it counts as stuck.
    pub fn stuck_after(&self) -> Duration {
        self.long_run.map_or(6 * HOUR, |long| (3 * long).min(long + 6 * HOUR).max(30 * MINUTE))
    }
}

fn days_off(time_off: TimeOff) -> usize {
    time_off.calendar.map_or(0, |calendar| calendar.days.len())
}

/// The longest of `spans`, after leaving out the `outliers` longest.
fn longest_without(outliers: usize, mut spans: Vec<Duration>) -> Option<Duration> {
    let rank = spans.len().checked_sub(outliers + 1)?;
    Some(*spans.select_nth_unstable(rank).1)
}
