//! The tables of outbox.

pub(super) const SCHEMA: &str = "";
