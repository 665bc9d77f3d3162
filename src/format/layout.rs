//! Finds a file's header, whatever its separator and whatever stands above it, and says where things are in a row.

use std::io;

use super::csv::{Cell, Charset, Dialect, Record};
use super::{Claim, FormatId, ReadSettings, Role};
use crate::source::{Content, Range};

/// The most columns that a file may have. Salesforce allows an object about 900 fields.
pub const MAX_COLUMNS: usize = 10_000;
/// How many titles and notes may stand above a header.
const MAX_TITLES: usize = 20;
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
    /// False where the first record is already a row.
    pub has_header: bool,
}

impl Columns {
    pub fn new(role: Role) -> Self {
        Columns { role, variant: 0, id: None, result: 0, own: Vec::new(), ragged: false, has_header: true }
    }
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub format: FormatId,
    pub charset: Charset,
    pub dialect: Dialect,
    pub columns: Columns,
    /// How many cells the first record has.
    pub width: usize,
    /// The input's own columns: each one's place and name.
    pub input: Vec<(usize, String)>,
    /// Where the rows begin.
    pub start: u64,
    /// Whether the header starts as a loader writes it, and not as a spreadsheet saves it.
    pub quoted: bool,
}

impl Layout {
    /// Finds the layout of a file that `claim` is right about.
    pub fn find(head: &Head, claim: &Claim, settings: &ReadSettings) -> io::Result<Option<Layout>> {
        let (format, charset) = (claim.format.format(), Charset::of(&head.bytes, settings.encoding));
        let (decoder, body) = (charset.decoder(), &head.bytes[charset.mark as usize..]);
        for dialect in format.dialects(settings) {
            let try_record = |record: Record, (start, end): (u64, u64)| {
                let width = record.width();
                let text = |cell| decoder.cell(&record, cell).trim().to_owned();
                let names: Vec<_> = record.cells().take(MAX_COLUMNS + 1).map(text).collect();
                let columns = format.columns(claim, &names, settings)?;
                let names = if columns.has_header { names } else { default_names(width, &columns, settings) };
                // A spreadsheet may add columns with no name at the end.
                let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
                let input = names.into_iter().take(named).enumerate().filter(|(n, _)| !columns.own.contains(n));
                let input = input.collect();
                let start = charset.mark + if columns.has_header { end } else { start };
                let quoted = dialect.separator == b',' && record.raw().starts_with(b"\"");
                Some(Layout { format: claim.format, charset, dialect, columns, width, input, start, quoted })
            };
            let (mut chunks, mut tried) = (charset.chunks(body, dialect, 2048), 0);
            while tried <= MAX_TITLES && chunks.advance()? {
                for record in chunks.records().filter(|record| !record.is_blank()).take(MAX_TITLES + 1 - tried) {
                    tried += 1;
                    if record.width() > MAX_COLUMNS && claim.strength > super::Strength::Contents {
                        let message = format!("it has more than the limit of {MAX_COLUMNS} columns");
                        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
                    }
                    if let Some(layout) = try_record(record, chunks.span(&record)) {
                        return Ok(Some(layout));
                    }
                }
            }
            let is_unended = tried <= MAX_TITLES && head.bytes.len() as u64 == head.size && !chunks.ends_in_quote();
            let span = (chunks.consumed(), body.len() as u64);
            if let Some(layout) = chunks.tail().filter(|_| is_unended).and_then(|record| try_record(record, span)) {
                return Ok(Some(layout));
            }
        }
        Ok(None)
    }

    #[inline]
    pub fn result<'a>(&self, record: &Record<'a>) -> Cell<'a> {
        let is_last = self.columns.result + 1 == self.width && !self.columns.ragged;
        if is_last { record.last() } else { record.cell(self.columns.result) }
    }
}

/// Names for the cells of a file with no header: the `columns` setting, and then `column_4` and so on.
fn default_names(width: usize, columns: &Columns, settings: &ReadSettings) -> Vec<String> {
    let mut given = settings.columns.iter().cloned();
    let mut name = |n| (!columns.own.contains(&n)).then(|| given.next()).flatten();
    (0..width).map(|n| name(n).unwrap_or_else(|| format!("column_{}", n + 1))).collect()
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
