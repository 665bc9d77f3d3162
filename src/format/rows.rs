//! Walks the rows of one result file. Counting and every triage command go through here, so they agree on what a
//! row is and on its number.

use std::borrow::Cow;
use std::io;
use std::ops::ControlFlow;

use super::csv::{Decoder, Record};
use super::{Ending, Failure, Format, Layout, Problem, Row};
use crate::cause::{self, Diagnosis};
use crate::source::{Content, Range};

/// The size of the blocks that Data Loader flushes while it has a file open.
const BLOCK: u64 = 8192;

/// A file whose layout is known.
pub struct Rows<'a> {
    pub content: &'a dyn Content,
    pub layout: &'a Layout,
    pub size: u64,
}

/// One row's result: `row` is `Loaded` or `Failed`.
pub struct ResultRow<'a> {
    /// 1 for the first data row.
    pub number: u64,
    pub row: Row<'a>,
    pub record: Record<'a>,
    pub layout: &'a Layout,
    pub decoder: &'a Decoder,
    /// It is the last, and has no line ending.
    pub is_unended: bool,
    /// The size of its download.
    pub bytes: u64,
}

/// What follows a file's last line ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    None,
    /// A row that lacks only its line ending.
    Unended,
    /// Part of a row.
    Torn,
}

pub(super) struct End {
    pub cursor: u64,
    pub tail: Tail,
    /// The first record that was flawed, by the number of the row that it is or comes before.
    pub flaw: Option<(u64, &'static str)>,
}

pub(super) enum Stop {
    Io(io::Error),
    Odd { row: u64, why: Cow<'static, str> },
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Stop::Io(error)
    }
}

impl Stop {
    pub fn problem(self, rows_before: u64) -> Problem {
        match self {
            Stop::Io(error) => error.into(),
            Stop::Odd { row, why } => Problem::lasting(format!("row {} cannot be read: {why}", rows_before + row)),
        }
    }
}

impl Rows<'_> {
    /// Calls `visit` for each row in turn, until it breaks. A torn last record is no row.
    pub fn each(&self, visit: impl FnMut(&ResultRow) -> ControlFlow<()>) -> Result<(), Problem> {
        self.walk(self.layout.format.format(), self.layout.start, self.size, visit)
            .map(drop)
            .map_err(|stop| stop.problem(0))
    }

    /// Whether the file ends just where a loader that still has it open would have left it.
    pub(super) fn ends_at_block(&self) -> bool {
        let sizes = [self.size, self.size - self.layout.charset.mark];
        self.layout.format.format().ending() == Ending::Blocks && sizes.iter().any(|size| size.is_multiple_of(BLOCK))
    }

    /// Visits the rows from the start of a record up to `to`, and numbers them from 1.
    #[inline(always)]
    pub(super) fn walk(
        &self,
        format: &(impl Format + ?Sized),
        from: u64,
        to: u64,
        mut visit: impl FnMut(&ResultRow) -> ControlFlow<()>,
    ) -> Result<End, Stop> {
        let layout = self.layout;
        let decoder = &layout.charset.decoder();
        let mut chunks = layout.charset.chunks(Range { content: self.content, from, to }, layout.dialect, to - from);
        let (mut number, mut flaw) = (0, None);
        while chunks.advance()? {
            for mut record in chunks.records() {
                loop {
                    let may_be_joined = layout.columns.ragged && (number < 256 || record.width() > layout.width);
                    let joined_at = if may_be_joined { format.joined_at(layout, &record) } else { None };
                    let (first, rest) = joined_at.map_or((record, record), |at| record.split_at(at));
                    if layout.columns.nested.is_some() && flaw.is_none() {
                        flaw = format.flaw(layout, &first).map(|why| (number + 1, why));
                    }
                    match format.row(layout, first) {
                        Row::None => {}
                        Row::Odd(why) => return Err(Stop::Odd { row: number + 1, why }),
                        row => {
                            number += 1;
                            if visit(&ResultRow::new(number, row, first, layout, decoder)).is_break() {
                                return Ok(End { cursor: from, tail: Tail::None, flaw });
                            }
                        }
                    }
                    if joined_at.is_none() {
                        break;
                    }
                    record = rest;
                }
            }
        }
        let cursor = from + chunks.consumed();
        let Some(record) = chunks.tail().filter(|record| chunks.ends_in_quote() || !record.is_blank()) else {
            return Ok(End { cursor, tail: Tail::None, flaw });
        };
        let is_full = record.width() == layout.width || layout.columns.ragged && record.width() > layout.columns.result;
        let is_all_quoted = layout.quoted && format.ending() == Ending::Blocks;
        let lacks_last_cell = is_all_quoted && record.last().0.is_empty() && record.raw().starts_with(b"\"");
        let is_whole = is_full && !lacks_last_cell && !chunks.ends_in_quote() && !self.ends_at_block();
        let tail = match is_whole.then(|| format.row(layout, record)) {
            None | Some(Row::Odd(_)) => Tail::Torn,
            Some(Row::None) => Tail::None,
            Some(row) => {
                let _ =
                    visit(&ResultRow { is_unended: true, ..ResultRow::new(number + 1, row, record, layout, decoder) });
                Tail::Unended
            }
        };
        Ok(End { cursor, tail, flaw })
    }
}

