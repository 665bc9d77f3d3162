//! Finds the runs that a run's rows are compared with.
//!
//! A run's *peers* are the runs at the same time on the same weekday of the weeks before. They are found by bisection, so
//! an ordinary run costs a few look-ups, however long the history is.

use std::ops::Range;
use std::time::Duration;

use chrono::TimeDelta;

use super::side::apart;
use crate::base::median;
use crate::base::time::{DAY, HOUR, MINUTE, Time};
use crate::health::{Baseline, Policy};
use crate::run::RunSummary;
use crate::schedule::TimeOff;

/// How many weeks give peers, not counting those of an outage.
pub const WEEKS: u32 = 6;
/// How far from the same time of day a peer may have begun.
pub const SAME_TIME: Duration = HOUR.saturating_mul(3);
/// Two runs that begin this close, on different days, are at the same hour. It takes in a clock change.
const SAME_HOUR: Duration = MINUTE.saturating_mul(75);
/// How much the start of a scheduled run varies.
pub const JITTER: Duration = MINUTE.saturating_mul(2);

/// A sync's runs, the oldest first. The methods take a run's index in them.
#[derive(Clone, Copy)]
pub struct RowHistory<'a> {
    pub runs: &'a [RunSummary],
    pub policy: &'a Policy,
    pub time_off: TimeOff<'a>,
    pub baseline: &'a Baseline,
}

impl RowHistory<'_> {
    /// By the wall clock and by UTC. A run at the start of the history takes the two weeks after it as well.
    pub fn peers(self, n: usize) -> [Vec<usize>; 2] {
        let time = self.runs[n].began();
        let lost_weeks = self.baseline.outage_in(time - 7 * WEEKS * DAY..time).div_duration_f64(7 * DAY).round();
        let peers = self.at_same_time(n, -7 * (i64::from(WEEKS) + lost_weeks as i64)..0, 7);
        if peers[0].len() >= 2 {
            return peers;
        }
        let [on_wall, on_utc] = self.at_same_time(n, 7..15, 7);
        [[&peers[0][..], &on_wall].concat(), [&peers[1][..], &on_utc].concat()]
    }

    /// Whether the run began within about an hour of when two of its peers or of the last week's runs did.
    pub fn is_at_usual_hour(self, n: usize) -> bool {
        let is_close = |other: &&usize| {
            let past_the_hour =
                (self.runs[n].began().distance(self.runs[**other].began()) + SAME_HOUR).as_secs() % DAY.as_secs();
            past_the_hour <= 2 * SAME_HOUR.as_secs()
        };
        let ([peers, _], [daily, _]) = (self.peers(n), self.at_same_time(n, -6..0, 1));
        peers.iter().chain(&daily).filter(is_close).count() >= 2
    }

    /// Leaves out the peers by one clock, where those since the clock change show that the rows go by the other.
    pub fn by_shown_clock(self, [on_wall, on_utc]: [Vec<usize>; 2]) -> [Vec<usize>; 2] {
        let middle = |own: &[usize], other: &[usize], is_shared: bool| {
            let picked: Vec<_> = own.iter().copied().filter(|peer| other.contains(peer) == is_shared).collect();
            median(self.rows_of(&picked))
        };
        let middles = || {
            Some([
                middle(&on_utc, &on_wall, true)?,
                middle(&on_wall, &on_utc, false)?,
                middle(&on_utc, &on_wall, false)?,
            ])
        };
        let Some([since, wall, utc]) = middles() else { return [on_wall, on_utc] };
        [if apart(wall, since) <= apart(utc, since) { on_wall } else { on_utc }, Vec::new()]
    }

    /// The runs at the same time of day on every `step`th of some days, which count from the run's own. They are given
    /// by the wall clock and, where a clock change makes that differ, by UTC. A scheduler may go by either.
    pub fn at_same_time(self, n: usize, days: Range<i64>, step: usize) -> [Vec<usize>; 2] {
        let (time, zone) = (self.runs[n].began(), self.policy.zone);
        let by_utc = |days: i64| Time(time.0 + days * DAY.as_millis() as i64);
        let by_wall = |days: i64| zone.instant(zone.wall(time) + TimeDelta::days(days));
        // A run that is farther away than the sync's runs are apart stands for another turn.
        let gaps = self.runs[n.saturating_sub(5)..=n].windows(2).map(|two| two[1].began().since(two[0].began()));
        let reach = median(gaps.collect()).map_or(SAME_TIME, |gap| gap.clamp(JITTER, SAME_TIME));
        let runs = |at: &dyn Fn(i64) -> Time| {
            days.clone().step_by(step).filter_map(|day| self.nearest(at(day), reach)).collect()
        };
        let farthest = if days.start < 0 { days.start } else { days.end };
        if by_wall(farthest) == by_utc(farthest) {
            [runs(&by_utc), Vec::new()]
        } else {
            [runs(&by_wall), runs(&by_utc)]
        }
    }

    /// The run that began nearest to a time, if it shows what is usual then.
    fn nearest(self, time: Time, reach: Duration) -> Option<usize> {
        let next = self.runs.partition_point(|run| run.finished < time);
        let distance = |n: &usize| self.runs[*n].began().distance(time);
        let n = (next.saturating_sub(1)..self.runs.len().min(next + 2)).min_by_key(distance)?;
        (distance(&n) <= reach && self.is_typical(n)).then_some(n)
    }

    /// Whether a run's rows show what is usual at its time.
    pub fn is_typical(self, n: usize) -> bool {
        let run = &self.runs[n];
        whole_rows(run).is_some()
            && !self.time_off.is_day_off(run.began())
            && !self.baseline.is_in_outage(run)
            && !self.may_be_retry(n)
    }

    /// Whether a run may have sent only the last one's failed rows, and those were at most half of all.
    pub fn may_be_retry(self, n: usize) -> bool {
        let run = &self.runs[n];
        self.runs[..n]
            .last()
            .is_some_and(|before| run.may_be_retry_of(before) && run.rows().map(|rows| 2 * rows) <= before.rows())
    }

    pub fn rows_of(self, runs: &[usize]) -> Vec<u64> {
        runs.iter().filter_map(|n| self.runs[*n].rows()).collect()
    }
}

/// The rows of a run that reached the end of its input.
pub fn whole_rows(run: &RunSummary) -> Option<u64> {
    if run.outcome.is_breakdown() { None } else { run.rows() }
}
