//! A record and its cells, as views of the reader's buffer. A cell is found only when it is asked for.

use std::borrow::Cow;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) buffer: &'a [u8],
    pub(super) separators: &'a [u64],
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) spaced: bool,
}

/// A cell as it is written, with its quotes.
#[derive(Clone, Copy, Default)]
pub struct Cell<'a>(pub &'a [u8]);

impl<'a> Record<'a> {
    /// The record as it is written, without its line ending.
    pub fn raw(&self) -> &'a [u8] {
        &self.buffer[self.start..self.end]
    }

    /// The record and its neighbours, from which to tell the charset.
    pub fn surroundings(&self) -> &'a [u8] {
        &self.buffer[self.start.saturating_sub(2048)..self.buffer.len().min(self.end + 2048)]
    }

    /// The number of cells.
    #[inline]
    pub fn width(&self) -> usize {
        1 + (self.start / 64..=self.end / 64).map(|word| self.marks(word).count_ones() as usize).sum::<usize>()
    }

    /// The cell in column `n`; an empty one past the end.
    #[inline]
    pub fn cell(&self, n: usize) -> Cell<'a> {
        let mut separators = self.separator_positions();
        let start = match n.checked_sub(1) {
            None => Some(self.start),
            Some(before) => separators.nth(before).map(|at| at + 1),
        };
        start.map(|start| self.between(start, separators.next().unwrap_or(self.end))).unwrap_or_default()
    }

    #[inline]
    pub fn last(&self) -> Cell<'a> {
        let after_separator = (self.start / 64..=self.end / 64).rev().find_map(|word| {
            let marks = self.marks(word);
            (marks != 0).then(|| word * 64 + 64 - marks.leading_zeros() as usize)
        });
        self.between(after_separator.unwrap_or(self.start), self.end)
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'a>> + use<'a> {
        let (record, mut start) = (*self, self.start);
        let ends = self.separator_positions().chain([self.end]);
        ends.map(move |end| record.between(std::mem::replace(&mut start, end + 1), end))
    }

    /// Whether it holds nothing but separators, quotes and white space, as the empty rows of a spreadsheet do.
    pub fn is_blank(&self) -> bool {
        self.cells().all(|cell| cell.bytes().iter().all(|&byte| byte <= b' '))
    }

    /// How far into the record column `n` begins.
    pub fn offset_of(&self, n: usize) -> Option<usize> {
        n.checked_sub(1).map_or(Some(0), |before| Some(self.separator_positions().nth(before)? + 1 - self.start))
    }

    /// The two records that meet `at` bytes into this one.
    pub fn split_at(&self, at: usize) -> (Self, Self) {
        (Record { end: self.start + at, ..*self }, Record { start: self.start + at, ..*self })
    }

    #[inline]
    fn between(&self, start: usize, end: usize) -> Cell<'a> {
        let raw = &self.buffer[start..end];
        Cell(if self.spaced { raw.trim_ascii() } else { raw })
    }

    /// The separator bits of one word that lie within the record.
    #[inline]
    fn marks(&self, word: usize) -> u64 {
        let mut marks = self.separators[word];
        if word == self.start / 64 {
            marks &= u64::MAX << (self.start % 64);
        }
        if word == self.end / 64 {
            marks &= (1 << (self.end % 64)) - 1;
        }
        marks
    }

    #[inline]
    fn separator_positions(&self) -> impl Iterator<Item = usize> + use<'a> {
        let (record, mut word) = (*self, self.start / 64);
        let mut marks = self.marks(word);
        std::iter::from_fn(move || {
            while marks == 0 {
                if word == record.end / 64 {
                    return None;
                }
                word += 1;
                marks = record.marks(word);
            }
            let at = word * 64 + marks.trailing_zeros() as usize;
            marks &= marks - 1;
            Some(at)
        })
    }
}

impl<'a> Cell<'a> {
    /// Its value, in the file's charset.
    #[inline]
    pub fn bytes(self) -> Cow<'a, [u8]> {
        unquote(self.0)
    }

    /// Its value without outer quotes or white space, for comparing with words that hold no quote.
    #[inline]
    pub fn word(self) -> &'a [u8] {
        match self.0.trim_ascii() {
            [b'"', inner @ .., b'"'] => inner.trim_ascii(),
            plain => plain,
        }
    }

    /// Whether its value is `word`, in any letter case.
    #[inline]
    pub fn is(self, word: &str) -> bool {
        self.word().eq_ignore_ascii_case(word.as_bytes())
    }
}

/// Takes off a cell's quotes, and undoubles those inside. Text after the closing quote is kept as it is.
#[inline]
pub fn unquote(raw: &[u8]) -> Cow<'_, [u8]> {
    let Some(mut rest) = raw.strip_prefix(b"\"") else { return Cow::Borrowed(raw) };
    let mut value = Vec::new();
    while let Some(at) = memchr::memchr(b'"', rest) {
        if value.is_empty() && at + 1 == rest.len() {
            return Cow::Borrowed(&rest[..at]);
        }
        let doubled = usize::from(rest.get(at + 1) == Some(&b'"'));
        value.extend_from_slice(&rest[..at + doubled]);
        rest = &rest[at + 1 + doubled..];
        if doubled == 0 {
            break;
        }
    }
    value.extend_from_slice(rest);
    Cow::Owned(value)
}