impl<'a> ResultRow<'a> {
    #[inline(always)]
    fn new(number: u64, row: Row<'a>, record: Record<'a>, layout: &'a Layout, decoder: &'a Decoder) -> Self {
        let (row, bytes) = match row {
            Row::Downloaded(bytes) => (Row::Loaded(super::Action::Downloaded), bytes),
            row => (row, 0),
        };
        ResultRow { number, row, record, layout, decoder, is_unended: false, bytes }
    }

    pub fn failure(&self) -> Option<&Failure<'a>> {
        match &self.row {
            Row::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    /// Calls `with` on the failure's diagnosis and its whole message.
    #[inline]
    pub fn diagnose<T>(&self, failure: &Failure, with: impl FnOnce(Diagnosis, &str) -> T) -> T {
        let text = |cell| self.decoder.cell(&self.record, cell);
        let message = text(failure.message);
        if failure.code.0.is_empty() && failure.fields.0.is_empty() {
            return with(cause::diagnose(&message), &message);
        }
        with(cause::diagnose_with(&text(failure.code), &text(failure.fields), &message), &message)
    }

    /// The cell that holds the ID that Salesforce gave the row; empty where the format has none.
    #[inline]
    pub fn id_bytes(&self) -> &'a [u8] {
        self.layout.columns.id.map_or(&[], |column| self.record.cell(column).word())
    }

    /// The input's own cells, in the order of `layout.input`. A cell that the loader left out is empty.
    pub fn cells(&self) -> Vec<Cow<'a, str>> {
        if self.layout.columns.nested.is_some() {
            return self.layout.unpack(&self.record, |cells| cells.iter().map(|cell| self.owned(*cell)).collect());
        }
        let mut cells = self.record.cells().enumerate();
        let mut next = |column: usize| cells.find(|(n, _)| *n == column).map(|(_, cell)| cell).unwrap_or_default();
        self.layout.input.iter().map(|(column, _)| self.decoder.cell(&self.record, next(*column))).collect()
    }

    fn owned(&self, cell: super::Cell) -> Cow<'a, str> {
        self.decoder.cell(&self.record, cell).into_owned().into()
    }

    /// The cell of the input's column `n`, as [`Self::cells`] would give it, without the cost of the others.
    #[inline]
    pub fn cell(&self, n: usize) -> Cow<'a, str> {
        if self.layout.columns.nested.is_some() {
            return self.layout.unpack(&self.record, |cells| self.owned(cells.get(n).copied().unwrap_or_default()));
        }
        let cell = self.layout.input.get(n).map(|(column, _)| self.record.cell(*column)).unwrap_or_default();
        self.decoder.cell(&self.record, cell)
    }
}
