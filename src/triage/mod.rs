//! From an alert to fixed rows: which rows failed, why, and what to send again.

pub mod errors;
pub mod file;
pub mod find;
pub mod job;
pub mod keys;
pub mod memory;
pub mod notes;
pub mod reconcile;
pub mod report;
pub mod retry;
pub mod scope;
pub mod sheet;
mod table;
pub mod when;

pub use memory::{offline_listener, start};
