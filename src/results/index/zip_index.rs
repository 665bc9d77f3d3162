//! What the index knows of one zip, and how that is stored: as a protocol buffer, with the runs as rows of numbers.

use std::ops::Range;

use prost::Message;
use prost::encoding::{decode_varint, encode_varint};

use crate::base::time::Time;
use crate::results::outline::{Mark, Outline};
use crate::results::selection::FileGroup;
use crate::run::Outcome;

#[derive(Message)]
pub struct ZipIndex {
    /// The time of its newest entry, and the number and the size of all.
    #[prost(int64, tag = 1)]
    newest: i64,
    #[prost(uint64, tag = 2)]
    files: u64,
    #[prost(uint64, tag = 3)]
    bytes: u64,
    /// [`MARK_BYTES`] for each file of its runs in their order, and then for the other entries, which are always read.
    #[prost(bytes, tag = 4)]
    marks: Vec<u8>,
    /// The hashes of the keys that failed, apart from those of the [mended](FailedKeys::Mended) runs, which come next.
    #[prost(uint64, repeated, tag = 5)]
    pub failed_keys: Vec<u64>,
    #[prost(uint64, repeated, tag = 6)]
    pub mended_keys: Vec<u64>,
    /// The length of the zip's own filter. Those of its runs follow it.
    #[prost(uint32, tag = 7)]
    pub zip_filter_bytes: u32,
    #[prost(fixed64, repeated, tag = 8)]
    kinds: Vec<u64>,
    /// [`WIDTH`] variable-length numbers for each run. They are decoded only if the zip is not too old to matter.
    #[prost(bytes, tag = 9)]
    runs: Vec<u8>,
}

const WIDTH: usize = 15;
const MARK_BYTES: usize = 5;

/// A finished run of one or two readable files, all of which are in the zip.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexedRun {
    /// The indexes of its first and its last file in the zip.
    pub entries: [u32; 2],
    /// The times of its oldest and its newest file.
    pub written: [Time; 2],
    pub marks: [Mark; 2],
    /// How many of its files have a header or rows.
    pub files: u8,
    pub keys: RunKeys,
    /// Absent unless it is regular.
    pub outline: Option<Outline>,
}

impl IndexedRun {
    /// Whether it may have failed rows.
    pub fn has_failures(&self) -> bool {
        self.outline.is_none_or(|outline| outline.failed > 0)
    }

    /// Whether it is regular and has failed rows, all of which are [mended](FailedKeys::Mended).
    pub fn is_mended(&self) -> bool {
        self.keys.failed == FailedKeys::Mended && self.outline.is_some_and(|outline| outline.failed > 0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RunKeys {
    /// Where its filter is among the zip's.
    pub filter: Range<u32>,
    /// All its files have its sync's key, and no spreadsheet has written a key in them.
    pub has_key: bool,
    pub failed: FailedKeys,
}

/// What the zip's index has of the keys that failed in a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailedKeys {
    /// Not all: there are too many, or one is blank.
    Unlisted,
    Listed,
    /// They are listed, and each has loaded in a later run of the same kind in the same zip.
    Mended,
}

impl ZipIndex {
    pub fn group(&self) -> FileGroup {
        FileGroup { newest: Time(self.newest), files: self.files, bytes: self.bytes }
    }

    pub fn new(
        FileGroup { newest, files, bytes }: FileGroup,
        runs: &[IndexedRun],
        others: impl Iterator<Item = Mark>,
    ) -> Self {
        let mut index = ZipIndex { newest: newest.0, files, bytes, ..ZipIndex::default() };
        for run in runs {
            index.numbers(run).into_iter().for_each(|number| encode_varint(number, &mut index.runs));
        }
        let of_runs = runs.iter().flat_map(|run| &run.marks[..if run.entries[0] == run.entries[1] { 1 } else { 2 }]);
        of_runs.copied().chain(others).for_each(|mark| index.marks.extend(&mark.0.to_le_bytes()[..MARK_BYTES]));
        index
    }

    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        let mark = |&[a, b, c, d, e]: &[u8; MARK_BYTES]| Mark(u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]));
        self.marks.as_chunks().0.iter().map(mark)
    }

    fn numbers(&mut self, run: &IndexedRun) -> [u64; WIDTH] {
        let [oldest, newest] = run.written;
        let [kind, success, error, duration, outcome, succeeded, failed] = run.outline.map_or([0; 7], |outline| {
            if !self.kinds.contains(&outline.kind) {
                self.kinds.push(outline.kind);
            }
            let kind = self.kinds.iter().position(|kind| *kind == outline.kind).map_or(0, |n| n as u64 + 1);
            let duration = newest.0.abs_diff(outline.started.0);
            let [success, error] = outline.contents;
            [kind, success, error, duration, outline.outcome as u64, outline.succeeded, outline.failed]
        });
        [
            run.entries[0].into(),
            run.entries[1].into(),
            self.newest.abs_diff(newest.0),
            newest.0.abs_diff(oldest.0),
            run.files.into(),
            run.keys.filter.len() as u64,
            run.keys.has_key.into(),
            run.keys.failed as u64,
            kind,
            success,
            error,
            duration,
            outcome,
            succeeded,
            failed,
        ]
    }

    /// `None` if it is damaged.
    pub fn runs(&self) -> Option<Vec<IndexedRun>> {
        let (mut bytes, mut marks) = (&self.runs[..], self.marks());
        let (mut runs, mut filters_end) =
            (Vec::with_capacity(self.marks.len() / MARK_BYTES / 2), self.zip_filter_bytes);
        while !bytes.is_empty() {
            let mut numbers = [0; WIDTH];
            for number in &mut numbers {
                *number = decode_varint(&mut bytes).ok()?;
            }
            let [first, last, age, spread, files, filter, has_key, listed, outlined @ ..] = numbers;
            let [kind, success, error, duration, outcome, succeeded, failed] = outlined;
            let before = |time: Time, span: u64| Time(time.0.saturating_sub_unsigned(span));
            let (finished, first_mark) = (before(Time(self.newest), age), marks.next()?);
            let marks = [first_mark, if first == last { first_mark } else { marks.next()? }];
            let outline = match kind.checked_sub(1) {
                Some(kind) => {
                    let (kind, outcome) = (*self.kinds.get(kind as usize)?, *Outcome::ALL.get(outcome as usize)?);
                    let (started, contents, was_read) = (before(finished, duration), [success, error], false);
                    Some(Outline { kind, marks, contents, started, finished, outcome, succeeded, failed, was_read })
                }
                None => None,
            };
            let filter = filters_end..filters_end.checked_add(filter as u32)?;
            filters_end = filter.end;
            let listed = *[FailedKeys::Unlisted, FailedKeys::Listed, FailedKeys::Mended].get(listed as usize)?;
            runs.push(IndexedRun {
                entries: [first as u32, last as u32],
                written: [before(finished, spread), finished],
                marks,
                files: files as u8,
                keys: RunKeys { filter, has_key: has_key != 0, failed: listed },
                outline,
            });
        }
        Some(runs)
    }
}
