//! Reads the results in one file that are of the source's rows, for `results`.

use std::borrow::Cow;

use super::source::{BLANK, Source};
use crate::format::ResultRow;
use crate::results::file::ResultFile;
use crate::results::keys::{KeyAt, Texts};
use crate::triage::refusals;
use crate::triage::values::{RowValues, ValueHasher};

/// How many rows of a file with no names are looked at to find its key.
const SAMPLE: u64 = 1000;

/// What a result says of a source row. Of two results in no known order, the greater counts, so that none is too good.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HitKind {
    Loaded,
    /// The row's key loaded with values that the source does not have.
    LoadedOtherValues,
    Failed,
}

#[derive(Clone, Copy)]
pub struct Hit {
    /// The key's number in the source.
    pub key: u32,
    /// Where its texts begin: the record's ID, or the failure's code and message.
    pub text: u32,
    pub kind: HitKind,
}

/// The columns that a file and the source are compared by, and each source row's values in them.
pub struct Comparison<'a> {
    pub columns: Vec<String>,
    pub source_values: Cow<'a, [RowValues]>,
}

/// What one thread has read of a file.
#[derive(Default)]
pub struct Hits {
    pub hits: Vec<Hit>,
    /// The values of those whose key is blank or duplicate, by their place in `hits`.
    pub ambiguous: Vec<(usize, RowValues)>,
    pub texts: Texts,
    /// How many results are of no source row.
    pub unmatched: u64,
    last_key: usize,
}

impl Hits {
    pub fn read(file: &ResultFile, source: &Source, comparison: &Comparison) -> anyhow::Result<Vec<(u64, Self)>> {
        let (at, hasher) = (key_at(file, source)?, ValueHasher::for_results(file, &comparison.columns));
        let is_named = file.is_named();
        file.gather(
            #[inline(always)]
            |hits: &mut Hits, row| {
                let key = source.key.of(
                    row,
                    &at,
                    #[inline(always)]
                    |key| match key.text {
                        "" => source.has_blanks.then_some(BLANK),
                        _ => source.keys.find_after(key, &mut hits.last_key).map(|number| number as u32),
                    },
                );
                let Some(key) = key else { return hits.unmatched += 1 };
                match source.only_row(key) {
                    Some(n) => hits.push(
                        key,
                        row,
                        #[inline(always)]
                        || hasher.of_row(row).matches(comparison.source_values[n]),
                    ),
                    None => {
                        if is_named {
                            hits.ambiguous.push((hits.hits.len(), hasher.of_row(row)));
                        }
                        hits.push(key, row, || true);
                    }
                }
            },
        )
    }

    #[inline(always)]
    pub fn push(&mut self, key: u32, row: &ResultRow, has_source_values: impl FnOnce() -> bool) {
        let text = self.texts.count() as u32;
        let kind = match row.failure() {
            Some(failure) => row.diagnose(failure, |diagnosis, message| {
                self.texts.push(diagnosis.code);
                self.texts.push(message);
                HitKind::Failed
            }),
            None => {
                self.texts.push(&row.id());
                if has_source_values() { HitKind::Loaded } else { HitKind::LoadedOtherValues }
            }
        };
        self.hits.push(Hit { key, text, kind });
    }
}

/// Where cells have no names, and are not as many as the source's, the key is in the only column that holds keys.
fn key_at(file: &ResultFile, source: &Source) -> anyhow::Result<KeyAt> {
    if file.is_named() || source.key.find(file).is_some() || matches!(source.key_at, KeyAt::Several(_)) {
        return refusals::key_at(&source.key, file);
    }
    let mut columns: Vec<_> = (0..file.names.len()).map(|column| (column, false)).collect();
    file.each(|row| {
        if row.number <= SAMPLE {
            columns.retain_mut(|(column, has_key)| {
                source.key.of(row, &KeyAt::Cell(*column), |key| {
                    *has_key |= !key.text.is_empty();
                    key.text.is_empty() || source.keys.find(key).is_some()
                })
            });
        }
    })?;
    columns.retain(|(_, has_key)| *has_key);
    if let [(only, _)] = columns[..] { Ok(KeyAt::Cell(only)) } else { Err(refusals::unnamed(file)) }
}
