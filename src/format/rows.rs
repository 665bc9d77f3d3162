//! Walks the rows of one result file. Counting and every triage command go through here, so they agree on what a
//! row is and on its number.

use std::borrow::Cow;
use std::io;
use std::ops::ControlFlow;

use foldhash::HashSet;

use super::csv::{Decoder, Record};
use super::data_loader::DataLoader;
use super::good_row_cache::GoodRowCache;
use super::{Action, Ending, Failure, Format, FormatId, Layout, Oddity, Problem, Row};
use crate::base::file::{Content, Range};
use crate::cause::{self, Diagnosis};
use crate::platform::with_bit_instructions;

/// The size of the blocks that Data Loader flushes while it has a file open.
const BLOCK: u64 = 8192;

/// A file whose layout is known.
pub struct Rows<'a> {
    pub content: &'a dyn Content,
    pub layout: &'a Layout,
    pub size: u64,
}

/// One row's result: `row` is `Loaded` or `Failed`.
#[derive(Clone, Copy)]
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

/// Where a walk over a range of the file has ended.
pub(super) struct WalkEnd {
    /// The end of the last whole record.
    pub cursor: u64,
    /// How many whole rows lie before it.
    pub rows: u64,
    pub tail: Tail,
    /// The first defect that [`Format::flaw`] reported, with its row's number (for a skipped record, the next row's).
    pub flaw: Option<(u64, &'static str)>,
}

/// Why a walk has failed. Row numbers count from the start of the walked range.
pub(super) enum WalkError {
    Io(io::Error),
    Odd { row: u64, why: String },
}

impl From<io::Error> for WalkError {
    fn from(error: io::Error) -> Self {
        WalkError::Io(error)
    }
}

impl WalkError {
    /// The error for a record that does not fit its format. A blank record or a second header is skipped instead.
    #[cold]
    fn at(row: u64, oddity: Oddity, layout: &Layout, record: Record) -> Option<Self> {
        let why = match oddity {
            _ if record.is_blank() || layout.is_header(&record) => return None,
            Oddity::Width => format!(
                "it has {} where {} are expected",
                crate::base::words::count(record.width() as u64, "cell"),
                layout.width
            ),
            Oddity::Cell(why) => why.into(),
            Oddity::Download(kind) => format!("its download cannot be checked: {kind}"),
        };
        Some(WalkError::Odd { row, why })
    }

    pub fn problem(self, rows_before: u64) -> Problem {
        match self {
            WalkError::Io(error) => error.into(),
            WalkError::Odd { row, why } => Problem::lasting(format!("row {} cannot be read: {why}", rows_before + row)),
        }
    }
}

impl Rows<'_> {
    /// Calls `visit` for each row in turn, until it breaks. A torn last record is no row.
    pub fn each(&self, visit: impl FnMut(&ResultRow) -> ControlFlow<()>) -> Result<(), Problem> {
        self.walk_any(self.layout.start, self.size, visit).map(drop).map_err(|stop| stop.problem(0))
    }

    /// Whether the file ends just where a loader that still has it open would have left it.
    pub(super) fn ends_at_block(&self) -> bool {
        let sizes = [self.size, self.size - self.layout.charset.mark];
        self.layout.format.format().ending() == Ending::Blocks && sizes.iter().any(|size| size.is_multiple_of(BLOCK))
    }

    /// [`Self::walk`] for the file's own format. Only Data Loader, whose files are the largest, gets an inlined loop: one
    /// for every format and every caller would make the program much bigger.
    pub(super) fn walk_any(
        &self,
        from: u64,
        to: u64,
        visit: impl FnMut(&ResultRow) -> ControlFlow<()>,
    ) -> Result<WalkEnd, WalkError> {
        with_bit_instructions(
            #[inline(always)]
            || match self.layout.format {
                FormatId::DataLoader => self.walk(&DataLoader, from, to, visit),
                other => self.walk(other.format(), from, to, visit),
            },
        )
    }

