//! The one judgement of what is wrong with a sync now. The metrics, the pages, their JSON and `check` show its result,
//! and decide nothing themselves.
//!
//! It runs at each scrape, so it only compares times. Whatever needs the run history is worked out by
//! [`Health::update`] and stored. A new condition takes a row in `alert.rs` and a line in [`Health::conditions`].

use std::ops::Range;
use std::time::Duration;

use super::faults::{DIGEST_SPAN, RunFault};
use super::{Alert, Health, Origin, Policy, Severity, Side, is_good_load};
use crate::base::label::labels;
use crate::base::time::{DAY, MINUTE, SECOND, Time};

/// The `for` of the stall's rule: a run that opens within it still puts the stall off.
pub(super) const STALL_DELAY: Duration = MINUTE.saturating_mul(2);
/// For how long reading the keys of earlier runs counts as part of catching up.
const KEY_READING_WAIT: Duration = SECOND.saturating_mul(10);
/// Reading the keys of earlier runs is a fault only when it takes longer than this.
const KEY_READING_LIMIT: Duration = MINUTE.saturating_mul(15);
/// How long a row may go on failing, in a sync with no `max_row_age`, before the digest says so.
const DEFAULT_ROW_AGE: Duration = DAY.saturating_mul(7);

/// Something that is wrong with a sync now.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub alert: Alert,
    pub severity: Severity,
    pub since: Time,
    /// How many rows it is about, where that is a figure of its own.
    pub rows: Option<u64>,
    /// Whether an unusual volume is too many rows or too few. A change of side is a new alert.
    pub side: Option<Side>,
    /// The sync at the root of the chain whose incident explains it.
    pub upstream: Option<String>,
    /// Why no alert may begin for it now.
    pub muted: Option<Mute>,
}

impl Condition {
    /// Whether it is a fault of the sync's own that keeps the jobs downstream from loading properly.
    pub fn leads_chain(&self) -> bool {
        self.severity == Severity::Critical && self.alert.follows_upstream() && self.upstream.is_none()
    }
}

labels! {
    pub enum Mute {
        Paused = "paused",
        /// The agent may not have seen every run of the sync, or of one upstream of it.
        Unsure = "unsure",
        /// The notification of its `upstream` speaks for it.
        Upstream = "upstream",
    }
}

/// What the agent knows of a sync apart from its [`Health`]. The default is a sync with nothing else wrong.
#[derive(Clone, Debug, Default)]
pub struct Observations {
    /// The pause in force.
    pub pause: Option<Range<Time>>,
    /// Runs that ended after this may not have been seen: the agent is catching up, or its source or ledger is down.
    pub blind_since: Option<Time>,
    pub source_down_since: Option<Time>,
    pub log_down_since: Option<Time>,
    pub archive_failing_since: Option<Time>,
    /// When the newest result file that could not be counted was written.
    pub newest_unreadable: Option<Time>,
    pub rows: RowKnowledge,
}

/// What is known of which rows are failing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum RowKnowledge {
    /// The sync has no `key`.
    #[default]
    Off,
    /// The keys of earlier runs have been waiting to be read since then.
    Reading(Time),
    /// The rows have been impossible to tell since then.
    Blind(Time),
    Known(FailingRows),
}

/// Rows that are still failing, and that no ack covers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FailingRows {
    /// Those that began to fail in the last 26 hours,
    pub new: u64,
    /// and when the first of them did.
    pub new_since: Option<Time>,
    /// The others that have failed in the last 26 hours.
    pub again: u64,
    /// All of them.
    pub all: u64,
    /// When the one that has failed for longest began to,
    pub longest_since: Option<Time>,
    /// and when it last did, if the files list only failures. It may have loaded since.
    pub longest_until: Option<Time>,
}

