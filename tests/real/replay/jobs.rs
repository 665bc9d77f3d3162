//! The kinds of job in the simulated history, and what each does when nothing is wrong.
//!
//! Its scheduler shares no code with the agent's deadlines.

use std::ops::Range;

use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, TimeDelta, Timelike};
use loadwatch::base::time::{MINUTE, Time, Zone};

pub struct Job {
    pub name: &'static str,
    pub cron: &'static str,
    /// The same, from the weekday (Monday is 0), hour and minute.
    pub is_due: fn(u32, u32, u32) -> bool,
    pub minutes_apart: u32,
    pub seconds: Range<u32>,
    pub grace_minutes: u32,
    /// Those of a run in office hours, at the start of the history.
    pub rows: u64,
    pub habits: &'static [Habit],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    /// It sends everything each time. The others send what has changed, and so a backlog after any run that is lost.
    FullLoad,
    /// It has a third of its rows outside office hours.
    Quieter,
    /// It has no rows outside office hours, nor in one run of four within them.
    OftenIdle,
    /// It has a calendar. On its days the job has no rows, or is not started.
    Holidays,
    /// It has a window each Saturday night, in which it is not started.
    Window,
    /// It has twelve times its rows on the last working day of a month.
    MonthEnd,
    /// It leaves out a run now and then, which its grace allows for.
    SkipsTurns,
    /// Now and then Salesforce keeps it in the Bulk queue for hours.
    Queued,
    /// In one run of four a few rows fail, and somebody sends them again 1 to 15 hours later.
    Repaired,
    UtcScheduler,
}
use Habit::*;

#[rustfmt::skip]
pub const JOBS: [Job; 10] = [
    Job { name: "idle-nights", cron: "*/10 * * * *", is_due: |_, _, m| m % 10 == 0, minutes_apart: 10, seconds: 5..90, grace_minutes: 10, rows: 110, habits: &[OftenIdle, Holidays] },
    Job { name: "office-hours", cron: "*/5 6-20 * * MON-FRI", is_due: |d, h, _| d < 5 && (6..=20).contains(&h), minutes_apart: 5, seconds: 5..200, grace_minutes: 10, rows: 400, habits: &[Quieter, Holidays] },
    Job { name: "skips-turns", cron: "*/15 * * * *", is_due: |_, _, m| m % 15 == 0, minutes_apart: 15, seconds: 20..240, grace_minutes: 20, rows: 330, habits: &[SkipsTurns, Window] },
    Job { name: "hourly", cron: "0 * * * *", is_due: |_, _, m| m == 0, minutes_apart: 60, seconds: 120..1500, grace_minutes: 30, rows: 1300, habits: &[Quieter, Window, MonthEnd] },
    Job { name: "utc-scheduler", cron: "0 7-18 * * MON-FRI", is_due: |d, h, m| d < 5 && (7..=18).contains(&h) && m == 0, minutes_apart: 60, seconds: 30..300, grace_minutes: 10, rows: 1300, habits: &[UtcScheduler, Holidays] },
    Job { name: "uneven", cron: "0 6,7,12,22 * * *", is_due: |_, h, m| [6, 7, 12, 22].contains(&h) && m == 0, minutes_apart: 360, seconds: 30..400, grace_minutes: 10, rows: 9, habits: &[] },
    Job { name: "weekdays", cron: "0 18 * * MON-FRI", is_due: |d, h, m| d < 5 && h == 18 && m == 0, minutes_apart: 1440, seconds: 60..500, grace_minutes: 10, rows: 9000, habits: &[Holidays, MonthEnd, Repaired] },
    Job { name: "nightly", cron: "30 2 * * *", is_due: |_, h, m| h == 2 && m == 30, minutes_apart: 1440, seconds: 60..500, grace_minutes: 10, rows: 30_000, habits: &[Window, MonthEnd, Repaired] },
    Job { name: "bulk", cron: "0 22 * * *", is_due: |_, h, m| h == 22 && m == 0, minutes_apart: 1440, seconds: 3600..12_600, grace_minutes: 10, rows: 900_000, habits: &[FullLoad, Queued] },
    Job { name: "weekly", cron: "0 4 * * SUN", is_due: |d, h, m| d == 6 && h == 4 && m == 0, minutes_apart: 10_080, seconds: 300..550, grace_minutes: 10, rows: 200_000, habits: &[FullLoad] },
];

/// Each depends on the one before it. Their grace leaves time for all four to run again.
#[rustfmt::skip]
pub const CHAIN: [Job; 4] = [
    Job { name: "chain-1", cron: "0 5 * * *", is_due: |_, h, m| h == 5 && m == 0, ..LINK },
    Job { name: "chain-2", cron: "15 5 * * *", is_due: |_, h, m| h == 5 && m == 15, ..LINK },
    Job { name: "chain-3", cron: "30 5 * * *", is_due: |_, h, m| h == 5 && m == 30, ..LINK },
    Job { name: "chain-4", cron: "45 5 * * *", is_due: |_, h, m| h == 5 && m == 45, ..LINK },
];
#[rustfmt::skip]
const LINK: Job = Job { name: "", cron: "", is_due: |_, _, _| false, minutes_apart: 1440, seconds: 60..300, grace_minutes: 60, rows: 5000, habits: &[] };

impl Job {
    pub fn has(&self, habit: Habit) -> bool {
        self.habits.contains(&habit)
    }

    /// As cron does it: a time that the clocks skip runs at once, and only frequent jobs run twice in a repeated hour.
    pub fn due_times(&self, span: Range<Time>, zone: Zone) -> Vec<Time> {
        let is_due = |wall: NaiveDateTime| (self.is_due)(weekday(wall.date()), wall.hour(), wall.minute());
        let mut reached = zone.wall(span.start);
        let ticks = std::iter::successors(Some(span.start), |time| Some(*time + 5 * MINUTE));
        let due = ticks.take_while(|time| *time < span.end).filter(|time| {
            let wall = zone.wall(*time);
            let mut fires = self.minutes_apart <= 60 && is_due(wall);
            while reached < wall {
                reached += TimeDelta::minutes(5);
                fires |= is_due(reached);
            }
            fires
        });
        due.collect()
    }

    /// Its rows at that time of the week, as a share of those in office hours.
    pub fn share_of_rows(&self, wall: NaiveDateTime) -> f64 {
        match weekday(wall.date()) < 5 && (8..18).contains(&wall.hour()) {
            false if self.has(OftenIdle) => 0.0,
            false if self.has(Quieter) => 1.0 / 3.0,
            _ => 1.0,
        }
    }
}

pub fn weekday(date: NaiveDate) -> u32 {
    date.weekday().num_days_from_monday()
}

pub fn is_last_working_day(date: NaiveDate) -> bool {
    let next = date + Days::new(if weekday(date) == 4 { 3 } else { 1 });
    weekday(date) < 5 && next.month() != date.month()
}
