//! What the time before a run explains: a backlog after a long wait, and few rows after a short one.

use std::time::Duration;

use super::peers::{JITTER, RowHistory};
use super::side::{NOTABLE, Side};
use super::usual::Usual;
use crate::base::median;
use crate::base::time::MINUTE;
use crate::run::RunSummary;

impl RowHistory<'_> {
    /// A run's `own` usual rows and those that have piled up since the last good run that was not too small. The same
    /// stretch before each peer tells how many, as does the length of the wait.
    pub fn with_backlog(self, n: usize, own: u64) -> u64 {
        let has_caught_up = |other: &usize| {
            let run = &self.runs[*other];
            let is_small = |rows| {
                self.usual_among_peers(*other, 1).is_some_and(|usual| Side::Below.ratio(rows, usual.low) > NOTABLE)
            };
            run.is_success(self.policy.max_failed_ratio) && !run.rows().is_some_and(|rows| rows == 0 || is_small(rows))
        };
        let Some(last) = (0..n).rfind(has_caught_up) else { return own };
        let ([peers, _], wait) = (self.peers(n), self.runs[n].began().since(self.runs[last].began()));
        let rows_before = |peer: usize| {
            let from = self.runs[peer].began() - wait + JITTER;
            self.runs[..peer].iter().rev().take_while(|run| run.began() > from).filter_map(RunSummary::rows).sum()
        };
        let by_stretch = own + median(peers.into_iter().map(rows_before).collect()).unwrap_or(0);
        by_stretch.max((self.relative_wait(n, wait, median) * own as f64) as u64)
    }

    /// Whether a run has few rows, and came so soon after another that it had little to bring. It may have sent a few
    /// failed rows again.
    pub fn is_small_extra(self, n: usize, usual: Usual) -> bool {
        self.runs[n].rows().is_some_and(|rows| Side::Below.ratio(rows, usual.low) > NOTABLE)
            && self.wait(n).is_some_and(|wait| self.relative_wait(n, wait, |waits| waits.into_iter().min()) < 0.4)
    }

    /// The time since the last run that sent rows, good or bad.
    fn wait(self, n: usize) -> Option<Duration> {
        Some(self.runs[n].began().since(self.runs[..n].iter().rfind(|run| run.rows() != Some(0))?.began()))
    }

    /// `wait` as a multiple of what `pick` takes from the waits of the run's peers, or else of the few runs before it.
    /// After a clock change, the peers of the clock that fits better count.
    fn relative_wait(self, n: usize, wait: Duration, pick: fn(Vec<Duration>) -> Option<Duration>) -> f64 {
        let wait_of = |others: Vec<usize>| pick(others.into_iter().filter_map(|other| self.wait(other)).collect());
        let of_peers = self.peers(n).into_iter().filter_map(wait_of).min_by_key(|usual| usual.abs_diff(wait));
        let usual = of_peers.or_else(|| wait_of((n.saturating_sub(7)..n).collect()));
        usual.map_or(1.0, |usual| wait.div_duration_f64(usual.max(MINUTE)))
    }
}