impl Health {
    /// Every condition that holds, the worst first, during a pause too. `chains` then adds each one's upstream.
    pub fn conditions(&self, policy: &Policy, observed: &Observations, now: Time) -> Vec<Condition> {
        // A run that the agent has not seen may have come, or ended, in time.
        let seen_until = observed.blind_since.map_or(now, |since| since.min(now));
        let fault_since = |fault| self.fault_since(fault, policy, now);
        let failing = if let RowKnowledge::Known(rows) = observed.rows { Some(rows) } else { None };
        let rejection = self.rejection(policy, failing, now);
        let unusual = self.volume.unusual.as_ref();
        let starts = [
            (Alert::RunFatal, fault_since(RunFault::Fatal)),
            (Alert::RunFailed, fault_since(RunFault::Failed)),
            (Alert::RunInterrupted, fault_since(RunFault::Interrupted)),
            (Alert::RowsFailing, fault_since(RunFault::Partial)),
            (Alert::SyncStalled, self.stalled_since(seen_until)),
            (Alert::RunStuck, self.stuck_since(seen_until)),
            (Alert::RowsSkipped, fault_since(RunFault::Skipped)),
            (Alert::NoRowsFlowing, if unusual.is_none() { self.no_rows_since(policy) } else { None }),
            (Alert::UnusualVolume, unusual.map(|runs| runs.since)),
            (Alert::SameRowsAgain, self.same_rows_since()),
            (Alert::NewRowsFailing, failing.and_then(|rows| rows.new_since)),
            (Alert::RowsUnresolved, failing.and_then(|rows| rows.unresolved_since(policy, now))),
            (Alert::RowsRejected, rejection.map(|(since, _)| since)),
            (Alert::RunRecovered, self.recovered_since(now)),
            (Alert::NoDeadline, self.unwatched_since(policy)),
            (Alert::RowMemoryBlind, observed.rows.blind_since(policy, now)),
            (Alert::SourceDown, observed.source_down_since),
            (Alert::UnreadableFiles, observed.newest_unreadable.filter(|time| Some(*time) > self.last_success)),
            (Alert::LogUnreadable, observed.log_down_since),
            (Alert::ArchiveFailing, observed.archive_failing_since),
            (Alert::SyncPaused, observed.pause.as_ref().map(|pause| pause.start)),
        ];
        let condition = |(alert, since): (Alert, Option<Time>)| {
            let since = since?;
            let rows = match alert {
                Alert::NewRowsFailing => failing.map(|rows| rows.new),
                Alert::RowsUnresolved => failing.map(|rows| rows.all),
                Alert::RowsRejected => rejection.map(|(_, rows)| rows),
                Alert::UnusualVolume => unusual.map(|runs| runs.rows),
                _ => None,
            };
            let severity = match alert {
                Alert::RowsUnresolved if policy.max_row_age.is_none() => Severity::Info,
                _ => alert.severities()[0],
            };
            let side = unusual.filter(|_| alert == Alert::UnusualVolume).map(|runs| runs.side);
            Some(Condition { alert, severity, since, rows, side, upstream: None, muted: observed.mute(alert) })
        };
        let mut conditions: Vec<_> = starts.into_iter().filter_map(condition).collect();
        // A source that cannot be read comes first, since all else may be out of date.
        conditions.sort_by_key(|condition| (condition.alert != Alert::SourceDown, condition.severity));
        conditions
    }

    /// The condition for which `exec --guard` holds back the jobs downstream: the sync is overdue, or its last run with
    /// rows was bad enough to page. It is asked when no run is open.
    pub fn blocking_condition(&self, policy: &Policy, now: Time) -> Option<Condition> {
        let was_good = self.last_run.as_ref().is_some_and(|run| is_good_load(run, policy));
        let blocks =
            |one: &Condition| one.severity == Severity::Critical && (!was_good || one.alert == Alert::SyncStalled);
        self.conditions(policy, &Observations::default(), now).into_iter().find(blocks)
    }

