//! A sync's health: its deadline and its faults, worked out from its runs and its schedule, and the conditions that
//! follow from them. The tracker updates it, and `status` has its conditions judged for each scrape and page.
//!
//! It touches no file and no clock. A [`Health`] is stored in the ledger, so a restart serves the same result at once.

mod advice;
mod alert;
mod baseline;
mod chains;
mod conditions;
mod effective_schedule;
mod faults;
mod incidents;
mod on_time;
mod repeats;
mod timetable;
mod volume;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::label::labels;
use crate::base::time::{DAY, HOUR, MINUTE, Time, Zone};
use crate::run::RunSummary;
use crate::schedule::{Recurring, Schedule, Spans, TimeOff};
pub use advice::{CommandArguments, reason_words, rows_against_usual, show_time};
pub use alert::{Alert, Severity};
pub use baseline::Baseline;
pub use chains::{ChainMember, follow_chains, run_again, running_order};
pub use conditions::{Condition, FailingRows, Mute, Observations, RowKnowledge};
pub use effective_schedule::EffectiveSchedule;
pub use faults::Faults;
pub use incidents::{History, Incident, Warning, is_good_load};
pub use on_time::OnTime;
use repeats::Repeat;
pub use timetable::Timetable;
use volume::RowHistory;
pub use volume::{Side, Volume};

/// How many of a sync's newest runs [`Health::update`] needs: six weeks at one in five minutes, a week at one a minute.
pub const WINDOW: usize = 12_000;

labels! {
    /// How a sync came to be watched.
    pub enum Origin {
        /// The configuration names it.
        Configured = "configured",
        /// Its folder was given on the command line.
        Argument = "argument",
        /// The agent found it in another sync's folder.
        Found = "found",
    }
}

/// The settings by which a sync is judged.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub schedule: Schedule,
    pub zone: Zone,
    pub grace: Duration,
    pub max_failed_ratio: f64,
    /// The bounds of a run's rows, loaded and failed together.
    pub min_rows: Option<u64>,
    pub max_rows: Option<u64>,
    /// How long a row may go on failing.
    pub max_row_age: Option<Duration>,
    pub origin: Origin,
    /// The source gives no success counts, and a clean run may leave no file.
    pub failures_only: bool,
    /// Its windows and its calendar.
    pub recurring: Recurring,
}

impl Default for Policy {
    fn default() -> Self {
        Policy {
            schedule: Schedule::default(),
            zone: Zone::default(),
            grace: 10 * MINUTE,
            max_failed_ratio: 0.05,
            min_rows: None,
            max_rows: None,
            max_row_age: None,
            origin: Origin::Configured,
            failures_only: false,
            recurring: Recurring::default(),
        }
    }
}

impl Policy {
    /// Its windows and days off, together with the pauses that were `typed`.
    pub fn time_off<'a>(&'a self, typed: &'a Spans) -> TimeOff<'a> {
        let Recurring { windows, calendar } = &self.recurring;
        TimeOff { typed, windows, calendar: calendar.as_deref(), zone: self.zone }
    }

    /// Whether someone has asked for the sync to be watched, and has not said that it is run by hand.
    fn needs_deadline(&self) -> bool {
        self.origin != Origin::Found && self.schedule != Schedule::Manual
    }
}

