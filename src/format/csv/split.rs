//! Marks the separators and line ends that lie outside quotes, 64 bytes at a time.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::Dialect;

/// The structure of a buffer that starts at a record.
#[derive(Default)]
pub struct Index {
    /// One bit a byte, set at each separator outside quotes.
    separators: Vec<[u8; 8]>,
    /// The first byte of each line ending outside quotes, and then spare room.
    ends: Vec<u32>,
    lines: usize,
    pub ends_in_quote: bool,
}

impl Index {
    pub fn build(&mut self, bytes: &[u8], dialect: Dialect) {
        // The last word is spare, so that a whole one can be read from any place.
        self.separators.resize(bytes.len() / 64 + 2, [0; 8]);
        dispatch!(Level::new(), simd => match (memchr::memchr(b'"', bytes), dialect.spaced) {
            (None, _) => self.mark::<_, false, false>(simd, bytes, dialect.separator),
            (_, false) => self.mark::<_, false, true>(simd, bytes, dialect.separator),
            (_, true) => self.mark::<_, true, true>(simd, bytes, dialect.separator),
        });
        if dialect.wrapped {
            self.ends.truncate(self.lines);
            self.ends.retain(|&end| !bytes[..end as usize].trim_ascii_end().ends_with(&[b'"', dialect.separator]));
            self.lines = self.ends.len();
        }
        // A last CR may be half of a line ending.
        self.lines -= usize::from(self.ends().last().is_some_and(|&end| bytes[end as usize..] == *b"\r"));
    }

    pub fn separators(&self) -> &[u8] {
        self.separators.as_flattened()
    }

    pub fn ends(&self) -> &[u32] {
        &self.ends[..self.lines]
    }

    #[inline(always)]
    fn mark<S: Simd, const SPACED: bool, const HAS_QUOTES: bool>(&mut self, simd: S, bytes: &[u8], separator: u8) {
        let (blocks, rest) = bytes.as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        // What the previous block left: inside a quote (all ones), just before a cell, just after a line ending.
        let (mut inside, mut before_cell, mut after_end) = (0u64, 1u64, 0u64);
        let mut lines = 0;
        for (n, marks) in self.separators[..=blocks.len()].iter_mut().enumerate() {
            let block = u8x64::from_slice(simd, blocks.get(n).unwrap_or(&last));
            let mut separators = block.simd_eq(separator).to_bitmask();
            let mut breaks = (block.simd_eq(b'\n') | block.simd_eq(b'\r')).to_bitmask();
            let spaces = if SPACED { block.simd_eq(b' ').to_bitmask() } else { 0 };
            let mut quotes = block.simd_eq(b'"').to_bitmask();
            let mut openers = separators | breaks | spaces | quotes;
            if HAS_QUOTES {
                let mut quoted = prefix_xor(quotes) ^ inside;
                // A quote opens only at the start of a cell, or as the second of a pair. Any other is plain text.
                while let stray @ 1.. = quotes & quoted & !(openers << 1 | before_cell) {
                    std::hint::cold_path();
                    let first = stray & stray.wrapping_neg();
                    (quotes, openers, quoted) = (quotes ^ first, openers ^ first, quoted ^ first.wrapping_neg());
                }
                inside = (quoted as i64 >> 63) as u64;
                (separators, breaks) = (separators & !quoted, breaks & !quoted);
            }
            before_cell = openers >> 63;
            *marks = separators.to_le_bytes();
            let mut ends = breaks & !(breaks << 1 | after_end);
            after_end = breaks >> 63;
            if self.ends.len() < lines + 32 {
                std::hint::cold_path();
                self.ends.resize(2 * lines + 32, 0);
            }
            // Whether a block has an end cannot be predicted, so two are written whether they are there or not.
            let room = &mut self.ends[lines..lines + 32];
            lines += ends.count_ones() as usize;
            for pair in room.as_chunks_mut::<2>().0 {
                for end in pair {
                    *end = n as u32 * 64 + ends.trailing_zeros();
                    ends &= ends.wrapping_sub(1);
                }
                if ends == 0 {
                    break;
                }
            }
        }
        (self.lines, self.ends_in_quote) = (lines, inside != 0);
    }
}

/// Sets each bit that has an odd number of set bits at or below it.
#[inline(always)]
fn prefix_xor(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}
