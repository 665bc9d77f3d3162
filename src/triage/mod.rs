//! From an alert to fixed rows: which rows failed, why, and what to send again.

pub mod errors;
pub mod find;
mod job;
pub mod known_syncs;
pub mod load;
pub mod reconcile;
pub mod refusals;
pub mod report;
pub mod retry;
pub mod scope;
mod table;
pub mod timeline;
mod values;
pub mod when;
pub mod worklist;
