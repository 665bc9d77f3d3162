//! The week as 15-minute slots, and the rests: the slots in which a sync does not run, such as nights and weekends. A
//! learned rhythm counts only the time outside them.

use std::ops::Range;
use std::time::Duration;

use chrono::{Datelike, Timelike};
use serde::{Deserialize, Serialize};

use crate::base::time::{DAY, Time, Zone};

/// Every zone's offset is a multiple of this, so slots begin at the same instants everywhere.
pub const SLOT: Duration = Duration::from_secs(15 * 60);
pub const SLOTS_A_DAY: usize = 96;
pub const SLOTS_A_WEEK: usize = 7 * SLOTS_A_DAY;

/// The slot that holds `time`, counted from Monday 00:00.
pub fn slot(time: Time, zone: Zone) -> usize {
    let wall = zone.wall(time);
    let of_day = u64::from(wall.num_seconds_from_midnight()) / SLOT.as_secs();
    wall.weekday().num_days_from_monday() as usize * SLOTS_A_DAY + of_day as usize
}

/// When the slot that holds `time` begins.
pub fn slot_start(time: Time) -> Time {
    Time(time.0 - time.0.rem_euclid(SLOT.as_millis() as i64))
}

/// `span`, cut wherever a slot ends.
pub fn pieces(span: Range<Time>) -> impl Iterator<Item = Range<Time>> {
    let piece = move |start: Time| (start < span.end).then(|| start..span.end.min(slot_start(start) + SLOT));
    std::iter::successors(piece(span.start), move |last| piece(last.end))
}

/// Ranges of slots, in order. They never cover the whole week.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rests(Vec<Range<usize>>);

impl Rests {
    /// Gives nothing if every slot would be a rest.
    pub fn new(is_rest: impl Fn(usize) -> bool) -> Option<Rests> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for slot in (0..SLOTS_A_WEEK).filter(|slot| is_rest(*slot)) {
            match ranges.last_mut() {
                Some(last) if last.end == slot => last.end += 1,
                _ => ranges.push(slot..slot + 1),
            }
        }
        (ranges.first() != Some(&(0..SLOTS_A_WEEK))).then_some(Rests(ranges))
    }

    fn holds(&self, slot: usize) -> bool {
        self.0.iter().any(|range| range.contains(&slot))
    }

    fn working(&self, span: Range<Time>, zone: Zone) -> impl Iterator<Item = Range<Time>> {
        pieces(span).filter(move |piece| !self.holds(slot(piece.start, zone)))
    }

    /// How much of `span` lies outside the rests.
    pub fn working_time(&self, span: Range<Time>, zone: Zone) -> Duration {
        if self.0.is_empty() {
            return span.end.since(span.start);
        }
        self.working(span, zone).map(|piece| piece.end.since(piece.start)).sum()
    }

    /// The instant by which `wait` has passed outside the rests.
    pub fn advance(&self, from: Time, mut wait: Duration, zone: Zone) -> Time {
        if !self.0.is_empty() {
            for piece in self.working(from..from + 3650 * DAY, zone) {
                match wait.checked_sub(piece.end.since(piece.start)) {
                    Some(left) => wait = left,
                    None => return piece.start + wait,
                }
            }
        }
        from + wait
    }

    /// When the run after one at `from` is due. Rests are rounded outwards to whole slots, so an interval that reaches a
    /// rest with less than two slots left is over when the rest ends.
    pub fn due(&self, from: Time, interval: Duration, zone: Zone) -> Time {
        let nearly = self.advance(from, interval.saturating_sub(2 * SLOT), zone);
        let due = self.advance(nearly, interval.min(2 * SLOT), zone);
        let last_rest = pieces(nearly..due).filter(|piece| self.holds(slot(piece.start, zone))).last();
        last_rest.map_or(due, |piece| piece.end)
    }

    /// Such as `Mon 21:00 to Tue 06:00`, for people.
    pub fn describe(&self) -> Vec<String> {
        let clock = |slot: usize| format!("{:02}:{:02}", slot % SLOTS_A_DAY / 4, slot % 4 * 15);
        let day = |slot: usize| ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"][slot / SLOTS_A_DAY % 7];
        let mut ranges = self.0.clone();
        if self.holds(0) && self.holds(SLOTS_A_WEEK - 1) {
            let monday = ranges.remove(0);
            ranges.last_mut().into_iter().for_each(|sunday| sunday.end += monday.end);
        }
        let hours = |range: &Range<usize>| (range.start % SLOTS_A_DAY, range.len());
        let mut words = Vec::new();
        for range in &ranges {
            let alike: Vec<_> = ranges.iter().filter(|other| hours(other) == hours(range)).collect();
            let (start, end) = (clock(range.start), clock(range.end));
            if alike.len() == 1 {
                words.push(format!("{} {start} to {} {end}", day(range.start), day(range.end)));
            } else if alike[0] == range {
                let days: Vec<_> = alike.iter().map(|other| day(other.start)).collect();
                let days = if days.len() == 7 { "daily".into() } else { days.join("/") };
                words.push(format!("{days} {start} to {end}"));
            }
        }
        words
    }
}
