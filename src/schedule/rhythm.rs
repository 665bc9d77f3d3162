//! A schedule that was learned: an interval, and the parts of the week in which it does not apply.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::week::{Rests, SLOTS_A_DAY, pieces, slot};
use crate::time::{DAY, Time, Zone, show_span};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rhythm {
    /// The usual time from one run to the next, rests aside.
    pub(super) interval: Duration,
    /// How long a run may be awaited, rests and grace aside.
    pub(super) allowance: Duration,
    pub(super) rests: Rests,
    /// The usual number of runs on each day, from Monday.
    pub(super) runs_a_day: [u32; 7],
}

impl Rhythm {
    pub fn interval(&self) -> Duration {
        self.interval
    }

    /// When the run after one at `time` is expected.
    pub fn next(&self, time: Time, zone: Zone) -> Time {
        self.rests.advance(time, self.interval, zone)
    }

    /// When the run after one at `time` is late.
    pub fn deadline(&self, time: Time, grace: Duration, zone: Zone) -> Time {
        // A scheduler that keeps another zone's time moves by an hour against this one when the clocks change, and
        // it takes some weeks to learn that.
        let offset = |time: Time| zone.wall(time) - time.utc().naive_utc();
        let widened = (offset(time - 28 * DAY) != offset(time + 7 * DAY)).then(|| self.rests.widened()).flatten();
        widened.as_ref().unwrap_or(&self.rests).advance(time, self.allowance.saturating_add(grace), zone)
    }

    pub fn expected_runs(&self, from: Time, to: Time, zone: Zone) -> u64 {
        let runs = pieces(from..to).map(|piece| {
            let share = piece.end.since(piece.start).div_duration_f64(DAY);
            share * f64::from(self.runs_a_day[slot(piece.start, zone) / SLOTS_A_DAY])
        });
        runs.sum::<f64>().round() as u64
    }

    pub fn describe(&self, grace: Duration) -> String {
        let rests = self.rests.describe();
        let rests = if rests.is_empty() { String::new() } else { format!(", resting {}", rests.join(", ")) };
        let late = self.allowance.saturating_add(grace);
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