    /// Visits the rows from the start of a record up to `to`, and numbers them from 1.
    #[inline(always)]
    pub(super) fn walk(
        &self,
        format: &(impl Format + ?Sized),
        from: u64,
        to: u64,
        mut visit: impl FnMut(&ResultRow) -> ControlFlow<()>,
    ) -> Result<WalkEnd, WalkError> {
        let layout = self.layout;
        let decoder = &layout.charset.decoder();
        let mut chunks = layout.charset.chunks(Range { content: self.content, from, to }, layout.dialect, to - from);
        let (mut rows, mut flaw, may_join) = (0, None, format.may_join_rows(layout));
        let (use_cache, mut cache) = (format.good_rows_repeat(layout), GoodRowCache::default());
        let mut seen = HashSet::default();
        let mut is_repeat = |identity: Option<u64>| identity.is_some_and(|identity| !seen.insert(identity));
        while chunks.advance()? {
            for mut rest in chunks.records() {
                loop {
                    let may_be_joined = may_join && (rows < 256 || rest.width() > layout.width);
                    let joined_at = if may_be_joined { format.joined_at(layout, rest) } else { None };
                    let mut record = rest;
                    if let Some(at) = joined_at {
                        (record, rest) = record.split_at(at);
                    }
                    let cached = if use_cache { cache.find(record) } else { None };
                    let row = if let Some(action) = cached { Row::Loaded(action) } else { format.row(layout, record) };
                    if flaw.is_none() {
                        flaw = format.flaw(layout, record, !matches!(row, Row::None)).map(|why| (rows + 1, why));
                    }
                    // `visit` is called separately for good and failed rows, so that the compiler keeps a good one in registers.
                    let flow = match row {
                        Row::Loaded(action) => {
                            if use_cache && cached.is_none() {
                                cache.insert(record, action);
                            }
                            rows += 1;
                            visit(&ResultRow::new(rows, Row::Loaded(action), record, layout, decoder))
                        }
                        Row::Failed(_)
                            if layout.has_header_size(&record) && layout.is_header(&record)
                                || is_repeat(format.row_identity(layout, record)) =>
                        {
                            ControlFlow::Continue(())
                        }
                        Row::Failed(_) | Row::Downloaded(_) => {
                            rows += 1;
                            let row = as_counted(format, layout, rows, row);
                            visit(&ResultRow::new(rows, row, record, layout, decoder))
                        }
                        Row::None => ControlFlow::Continue(()),
                        Row::Odd(oddity) => WalkError::at(rows + 1, oddity, layout, record)
                            .map_or(Ok(ControlFlow::Continue(())), Err)?,
                    };
                    if flow.is_break() {
                        return Ok(WalkEnd { cursor: from, rows, tail: Tail::None, flaw });
                    }
                    if joined_at.is_none() {
                        break;
                    }
                }
            }
        }
        let cursor = from + chunks.consumed();
        // Bytes after the last line ending are a row only at the end of the file: elsewhere the next partition reads them.
        let is_begun = |record: &Record| to == self.size && (chunks.ends_in_quote() || !record.is_blank());
        let Some(record) = chunks.tail().filter(is_begun) else {
            return Ok(WalkEnd { cursor, rows, tail: Tail::None, flaw });
        };
        let is_full = record.width() == layout.width || layout.columns.ragged && record.width() > layout.columns.result;
        let is_all_quoted = layout.quoted && format.quotes_every_cell();
        let lacks_last_cell = is_all_quoted && record.last().0.is_empty() && record.raw().starts_with(b"\"");
        let is_whole = is_full && !lacks_last_cell && !chunks.ends_in_quote() && !self.ends_at_block();
        let tail = match is_whole.then(|| format.row(layout, record)) {
            _ if is_whole && (layout.is_header(&record) || is_repeat(format.row_identity(layout, record))) => {
                Tail::None
            }
            None | Some(Row::Odd(_)) => Tail::Torn,
            Some(Row::None) => Tail::None,
            Some(row) => {
                let row = as_counted(format, layout, rows + 1, row);
                let _ =
                    visit(&ResultRow { is_unended: true, ..ResultRow::new(rows + 1, row, record, layout, decoder) });
                Tail::Unended
            }
        };
        Ok(WalkEnd { cursor, rows, tail, flaw })
    }
}

/// The row of this number, with the state that its download had when the file was counted, if the layout has that.
#[inline(always)]
fn as_counted<'a>(format: &(impl Format + ?Sized), layout: &Layout, number: u64, row: Row<'a>) -> Row<'a> {
    match &layout.lost_downloads {
        Some(lost) if format.downloads_files() => super::datastage::recorded_row(lost, number),
        _ => row,
    }
}

impl<'a> ResultRow<'a> {
    #[inline(always)]
    fn new(number: u64, row: Row<'a>, record: Record<'a>, layout: &'a Layout, decoder: &'a Decoder) -> Self {
        let (row, bytes) = match row {
            Row::Downloaded(bytes) => (Row::Loaded(Action::Downloaded), bytes),
            row => (row, 0),
        };
        ResultRow { number, row, record, layout, decoder, is_unended: false, bytes }
    }

    #[inline(always)]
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
        let (code, fields) = (text(failure.code), text(failure.fields));
        let mut diagnosis = cause::diagnose_with(&code, &fields, &message);
        if diagnosis.code == cause::UNKNOWN {
            diagnosis.code = self.layout.logged_codes.code_of(&message).unwrap_or(cause::UNKNOWN);
        }
        with(self.layout.settings.messages.apply(diagnosis, &message), &message)
    }

    /// The cell that holds the ID that Salesforce gave the row; empty where the format has none.
    #[inline(always)]
    pub fn id_bytes(&self) -> &'a [u8] {
        let Some(column) = self.layout.columns.id else { return &[] };
        self.record.cell(column).word()
    }

    /// The same as text.
    #[inline(always)]
    pub fn id(&self) -> Cow<'a, str> {
        self.decoder.cell(&self.record, super::Cell(self.id_bytes()))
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
    #[inline(always)]
    pub fn cell(&self, n: usize) -> Cow<'a, str> {
        if self.layout.columns.nested.is_some() {
            return self.nested_cell(n);
        }
        let Some((column, _)) = self.layout.input.get(n) else { return "".into() };
        self.decoder.cell(&self.record, self.record.cell(*column))
    }

    fn nested_cell(&self, n: usize) -> Cow<'a, str> {
        self.layout.unpack(&self.record, |cells| self.owned(cells.get(n).copied().unwrap_or_default()))
    }
}
