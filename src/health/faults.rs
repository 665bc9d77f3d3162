//! What is wrong with a sync's latest runs, for [`super::Health`]. A fault lasts until a later run shows that it is
//! over, however long that takes.

use std::borrow::Borrow;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Policy;
use crate::base::label::labels;
use crate::base::time::{HOUR, Time};
use crate::cause::Reason;
use crate::run::{Outcome, RunSummary};

/// How long a bad run stays in the daily digest.
pub const DIGEST_SPAN: Duration = HOUR.saturating_mul(26);

/// A single bad run with fewer failed rows than this pages nobody, whatever their share of the run.
const FEW_ROWS: u64 = 10;

labels! {
    /// What is wrong with a streak of bad runs.
    pub enum RunFault {
        Fatal = "fatal",
        Interrupted = "interrupted",
        /// All rows failed.
        Failed = "failed",
        /// The failed share is above the limit, or unknown.
        Partial = "partial",
        /// Rows failed, and the source never tells how many loaded.
        Skipped = "skipped",
    }
}

/// Bad runs with no good one between them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Streak {
    pub fault: RunFault,
    /// The other fault that the streak has alerted as. A run that is bad in another way does not end an alert.
    #[serde(default)]
    pub earlier: Option<RunFault>,
    pub since: Time,
    pub runs: usize,
    pub newest: Time,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Faults {
    /// The newest run died or stopped early.
    pub breakdown: Option<Streak>,
    /// Too many rows failed in the newest run that sent any.
    pub rows: Option<Streak>,
    /// The newest run with failed rows, and the newest breakdown. Each is kept while its alert fires or the digest
    /// lists it.
    pub last_rejection: Option<RunSummary>,
    pub last_breakdown: Option<(Time, Reason)>,
    /// Failed rows in the span of the digest.
    pub rejected_rows: u64,
    /// When the first run after the last good one ended.
    pub bad_since: Option<Time>,
    /// When the newest run that sent rows began, if it was bad, but alone and with too few failed rows to alert.
    pub minor_failure: Option<Time>,
}

impl Faults {
    pub fn find(policy: &Policy, first_seen: Time, runs: &[RunSummary], now: Time) -> Faults {
        let breakdown = breakdown_streak(runs);
        let bad_runs = bad_row_runs(policy, runs);
        let minor_failure = match bad_runs[..] {
            [run] if run.failed < FEW_ROWS && !policy.failures_only => Some(run.began()),
            _ => None,
        };
        let rows = if minor_failure.is_none() { row_streak(policy, first_seen, runs, &bad_runs) } else { None };
        let since_good = runs.iter().rev().take_while(|run| !run.is_success(policy.max_failed_ratio));
        let from = |time: Time| &runs[runs.partition_point(|run| run.finished < time)..];
        let digest = from(now - DIGEST_SPAN);
        let reported = |streak: &Option<Streak>| streak.as_ref().map_or(digest, |streak| from(streak.newest));
        Faults {
            last_rejection: reported(&rows).iter().rfind(|run| run.failed > 0).cloned(),
            last_breakdown: reported(&breakdown)
                .iter()
                .rfind(|run| run.outcome.is_breakdown())
                .map(|run| (run.finished, run.reason.unwrap_or(Reason::Unknown))),
            rejected_rows: digest.iter().map(|run| run.failed).sum(),
            bad_since: since_good.last().map(|run| run.finished),
            minor_failure,
            breakdown,
            rows,
        }
    }

    pub fn streaks(&self) -> impl Iterator<Item = &Streak> {
        self.breakdown.iter().chain(&self.rows)
    }

    /// When the newest run that is at fault ended.
    pub fn newest(&self) -> Option<Time> {
        self.streaks().map(|streak| streak.newest).max()
    }
}

/// The runs of a streak that the agent has seen as its newest: all but the earlier ones of the history that it found.
fn seen_live<R: Borrow<RunSummary>>(streak: &[R]) -> Range<usize> {
    streak.iter().rposition(|run| run.borrow().history).unwrap_or(0)..streak.len()
}

fn breakdown_streak(runs: &[RunSummary]) -> Option<Streak> {
    let streak = &runs[runs.iter().rposition(|run| !run.outcome.is_breakdown()).map_or(0, |good| good + 1)..];
    let (first, newest) = (streak.first()?, streak.last()?);
    let fault_of =
        |run: &RunSummary| if run.outcome == Outcome::Fatal { RunFault::Fatal } else { RunFault::Interrupted };
    let fault = fault_of(newest);
    let earlier = streak[seen_live(streak)].iter().map(fault_of).find(|other| *other != fault);
    Some(Streak { fault, earlier, since: first.finished, runs: streak.len(), newest: newest.finished })
}

/// The runs that have sent rows since the last that loaded enough of them, the oldest first.
fn bad_row_runs<'a>(policy: &Policy, runs: &'a [RunSummary]) -> Vec<&'a RunSummary> {
    // Neither an idle run nor a breakdown shows that rows load again.
    let sent = runs.iter().rev().filter(|run| run.outcome != Outcome::Idle && !run.outcome.is_breakdown());
    let mut bad: Vec<_> = sent.take_while(|run| !run.is_success(policy.max_failed_ratio)).collect();
    bad.reverse();
    bad
}

fn row_streak(policy: &Policy, first_seen: Time, runs: &[RunSummary], streak: &[&RunSummary]) -> Option<Streak> {
    if policy.failures_only {
        let newest = runs.iter().rfind(|run| run.failed > 0)?.finished;
        return Some(Streak { fault: RunFault::Skipped, earlier: None, since: newest, runs: 1, newest });
    }
    let (first, newest) = (*streak.first()?, *streak.last()?);
    if newest.history && Some(newest) != runs.last() && first_seen.since(newest.finished) > DIGEST_SPAN {
        return None;
    }
    // The same bad rows may be sent alone in one run and with a few good ones in the next. The fault stays `Failed`
    // for 12 hours then, so that it is one alert and not two that take turns.
    let (mut fault, mut was_partial, mut last_failed) = (RunFault::Partial, false, None);
    for place in seen_live(streak) {
        let run = streak[place];
        let failed_lately = last_failed.is_some_and(|time| run.finished.since(time) < 12 * HOUR);
        fault = if run.outcome == Outcome::Failed || failed_lately { RunFault::Failed } else { RunFault::Partial };
        was_partial |= fault == RunFault::Partial && (place > 0 || run.failed >= FEW_ROWS);
        // A first run with too few failed rows to alert does not name the fault of a worse one.
        let is_outdone =
            place == 0 && run.failed < FEW_ROWS && streak.get(1).is_some_and(|next| next.failed >= FEW_ROWS);
        if run.outcome == Outcome::Failed && !run.history && !is_outdone {
            last_failed = Some(run.finished);
        }
    }
    let earlier = (was_partial && fault == RunFault::Failed).then_some(RunFault::Partial);
    Some(Streak { fault, earlier, since: first.finished, runs: streak.len(), newest: newest.finished })
}
