//! The tables of archive.

pub(super) const SCHEMA: &str = "";
