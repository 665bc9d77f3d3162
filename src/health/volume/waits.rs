//! What the time before a run explains: a backlog after a long wait, and few rows after a short one.

use std::time::Duration;

use chrono::Datelike;

use super::peers::{JITTER, RowHistory, SAME_TIME};
use super::side::{NOTABLE, Side};
use super::usual::Usual;
use crate::base::median;
use crate::base::time::{DAY, MINUTE, Time};
use crate::run::RunSummary;

impl RowHistory<'_> {
    /// A run's `own` usual rows, and those that have piled up since the last run that left nothing. The same stretch before
    /// each peer tells how many, or with few peers the length of the wait. They are at least the rows that have just failed.
    pub fn with_backlog(self, n: usize, own: u64) -> u64 {
        let Some(last) = (0..n).rfind(|other| self.has_left_nothing(*other)) else { return own };
        let (began, peers) = (self.runs[n].began(), self.peers(n).concat());
        let wait = began.since(self.runs[last].began());
        let by_peers = median(peers.iter().map(|peer| self.rows_before(self.runs[*peer].began(), wait)).collect());
        let by_wait = (peers.len() < 3).then(|| (self.relative_wait(n, wait, median) - 1.0) * own as f64);
        let piled_up =
            by_peers.into_iter().chain(by_wait.map(|rows| rows as u64)).fold(self.runs[n - 1].failed, u64::max);
        let month = |time: Time| self.policy.zone.wall(time).month();
        if month(began - wait) == month(began) {
            return own + piled_up;
        }
        // The wait may have held a month-end peak: one as in the same stretch four or five weeks ago, or one not yet seen.
        own + [4, 5]
            .map(|weeks| self.rows_before(began - 7 * weeks * DAY, wait))
            .into_iter()
            .fold(2 * piled_up, u64::max)
    }

    /// The rows of the runs that began within `span` before a run at `end`. Where the history begins in the middle of that,
    /// the rest is taken to have been alike.
    fn rows_before(self, end: Time, span: Duration) -> u64 {
        let earlier = self.runs[..self.runs.partition_point(|run| run.finished < end - JITTER)].iter().rev();
        let rows: u64 = earlier.take_while(|run| run.began() > end - span + JITTER).filter_map(RunSummary::rows).sum();
        (rows as f64 / end.since(self.runs[0].began()).max(DAY).div_duration_f64(span).min(1.0)) as u64
    }

    /// Whether a run has loaded all that there was: it is a good one, no retry, and neither empty nor too small.
    fn has_left_nothing(self, n: usize) -> bool {
        let run = &self.runs[n];
        let is_too_small = |rows| {
            let usual = if self.time_off.is_day_off(run.began()) { None } else { self.usual_among_peers(n, 1) };
            usual.is_some_and(|usual| Side::Below.ratio(rows, usual.low) > NOTABLE)
        };
        run.is_success(self.policy.max_failed_ratio)
            && !self.may_be_retry(n)
            && !run.rows().is_some_and(|rows| rows == 0 || is_too_small(rows))
    }

    /// Whether a run has few rows because it came out of turn: so soon after another that it had little to bring, or to send
    /// again what a recent run had left.
    pub fn is_small_extra(self, n: usize, usual: Usual) -> bool {
        let rows = self.runs[n].rows().filter(|rows| Side::Below.ratio(*rows, usual.low) > NOTABLE);
        let Some((rows, wait)) = rows.and_then(|rows| Some((rows, self.wait(n)?))) else { return false };
        if wait > SAME_TIME && self.is_at_usual_hour(n) {
            return false;
        }
        let mut recent =
            self.runs[..n].iter().rev().take_while(|run| self.runs[n].began().since(run.finished) < wait + DAY);
        let may_be_repair = rows > 0 && recent.any(|run| run.failed >= rows || run.outcome.is_breakdown());
        let share = self.relative_wait(n, wait, |waits| waits.into_iter().min());
        share < 0.4 || may_be_repair && (share < 0.8 || wait > SAME_TIME)
    }

    /// The time since the last run that sent rows, good or bad, other than a retry.
    fn wait(self, n: usize) -> Option<Duration> {
        let last = (0..n).rfind(|other| self.runs[*other].rows() != Some(0) && !self.may_be_retry(*other))?;
        Some(self.runs[n].began().since(self.runs[last].began()))
    }

    /// `wait` as a multiple of what `pick` takes from the waits of the run's peers, or else of the few runs before it.
    /// After a clock change, the peers of the clock that fits better count.
    fn relative_wait(self, n: usize, wait: Duration, pick: fn(Vec<Duration>) -> Option<Duration>) -> f64 {
        let wait_of = |others: Vec<usize>| pick(others.into_iter().filter_map(|other| self.wait(other)).collect());
        let of_peers = self.peers(n).into_iter().filter_map(wait_of).min_by_key(|usual| usual.abs_diff(wait));
        let usual =
            of_peers.or_else(|| wait_of((n.saturating_sub(7)..n).filter(|other| !self.may_be_retry(*other)).collect()));
        usual.map_or(1.0, |usual| wait.div_duration_f64(usual.max(MINUTE)))
    }
}
