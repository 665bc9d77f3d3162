//! Counts a file from some record on.

use std::ops::ControlFlow;

use super::reading::Problem;
use super::rows::{End, Rows, Stop, Tail};
use super::stencil::Stencils;
use super::tally::Counter;
use super::{Row, Secret, Tally, with_format};
use crate::platform::with_bit_instructions;

pub struct Count {
    /// The rows before `cursor`.
    pub whole: Tally,
    /// The end of the last whole record.
    pub cursor: u64,
    /// A last row that lacks only its line ending. It is kept apart, since more of it may yet be written.
    pub unended: Tally,
    pub tail: Tail,
}

/// Counts the rows after `from`, and adds them to `before`.
pub fn count(rows: &Rows, secret: Secret, before: Tally, from: u64) -> Result<Count, Problem> {
    let shares = rows.in_shares(&rows.cuts(from)?, before.rows(), &|from, to| count_range(rows, secret, from, to))?;
    let mut total = Count { whole: before, cursor: from, unended: Tally::default(), tail: Tail::None };
    for share in shares {
        let [whole, unended] = share.made;
        total.whole.append(&whole);
        total = Count { whole: total.whole, cursor: share.end.cursor, unended, tail: share.end.tail };
    }
    Ok(total)
}

/// Gives the whole rows, and the unended one.
fn count_range(rows: &Rows, secret: Secret, from: u64, to: u64) -> Result<([Tally; 2], End), Stop> {
    let mut counters = [(); 2].map(|()| (Counter::new(secret), Stencils::default()));
    // Each format gets a loop of its own.
    let end = with_format!(rows.layout.format, format => with_bit_instructions(#[inline(always)] || rows.walk(format, from, to, #[inline(always)] |row| {
        let (counter, stencils) = &mut counters[usize::from(row.is_unended)];
        match row.row {
            Row::Loaded(action) => counter.loaded(action, row.bytes, #[inline(always)] || row.id_bytes()),
            Row::Failed(failure) => {
                let place = stencils.find(failure, counter).unwrap_or_else(#[inline(always)] || stencils.learn(*row, counter));
                counter.failed(place, if row.is_unended { 1 } else { row.number });
            }
            _ => {}
        }
        ControlFlow::Continue(())
    })))?;
    let [mut whole, unended] = counters.map(|(counter, _)| counter.finish());
    whole.flaw = end.flaw.map(|(row, why)| (row, why.into()));
    Ok(([whole, unended], end))
}
