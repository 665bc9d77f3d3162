//! Workbench's downloaded results: `Salesforce Id`, `Result` and `Status`, and perhaps the input's cells. `Result` is
//! `Success` or the messages, and `Status` what was done or the codes, each joined by `; `.

use super::csv::Record;
use super::{Action, Claim, Columns, FailureColumns, Format, FormatId, Layout, Oddity, ReadSettings, Role, Row};

pub struct Workbench;

const STATUSES: [(&str, Action); 5] = [
    ("Created", Action::Created),
    ("Updated", Action::Updated),
    ("Deleted", Action::Deleted),
    ("Undeleted", Action::Undeleted),
    ("Purged", Action::HardDeleted),
];

impl Format for Workbench {
    fn claim(&self, path: &str) -> Option<Claim> {
        Claim::by_contents(FormatId::Workbench, path)
    }

    fn columns(&self, _: &Claim, header: &[String], _: &ReadSettings) -> Option<Columns> {
        // The input's columns follow Workbench's own, and may have the same names.
        let first = |wanted: &str| header.iter().position(|name| name.eq_ignore_ascii_case(wanted));
        let own @ [id, result, status] = [first("Salesforce Id")?, first("Result")?, first("Status")?];
        let failure = FailureColumns { code: Some(status), ..FailureColumns::message(result) };
        Some(Columns {
            id: Some(id),
            result,
            action: Some(status),
            failure,
            own: own.into(),
            ..Columns::new(Role::Mixed)
        })
    }

    fn expected(&self, _: Role) -> &'static str {
        "Workbench's header Salesforce Id, Result, Status"
    }

    #[inline(always)]
    fn good_rows_repeat(&self, layout: &Layout) -> bool {
        layout.columns.id == Some(0) && layout.input.is_empty()
    }

    #[inline(always)]
    fn row<'a>(&self, layout: &Layout, record: Record<'a>) -> Row<'a> {
        if layout.result(&record).is("Success") {
            Row::Loaded(layout.action(&record).among(STATUSES).unwrap_or(Action::Loaded))
        } else if record.width() != layout.width || record.is_blank() {
            Row::Odd(Oddity::Width)
        } else {
            let failure = layout.failure(&record);
            // A failed row's status is a code, so an action there shows a good row whose `Result` has been edited.
            failure.code.among(STATUSES).map_or(Row::Failed(failure), Row::Loaded)
        }
    }
}