/// What affects a sync's health apart from its finished runs: pauses, acks and open runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Circumstances {
    /// The pauses that were typed for it: past, in force and booked. [`Health::time_off`] adds its windows.
    pub pauses: Spans,
    /// An ack in force covers every outstanding row.
    pub acknowledged: bool,
    /// When its oldest open run began.
    pub open_since: Option<Time>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// The tracker keeps this current, and calls [`Health::update`] after a change of `pauses`.
    pub circumstances: Circumstances,
    pub first_seen: Time,
    pub last_run: Option<RunSummary>,
    pub last_success: Option<Time>,
    pub last_rows: Option<Time>,
    /// When the dry spell began: the end of the first good run with far too few rows, after the last with enough.
    pub dry_since: Option<Time>,
    /// The deadline after its last good run. [`Health::deadline`] gives the one in force.
    deadline: Option<Time>,
    /// The deadline if runs whose rows failed counted as good: past it, the loader itself has stopped.
    run_deadline: Option<Time>,
    /// How long a run may be open before it no longer holds off a stall alert.
    pub patience: Duration,
    pub faults: Faults,
    /// The fields that the most common cause of `faults.last_rejection` names. See [`Health::name_rejected_fields`].
    pub rejected_fields: Vec<String>,
    /// As of the last update. A stall may have begun since.
    pub last_incident: Option<Incident>,
    pub usual: Baseline,
    pub volume: Volume,
    repeat: Option<Repeat>,
}

impl Health {
    /// Judges the sync afresh. `runs` is oldest first: its newest [`WINDOW`] finished runs, preceded, when they are
    /// older than that, by its newest success and its newest run with rows.
    pub fn update(&mut self, policy: &Policy, first_seen: Time, runs: &[RunSummary], now: Time) {
        self.update_conditions(policy, first_seen, runs, now);
        self.last_incident = self.find_last_incident(policy, runs, now);
    }

    /// Works out all that [`Health::conditions`] needs. `warnings` replays this.
    fn update_conditions(&mut self, policy: &Policy, first_seen: Time, runs: &[RunSummary], now: Time) {
        let is_success = |run: &RunSummary| run.is_success(policy.max_failed_ratio);
        self.first_seen = first_seen;
        self.last_run = runs.last().cloned();
        self.last_rows = runs.iter().rfind(|run| run.has_loaded_rows()).map(|run| run.finished);
        self.usual.refresh(policy, policy.time_off(&self.circumstances.pauses), runs, now);
        self.judge_runs(policy, runs, now);
        let dry = runs.iter().rev().take_while(|run| !self.usual.has_enough_rows(run));
        self.dry_since = dry.filter(|run| is_success(run)).last().map(|run| run.finished);
        let time_off = policy.time_off(&self.circumstances.pauses);
        self.repeat = Repeat::find(policy, time_off, runs);
        self.volume.update(RowHistory { runs, policy, time_off, baseline: &self.usual }, now);
        // Of `NoRowsFlowing` and `UnusualVolume`, only the one that began first is raised.
        if self.volume.unusual.is_some() && self.no_rows_since(policy).is_some() {
            self.volume.unusual.take_if(|unusual| Some(unusual.noticed) >= self.last_success);
        }
    }

    /// Works out all that the critical conditions need: its faults and its deadlines. `incidents` replays this.
    fn judge_runs(&mut self, policy: &Policy, runs: &[RunSummary], now: Time) {
        let newest =
            |wanted: &dyn Fn(&RunSummary) -> bool| runs.iter().rfind(|run| wanted(run)).map(|run| run.finished);
        self.last_success = newest(&|run| run.is_success(policy.max_failed_ratio));
        self.faults = Faults::find(policy, self.first_seen, runs, now);
        let schedule = self.schedule(policy);
        let deadline_after =
            |time: Option<Time>| self.timetable(policy).deadline(time.unwrap_or(self.expected_since()));
        let last_completed = newest(&|run| !run.outcome.is_breakdown());
        let deadline = deadline_after(self.last_success);
        let run_deadline = if last_completed == self.last_success { deadline } else { deadline_after(last_completed) };
        let cycle = deadline.and_then(|deadline| schedule.cycle(deadline, policy.zone)).unwrap_or_default();
        self.patience = (2 * self.usual.stuck_after()).max(cycle.min(12 * HOUR));
        (self.deadline, self.run_deadline) = (deadline, run_deadline);
    }

