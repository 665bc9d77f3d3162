//! A run's *surprise* is the factor by which its rows lie beyond the usual range. Earlier surprises are precedents, and
//! may explain it.

use chrono::{Datelike, Days, Months};
use serde::{Deserialize, Serialize};

use super::peers::RowHistory;
use super::side::{NOTABLE, Side};
use super::usual::Usual;
use crate::base::time::{HOUR, Time};
use crate::schedule::lookback;

/// The least surprise that is ever unusual.
const FAR: f64 = 5.0;
/// A run is not too large unless it has this many rows more than is usual.
const MIN_EXCESS: u64 = 50;

#[derive(Clone, Copy)]
pub struct Surprise {
    pub side: Side,
    pub factor: f64,
    /// The end of the usual range that it is measured from.
    edge: u64,
}

/// An earlier run that was a surprise itself.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Precedent {
    factor: f64,
    rows: u64,
}

impl RowHistory<'_> {
    /// `None` if the run is in or near the usual range, or has a plain reason not to be.
    pub fn surprise(self, n: usize, usual: Usual) -> Option<Surprise> {
        let (run, rows) = (&self.runs[n], self.runs[n].rows()?);
        let (side, edge) =
            if rows >= usual.high + MIN_EXCESS { (Side::Above, usual.high) } else { (Side::Below, usual.low) };
        if side.ratio(rows, edge) <= NOTABLE {
            return None;
        }
        let edge = self.drawn_to_last_week(n, edge);
        let factor = side.ratio(rows, edge);
        let factor = match side {
            // After an outage or a holiday, one run brings all that has piled up. Such a sum varies less than one run does.
            Side::Above => match side.ratio(rows, self.with_backlog(n, edge)) {
                ..=NOTABLE => return None,
                beyond => factor.min(2.0 * beyond),
            },
            Side::Below if run.outcome.is_breakdown() || self.time_off.is_day_off(run.began()) => return None,
            Side::Below if self.is_small_extra(n, usual) => return None,
            Side::Below => factor,
        };
        (factor > NOTABLE).then_some(Surprise { side, factor, edge })
    }

    /// How much of a run's surprise is explained by a new level, or by what has happened on this day of other months.
    pub fn explained(self, n: usize, surprise: Surprise) -> f64 {
        let by_run = |other: usize| {
            let earlier = self.earlier_surprise(other).filter(|earlier| earlier.side == surprise.side)?;
            // A run with no rows is never a precedent, nor is the backlog after one with far too few.
            let rows = self.runs[other].rows().filter(|rows| *rows > 0)?;
            let before = || self.earlier_surprise(other.checked_sub(1)?);
            if earlier.side == Side::Above && before().is_some_and(|lull| lull.side == Side::Below && lull.factor > FAR)
            {
                return None;
            }
            Some(Precedent { factor: earlier.factor, rows }.explains(surprise))
        };
        let by_day = |days_ago: i64| {
            self.at_same_time(n, -days_ago..1 - days_ago, 1).concat().into_iter().filter_map(by_run).fold(1.0, f64::max)
        };
        let new_level = nth_largest(4, (1..=7).map(by_day).collect());

        let (time, date) = (self.runs[n].began(), self.policy.zone.wall(self.runs[n].began()).date());
        // Three days either way take in a month's length, and a last working day that moves with the weekend.
        let by_month = |months_ago| {
            let days_ago = (date - (date - Months::new(months_ago))).num_days();
            (days_ago - 3..=days_ago + 3).map(by_day).fold(1.0, f64::max)
        };
        let months_needed = if surprise.side == Side::Above && self.is_month_end(time) { 1 } else { 2 };
        new_level.max(nth_largest(months_needed, [1, 2, 3, 12].map(by_month).into()))
    }

    /// The peak of each burst in the weeks before a run, or on the other side the low of each lull.
    pub fn bursts(self, n: usize, side: Side) -> Vec<Precedent> {
        let (mut bursts, mut start, mut last) = (Vec::<Precedent>::new(), Time::default(), 0);
        for other in n - lookback(&self.runs[..n], |run| run.finished).len()..n {
            let (time, rows) = (self.runs[other].began(), self.runs[other].rows().unwrap_or(0));
            let counts = |surprise: &Surprise| surprise.side == side && !self.is_month_end(time);
            let Some(Surprise { factor, .. }) = self.earlier_surprise(other).filter(counts) else { continue };
            match bursts.last_mut() {
                Some(peak) if other == last + 1 || time.since(start) < 12 * HOUR => {
                    if factor > peak.factor {
                        *peak = Precedent { factor, rows };
                    }
                }
                _ => {
                    bursts.push(Precedent { factor, rows });
                    start = time;
                }
            }
            last = other;
        }
        bursts
    }

    /// The surprise of an earlier run. One peer is enough to make it a precedent.
    fn earlier_surprise(self, n: usize) -> Option<Surprise> {
        if self.baseline.is_in_outage(&self.runs[n]) {
            return None;
        }
        self.surprise(n, self.usual_among_peers(n, 1).or_else(|| self.usual_among_recent(n))?)
    }

    /// Whether it is in the last or the first four days of a month.
    fn is_month_end(self, time: Time) -> bool {
        let date = self.policy.zone.wall(time).date();
        (date - Days::new(4)).month() != (date + Days::new(4)).month()
    }
}

impl Precedent {
    /// It explains as great a surprise as its own, or as its rows would be in the other run's place.
    fn explains(self, surprise: Surprise) -> f64 {
        self.factor.max(surprise.side.ratio(self.rows, surprise.edge))
    }
}

impl Surprise {
    /// The least factor that is unusual. It is more than [`FAR`] in a sync that has had three such `bursts`.
    pub fn limit(self, bursts: &[Precedent]) -> f64 {
        // A slight surprise at a busy hour is only noise, and does not make its rows usual at a quiet one.
        let explains = |burst: &Precedent| if burst.factor > FAR { burst.explains(self) } else { burst.factor };
        FAR.max(FAR / NOTABLE * nth_largest(3, bursts.iter().map(explains).collect()))
    }
}

/// 1 where there are fewer than `n`.
fn nth_largest(n: usize, mut factors: Vec<f64>) -> f64 {
    factors.sort_unstable_by(|one, other| other.total_cmp(one));
    factors.get(n - 1).copied().unwrap_or(1.0)
}
