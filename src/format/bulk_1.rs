//! The result of a Bulk API 1.0 batch: good and failed rows in one file, in the input's order and without its cells.

use super::csv::Record;
use super::{Claim, Columns, Format, FormatId, Layout, ReadSettings, Role, Row};

pub struct Bulk1;

pub(super) const HEADER: [&str; 4] = ["Id", "Success", "Created", "Error"];

impl Format for Bulk1 {
    fn claim(&self, path: &str) -> Option<Claim> {
        Claim::by_contents(FormatId::Bulk1, path)
    }

    fn columns(&self, _: &Claim, header: &[String], _: &ReadSettings) -> Option<Columns> {
        let id = super::layout::find_run(header, &HEADER)?;
        Some(Columns { id: Some(id), result: id + 1, own: (id..id + 4).collect(), ..Columns::new(Role::Mixed) })
    }

    fn expected(&self, _: Role) -> &'static str {
        "the Bulk API 1.0 header Id, Success, Created, Error"
    }

    fn row<'a>(&self, layout: &Layout, record: Record<'a>) -> Row<'a> {
        let mut cells = record.cells().skip(layout.columns.result);
        let (success, created) = (cells.next().unwrap_or_default(), cells.next().unwrap_or_default());
        match success {
            _ if success.is("true") => Row::created_or_updated(&record, created),
            _ if success.is("false") => Row::failed(cells.next().unwrap_or_default()),
            _ => Row::odd(&record, || "its Success cell is neither true nor false".into()),
        }
    }
}
