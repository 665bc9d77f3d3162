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
    #[inline(always)]
    pub fn width(&self) -> usize {
        let mut width = 1;
        for from in (self.start..self.end).step_by(64) {
            width += self.marks(from).count_ones() as usize;
        }
        width
    }

    /// The cell in column `n`; an empty one past the end.
    #[inline(always)]
    pub fn cell(&self, mut n: usize) -> Cell<'a> {
        let (mut start, mut from) = (self.start, self.start);
        while from < self.end {
            let mut marks = self.marks(from);
            while marks != 0 {
                let at = from + marks.trailing_zeros() as usize;
                if n == 0 {
                    return self.between(start, at);
                }
                (n, start, marks) = (n - 1, at + 1, marks & (marks - 1));
            }
            from += 64;
        }
        if n == 0 { self.between(start, self.end) } else { Cell::default() }
    }

    #[inline(always)]
    pub fn last(&self) -> Cell<'a> {
        let mut from = self.end;
        while from > self.start {
            from = from.saturating_sub(64).max(self.start);
            let marks = self.marks(from);
            if marks != 0 {
                return self.between(from + 64 - marks.leading_zeros() as usize, self.end);
            }
        }
        self.between(self.start, self.end)
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'a>> + use<'a> {
        let (record, mut start) = (*self, self.start);
        let ends = self.separator_positions().chain([self.end]);
        ends.map(move |end| record.between(std::mem::replace(&mut start, end + 1), end))
    }

    /// Whether it holds nothing but separators, quotes and white space, as the empty rows of a spreadsheet do.
    #[inline]
    pub fn is_blank(&self) -> bool {
        !self.raw().iter().any(u8::is_ascii_alphanumeric)
            && self.cells().all(|cell| cell.bytes().iter().all(|&byte| byte <= b' '))
    }

    /// How far into the record column `n` begins.
    pub fn offset_of(&self, n: usize) -> Option<usize> {
        n.checked_sub(1).map_or(Some(0), |before| Some(self.separator_positions().nth(before)? + 1 - self.start))
    }

    /// The two records that meet `at` bytes into this one.
    pub fn split_at(&self, at: usize) -> (Self, Self) {
        (Record { end: self.start + at, ..*self }, Record { start: self.start + at, ..*self })
    }

    #[inline(always)]
    fn between(&self, start: usize, end: usize) -> Cell<'a> {
        let raw = &self.buffer[start..end];
        Cell(if self.spaced { raw.trim_ascii() } else { raw })
    }

    /// The separator bits of the 64 bytes from a place in the record, as far as the record goes.
    #[inline(always)]
    fn marks(&self, from: usize) -> u64 {
        let words = &self.separators[from / 64..from / 64 + 2];
        let marks = ((u128::from(words[1]) << 64 | u128::from(words[0])) >> (from % 64)) as u64;
        if self.end - from < 64 { marks & ((1 << (self.end - from)) - 1) } else { marks }
    }

    #[inline]
    fn separator_positions(&self) -> impl Iterator<Item = usize> + use<'a> {
        let (record, mut from) = (*self, self.start);
        let mut marks = self.marks(from);
        std::iter::from_fn(move || {
            while marks == 0 {
                if from + 64 >= record.end {
                    return None;
                }
                from += 64;
                marks = record.marks(from);
            }
            let at = from + marks.trailing_zeros() as usize;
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
    #[inline(always)]
    pub fn word(self) -> &'a [u8] {
        match self.0.trim_ascii() {
            [b'"', inner @ .., b'"'] => inner.trim_ascii(),
            plain => plain,
        }
    }

    /// Whether its value is `word`, in any letter case.
    #[inline(always)]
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
