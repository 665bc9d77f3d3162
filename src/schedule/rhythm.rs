//! A rhythm is a schedule that was learned from history: an interval, and the rests, which are the parts of the week in
//! which the sync does not run.

use std::time::Duration;

use chrono::{Datelike, Days};
use serde::{Deserialize, Serialize};

use super::week::{Rests, SLOT, SLOTS_A_DAY, pieces, slot};
use crate::base::time::{DAY, HOUR, Time, Zone, show_span};

pub(super) const UTC: Zone = Zone::Named(chrono_tz::UTC);
/// A job with a longer interval than this is a daily or weekly one, and keeps to its hour.
pub const DAILY: Duration = HOUR.saturating_mul(20);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rhythm {
    /// The usual time from one run to the next, rests aside.
    pub(super) interval: Duration,
    /// One or two: a scheduler may go by the sync's time zone or by UTC, and only a clock change shows which.
    #[serde(rename = "readings")]
    pub(super) fits: Vec<ClockFit>,
    /// The usual number of runs on each day, from Monday.
    pub(super) runs_a_day: [u32; 7],
    /// The end of a daily or weekly job's newest run at its usual hour.
    #[serde(default)]
    pub(super) last_turn: Option<Time>,
}

/// The rests and the allowance that fit the history on one clock, the sync's or UTC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ClockFit {
    pub is_utc: bool,
    pub rests: Rests,
    /// How long after one run the next is late, not counting rests and the grace.
    pub allowance: Duration,
}

/// What one fit expects of the next run.
struct Expectation {
    due: Time,
    /// When `margin` has passed after that, not counting rests.
    late: Time,
    margin: Duration,
}

impl ClockFit {
    fn clock(&self, zone: Zone) -> Zone {
        if self.is_utc { UTC } else { zone }
    }
}

impl Rhythm {
    pub fn interval(&self) -> Duration {
        self.interval
    }

    /// The same, with so much more time before a run is late.
    pub fn allowing(mut self, more: Duration) -> Self {
        self.fits.iter_mut().for_each(|fit| fit.allowance += more);
        self
    }

    /// When the run after one at `time` is due and when it is late, by each fit that applies.
    ///
    /// An extra run, such as one that is started by hand at the weekend, does not put off the one that is due when the
    /// rest ends. A run that is extra on one clock only shows that the scheduler goes by the other.
    fn expectations(&self, time: Time, zone: Zone) -> impl Iterator<Item = Expectation> {
        let is_extra = move |fit: &ClockFit| {
            fit.rests.advance(time, Duration::ZERO, fit.clock(zone)).since(time) > (self.interval / 2).max(2 * SLOT)
        };
        let is_extra_in_all = self.fits.iter().all(is_extra);
        let wait = if is_extra_in_all { Duration::ZERO } else { self.interval };
        self.fits.iter().filter(move |fit| is_extra_in_all || !is_extra(fit)).map(move |fit| {
            let (due, margin) =
                (fit.rests.due(time, wait, fit.clock(zone)), fit.allowance.saturating_sub(self.interval));
            Expectation { due, late: fit.rests.advance(due, margin, fit.clock(zone)), margin }
        })
    }

    /// When a daily or weekly job's last turn before a run at `time` was, if that run came at another hour.
    pub fn turn_before(&self, time: Time, zone: Zone) -> Option<Time> {
        let (hour, today) = (zone.wall(self.last_turn?).time(), zone.wall(time + 2 * HOUR).date());
        let days = (0..=7).map(|ago| today - Days::new(ago));
        let days = days.filter(|day| self.runs_a_day[day.weekday().num_days_from_monday() as usize] > 0);
        let turn = days.map(|day| zone.instant(day.and_time(hour))).find(|turn| *turn < time + 2 * HOUR)?;
        (turn + HOUR / 2 < time).then_some(turn)
    }

    /// When the run after one at `time` is expected.
    pub fn next(&self, time: Time, zone: Zone) -> Time {
        self.expectations(time, zone).next().map_or(time + self.interval, |run| run.due)
    }

    /// The earliest and the latest end of the run whose absence makes a sync late after one at `time`. Unlike
    /// [`Rhythm::next`], it is after a rest that begins within the margin. The edges of rests are only known to a slot or two.
    pub fn turn(&self, time: Time, zone: Zone) -> [Time; 2] {
        let latest = self.expectations(time, zone).map(|run| run.late - run.margin).fold(time, Time::max);
        let has_rested = latest > time + self.interval;
        [if has_rested { latest - 3 * SLOT } else { latest }, latest]
    }

    /// When the run after one at `time` is late.
    pub fn deadline(&self, time: Time, grace: Duration, zone: Zone) -> Time {
        self.expectations(time, zone).map(|run| run.late + grace).fold(time, Time::max)
    }

    pub fn expected_runs(&self, from: Time, to: Time, zone: Zone) -> u64 {
        let runs = pieces(from..to).map(|piece| {
            let share = piece.end.since(piece.start).div_duration_f64(DAY);
            share * f64::from(self.runs_a_day[slot(piece.start, zone) / SLOTS_A_DAY])
        });
        runs.sum::<f64>().round() as u64
    }

    pub fn describe(&self, grace: Duration) -> String {
        let fit = &self.fits[0];
        let (rests, clock) = (fit.rests.describe().join(", "), if fit.is_utc { " UTC" } else { "" });
        let rests = if rests.is_empty() { rests } else { format!(", not running {rests}{clock}") };
        let late = fit.allowance.saturating_add(grace);
        format!("about every {}{rests}; late after {}", rounded(self.interval), rounded(late))
    }
}

fn rounded(span: Duration) -> String {
    let unit = match span.as_secs() {
        0..55 => 1,
        55..36_000 => 60,
        _ => 3600,
    };
    show_span(Duration::from_secs((span.as_secs() + unit / 2) / unit * unit))
}
