//! Azure Data Factory's session log: `<activity>/<run id>/<guid>.txt`. It has only the rows that were skipped, each
//! as CSV inside one cell. The rows that succeeded are counted in the diagnostic log: see `activity`.

use std::time::Duration;

use super::claim::stem;
use super::csv::{Dialect, Record, SEPARATORS};
use super::{
    Claim, Columns, Ending, FailureColumns, Format, FormatId, Identity, Layout, Oddity, ReadSettings, Role, Row,
    Strength,
};
use crate::base::file::split_path;

/// Whether a file is named like a diagnostic log or an activity's saved output.
pub fn may_hold_activities(path: &str) -> bool {
    super::claim::stem(path, &["json", "jsonl"]).is_some()
}

pub struct DataFactory;

const HEADER: [&str; 3] = ["OperationName", "OperationItem", "Message"];
const SKIP: &str = "TabularRowSkip";

pub fn is_guid(text: &str) -> bool {
    let is_hex =
        |(n, byte): (usize, u8)| if matches!(n, 8 | 13 | 18 | 23) { byte == b'-' } else { byte.is_ascii_hexdigit() };
    text.len() == 36 && text.bytes().enumerate().all(is_hex)
}

/// Whether a cell is an error code of Data Factory or of Salesforce. Nothing else tells a legacy log, which has no
/// header, from the data files that pipelines also write as `<guid>/<guid>.csv`.
fn is_error_code(cell: &str) -> bool {
    let is_data_factorys = ["UserError", "SystemError", "TypeConversion"].iter().any(|start| cell.starts_with(start));
    is_data_factorys && cell.bytes().all(|byte| byte.is_ascii_alphanumeric())
        || cell.contains('_') && crate::cause::is_known(cell)
}

impl Format for DataFactory {
    fn claim(&self, path: &str) -> Option<Claim> {
        let name = stem(path, &["txt", "csv"])?;
        let mut folders = split_path(path).0.rsplit('/').skip(1);
        let run = folders.next().filter(|folder| is_guid(folder));
        let strength = if run.is_some() && is_guid(name) { Strength::Form } else { Strength::Contents };
        let claim = Claim { role: Role::Error, ..Claim::whole_run(FormatId::DataFactory, path, strength) };
        let Some(run) = run else { return Some(claim) };
        // A name with more around its GUID is a person's copy, which must fill the same slot as the original.
        let guid = (0..name.len()).filter_map(|start| name.get(start..start + 36)).find(|part| is_guid(part));
        let identity = Identity::Job { id: run.to_lowercase(), slot: guid.unwrap_or(name).to_lowercase() };
        Some(Claim { identity, job: folders.next().filter(|job| !job.is_empty()).map(Into::into), ..claim })
    }

    /// Microsoft's samples have a space after each comma.
    fn dialects(&self, _: &ReadSettings) -> Vec<Dialect> {
        SEPARATORS.map(|separator| Dialect { spaced: true, ..Dialect::plain(separator) }).into()
    }

    fn columns(&self, claim: &Claim, first: &[String], _: &ReadSettings) -> Option<Columns> {
        if let Some([result, item, message]) = super::layout::find_all(first, HEADER) {
            let (own, failure) = ((0..first.len()).collect(), FailureColumns::message(message));
            return Some(Columns {
                result,
                nested: Some(item),
                failure,
                own,
                ragged: true,
                ..Columns::new(Role::Error)
            });
        }
        // The legacy form has no header: the source's cells, and then a code and a message.
        let [_, .., code, _] = first else { return None };
        let is_code = is_error_code(code);
        let is_of_other_form = first.iter().any(|cell| cell == SKIP || cell.to_lowercase().starts_with("operation"));
        let (code, message) = (first.len() - 2, first.len() - 1);
        let (own, failure) =
            (vec![code, message], FailureColumns { code: Some(code), ..FailureColumns::message(message) });
        let columns = Columns { result: code, failure, own, has_header: false, ..Columns::new(Role::Error) };
        (claim.strength >= Strength::Form && is_code && !is_of_other_form).then_some(columns)
    }

    fn expected(&self, _: Role) -> &'static str {
        "a Data Factory session log's header, Timestamp, Level, OperationName, OperationItem, Message"
    }

    fn other_use(&self, path: &str, head: &[u8]) -> Option<&'static str> {
        let has = |word: &str| memchr::memmem::find(head, word.as_bytes()).is_some();
        let may_be_log = path.contains("copyactivity-logs/") || has(HEADER[0]) || has(SKIP);
        (!may_be_log).then_some("it has no session log's header and no error codes, so it is a pipeline's data")
    }

    #[inline(always)]
    fn row<'a>(&self, layout: &Layout, record: Record<'a>) -> Row<'a> {
        match layout.columns.nested {
            Some(_) if !layout.result(&record).is(SKIP) => Row::None,
            Some(_) if record.width() != layout.width => Row::failed(record.last()),
            None if record.width() != layout.width || record.is_blank() => Row::Odd(Oddity::Width),
            _ => Row::Failed(layout.failure(&record)),
        }
    }

    #[inline(always)]
    fn flaw(&self, layout: &Layout, record: Record, is_row: bool) -> Option<&'static str> {
        let nested = layout.columns.nested?;
        if !is_row {
            return (record.width() < layout.width && !record.is_blank())
                .then_some("a line has too few cells, and was passed over");
        }
        let item = record.cell(nested);
        // A valid cell has 4n + 2 quotes: its own two, and the row's pairs doubled. Counting in a `u8` is faster.
        let quotes = item.0.iter().fold(0u8, |quotes, byte| quotes.wrapping_add(u8::from(*byte == b'"')));
        let is_balanced = quotes % 4 == 2 || !item.0.contains(&b'"');
        (record.width() != layout.width || !is_balanced).then_some("the source row in OperationItem cannot be unpacked")
    }

    /// An activity may write several files, some of them a while after its copy.
    fn ending(&self) -> Ending {
        Ending::Pause(Duration::from_secs(60))
    }

    fn counts_successes(&self, _: &ReadSettings) -> bool {
        false
    }

    fn names_syncs(&self) -> bool {
        true
    }

    fn has_activity_log(&self) -> bool {
        true
    }
}
