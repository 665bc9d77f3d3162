//! The result of a Bulk API 1.0 batch: good and failed rows in one file, in the input's order and without its cells.

use super::csv::Record;
use super::{Claim, Columns, FailureColumns, Format, FormatId, Layout, Oddity, ReadSettings, Role, Row};

pub struct Bulk1;

pub(super) const HEADER: [&str; 4] = ["Id", "Success", "Created", "Error"];

impl Format for Bulk1 {
    fn claim(&self, path: &str) -> Option<Claim> {
        Claim::by_contents(FormatId::Bulk1, path)
    }

    fn columns(&self, _: &Claim, header: &[String], _: &ReadSettings) -> Option<Columns> {
        let own @ [id, result, created, error] = super::layout::find_all(header, HEADER)?;
        let (id, action, failure) = (Some(id), Some(created), FailureColumns::message(error));
        Some(Columns { id, result, action, failure, own: own.into(), ..Columns::new(Role::Mixed) })
    }

    fn expected(&self, _: Role) -> &'static str {
        "the Bulk API 1.0 header Id, Success, Created, Error"
    }

    #[inline(always)]
    fn good_rows_repeat(&self, layout: &Layout) -> bool {
        layout.columns.id == Some(0) && layout.input.is_empty()
    }

    #[inline(always)]
    fn row<'a>(&self, layout: &Layout, record: Record<'a>) -> Row<'a> {
        match layout.result(&record).boolean() {
            Some(true) => Row::created_or_updated(layout.action(&record)),
            Some(false) => Row::failed(layout.message(&record)),
            None => Row::Odd(Oddity::Cell(
                "its Success cell is neither true nor false: if a spreadsheet has translated it, save it as UTF-8 or in English",
            )),
        }
    }
}
