//! How a run ended.

use serde::{Deserialize, Serialize};

use super::Checksum;
use crate::base::label::labels;
use crate::base::time::Time;
use crate::cause::Reason;

labels! {
    /// How a finished run ended. A run that is not over has no outcome, and is shown as `running`.
    pub enum Outcome {
        /// Rows loaded and none failed.
        Succeeded = "succeeded",
        /// It ended cleanly with nothing to send.
        Idle = "idle",
        /// Some rows failed.
        Partial = "partial",
        /// Rows were sent and all failed.
        Failed = "failed",
        /// It died before any result.
        Fatal = "fatal",
        /// It stopped early.
        Interrupted = "interrupted",
    }
}

impl Outcome {
    /// Whether anything went wrong, however small.
    pub fn has_fault(self) -> bool {
        !matches!(self, Outcome::Succeeded | Outcome::Idle)
    }

    /// Whether the loader itself failed, rather than its rows.
    pub fn is_breakdown(self) -> bool {
        matches!(self, Outcome::Fatal | Outcome::Interrupted)
    }
}

/// What deadlines, alerts and plots need to know of one finished run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    /// Its number in the ledger.
    pub id: i64,
    /// Absent where nothing tells when it began.
    pub started: Option<Time>,
    pub finished: Time,
    pub outcome: Outcome,
    /// Absent where the source does not say how many rows loaded.
    pub succeeded: Option<u64>,
    pub failed: u64,
    /// Present for a fatal or interrupted run.
    pub reason: Option<Reason>,
    /// The most common code among its failed rows.
    pub top_code: Option<Box<str>>,
    /// It was already over when the agent first saw its folder, or its files were copied in from the past.
    pub history: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checksum: Option<Checksum>,
}

impl RunSummary {
    /// The number of a run that is not in the agent's ledger.
    pub const NOT_STORED: i64 = 0;

    /// Its loaded and failed rows together, if that can be told.
    pub fn rows(&self) -> Option<u64> {
        self.succeeded.map(|loaded| loaded + self.failed)
    }

    /// When it started, or where that is not known, when it finished.
    pub fn began(&self) -> Time {
        self.started.unwrap_or(self.finished)
    }

    pub fn has_loaded_rows(&self) -> bool {
        self.succeeded.is_some_and(|rows| rows > 0)
    }

    /// Whether its rows are so few that it may only have sent again those that failed in the run `before` it.
    pub fn may_be_retry_of(&self, before: &RunSummary) -> bool {
        self.rows().is_some_and(|rows| (1..=before.failed).contains(&rows)) && self.rows() < before.rows()
    }

    /// The share of its rows that failed, if that can be told.
    pub fn failed_share(&self) -> Option<f64> {
        self.succeeded.map(|good| self.failed as f64 / (good + self.failed).max(1) as f64)
    }

    pub fn is_success(&self, max_failed_ratio: f64) -> bool {
        match self.outcome {
            Outcome::Succeeded | Outcome::Idle => true,
            Outcome::Partial => self.failed_share().is_some_and(|share| share <= max_failed_ratio),
            Outcome::Failed | Outcome::Fatal | Outcome::Interrupted => false,
        }
    }
}
