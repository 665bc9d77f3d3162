//! Cron expressions, read on a zone's wall clock.
//!
//! Schedulers disagree about the hour that a clock change skips or repeats, so a time in it is due at the latest
//! moment that any of them would choose.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use chrono::{DateTime, NaiveDateTime};
use croner::parser::CronParser;

use crate::base::time::{HOUR, Time, Zone};

const FORM: &str = "write minute, hour, day, month and weekday, such as \"*/5 6-20 * * MON-FRI\", or \"manual\"";

#[derive(Clone, Debug, PartialEq)]
pub struct Cron {
    text: Arc<str>,
    pattern: Arc<croner::Cron>,
}

impl Cron {
    /// The first due time after `time`. There is none once an expression's years are over.
    ///
    /// A scheduler may leave out either pass of an hour that the clocks repeat, so a time in it is due in the second,
    /// unless `time` comes after a due time of the first.
    pub fn next(&self, time: Time, zone: Zone) -> Option<Time> {
        let wall = self.next_wall(zone.wall(time))?;
        let first = zone.instant(wall);
        let second = zone.instants(wall).latest().filter(|second| *second > first);
        Some(second.filter(|_| first <= time || !self.was_due_in_repeated_hour(time, zone)).unwrap_or(first))
    }

    fn was_due_in_repeated_hour(&self, time: Time, zone: Zone) -> bool {
        let due = std::iter::successors(self.next_wall(zone.wall(time - HOUR)), |due| self.next_wall(*due));
        due.take_while(|due| *due <= zone.wall(time)).any(|due| zone.instants(due).single().is_none())
    }

    fn next_wall(&self, wall: NaiveDateTime) -> Option<NaiveDateTime> {
        let whole_second = DateTime::from_timestamp(wall.and_utc().timestamp(), 0)?;
        self.pattern.find_next_occurrence(&whole_second, false).ok().map(|next| next.naive_utc())
    }
}

impl FromStr for Cron {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fields: Vec<_> = text.split_whitespace().collect();
        // Salesforce and Quartz count Sunday as 1, and others with a seconds field count it as 0.
        if matches!(fields.len(), 6 | 7) && fields[5].starts_with(|first: char| first.is_ascii_digit()) {
            return Err(format!(
                "`{text}` has a seconds field, and such schedulers number the weekdays differently: \
                 name the days, such as MON-FRI"
            ));
        }
        let pattern = CronParser::builder().sloppy_ranges(true).build().parse(text).map_err(|error| {
            format!("`{text}` is not a cron expression ({}): {FORM}", error.to_string().trim_end_matches('.'))
        })?;
        let cron = Cron { text: text.into(), pattern: pattern.into() };
        match cron.next_wall(DateTime::UNIX_EPOCH.naive_utc()) {
            Some(_) => Ok(cron),
            None => Err(format!("`{text}` names a day that never comes: {FORM}")),
        }
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}
