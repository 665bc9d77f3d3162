//! What became of each row of a run, for the loaders that write all their results at the end.

use std::ops::Range;

use super::Failure;

/// Numbered rows in order, each loaded or failed.
#[derive(Clone, Debug, Default)]
pub struct Results<'a> {
    stretches: Vec<(Range<u64>, Option<Failure<'a>>)>,
}

impl<'a> Results<'a> {
    /// Rows `0..good` load, and the next `bad` rows lack a last name.
    pub fn new(good: u64, bad: u64) -> Self {
        Results::default().succeed(0..good).fail(good..good + bad, Failure::MISSING_NAME)
    }

    pub fn succeed(mut self, numbers: Range<u64>) -> Self {
        self.stretches.push((numbers, None));
        self
    }

    pub fn fail(mut self, numbers: Range<u64>, failure: impl Into<Failure<'a>>) -> Self {
        self.stretches.push((numbers, Some(failure.into())));
        self
    }

    /// Each row's number, and its failure if it failed.
    pub fn rows(&self) -> impl Iterator<Item = (u64, Option<Failure<'a>>)> {
        self.stretches.iter().flat_map(|(numbers, failure)| numbers.clone().map(|n| (n, *failure)))
    }

    pub fn successes(&self) -> impl Iterator<Item = u64> {
        self.rows().filter(|(_, failure)| failure.is_none()).map(|(n, _)| n)
    }

    pub fn failures(&self) -> impl Iterator<Item = (u64, Failure<'a>)> {
        self.rows().filter_map(|(n, failure)| Some((n, failure?)))
    }
}
