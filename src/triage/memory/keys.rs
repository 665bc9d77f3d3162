//! Reads the keys of a run's rows from its files, as keyed hashes. No key outlives its row.

use std::ops::ControlFlow;

use super::summary::{Gap, MAX_ROWS};
use crate::config::SourceConfig;
use crate::format::{Reader, ResultRow, Rows, Secret, Tally};
use crate::run::{Part, Run};
use crate::source::{Content, Source};
use crate::survey;

/// Set in the hash of a row whose key is blank. That hash is of all the row's cells.
const KEYLESS: u64 = 1;

pub(super) fn is_keyless(hash: u64) -> bool {
    hash & KEYLESS != 0
}

pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

/// Where a sync's files are, and how their rows are told apart.
#[derive(Clone, Copy)]
pub struct Files<'a> {
    pub source: &'a dyn Source,
    pub reader: &'a Reader,
    pub secret: Secret,
    pub key: &'a str,
    /// The source whose archives are searched for a file that is no longer in its place, which is slow.
    pub archives: Option<&'a SourceConfig>,
}

/// The hashes of some of a run's rows.
#[derive(Default)]
pub(super) struct Keys {
    /// Sorted, and each once.
    pub hashes: Vec<u64>,
    /// Why some are missing.
    pub gap: Option<Gap>,
}

impl Keys {
    pub fn has(&self, hash: u64) -> bool {
        self.hashes.binary_search(&hash).is_ok()
    }

    fn tidy(&mut self) {
        self.hashes.sort_unstable();
        self.hashes.dedup();
    }

    /// Adds a hash, unless there are too many.
    #[inline]
    fn add(&mut self, hash: u64) -> ControlFlow<()> {
        self.hashes.push(hash);
        if self.hashes.len() == 2 * MAX_ROWS {
            self.tidy();
            if self.hashes.len() > MAX_ROWS * 3 / 2 {
                self.gap = Some(Gap::TooMany);
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }
}

impl Files<'_> {
    pub(super) fn failed(&self, run: &Run) -> Keys {
        let mut keys = self.read(run, Tally::failed, |row, column| {
            row.failure()?;
            let keyless = || self.secret.fingerprint(row.cells().join("\0").as_bytes()) | KEYLESS;
            Some(self.hash(row, column).unwrap_or_else(keyless))
        });
        // A run that has only just been counted still knows its columns, so a wrong `key` shows before a row fails.
        let lacks_key = |part: &Part| {
            let columns = &part.reading.columns;
            !columns.is_empty() && !columns.iter().any(|name| is_same_name(name, self.key))
        };
        if !run.parts.is_empty() && run.parts.iter().all(lacks_key) {
            keys.gap = Some(Gap::NoKeyColumn);
        }
        let has_unlisted = run.verdict.as_ref().is_some_and(|verdict| verdict.failed > run.tally().failed());
        keys.gap = keys.gap.or(has_unlisted.then_some(Gap::Unreadable));
        keys
    }

    /// The rows that loaded, of those that `is_wanted`.
    pub(super) fn loaded(&self, run: &Run, is_wanted: impl Fn(u64) -> bool) -> Keys {
        self.read(run, Tally::succeeded, |row, column| {
            row.failure().is_none().then(|| self.hash(row, column))?.filter(|hash| is_wanted(*hash))
        })
    }

    #[inline]
    fn hash(&self, row: &ResultRow, column: usize) -> Option<u64> {
        let cell = row.cell(column);
        let key = Some(cell.trim()).filter(|key| !key.is_empty())?;
        Some(self.secret.fingerprint(key.as_bytes()) & !KEYLESS)
    }

    /// What `pick` makes of each row of the files in which `count` finds any.
    fn read(&self, run: &Run, count: fn(&Tally) -> u64, pick: impl Fn(&ResultRow, usize) -> Option<u64>) -> Keys {
        let mut keys = Keys::default();
        for part in run.parts.iter().filter(|part| count(&part.reading.tally()) > 0) {
            let visit =
                |row: &ResultRow, column| pick(row, column).map_or(ControlFlow::Continue(()), |hash| keys.add(hash));
            let gap = self.walk(run, part, visit).err();
            keys.gap = keys.gap.or(gap);
        }
        keys.tidy();
        keys
    }

    fn open(&self, run: &Run, part: &Part) -> Option<Box<dyn Content + '_>> {
        // The next run may have written over fixed names, with the same size and the same ends.
        let is_as_counted = |content: &dyn Content| {
            self.source.stat(&part.path).is_ok_and(|stat| stat == Some(part.stat))
                || !run.is_fixed() && Reader::is_intact(&part.reading, content, part.stat.size).unwrap_or(false)
        };
        let live = self.source.open(&part.path).ok().filter(|content| is_as_counted(&**content));
        live.or_else(|| survey::open_counted(self.archives?, run, part).ok())
    }

    fn walk(
        &self,
        run: &Run,
        part: &Part,
        mut visit: impl FnMut(&ResultRow, usize) -> ControlFlow<()>,
    ) -> Result<(), Gap> {
        let (content, size) = (self.open(run, part).ok_or(Gap::Unreadable)?, part.stat.size);
        let layout = &self.reader.layout(&part.claim, &*content, size).map_err(|_| Gap::Unreadable)?;
        let column = layout.input.iter().position(|(_, name)| is_same_name(name, self.key)).ok_or(Gap::NoKeyColumn)?;
        Rows { content: &*content, layout, size }.each(|row| visit(row, column)).map_err(|_| Gap::Unreadable)
    }
}
