//! Finds a file's header, whatever its separator and whatever stands above it, and says where things are in a row.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::csv::{self, Cell, Charset, Dialect, Record};
use super::logged_codes::CodeTable;
use super::tally::LostDownloads;
use super::{Claim, DownloadProbe, Failure, FormatId, ReadSettings, Reading, Role, Row, Stage, Strength};
use crate::base::file::{Content, Range};

/// The most columns that a file may have. Salesforce allows an object about 900 fields.
pub const MAX_COLUMNS: usize = 10_000;
/// How many titles and notes may stand above a header.
const MAX_TITLES: usize = 20;
/// How many nested rows are unpacked to tell how many columns the input has.
const SAMPLED_ROWS: usize = 8;
/// How far into a file the header must have ended.
const MAX_HEAD: u64 = 1 << 20;

/// Which columns the loader added, as its format reads them from the header.
#[derive(Clone, Debug)]
pub struct Columns {
    pub role: Role,
    /// Which of a format's layouts this is. Only that format knows what it means.
    pub variant: u8,
    /// The column that holds the ID that Salesforce gave a good row.
    pub id: Option<usize>,
    /// The column that says what became of the row.
    pub result: usize,
    /// All the loader's own columns. The others are the input's.
    pub own: Vec<usize>,
    /// Rows may be narrower than the header.
    pub ragged: bool,
    /// A row may be listed more than once: see [`Format::row_identity`](super::Format::row_identity).
    pub has_repeats: bool,
    /// False where the first record is already a row.
    pub has_header: bool,
    /// Where a failed row says why, if that is not in `result`.
    pub failure: FailureColumns,
    /// The column that says what was done to a good row, where that is not `result`.
    pub action: Option<usize>,
    /// The column that holds the whole input row, as CSV.
    pub nested: Option<usize>,
    /// The folder that the rows' downloads are in.
    pub downloads: Option<PathBuf>,
    pub stage: Stage,
}

/// The columns of a failed row's cells. Most formats have only a message.
#[derive(Clone, Copy, Debug, Default)]
pub struct FailureColumns {
    pub code: Option<usize>,
    pub fields: Option<usize>,
    pub message: Option<usize>,
}

impl FailureColumns {
    pub fn message(column: usize) -> Self {
        FailureColumns { message: Some(column), ..Self::default() }
    }
}

