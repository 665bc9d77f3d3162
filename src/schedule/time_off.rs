//! The time in which a sync is not expected to run: its pauses and its days off. `health` works out deadlines around it.
//!
//! A *pause* is typed with `loadwatch pause`, or recurs as a *window* of the configuration. Pauses that overlap or
//! touch count as one. A *day off* is a date in the sync's calendar. A pause also mutes alerts; a day off does not.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chrono::NaiveDate;

use super::Cron;
use super::spans::{Spans, instant};
use crate::base::time::{DAY, HOUR, MINUTE, Time, Zone};

/// How many pauses in a row are followed to find where they begin or end. Windows can be made to join up for ever.
const MAX_JOINED: usize = 100;

/// A pause that recurs.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub schedule: Cron,
    pub length: Duration,
    pub reason: String,
}

impl Window {
    /// Each time that it is open during some of `range`, uncut.
    pub fn openings(&self, range: Range<Time>, zone: Zone) -> impl Iterator<Item = Range<Time>> {
        // The search begins an hour early, since a start in an hour that the clocks repeat counts the second time.
        let first = self.schedule.next(range.start - self.length - HOUR, zone);
        let starts = std::iter::successors(first, move |start| self.schedule.next(*start, zone));
        let openings = starts.take_while(move |start| *start < range.end).map(|start| start..start + self.length);
        openings.filter(move |opening| opening.end > range.start)
    }

    /// Refuses a window that would mute its syncs for good, or whose schedule is surely a slip. The error gives the
    /// remedy.
    pub fn check(&self) -> Result<(), String> {
        let openings: Vec<_> = self.openings(Time(0)..Time(i64::MAX), super::rhythm::UTC).take(MAX_JOINED).collect();
        if openings.windows(2).any(|pair| pair[1].start.since(pair[0].start) < 10 * MINUTE) {
            return Err(format!(
                "`{}` opens the window more often than every 10 minutes: give the time at which it begins, such as \
                 \"0 22 * * SAT\"",
                self.schedule
            ));
        }
        if openings.len() == MAX_JOINED && openings.windows(2).all(|pair| pair[1].start <= pair[0].end) {
            return Err("the window opens again before it closes, so no alert would ever be sent: shorten it".into());
        }
        Ok(())
    }
}

/// Days on which no run is due.
#[derive(Debug, PartialEq)]
pub struct Calendar {
    pub name: String,
    pub days: BTreeSet<NaiveDate>,
    /// The iCalendar file that some of them come from. The agent reloads its configuration when that changes.
    pub file: Option<PathBuf>,
}

/// The time off that the configuration gives a sync.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recurring {
    pub windows: Vec<Window>,
    pub calendar: Option<Arc<Calendar>>,
}

/// All of a sync's time off, past and to come.
#[derive(Clone, Copy)]
pub struct TimeOff<'a> {
    /// The pauses that were typed.
    pub typed: &'a Spans,
    pub windows: &'a [Window],
    pub calendar: Option<&'a Calendar>,
    pub zone: Zone,
}

impl TimeOff<'_> {
    /// The whole unbroken pause that holds `time`.
    pub fn pause_at(self, time: Time) -> Option<Range<Time>> {
        self.pauses(instant(time)).at(time)
    }

    /// The pauses that share some time with `range`, uncut.
    pub fn pauses(self, range: Range<Time>) -> Spans {
        let inside: Spans = self.single_pauses(range).collect();
        let (Some(first), Some(last)) = (inside.iter().next(), inside.iter().next_back()) else { return inside };
        let earlier = |start: &Time| self.single_pauses(instant(Time(start.0 - 1))).map(|pause| pause.start).min();
        let later = |end: &Time| self.single_pauses(instant(*end)).map(|pause| pause.end).max();
        let start = std::iter::successors(Some(first.start), earlier).take(MAX_JOINED).last();
        let end = std::iter::successors(Some(last.end), later).take(MAX_JOINED).last();
        let edges = [start.unwrap_or(first.start)..first.end, last.start..end.unwrap_or(last.end)];
        inside.iter().chain(edges).collect()
    }

    /// The typed pauses and the windows' openings that share some time with `range`, not yet joined.
    fn single_pauses(self, range: Range<Time>) -> impl Iterator<Item = Range<Time>> {
        let typed = self.typed.overlapping(range.clone());
        typed.chain(self.windows.iter().flat_map(move |window| window.openings(range.clone(), self.zone)))
    }

    pub fn is_day_off(self, time: Time) -> bool {
        self.calendar.is_some_and(|calendar| calendar.days.contains(&self.zone.wall(time).date()))
    }

    /// The day off that holds `time`, from midnight to midnight.
    pub fn day_off_at(self, time: Time) -> Option<Range<Time>> {
        self.days_off(instant(time)).next()
    }

    fn days_off(self, range: Range<Time>) -> impl Iterator<Item = Range<Time>> {
        let date = move |time: Time| self.zone.wall(time).date();
        let midnight = move |day: NaiveDate| self.zone.instant(day.into());
        let days = self.calendar.into_iter().flat_map(move |calendar| calendar.days.range(date(range.start)..));
        days.map_while(move |day| Some(midnight(*day)..midnight(day.succ_opt()?)))
            .take_while(move |day| day.start < range.end)
    }

    /// The pauses and days off that share some time with `range`.
    pub fn spans(self, range: Range<Time>) -> Spans {
        self.single_pauses(range.clone()).chain(self.days_off(range)).collect()
    }

    /// When `wait` has passed after `from`, if it stands still during time off. It is put off by two years at most.
    pub fn after(self, from: Time, wait: Duration) -> Time {
        let (mut counted_to, mut left) = (from, wait);
        while !left.is_zero() && counted_to < from + wait + 730 * DAY {
            let step = counted_to..counted_to + left.max(DAY);
            for gap in self.spans(step.clone()).gaps(step.clone()) {
                match left.checked_sub(gap.end.since(gap.start)) {
                    Some(rest) if !rest.is_zero() => left = rest,
                    _ => return gap.start + left,
                }
            }
            counted_to = step.end;
        }
        counted_to
    }
}
