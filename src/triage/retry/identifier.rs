//! Tells one file's rows apart for `retry`: by their key, or where that is blank, by all their values.

use crate::format::ResultRow;
use crate::results::file::ResultFile;
use crate::results::keys::{Key, KeyAt, KeyText};
use crate::triage::refusals;
use crate::triage::values::{RowValues, ValueHasher};

/// Starts the made-up key of a row whose key is blank. A real key is trimmed, so it never starts with a space.
pub const KEYLESS: char = ' ';

pub struct Identifier<'a> {
    key: &'a Key,
    at: KeyAt,
    pub hasher: ValueHasher,
}

impl<'a> Identifier<'a> {
    /// `compared` are the columns whose values count.
    pub fn new(file: &ResultFile, key: &'a Key, compared: &[String]) -> anyhow::Result<Self> {
        Ok(Identifier { key, at: refusals::key_at(key, file)?, hasher: ValueHasher::for_results(file, compared) })
    }

    #[inline(always)]
    pub fn of<T>(&self, row: &ResultRow, with: impl FnOnce(KeyText) -> T) -> T {
        self.key.of(
            row,
            &self.at,
            #[inline(always)]
            |key| or_by_values(key, || self.hasher.of_row(row), with),
        )
    }
}

/// Calls `with` on the key, or if that is blank, on one that is made from the row's values.
#[inline(always)]
pub fn or_by_values<T>(key: KeyText, values: impl FnOnce() -> RowValues, with: impl FnOnce(KeyText) -> T) -> T {
    if key.text.is_empty() {
        return with(KeyText { text: &format!("{KEYLESS}{:x}", values().stable), is_legacy: false });
    }
    with(key)
}