impl Columns {
    pub fn new(role: Role) -> Self {
        let (variant, id, result, own, failure, action, nested, downloads, stage) = Default::default();
        Columns {
            role,
            variant,
            id,
            result,
            own,
            ragged: false,
            has_repeats: false,
            has_header: true,
            failure,
            action,
            nested,
            downloads,
            stage,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub format: FormatId,
    pub settings: Arc<ReadSettings>,
    /// Without one, every download counts as missing.
    pub probe: Option<Arc<dyn DownloadProbe>>,
    pub charset: Charset,
    pub dialect: Dialect,
    pub columns: Columns,
    /// How many cells the first record has.
    pub width: usize,
    /// The input's own columns: each one's place and name.
    pub input: Vec<(usize, String)>,
    /// The header's names, and its length in bytes; empty and 0 where there is none.
    pub(super) header: (Vec<String>, usize),
    /// Which rows' downloads were not there when the file was counted, if that is to be shown instead of their present state.
    pub(super) lost_downloads: Option<Vec<LostDownloads>>,
    /// Where the rows begin.
    pub start: u64,
    /// Whether the header starts as a loader writes it, and not as a spreadsheet saves it.
    pub quoted: bool,
    pub logged_codes: Arc<CodeTable>,
}

impl Layout {
    /// Finds the layout of a file that `claim` is right about.
    pub fn find(head: &Head, claim: &Claim, settings: &Arc<ReadSettings>) -> io::Result<Option<Layout>> {
        let charset = Charset::of(&head.bytes, settings.encoding);
        let body = &head.bytes[charset.mark as usize..];
        let max_titles = if claim.format.format().may_have_titles() { MAX_TITLES } else { 0 };
        for dialect in claim.format.format().dialects(settings) {
            let fit = |record: &Record, span| Layout::at(record, span, claim, settings, charset, dialect);
            let (mut chunks, mut tried) = (charset.chunks(body, dialect, body.len() as u64), 0);
            while tried <= max_titles && chunks.advance()? {
                let records = || chunks.records().filter(|record| !record.is_blank());
                for (n, record) in records().take(max_titles + 1 - tried).enumerate() {
                    tried += 1;
                    if record.width() > MAX_COLUMNS && claim.strength > Strength::Contents {
                        let message = format!("it has more than the limit of {MAX_COLUMNS} columns");
                        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
                    }
                    let Some(mut layout) = fit(&record, chunks.span(&record)) else { continue };
                    // Any line would pass for the header of an export or of unprocessed rows, so only the first may be it.
                    if (layout.columns.role == Role::Unprocessed || claim.format == FormatId::Export) && tried > 1 {
                        continue;
                    }
                    let is_row = |record: &Record| {
                        !matches!(layout.format.format().row(&layout, *record), Row::None | Row::Odd(_))
                    };
                    if !layout.columns.has_header {
                        let is_header = |record: Record| {
                            record.width() == layout.width
                                && record.cells().all(|cell| !cell.word().is_empty())
                                && !is_row(&record)
                        };
                        // Exports and inputs have such rows too, but under a header.
                        if claim.strength == Strength::Contents
                            && settings.format.is_none()
                            && records().take(n).any(is_header)
                        {
                            return Ok(None);
                        }
                        // With no header, earlier records that fit this layout are rows too, and not titles.
                        let first = records().take(n).find(is_row);
                        layout.start = first.map_or(layout.start, |first| charset.mark + chunks.span(&first).0);
                    } else if layout.columns.nested.is_some() {
                        // Any one row may be short or broken.
                        let rows = records().skip(n + 1).chain(chunks.unended()).filter(is_row).take(SAMPLED_ROWS);
                        let width = rows.map(|row| layout.unpack(&row, |cells| cells.len())).max().unwrap_or(0);
                        let names = default_names(width.max(settings.columns.len()), &[], settings);
                        layout.input = names.into_iter().enumerate().collect();
                    }
                    return Ok(Some(layout));
                }
            }
            let is_unended = tried <= max_titles && head.bytes.len() as u64 == head.size && !chunks.ends_in_quote();
            let span = (chunks.consumed(), body.len() as u64);
            if is_unended && let Some(layout) = chunks.tail().and_then(|record| fit(&record, span)) {
                return Ok(Some(layout));
            }
        }
        Ok(None)
    }

    /// The layout that `record` shows, if it is the header or, where there is none, a row. `span` is where it lies.
    fn at(
        record: &Record,
        span: (u64, u64),
        claim: &Claim,
        settings: &Arc<ReadSettings>,
        charset: Charset,
        dialect: Dialect,
    ) -> Option<Layout> {
        let (width, decoder) = (record.width(), charset.decoder());
        let text = |cell| decoder.cell(record, cell).trim().to_owned();
        let names: Vec<_> = record.cells().take(MAX_COLUMNS + 1).map(text).collect();
        let columns = claim.format.format().columns(claim, &names, settings)?;
        let header = if columns.has_header { (names.clone(), record.raw().len()) } else { Default::default() };
        let names = if columns.has_header { names } else { default_names(width, &columns.own, settings) };
        // A spreadsheet may add columns with no name at the end.
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let input = names.into_iter().take(named).enumerate().filter(|(n, _)| !columns.own.contains(n)).collect();
        let start = charset.mark + if columns.has_header { span.1 } else { span.0 };
        let quoted = dialect.separator == b',' && record.raw().starts_with(b"\"");
        Some(Layout {
            format: claim.format,
            settings: settings.clone(),
            probe: None,
            charset,
            dialect,
            columns,
            width,
            input,
            header,
            lost_downloads: None,
            start,
            quoted,
            logged_codes: Arc::default(),
        })
    }

    /// The most cells that an input row may have.
    pub const MAX_CELLS: usize = MAX_COLUMNS;

    /// Has the rows read as they were when `reading` was made, although their downloads may have been moved since.
    pub fn as_counted(self, reading: &Reading) -> Self {
        let tally = reading.tally();
        // Ledgers of format 1 do not say which rows failed.
        let is_known =
            self.format.format().downloads_files() && (tally.failed() == 0 || !tally.lost_downloads.is_empty());
        if is_known { Layout { probe: None, lost_downloads: Some(tally.lost_downloads.clone()), ..self } } else { self }
    }

    /// Whether a row's meaning depends on its place in the whole file, which must then be walked from its start in one go.
    pub(super) fn needs_whole_walk(&self) -> bool {
        self.columns.has_repeats || self.lost_downloads.is_some()
    }

    /// Whether a record is as long as the header, with or without a byte order mark before it.
    #[inline(always)]
    pub(super) fn has_header_size(&self, record: &Record) -> bool {
        matches!(record.raw().len().wrapping_sub(self.header.1), 0 | 3)
    }

    /// Whether a record is the header again, as in batches that were joined into one file.
    #[inline(never)]
    pub(super) fn is_header(&self, record: &Record) -> bool {
        let (names, mut cells) = (&self.header.0, record.cells());
        let Some(first) = cells.next() else { return false };
        let first = Cell(first.0.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first.0));
        // Names outside ASCII would need decoding, and the others are proof enough.
        let is_same =
            |(cell, name): (Cell, &String)| cell.word() == name.as_bytes() || !name.is_ascii() && !cell.0.is_ascii();
        record.width() == names.len() && [first].into_iter().chain(cells).zip(names).all(is_same)
    }

    /// Whether the loader may have written over an input column of this name, as it shares a name with one of its own.
    /// Data Loader does so with `Status` and `Error`, except with Bulk API 2.0, whose rows come from Salesforce.
    pub fn may_overwrite(&self, name: &str) -> bool {
        let overwrites = self.format.format().overwritten_column().is_some() && !self.columns.ragged;
        overwrites && ["status", "error"].iter().any(|own| name.eq_ignore_ascii_case(own))
    }

    /// Whether the file itself names the input's columns.
    pub fn names_input(&self) -> bool {
        self.columns.has_header && self.columns.nested.is_none()
    }

    /// Calls `with` on the cells of the row that is nested in a record. A null is an empty cell, and the comma that
    /// ends the row starts no cell. A row with more than [`MAX_COLUMNS`] cells is cut just past that limit.
    pub(super) fn unpack<T>(&self, record: &Record, with: impl FnOnce(&[Cell]) -> T) -> T {
        let row = self.columns.nested.map(|column| record.cell(column).bytes()).unwrap_or_default();
        csv::with_record(&row, Dialect { spaced: true, ..Dialect::plain(b',') }, |row| {
            let mut cells: Vec<_> = row.cells().take(MAX_COLUMNS + 2).collect();
            cells.pop_if(|last| last.0.is_empty());
            with(&cells)
        })
    }

    #[inline(always)]
    pub fn result<'a>(&self, record: &Record<'a>) -> Cell<'a> {
        self.cell(record, Some(self.columns.result))
    }

    #[inline(always)]
    pub(super) fn action<'a>(&self, record: &Record<'a>) -> Cell<'a> {
        self.cell(record, self.columns.action)
    }

    #[inline(always)]
    pub(super) fn message<'a>(&self, record: &Record<'a>) -> Cell<'a> {
        self.cell(record, self.columns.failure.message)
    }

    /// The cells that say why a row failed, of a record that is as wide as the header.
    #[inline(always)]
    pub(super) fn failure<'a>(&self, record: &Record<'a>) -> Failure<'a> {
        let FailureColumns { code, fields, message } = self.columns.failure;
        Failure {
            code: self.cell_at(record, code),
            fields: self.cell_at(record, fields),
            message: self.cell_at(record, message),
        }
    }

    /// A cell of a record that is as wide as the header. It is counted from the nearer end, which is quicker.
    #[inline(always)]
    pub(super) fn cell_at<'a>(&self, record: &Record<'a>, column: Option<usize>) -> Cell<'a> {
        match column {
            Some(column) if 2 * column >= self.width => record.cell_from_end(self.width - 1 - column),
            Some(column) => record.cell(column),
            None => Cell::default(),
        }
    }

    #[inline(always)]
    fn cell<'a>(&self, record: &Record<'a>, column: Option<usize>) -> Cell<'a> {
        match column {
            // The last cell is found from the end, which is quicker. Only a ragged row may end sooner.
            Some(column) if column + 1 == self.width && !self.columns.ragged => record.last(),
            Some(column) => record.cell(column),
            None => Cell::default(),
        }
    }
}

