//! From an alert to fixed rows: which rows failed, why, and what to send again.

pub mod memory;
pub mod notes;
pub mod report;
pub mod sheet;
pub mod when;

pub use memory::{offline_listener, start};
