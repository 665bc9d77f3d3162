//! The tables of triage.

pub(super) const SCHEMA: &str = "";
