//! The syncs of one source, and which of them each run belongs to. The tracker asks here before it counts a run.
//!
//! Each sync follows one job. `traits` says what a run shows of its job, `job` what a sync knows of its own, `owner`
//! matches the two, and `assign` makes a new sync for a job that has none.

mod assign;
mod claims;
mod job;
mod learned;
mod owner;
mod registry;
mod sorter;
mod split;
#[cfg(test)]
mod tests;
mod traits;

pub use assign::Assignment;
pub use claims::{Claimed, Claims};
pub use job::Job;
pub use learned::Learned;
pub use registry::{FoundAs, SyncRegistry, SyncState, first_free_name};
pub use sorter::Sorter;
pub use split::Split;
pub use traits::{Traits, shown_object};