    /// When the wait for a first good run began: at its first run, or at first sight if that was earlier.
    fn expected_since(&self) -> Time {
        self.faults.bad_since.map_or(self.first_seen, |first_run| first_run.min(self.first_seen))
    }

    pub fn last_run(&self) -> Option<&RunSummary> {
        self.last_run.as_ref()
    }

    pub fn last_success(&self) -> Option<Time> {
        self.last_success
    }

    /// The sync is stalled once the time is past this. A run whose rows failed counts as a good one if they are all
    /// acknowledged. So does a lone run with only a few, but only if it came in time: it ends no stall.
    pub fn deadline(&self) -> Option<Time> {
        let came_in_time = |start: Time| self.deadline.is_some_and(|end| start <= end + conditions::STALL_DELAY);
        let is_excused = self.circumstances.acknowledged || self.faults.minor_failure.is_some_and(came_in_time);
        if is_excused { self.run_deadline } else { self.deadline }
    }

    /// Whether the sync would be expected to start a run at about that time.
    pub fn was_due(&self, policy: &Policy, at: Time) -> bool {
        let last_start = self.last_run.as_ref().map(RunSummary::began);
        !self.time_off(policy).is_day_off(at) && self.schedule(policy).was_due(last_start, at, policy.zone)
    }

    /// Its schedule, or what was learned, or why nothing was.
    pub fn describe(&self, policy: &Policy) -> String {
        self.schedule(policy).describe(policy)
    }

    /// The present deadline, and those that follow if each run comes on time.
    pub fn next_deadlines(&self, policy: &Policy, count: usize) -> Vec<Time> {
        let (timetable, from) = (self.timetable(policy), self.last_success.unwrap_or(self.expected_since()));
        let runs = std::iter::successors(Some(from), |run| timetable.next(*run));
        runs.map_while(|run| timetable.deadline(run)).take(count).collect()
    }

    /// Its pauses, typed and recurring, and its days off.
    pub fn time_off<'a>(&'a self, policy: &'a Policy) -> TimeOff<'a> {
        policy.time_off(&self.circumstances.pauses)
    }

    pub fn timetable<'a>(&'a self, policy: &'a Policy) -> Timetable<'a> {
        let (schedule, time_off) = (self.schedule(policy), self.time_off(policy));
        let timetable = Timetable { schedule, policy, time_off, run_length: self.usual.run_length() };
        timetable.without_own_windows(self.last_success.unwrap_or(self.expected_since()))
    }

    pub fn schedule<'a>(&'a self, policy: &'a Policy) -> EffectiveSchedule<'a> {
        let schedule = EffectiveSchedule::new(policy, self.usual.rhythm());
        // An old folder has the files of jobs that were retired long ago, and those must not alert as stalled.
        let is_retired = policy.origin == Origin::Found
            && matches!(schedule, EffectiveSchedule::Learned(rhythm) if self.last_run.as_ref().is_some_and(|run| {
                self.first_seen.since(run.finished) > (30 * DAY).max(3 * rhythm.interval())
            }));
        if is_retired { EffectiveSchedule::Retired } else { schedule }
    }

    /// When the alerts about its runs end without a good run. This is only for a sync that may never have one: its
    /// source logs only failures, or it was found and has no deadline.
    fn expiry(&self, policy: &Policy) -> Option<Time> {
        let expires = policy.failures_only || (policy.origin == Origin::Found && self.deadline.is_none());
        if expires { self.faults.newest().map(|time| time + DAY) } else { None }
    }

    /// `LoadwatchNoRowsFlowing` fires once a good run ends after this time and has still brought too few rows.
    pub fn rows_deadline(&self, policy: &Policy) -> Option<Time> {
        let is_watched = self.deadline.is_some() || policy.needs_deadline();
        if !is_watched || policy.failures_only {
            return None;
        }
        Some(self.time_off(policy).after(self.dry_since?, self.usual.dry_limit()))
    }
}

#[cfg(test)]
mod tests;
