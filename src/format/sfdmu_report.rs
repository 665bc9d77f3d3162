//! SFDMU's two reports, which have a row for each problem that it has gone on past: `MissingParentRecordsReport.csv`,
//! for a record that was loaded with an empty lookup, and `CSVIssuesReport.csv`, for a fault of its input files.
//! Each report is a job that has only failures. Versions differ in the names and the order of the columns.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::claim::stem;
use super::csv::{Cell, Record};
use super::{
    Claim, Columns, Failure, FailureColumns, Format, FormatId, Layout, Oddity, ReadSettings, Role, Row, Strength, sfdmu,
};
use crate::cause::{CSV_ISSUE, MISSING_PARENT};

pub struct SfdmuReport;

/// Each report's file name, the name of its job, and the code of its rows. `Columns::variant` is an index into this.
const REPORTS: [(&str, &str, &str); 2] =
    [("MissingParentRecordsReport", "missing-parents", MISSING_PARENT), ("CSVIssuesReport", "csv-issues", CSV_ISSUE)];

impl Format for SfdmuReport {
    fn claim(&self, path: &str) -> Option<Claim> {
        let name = stem(path, &["csv"])?;
        let (_, job, _) = REPORTS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name))?;
        let claim = Claim::whole_run(FormatId::SfdmuReport, path, Strength::Form);
        Some(Claim { role: Role::Error, job: Some(sfdmu::job_name(path, job)), ..claim })
    }

    fn columns(&self, _: &Claim, header: &[String], _: &ReadSettings) -> Option<Columns> {
        let find = |is_it: fn(&str) -> bool| header.iter().position(|name| is_it(&name.to_lowercase()));
        let date = find(|name| name == "date update")?;
        let (variant, result, fields, message) =
            match find(|name| name.starts_with("missing") && name.contains("parent")) {
                Some(value) => (0, value, find(|name| name.contains("lookup") && !name.contains("reference")), None),
                None => {
                    let error = find(|name| name == "error")?;
                    (1, error, find(|name| name == "child field" || name == "field name"), Some(error))
                }
            };
        let failure = FailureColumns { code: None, fields, message };
        Some(Columns { variant, result, failure, own: vec![date], has_repeats: true, ..Columns::new(Role::Error) })
    }

    fn expected(&self, _: Role) -> &'static str {
        "the header of an SFDMU report, which has the column Date update"
    }

    fn row<'a>(&self, layout: &Layout, record: Record<'a>) -> Row<'a> {
        if record.width() != layout.width || record.is_blank() {
            return Row::Odd(Oddity::Width);
        }
        let (.., code) = REPORTS[usize::from(layout.columns.variant)];
        Row::Failed(Failure { code: Cell(code.as_bytes()), ..layout.failure(&record) })
    }

    fn has_input_columns(&self) -> bool {
        false
    }

    /// Each pass lists the same missing parent again, with another date.
    fn row_identity(&self, layout: &Layout, record: Record) -> Option<u64> {
        let cells = record.cells().enumerate().filter(|(column, _)| !layout.columns.own.contains(column));
        Some(cells.fold(0, |hash, (_, cell)| xxh3_64_with_seed(cell.word(), hash)))
    }

    fn counts_successes(&self, _: &ReadSettings) -> bool {
        false
    }

    fn accompanies(&self) -> Option<FormatId> {
        Some(FormatId::Sfdmu)
    }
}
