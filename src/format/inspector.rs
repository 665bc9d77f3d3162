//! The results of Salesforce Inspector's data import: the input's columns, with `__Status`, `__Id`, `__Action` and
//! `__Errors` anywhere among them. An error is written `CODE: message [Field, Field]`.

use super::csv::{Cell, Record};
use super::layout::find_all;
use super::{
    Action, Claim, Columns, Failure, FailureColumns, Format, FormatId, Layout, Oddity, ReadSettings, Role, Row,
};
use crate::cause::UNPROCESSED;

pub struct Inspector;

#[derive(Clone, Copy)]
enum Status {
    Succeeded,
    Failed,
    /// The import was stopped, or copied out, before the row's result came.
    Unfinished,
}

const STATUSES: [(&str, Status); 5] = [
    ("Succeeded", Status::Succeeded),
    ("Failed", Status::Failed),
    ("Queued", Status::Unfinished),
    ("Processing", Status::Unfinished),
    ("Uncertain", Status::Unfinished),
];

const ACTIONS: [(&str, Action); 4] = [
    ("Inserted", Action::Created),
    ("Updated", Action::Updated),
    ("Deleted", Action::Deleted),
    ("Undeleted", Action::Undeleted),
];

impl Format for Inspector {
    fn claim(&self, path: &str) -> Option<Claim> {
        Claim::by_contents(FormatId::Inspector, path)
    }

    fn columns(&self, _: &Claim, header: &[String], _: &ReadSettings) -> Option<Columns> {
        let own @ [result, id, action, errors] = find_all(header, ["__Status", "__Id", "__Action", "__Errors"])?;
        let (id, action, failure) = (Some(id), Some(action), FailureColumns::message(errors));
        Some(Columns { id, result, action, failure, own: own.into(), ..Columns::new(Role::Mixed) })
    }

    fn expected(&self, _: Role) -> &'static str {
        "Salesforce Inspector's header, with __Status, __Id, __Action and __Errors"
    }

    #[inline(always)]
    fn row<'a>(&self, layout: &Layout, record: Record<'a>) -> Row<'a> {
        if record.width() != layout.width {
            return Row::Odd(Oddity::Width);
        }
        match layout.cell_at(&record, Some(layout.columns.result)).among(STATUSES) {
            Some(Status::Succeeded) => {
                Row::Loaded(layout.cell_at(&record, layout.columns.action).among(ACTIONS).unwrap_or(Action::Loaded))
            }
            Some(Status::Failed) => Row::Failed(with_fields_apart(layout.failure(&record).message)),
            Some(Status::Unfinished) => {
                Row::Failed(Failure { code: Cell(UNPROCESSED.as_bytes()), ..Failure::default() })
            }
            None => Row::Odd(Oddity::Cell("its __Status is none that Salesforce Inspector writes")),
        }
    }
}

/// Splits the list of fields off the end of a single error. Several errors, joined by `, `, are left as they are.
#[inline(always)]
fn with_fields_apart(errors: Cell) -> Failure {
    let split = || {
        let text = errors.word().strip_suffix(b"]")?;
        let bracket = memchr::memrchr(b'[', text)?;
        let message = text[..bracket].strip_suffix(b" ")?;
        let is_single = memchr::memchr_iter(b']', message).all(|at| !message[at..].starts_with(b"], "));
        // A message with doubled quotes keeps the cell's opening quote, so that they are undoubled.
        let message = if message.contains(&b'"') { errors.0.trim_ascii().get(..=message.len())? } else { message };
        is_single.then_some(Failure {
            code: Cell::default(),
            fields: Cell(&text[bracket + 1..]),
            message: Cell(message),
        })
    };
    split().unwrap_or(Failure { message: errors, ..Failure::default() })
}