/// Names for the cells of a file with no header: the `columns` setting, and then `column_4` and so on.
fn default_names(width: usize, own: &[usize], settings: &ReadSettings) -> Vec<String> {
    let mut given = settings.columns.iter().cloned();
    let mut name = |n| (!own.contains(&n)).then(|| given.next()).flatten();
    (0..width).map(|n| name(n).unwrap_or_else(|| format!("column_{}", n + 1))).collect()
}

/// Where each of these names is in a header, in any letter case, if all are there.
pub(super) fn find_all<const N: usize>(header: &[String], names: [&str; N]) -> Option<[usize; N]> {
    let places = names.map(|wanted| header.iter().rposition(|name| name.eq_ignore_ascii_case(wanted)));
    places.iter().all(Option::is_some).then(|| places.map(Option::unwrap_or_default))
}

/// The start of a file.
pub struct Head {
    pub bytes: Vec<u8>,
    /// The whole file's size.
    pub size: u64,
}

impl Head {
    /// The sizes to try in turn: enough for nearly any header, and enough for the widest that is allowed.
    pub const SIZES: [u64; 2] = [16 << 10, MAX_HEAD];

    pub fn read(content: &dyn Content, size: u64, most: u64) -> io::Result<Self> {
        let mut bytes = vec![0; size.min(most) as usize];
        io::Read::read_exact(&mut Range { content, from: 0, to: size }, &mut bytes)?;
        Ok(Head { bytes, size })
    }

    /// Whether the file holds nothing, or only byte order marks.
    pub fn is_empty(&self) -> bool {
        Charset::of(&self.bytes, None).mark == self.size
    }
}
