//! Measures how far a run's number of rows is from what the sync's history makes usual. `volume.rs` decides on it.
//!
//! A run's *peers* are the runs at the same time on the same weekday of the weeks before. Its *surprise* is the factor
//! by which it lies beyond their median. Peers are found by bisection, so an ordinary run costs a few look-ups,
//! however long the history is.

use std::time::Duration;

use chrono::{Datelike, Days, Months, TimeDelta};
use serde::{Deserialize, Serialize};

use super::{Policy, faults};
use crate::base::time::{DAY, HOUR, Time};
use crate::run::RunSummary;
use crate::schedule::{TimeOff, lookback};

/// The least surprise that is ever unusual.
pub const FAR: f64 = 5.0;
/// A run with a greater surprise than this is a precedent for others like it.
const NOTABLE: f64 = 2.0;
/// It is added to both sides of each ratio, since small counts vary more.
const PADDING: u64 = 3;
/// A run is not too large unless it has this many rows more than is usual.
const MIN_EXCESS: u64 = 50;
/// So few runs say nothing, even of a weekly job.
const MIN_RUNS: usize = 5;
const WEEKS: i64 = 6;
/// How far from the same time of day a peer may have begun.
const SAME_TIME: Duration = HOUR.saturating_mul(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Above,
    Below,
}

/// The rows that are usual for a run.
#[derive(Clone, Copy)]
pub struct Usual {
    low: u64,
    pub median: u64,
    high: u64,
}

#[derive(Clone, Copy)]
pub struct Surprise {
    pub side: Side,
    pub factor: f64,
    /// The end of the usual range that it is measured from.
    edge: u64,
}

/// A sync's runs, the oldest first. The methods take a run's index in them.
#[derive(Clone, Copy)]
pub struct RowHistory<'a> {
    pub runs: &'a [RunSummary],
    pub policy: &'a Policy,
    pub time_off: TimeOff<'a>,
    /// The median of the runs that loaded any rows. It stands in at times when the sync is usually idle.
    pub overall: Option<u64>,
}

