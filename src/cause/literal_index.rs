//! Finds which of many literal texts a message contains, in any case of the letters A to Z, for `rules`.
//!
//! It runs for nearly every failed row of a scan, where an automaton's step for each byte would double the scan's time.
//! So it looks at only a few four-byte samples of a message, spaced so that no occurrence of a literal can fall between
//! them, and compares a literal in full only where a sample is a part of it.

use foldhash::HashMap;

/// The length of a sample, and so of the shortest literal.
pub const SAMPLE_BYTES: usize = 4;
/// Samples are no further apart than this, which bounds the size of the index.
const MAX_STRIDE: usize = 16;

pub struct LiteralIndex {
    /// Each literal, with the number that it was given under.
    literals: Vec<(usize, Vec<u8>)>,
    /// The distance between samples.
    stride: usize,
    /// For a sample: where the literals have it.
    occurrences: HashMap<u32, Vec<Occurrence>>,
    /// A bit for the hash of each key of `occurrences`. Most samples are turned away here.
    filter: Box<[u64; 1024]>,
}

/// A sample's place in a literal.
struct Occurrence {
    literal: usize,
    offset: usize,
    length: usize,
    /// The literal's first and last samples, which turn away most near misses.
    ends: [u32; 2],
}

impl LiteralIndex {
    /// Each literal must have at least [`SAMPLE_BYTES`].
    pub fn new(literals: Vec<(usize, Vec<u8>)>) -> Self {
        let stride = literals.iter().map(|(_, text)| text.len() - SAMPLE_BYTES + 1).fold(MAX_STRIDE, usize::min);
        let (mut occurrences, mut filter) = (HashMap::<u32, Vec<_>>::default(), Box::new([0; 1024]));
        for (literal, (_, text)) in literals.iter().enumerate() {
            // Wherever the literal lies in a message, the samples meet it at every offset with one remainder by the
            // stride. So one offset of each remainder is enough: the one whose sample the fewest other literals have.
            for remainder in 0..stride {
                let offsets = (remainder..=text.len() - SAMPLE_BYTES).step_by(stride);
                let sharers = |offset: &usize| occurrences.get(&sample_at(text, *offset)).map_or(0, Vec::len);
                let offset = offsets.min_by_key(sharers).unwrap_or(remainder);
                let sample = sample_at(text, offset);
                let occurrence = Occurrence { literal, offset, length: text.len(), ends: end_samples(text) };
                occurrences.entry(sample).or_default().push(occurrence);
                let (word, bit) = filter_bit(sample);
                filter[word] |= bit;
            }
        }
        LiteralIndex { literals, stride, occurrences, filter }
    }

    /// Calls `found` with the number of each literal that `message` contains, perhaps more than once.
    #[inline]
    pub fn search(&self, message: &[u8], mut found: impl FnMut(usize)) {
        // The first `stride` bytes that could start a literal are all covered by a sample at the last of them.
        let mut at = self.stride - 1;
        while at + SAMPLE_BYTES <= message.len() {
            let sample = sample_at(message, at);
            let (word, bit) = filter_bit(sample);
            if self.filter[word] & bit != 0 {
                self.compare(message, at, sample, &mut found);
            }
            at += self.stride;
        }
    }

    /// How many of the last bytes of `before` could be the start of a literal, and how many of the first of `after`
    /// could be the end of one.
    pub fn overlaps(&self, before: &[u8], after: &[u8]) -> (usize, usize) {
        let (mut into_before, mut into_after) = (0, 0);
        for (_, text) in &self.literals {
            for length in 1..text.len() {
                let (start, end) = (&text[..length], &text[text.len() - length..]);
                if length <= before.len() && before[before.len() - length..].eq_ignore_ascii_case(start) {
                    into_before = length.max(into_before);
                }
                if after.get(..length).is_some_and(|first| first.eq_ignore_ascii_case(end)) {
                    into_after = length.max(into_after);
                }
            }
        }
        (into_before, into_after)
    }

    #[inline(never)]
    fn compare(&self, message: &[u8], at: usize, sample: u32, found: &mut dyn FnMut(usize)) {
        for &Occurrence { literal, offset, length, ends } in self.occurrences.get(&sample).into_iter().flatten() {
            if let Some(candidate) = at.checked_sub(offset).and_then(|start| message.get(start..start + length))
                && end_samples(candidate) == ends
                && let (number, text) = &self.literals[literal]
                && candidate.eq_ignore_ascii_case(text)
            {
                found(*number);
            }
        }
    }
}

#[inline(always)]
fn end_samples(text: &[u8]) -> [u32; 2] {
    [sample_at(text, 0), sample_at(text, text.len() - SAMPLE_BYTES)]
}

/// Four bytes, with the bit set that tells a small letter from its capital.
#[inline(always)]
fn sample_at(text: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(text[at..].first_chunk().copied().unwrap_or_default()) | 0x2020_2020
}

#[inline(always)]
fn filter_bit(sample: u32) -> (usize, u64) {
    let hash = sample.wrapping_mul(0x9E37_79B1) >> 16;
    (hash as usize / 64, 1 << (hash % 64))
}