    fn fault_since(&self, fault: RunFault, policy: &Policy, now: Time) -> Option<Time> {
        let streak = self.faults.streaks().find(|streak| streak.fault == fault || streak.earlier == Some(fault))?;
        let is_acknowledged =
            self.circumstances.acknowledged && !matches!(fault, RunFault::Fatal | RunFault::Interrupted);
        let has_expired = self.expiry(policy).is_some_and(|expiry| now > expiry);
        (!is_acknowledged && !has_expired).then_some(streak.since)
    }

    /// A run that opened in time puts the stall off for a while. One that opens later does not end it.
    fn stalled_since(&self, now: Time) -> Option<Time> {
        let deadline = self.deadline()?;
        let puts_it_off = |start: Time| start <= deadline + STALL_DELAY && now <= start + self.patience;
        (now > deadline && !self.circumstances.open_since.is_some_and(puts_it_off)).then_some(deadline)
    }

    fn stuck_since(&self, now: Time) -> Option<Time> {
        self.circumstances.open_since.filter(|start| now > *start + self.usual.stuck_after())
    }

    /// It takes a good run after the limit: a sync that does not run at all is stalled instead.
    pub(super) fn no_rows_since(&self, policy: &Policy) -> Option<Time> {
        let (since, last_success) = (self.dry_since?, self.last_success?);
        // Time off only moves the limit later, and takes longer to work out.
        let is_dry = last_success > since + self.usual.dry_limit() && last_success > self.rows_deadline(policy)?;
        is_dry.then_some(since)
    }

    /// When rows last failed and how many, leaving out those that another condition tells of or that have loaded since.
    fn rejection(&self, policy: &Policy, failing: Option<FailingRows>, now: Time) -> Option<(Time, u64)> {
        let time = self.faults.last_rejection.as_ref()?.finished;
        let rows = failing.map_or(self.faults.rejected_rows, |rows| rows.again);
        let is_told =
            self.faults.rows.as_ref().is_some_and(|streak| self.fault_since(streak.fault, policy, now).is_some());
        (now < time + DIGEST_SPAN && rows > 0 && !is_told && !self.circumstances.acknowledged).then_some((time, rows))
    }

    fn recovered_since(&self, now: Time) -> Option<Time> {
        let (time, _) = self.faults.last_breakdown?;
        (self.faults.breakdown.is_none() && now < time + DIGEST_SPAN).then_some(time)
    }

    fn unwatched_since(&self, policy: &Policy) -> Option<Time> {
        // A sync whose folder has never been readable has not been given its deadline yet.
        let has_been_judged = self.first_seen != Time::default();
        (policy.needs_deadline() && has_been_judged && self.deadline.is_none()).then_some(self.first_seen)
    }
}

impl Observations {
    fn mute(&self, alert: Alert) -> Option<Mute> {
        match alert {
            Alert::SyncPaused => None,
            _ if self.pause.is_some() => Some(Mute::Paused),
            Alert::SourceDown => None,
            _ => self.blind_since.map(|_| Mute::Unsure),
        }
    }
}

impl FailingRows {
    fn unresolved_since(self, policy: &Policy, now: Time) -> Option<Time> {
        let limit = self.longest_since? + policy.max_row_age.unwrap_or(DEFAULT_ROW_AGE);
        (self.longest_until.unwrap_or(now) > limit).then_some(limit)
    }
}

impl RowKnowledge {
    /// Whether the reading of earlier runs' keys has only just begun, and so is worth waiting for.
    pub fn is_about_to_be_known(self, now: Time) -> bool {
        matches!(self, RowKnowledge::Reading(since) if now < since + KEY_READING_WAIT)
    }

    fn blind_since(self, policy: &Policy, now: Time) -> Option<Time> {
        match self {
            // A found sync is another job, whose files need not have the key that it has inherited.
            _ if policy.origin == Origin::Found => None,
            RowKnowledge::Reading(since) => (now > since + KEY_READING_LIMIT).then_some(since),
            RowKnowledge::Blind(since) => Some(since),
            RowKnowledge::Off | RowKnowledge::Known(_) => None,
        }
    }
}