impl RowHistory<'_> {
    /// What the run's peers had. Where it has none, as when it was started by hand, what any recent run had.
    pub fn usual(self, n: usize) -> Option<Usual> {
        self.usual_among_peers(n).or_else(|| {
            let recent = lookback(&self.runs[..n], |run| run.finished);
            let rows: Vec<_> = recent.iter().filter_map(whole_rows).collect();
            let is_enough = rows.len() >= 10 && self.runs[n].finished.since(recent[0].finished) >= 7 * DAY;
            is_enough.then(|| Usual::of(rows, 0))
        })
    }

    /// The middle one or two of the peers, so that earlier peaks and gaps hide no new one. After a clock change, both the
    /// peers by the wall clock and those by UTC count.
    fn usual_among_peers(self, n: usize) -> Option<Usual> {
        let middle = |peers: &Vec<usize>| {
            let rows: Vec<_> = peers.iter().filter_map(|peer| self.runs[*peer].rows()).collect();
            (peers.len() >= 2 && self.runs.len() > MIN_RUNS).then(|| Usual::of(rows, (peers.len() - 1) / 2))
        };
        let join =
            |one: Usual, other: Usual| Usual { low: one.low.min(other.low), high: one.high.max(other.high), ..one };
        self.peers(n).iter().filter_map(middle).reduce(join)
    }

    /// `None` if the run is in or near the usual range, or has a plain reason not to be.
    pub fn surprise(self, n: usize, usual: Usual) -> Option<Surprise> {
        let (run, rows) = (&self.runs[n], self.runs[n].rows()?);
        let high = if usual.high == 0 { self.overall.unwrap_or(0) } else { usual.high };
        let (side, edge) = if rows >= high + MIN_EXCESS { (Side::Above, high) } else { (Side::Below, usual.low) };
        let factor = side.ratio(rows, edge);
        if factor <= NOTABLE {
            return None;
        }
        let factor = match side {
            // After an outage or a holiday, one run brings all that has piled up.
            Side::Above => factor / self.relative_wait(n).max(1.0),
            Side::Below if faults::is_breakdown(run) || self.time_off.is_day_off(began(run)) => return None,
            // An extra run, such as one that sends a few failed rows again, has little to bring.
            Side::Below if self.relative_wait(n) < 0.5 => return None,
            Side::Below => factor,
        };
        (factor > NOTABLE).then_some(Surprise { side, factor, edge })
    }

    /// How much of a run's surprise is explained by a new level, or by what has happened on this day of other months.
    pub fn explained(self, n: usize, surprise: Surprise) -> f64 {
        // An earlier run explains as much as its own surprise, or as its rows would be if this run had them.
        let by_run = |other: usize| {
            let earlier = self.surprise_among_peers(other).filter(|earlier| earlier.side == surprise.side)?;
            Some(earlier.factor.max(surprise.side.ratio(self.runs[other].rows()?, surprise.edge)))
        };
        let by_day = |days_ago: i64| {
            self.at_same_time(n, -days_ago).into_iter().flatten().filter_map(by_run).fold(1.0, f64::max)
        };
        let new_level = nth_largest(4, (1..=7).map(by_day).collect());

        let (time, date) = (began(&self.runs[n]), self.policy.zone.wall(began(&self.runs[n])).date());
        // Three days either way take in a month's length, and a last working day that moves with the weekend.
        let by_month = |months_ago| {
            let days_ago = (date - (date - Months::new(months_ago))).num_days();
            (days_ago - 3..=days_ago + 3).map(by_day).fold(1.0, f64::max)
        };
        let months_needed = if self.is_month_end(time) { 1 } else { 2 };
        new_level.max(nth_largest(months_needed, [1, 2, 3, 12].map(by_month).into()))
    }

    /// The surprise that is unusual for this sync on one side. It is more than [`FAR`] if the sync has had three bursts,
    /// or three lulls, in the weeks before the run.
    pub fn limit(self, n: usize, side: Side) -> f64 {
        let (mut peaks, mut burst) = (Vec::new(), None::<(Time, usize)>);
        for other in n - lookback(&self.runs[..n], |run| run.finished).len()..n {
            let time = began(&self.runs[other]);
            let surprise = self.surprise_among_peers(other).filter(|surprise| surprise.side == side);
            let Some(Surprise { factor, .. }) = surprise.filter(|_| !self.is_month_end(time)) else { continue };
            match burst.filter(|(start, last)| last + 1 == other || time.since(*start) < 12 * HOUR) {
                Some((start, _)) => {
                    peaks.last_mut().into_iter().for_each(|peak| *peak = factor.max(*peak));
                    burst = Some((start, other));
                }
                None => {
                    peaks.push(factor);
                    burst = Some((time, other));
                }
            }
        }
        FAR.max(FAR / NOTABLE * nth_largest(3, peaks))
    }

    fn surprise_among_peers(self, n: usize) -> Option<Surprise> {
        self.surprise(n, self.usual_among_peers(n)?)
    }

    /// By the wall clock and by UTC. A run at the start of the history takes the two weeks after it as well.
    fn peers(self, n: usize) -> [Vec<usize>; 2] {
        let mut peers = [Vec::new(), Vec::new()];
        for weeks in (-WEEKS..0).chain(1..=2) {
            if weeks < 0 || peers[0].len() < 2 {
                peers.iter_mut().zip(self.at_same_time(n, 7 * weeks)).for_each(|(peers, peer)| peers.extend(peer));
            }
        }
        peers
    }

    /// The run at the same time of day so many days later, by the wall clock and by UTC. A scheduler may go by either.
    fn at_same_time(self, n: usize, days: i64) -> [Option<usize>; 2] {
        let (time, zone, away) = (began(&self.runs[n]), self.policy.zone, TimeDelta::days(days));
        let later = Time(time.0 + away.num_milliseconds());
        let (shift, by_utc) = (zone.wall(time) + away - zone.wall(later), self.nearest(later));
        [if shift.is_zero() { by_utc } else { self.nearest(Time(later.0 + shift.num_milliseconds())) }, by_utc]
    }

    /// The run that began nearest to a time, if it shows what is usual then.
    fn nearest(self, time: Time) -> Option<usize> {
        let next = self.runs.partition_point(|run| run.finished < time);
        let distance = |n: &usize| began(&self.runs[*n]).distance(time);
        let n = (next.saturating_sub(1)..self.runs.len().min(next + 2)).min_by_key(distance)?;
        let is_fit =
            distance(&n) <= SAME_TIME && whole_rows(&self.runs[n]).is_some() && !self.time_off.is_day_off(time);
        is_fit.then_some(n)
    }

    /// The time since the last good run with rows, as a multiple of the same for the run's peers, or else for the few
    /// runs before it.
    fn relative_wait(self, n: usize) -> f64 {
        let wait = |n: usize| {
            let has_loaded = |run: &&RunSummary| run.is_success(self.policy.max_failed_ratio) && run.rows() != Some(0);
            Some(began(&self.runs[n]).since(began(self.runs[..n].iter().rfind(has_loaded)?)))
        };
        let [peers, _] = self.peers(n);
        let others = if peers.is_empty() { (n.saturating_sub(7)..n).collect() } else { peers };
        let mut waits: Vec<_> = others.into_iter().filter_map(wait).collect();
        waits.sort_unstable();
        match wait(n).zip(waits.get(waits.len() / 2)) {
            Some((own, usual)) if !usual.is_zero() => own.div_duration_f64(*usual),
            _ => 1.0,
        }
    }

    /// Whether it is in the last or the first four days of a month.
    fn is_month_end(self, time: Time) -> bool {
        let date = self.policy.zone.wall(time).date();
        (date - Days::new(4)).month() != (date + Days::new(4)).month()
    }
}

impl Usual {
    /// `rows` has more than twice `outliers` entries. So many are left out at each end.
    fn of(mut rows: Vec<u64>, outliers: usize) -> Self {
        let (count, mut ranked) = (rows.len(), |rank: usize| *rows.select_nth_unstable(rank).1);
        Usual { low: ranked(outliers), median: ranked(count / 2), high: ranked(count - 1 - outliers) }
    }
}

impl Side {
    /// By what factor `rows` is beyond `edge` on this side. It is under 1 on the other.
    fn ratio(self, rows: u64, edge: u64) -> f64 {
        let ratio = (rows + PADDING) as f64 / (edge + PADDING) as f64;
        if self == Side::Above { ratio } else { ratio.recip() }
    }
}

fn began(run: &RunSummary) -> Time {
    run.started.unwrap_or(run.finished)
}

/// The rows of a run that reached the end of its input.
pub fn whole_rows(run: &RunSummary) -> Option<u64> {
    if faults::is_breakdown(run) { None } else { run.rows() }
}

/// 1 where there are fewer than `n`.
fn nth_largest(n: usize, mut factors: Vec<f64>) -> f64 {
    factors.sort_unstable_by(|one, other| other.total_cmp(one));
    factors.get(n - 1).copied().unwrap_or(1.0)
}
