//! When a task starts, in the two forms that a sync's settings have: a cron expression or an interval. Pure.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use crate::base::time::{Time, Zone};
use crate::schedule::Cron;

#[derive(Clone, Debug, PartialEq)]
pub struct Trigger {
    pub timing: Timing,
    /// How much later than that it may start.
    pub delay: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Timing {
    /// Minute, hour, day, month and weekday. It is a valid expression.
    Cron([String; 5]),
    Every(Duration),
}

const DAY_FIELDS: [usize; 2] = [2, 4];

impl Timing {
    pub fn cron(fields: [String; 5]) -> Option<Timing> {
        fields.join(" ").parse::<Cron>().is_ok().then_some(Timing::Cron(fields))
    }

    /// The same times in as few timings as can be found.
    pub fn union(timings: impl Iterator<Item = Timing>) -> Vec<Timing> {
        let mut merged: Vec<Timing> = Vec::new();
        for mut timing in timings {
            while let Some((n, both)) = merged.iter().enumerate().find_map(|(n, other)| Some((n, other.and(&timing)?)))
            {
                merged.remove(n);
                timing = both;
            }
            merged.push(timing);
        }
        merged
    }

    /// Two expressions that differ in one field are one expression, with both values in that field.
    fn and(&self, other: &Timing) -> Option<Timing> {
        let (Timing::Cron(own), Timing::Cron(other)) = (self, other) else {
            return (self == other).then(|| self.clone());
        };
        let mut different = (0..5).filter(|n| own[*n] != other[*n]);
        let Some(n) = different.next() else { return Some(self.clone()) };
        // A day and a weekday together mean either, or with a star in front of one, both.
        let has_both_day_fields = [own, other].iter().any(|fields| DAY_FIELDS.iter().all(|n| fields[*n] != "*"));
        if different.next().is_some() || DAY_FIELDS.contains(&n) && has_both_day_fields {
            return None;
        }
        let mut fields = own.clone();
        fields[n] = if own[n] == "*" || other[n] == "*" { "*".into() } else { format!("{},{}", own[n], other[n]) };
        Timing::cron(fields)
    }

    /// The least time between two of its first starts. An interval counts from a job's own last run, so it has none.
    pub fn shortest_gap(&self) -> Duration {
        let Timing::Cron(fields) = self else { return Duration::ZERO };
        let Ok(cron) = fields.join(" ").parse::<Cron>() else { return Duration::ZERO };
        let next = |time: &Time| cron.next(*time, Zone::Named(chrono_tz::UTC));
        let starts: Vec<_> = std::iter::successors(next(&Time(0)), next).take(8).collect();
        starts.windows(2).map(|pair| pair[1].since(pair[0])).min().unwrap_or_default()
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Timing::Cron(fields) => write!(f, "\"{}\"", fields.join(" ")),
            Timing::Every(interval) => write!(f, "every {}", span_text(*interval)),
        }
    }
}

/// A length of time as a setting takes it, and exactly.
pub fn span_text(span: Duration) -> String {
    let seconds = span.as_secs();
    let (size, unit) = [(86_400, 'd'), (3600, 'h'), (60, 'm')]
        .into_iter()
        .find(|(size, _)| seconds.is_multiple_of(*size))
        .unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

/// The minute and hour fields for these minutes of the day, if each of their hours has the same minutes.
pub fn time_fields(times: &BTreeSet<u32>) -> Option<[String; 2]> {
    let minutes: BTreeSet<_> = times.iter().map(|time| time % 60).collect();
    let hours: BTreeSet<_> = times.iter().map(|time| time / 60).collect();
    (minutes.len() * hours.len() == times.len()).then(|| [steps(&minutes, 60), steps(&hours, 24)])
}

/// A field for these numbers, which are below `end`: `*`, `*/15`, `6-18`, `6-18/2` or `6,18`.
fn steps(numbers: &BTreeSet<u32>, end: u32) -> String {
    match Vec::from_iter(numbers.iter().copied())[..] {
        ref all @ [first, second, .., last] if all.windows(2).all(|pair| pair[1] - pair[0] == second - first) => {
            let step = second - first;
            let range = if first == 0 && last + step >= end { "*".into() } else { format!("{first}-{last}") };
            if step == 1 { range } else { format!("{range}/{step}") }
        }
        ref all => all.iter().map(u32::to_string).collect::<Vec<_>>().join(","),
    }
}
