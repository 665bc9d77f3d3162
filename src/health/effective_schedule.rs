//! The schedule in force for a sync, stated or learned, or the reason that it has none. [`super::Health`] works out
//! deadlines and expected runs from it.

use std::time::Duration;

use super::Policy;
use crate::base::time::{HOUR, MINUTE, SECOND, Time, Zone, show_span};
use crate::schedule::{Cron, NoRhythm, Rhythm, Schedule};

#[derive(Clone, Copy)]
pub enum EffectiveSchedule<'a> {
    Every(Duration),
    Cron(&'a Cron),
    Learned(&'a Rhythm),
    Manual,
    Unlearned(NoRhythm),
    FailuresOnly,
    Retired,
}

impl<'a> EffectiveSchedule<'a> {
    pub fn new(policy: &'a Policy, rhythm: Result<&'a Rhythm, NoRhythm>) -> Self {
        match &policy.schedule {
            Schedule::Manual => EffectiveSchedule::Manual,
            _ if policy.failures_only => EffectiveSchedule::FailuresOnly,
            Schedule::Every(interval) => EffectiveSchedule::Every((*interval).max(SECOND)),
            Schedule::Cron(cron) => EffectiveSchedule::Cron(cron),
            Schedule::Learned => rhythm.map_or_else(EffectiveSchedule::Unlearned, EffectiveSchedule::Learned),
        }
    }

    /// Its label in `loadwatch_schedule_info`.
    pub fn kind(self) -> &'static str {
        match self {
            EffectiveSchedule::Every(_) => "every",
            EffectiveSchedule::Cron(_) => "cron",
            EffectiveSchedule::Learned(_) => "learned",
            EffectiveSchedule::Manual => "manual",
            EffectiveSchedule::Unlearned(NoRhythm::TooLittleHistory) => "too_little_history",
            EffectiveSchedule::Unlearned(NoRhythm::Irregular) => "irregular",
            EffectiveSchedule::FailuresOnly => "failures_only",
            EffectiveSchedule::Retired => "retired",
        }
    }

    /// When the run after one at `time` is due.
    pub fn next(self, time: Time, zone: Zone) -> Option<Time> {
        match self {
            EffectiveSchedule::Every(interval) => Some(time + interval),
            EffectiveSchedule::Cron(cron) => cron.next(time, zone),
            EffectiveSchedule::Learned(rhythm) => Some(rhythm.next(time, zone)),
            EffectiveSchedule::Manual
            | EffectiveSchedule::Unlearned(_)
            | EffectiveSchedule::FailuresOnly
            | EffectiveSchedule::Retired => None,
        }
    }

    /// When the run after one at `time` is late.
    pub fn deadline(self, time: Time, policy: &Policy) -> Option<Time> {
        match self {
            EffectiveSchedule::Learned(rhythm) => Some(rhythm.deadline(time, policy.grace, policy.zone)),
            _ => self.next(time, policy.zone).map(|due| due + policy.grace),
        }
    }

    /// The time between runs at about `time`, nights and weekends aside.
    pub fn cycle(self, time: Time, zone: Zone) -> Option<Duration> {
        if let EffectiveSchedule::Learned(rhythm) = self {
            return Some(rhythm.interval());
        }
        let first = self.next(time, zone)?;
        let second = self.next(first, zone)?;
        Some(second.since(first).min(self.next(second, zone)?.since(second)))
    }

    pub fn was_due(self, last_start: Option<Time>, at: Time, zone: Zone) -> bool {
        let Some(cycle) = self.cycle(at, zone) else { return false };
        let slack = (cycle / 4).clamp(MINUTE, HOUR);
        let due = match (self, last_start) {
            // A loader takes a while to start, but never starts early.
            (EffectiveSchedule::Cron(cron), _) => {
                return cron.next(at - slack.min(15 * MINUTE), zone).is_some_and(|due| due <= at + MINUTE);
            }
            // Nothing tells at which point of its interval it runs.
            (_, None) => return true,
            (EffectiveSchedule::Learned(_), Some(start)) if start < at => {
                std::iter::successors(self.next(start, zone), |due| self.next(*due, zone))
                    .take(super::WINDOW)
                    .find(|due| *due >= at - slack)
            }
            (_, Some(start)) => {
                let turns = at.distance(start).div_duration_f64(cycle).round().max(1.0);
                Some(if start <= at { start + cycle.mul_f64(turns) } else { start - cycle.mul_f64(turns) })
            }
        };
        due.is_some_and(|due| due.distance(at) <= slack)
    }

    pub fn expected_runs(self, from: Time, to: Time, zone: Zone) -> Option<u64> {
        match self {
            EffectiveSchedule::Every(interval) => Some(to.since(from).div_duration_f64(interval).round() as u64),
            EffectiveSchedule::Cron(cron) => {
                let due = std::iter::successors(cron.next(from - SECOND, zone), |due| cron.next(*due, zone));
                Some(due.take_while(|due| *due < to).count() as u64)
            }
            EffectiveSchedule::Learned(rhythm) => Some(rhythm.expected_runs(from, to, zone)),
            EffectiveSchedule::Manual
            | EffectiveSchedule::Unlearned(_)
            | EffectiveSchedule::FailuresOnly
            | EffectiveSchedule::Retired => None,
        }
    }

    pub fn describe(self, policy: &Policy) -> String {
        const REMEDY: &str = "set `every` or `schedule`";
        let grace = show_span(policy.grace);
        match self {
            EffectiveSchedule::Every(interval) => format!("every {}, with {grace} of grace", show_span(interval)),
            EffectiveSchedule::Cron(cron) => match policy.zone {
                Zone::Local => format!("\"{cron}\" in this host's time zone, with {grace} of grace"),
                Zone::Named(zone) => format!("\"{cron}\" in {zone}, with {grace} of grace"),
            },
            EffectiveSchedule::Learned(rhythm) => format!("learned: {}", rhythm.describe(policy.grace)),
            EffectiveSchedule::Manual => "manual, so it has no deadline".into(),
            EffectiveSchedule::Unlearned(NoRhythm::TooLittleHistory) => {
                format!("no deadline yet: learning takes a week of history and six runs; {REMEDY} to have one now")
            }
            EffectiveSchedule::Unlearned(NoRhythm::Irregular) => {
                format!("no deadline: its runs are too irregular; {REMEDY} (\"manual\" if it is run by hand)")
            }
            EffectiveSchedule::FailuresOnly => {
                "no deadline: this source logs only failures, so a clean run may leave no file; \
                 for Data Factory, stall detection needs the diagnostic log"
                    .into()
            }
            EffectiveSchedule::Retired => {
                format!("no deadline: it had stopped long before it was found; {REMEDY} if it should run")
            }
        }
    }
}
