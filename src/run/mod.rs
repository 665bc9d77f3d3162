mod outcome;
pub use outcome::{Outcome, Reason, RunSummary};
