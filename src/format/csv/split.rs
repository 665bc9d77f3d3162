//! Marks the separators and line ends that lie outside quotes, 64 bytes at a time.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::Dialect;

/// The structure of a buffer that starts at a record.
#[derive(Default)]
pub struct Index {
    /// One bit a byte, set at each separator outside quotes.
    pub separators: Vec<u64>,
    /// The first byte of each line ending outside quotes.
    pub ends: Vec<u32>,
    pub ends_in_quote: bool,
}

impl Index {
    pub fn build(&mut self, bytes: &[u8], dialect: Dialect) {
        // The last word is spare, so that any two in a row can be read.
        self.separators.resize(bytes.len() / 64 + 2, 0);
        self.ends.clear();
        dispatch!(Level::new(), simd => self.mark(simd, bytes, dialect));
    }

    #[inline(always)]
    fn mark<S: Simd>(&mut self, simd: S, bytes: &[u8], dialect: Dialect) {
        let (blocks, rest) = bytes.as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        // What the previous block left: inside a quote (all ones), just before a cell, just after a line ending.
        let (mut inside, mut before_cell, mut after_end) = (0u64, 1u64, 0u64);
        for (n, marks) in self.separators[..=blocks.len()].iter_mut().enumerate() {
            let block = u8x64::from_slice(simd, blocks.get(n).unwrap_or(&last));
            let separators = block.simd_eq(dialect.separator).to_bitmask();
            let breaks = (block.simd_eq(b'\n') | block.simd_eq(b'\r')).to_bitmask();
            let spaces = if dialect.spaced { block.simd_eq(b' ').to_bitmask() } else { 0 };
            let mut quotes = block.simd_eq(b'"').to_bitmask();
            let (quoted, openers) = loop {
                let quoted = prefix_xor(quotes) ^ inside;
                let openers = separators | breaks | spaces | quotes;
                // A quote opens only at the start of a cell, or as the second of a pair. Any other is plain text.
                let stray = quotes & quoted & !(openers << 1 | before_cell);
                if stray == 0 {
                    break (quoted, openers);
                }
                quotes ^= stray & stray.wrapping_neg();
            };
            inside = (quoted as i64 >> 63) as u64;
            before_cell = openers >> 63;
            *marks = separators & !quoted;
            let breaks = breaks & !quoted;
            let mut ends = breaks & !(breaks << 1 | after_end);
            after_end = breaks >> 63;
            while ends != 0 {
                self.ends.push(n as u32 * 64 + ends.trailing_zeros());
                ends &= ends - 1;
            }
        }
        self.ends_in_quote = inside != 0;
        if dialect.wrapped {
            self.ends.retain(|&end| !bytes[..end as usize].trim_ascii_end().ends_with(&[b'"', dialect.separator]));
        }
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
