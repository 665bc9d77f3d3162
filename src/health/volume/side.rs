//! Compares numbers of rows.

use serde::{Deserialize, Serialize};

/// A run that is beyond the usual range by no more than this factor is an ordinary one.
pub const NOTABLE: f64 = 2.0;
/// It is added to both sides of each ratio, since small counts vary more.
const PADDING: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    Above,
    Below,
}

impl Side {
    /// Its label in `loadwatch_condition_since_timestamp_seconds`.
    pub fn name(self) -> &'static str {
        if self == Side::Above { "above" } else { "below" }
    }

    /// By what factor `rows` is beyond `edge` on this side. It is under 1 on the other.
    pub(super) fn ratio(self, rows: u64, edge: u64) -> f64 {
        let ratio = (rows + PADDING) as f64 / (edge + PADDING) as f64;
        if self == Side::Above { ratio } else { ratio.recip() }
    }
}

/// By what factor two numbers of rows differ, either way.
pub fn apart(one: u64, other: u64) -> f64 {
    Side::Above.ratio(one.max(other), one.min(other))
}
