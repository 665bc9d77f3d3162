//! When a sync should run: as its user states it, or as its history shows, and when it has time off. `health` makes
//! deadlines of it. Nothing here reads a clock: time is always an argument.

mod by_hand;
mod cron;
mod ics;
mod learn;
mod rhythm;
mod spans;
mod time_off;
mod week;

use std::time::Duration;

pub use cron::Cron;
pub use ics::days_in_ics;
pub use learn::{NoRhythm, learn, lookback};
pub use rhythm::{DAILY, Rhythm};
pub use spans::Spans;
pub use time_off::{Calendar, Recurring, TimeOff, Window};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Schedule {
    /// Not stated, so it is learned from history.
    #[default]
    Learned,
    /// Run by hand: it is never late.
    Manual,
    Every(Duration),
    Cron(Cron),
}

impl Schedule {
    /// Reads `manual` or a cron expression. The error gives the remedy.
    pub fn parse(text: &str) -> Result<Schedule, String> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("manual") {
            Ok(Schedule::Manual)
        } else if humantime::parse_duration(text).is_ok() {
            Err(format!("`{text}` is an interval, not a cron expression: write every = \"{text}\" instead"))
        } else {
            text.parse().map(Schedule::Cron)
        }
    }
}

#[cfg(test)]
mod tests;
