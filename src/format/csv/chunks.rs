//! Reads a stream a buffer at a time, and hands out only whole records.

use std::io::{self, Read};

use super::split::Index;
use super::{Dialect, Record};

/// The longest record that is read.
pub const MAX_RECORD: usize = 32 << 20;
/// Small enough to stay in the processor's cache between reading and splitting.
const BUFFER: u64 = 128 << 10;

pub struct Chunks<R> {
    input: R,
    dialect: Dialect,
    buffer: Vec<u8>,
    filled: usize,
    /// How much of the buffer is whole records and their line endings.
    whole: usize,
    index: Index,
    consumed: u64,
    measure: fn(&[u8]) -> u64,
}

impl<R: Read> Chunks<R> {
    /// `input` starts at a record. `size` is about how long it is, which keeps the buffer of a small file small.
    pub fn new(input: R, dialect: Dialect, size: u64) -> Self {
        let buffer = vec![0; size.min(BUFFER - 1) as usize + 1];
        let measure = |bytes: &[u8]| bytes.len() as u64;
        Chunks { input, dialect, buffer, filled: 0, whole: 0, index: Index::default(), consumed: 0, measure }
    }

    /// For transcoded input: `measure` gives the length in the file of bytes that were read.
    pub fn measured_by(self, measure: fn(&[u8]) -> u64) -> Self {
        Chunks { measure, ..self }
    }

    /// Moves on to the next whole records. False at the end, when only [`Self::tail`] is left.
    pub fn advance(&mut self) -> io::Result<bool> {
        self.buffer.copy_within(self.whole..self.filled, 0);
        self.filled -= self.whole;
        // What is left over is split a second time, so it should be a small part.
        if self.filled > self.buffer.len() / 8 && (BUFFER as usize..1 << 20).contains(&self.buffer.len()) {
            self.buffer.resize(self.buffer.len() * 2, 0);
        }
        loop {
            let at_end = self.fill()?;
            let bytes = &self.buffer[..self.filled];
            self.index.build(bytes, self.dialect);
            self.whole = self.index.ends().last().map_or(0, |&end| after_breaks(bytes, end as usize));
            self.consumed += (self.measure)(&bytes[..self.whole]);
            if self.whole > 0 || at_end {
                return Ok(self.whole > 0);
            }
            if self.filled > MAX_RECORD {
                let message = "a record is longer than the limit of 32 MiB: a quote may have been left open";
                return Err(io::Error::new(io::ErrorKind::InvalidData, message));
            }
            self.buffer.resize((self.buffer.len() * 2).min(MAX_RECORD + 2), 0);
        }
    }

    /// The whole records that the last [`Self::advance`] found. Empty lines are skipped.
    #[inline(always)]
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        Records { chunk: self.record(0, self.filled), ends: self.index.ends().iter() }
    }

    /// At the end: what follows the last line ending. It is a torn record, or one that was saved without an ending.
    pub fn tail(&self) -> Option<Record<'_>> {
        let rest = &self.buffer[..self.filled];
        let end = if self.index.ends_in_quote { rest } else { rest.strip_suffix(b"\r").unwrap_or(rest) }.len();
        (end > 0).then(|| self.record(0, end))
    }

    /// What follows the present records so far, which may be only the start of one.
    pub fn unended(&self) -> Option<Record<'_>> {
        (self.whole < self.filled && !self.index.ends_in_quote).then(|| self.record(self.whole, self.filled))
    }

    pub fn ends_in_quote(&self) -> bool {
        self.index.ends_in_quote
    }

    /// How many bytes of the file the whole records so far take up.
    pub fn consumed(&self) -> u64 {
        self.consumed
    }

    /// How many bytes of the file lie before the start and the end of one of the present records.
    pub fn span(&self, record: &Record) -> (u64, u64) {
        let base = self.consumed - (self.measure)(&self.buffer[..self.whole]);
        (base + (self.measure)(&self.buffer[..record.start]), base + (self.measure)(&self.buffer[..record.end]))
    }

    #[inline(always)]
    fn record(&self, start: usize, end: usize) -> Record<'_> {
        let (buffer, separators) = (&self.buffer[..self.filled], self.index.separators());
        Record { buffer, separators, start, end, spaced: self.dialect.spaced }
    }

    /// Fills the buffer, and says whether the input has ended.
    fn fill(&mut self) -> io::Result<bool> {
        while self.filled < self.buffer.len() {
            match self.input.read(&mut self.buffer[self.filled..]) {
                Ok(0) => return Ok(true),
                Ok(count) => self.filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }
}

struct Records<'a> {
    /// What is left of the buffer.
    chunk: Record<'a>,
    ends: std::slice::Iter<'a, u32>,
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        loop {
            let record = Record { end: *self.ends.next()? as usize, ..self.chunk };
            self.chunk.start = after_breaks(record.buffer, record.end + 1);
            if record.start < record.end {
                return Some(record);
            }
        }
    }
}

#[inline(always)]
fn after_breaks(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes.get(at), Some(b'\r' | b'\n')) {
        at += 1;
    }
    at
}
