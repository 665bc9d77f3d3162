//! A run's failed rows, read again from its files, live or archived. This is the only part of the server that
//! touches customer data, and each way in takes a [`Login`]. It blocks, so it runs in a lane.

use std::borrow::Cow;
use std::io::{self, Seek, Write};
use std::ops::ControlFlow;
use std::path::Path;

use hyper::StatusCode;

use super::access::Login;
use super::facts::RunFacts;
use super::reply::Refusal;
use crate::format::{Layout, Reader, Rows, Secret};
use crate::run::{Part, Run};
use crate::source::{Content, Outage};
use crate::triage::sheet::{self, Csv, Sheet, Value};
use crate::{archive, cause, survey};

/// How much a page shows. A download has everything.
const MAX_ROWS: usize = 100;
const MAX_CELL_CHARS: usize = 500;
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Preview {
    pub columns: Vec<String>,
    pub rows: Vec<FailedRow>,
    /// There are more rows than these.
    pub is_cut: bool,
}

pub struct FailedRow {
    pub file: String,
    pub number: u64,
    pub code: String,
    pub message: String,
    pub cells: Vec<String>,
}

pub fn preview(_: &Login, facts: &RunFacts, code: Option<&str>) -> Result<Preview, Refusal> {
    let failures = Failures::of(facts, code)?;
    let (mut preview, mut bytes) = (Preview::default(), 0);
    failures.each(|row| {
        preview.is_cut = preview.rows.len() == MAX_ROWS || bytes > MAX_BYTES;
        if preview.is_cut {
            return ControlFlow::Break(());
        }
        let cells: Vec<_> = row.cells.iter().map(|cell| cropped(cell)).collect();
        bytes += cells.iter().map(|cell| cell.len() + 8).sum::<usize>();
        let (file, code, message) = (row.file.into(), row.code.into(), cropped(row.message));
        preview.rows.push(FailedRow { file, number: row.number, code, message, cells });
        ControlFlow::Continue(())
    })?;
    Ok(Preview { columns: failures.columns, ..preview })
}

fn cropped(text: &str) -> String {
    text.char_indices().nth(MAX_CELL_CHARS).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn write_csv(login: &Login, facts: &RunFacts, code: Option<&str>, out: &mut dyn Write) -> Result<(), Refusal> {
    let failures = Failures::of(facts, code)?;
    tracing::info!(user = login.user(), sync = &*facts.view.config.name, run = facts.summary.id, "sending failed rows");
    let own = ["file", "row", "code", "fields", "message"];
    let headings = sheet::distinct(own.into_iter().chain(failures.columns.iter().map(String::as_str)));
    let mut csv = Csv::new(out, &headings.iter().map(String::as_str).collect::<Vec<_>>()).with_mark();
    let mut written = Ok(());
    failures.each(|row| {
        let fields: Vec<_> = cause::field_names(row.fields).collect();
        let own = [row.file.into(), row.number.into(), row.code.into(), Value::List(&fields), row.message.into()];
        written = csv.row(&own.into_iter().chain(row.cells.iter().map(|cell| Value::Text(cell))).collect::<Vec<_>>());
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written.and_then(|()| csv.finish()).map_err(cannot_send)
}

/// The same CSV, in a zip with the password of the sync's archives. A zip is written with seeks, so it is made in a
/// nameless file in `scratch`, which only ever holds it encrypted.
pub fn write_zip(
    login: &Login,
    facts: &RunFacts,
    code: Option<&str>,
    scratch: &Path,
    out: &mut dyn Write,
) -> Result<(), Refusal> {
    let password = facts.view.config.archive.as_ref().map(|archive| archive.password()).transpose()?.flatten();
    let missing = "The zip is encrypted with the archive's password, and this sync has no password_file.";
    let password = password.ok_or_else(|| Refusal::not_found(missing))?;
    let (mut zip, mut refused) = (tempfile::tempfile_in(scratch)?, None);
    let fill = |out: &mut dyn Write| {
        refused = write_csv(login, facts, code, out).err();
        Ok(())
    };
    archive::write_zip(&mut zip, Some(&password), [(file_name(facts, "csv"), facts.summary.finished, fill)])?;
    refused.map_or(Ok(()), Err)?;
    zip.rewind()?;
    io::copy(&mut zip, out).map(drop).map_err(cannot_send)
}

pub fn file_name(facts: &RunFacts, extension: &str) -> String {
    format!("{}-run-{}-failed.{extension}", facts.view.config.name, facts.summary.id)
}

/// Most often the client has gone, which is nothing for the log.
fn cannot_send(error: io::Error) -> Refusal {
    Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, format!("The rows could not be written: {error}."))
}

struct Failures<'a> {
    facts: &'a RunFacts,
    run: &'a Run,
    code: Option<&'a str>,
    reader: Reader,
    /// The input's columns in all its files, which need not have the same.
    columns: Vec<String>,
    /// Each file with failed rows, and the place in `columns` of each of its own.
    files: Vec<(&'a Part, Layout, Vec<usize>)>,
}

struct Found<'a> {
    file: &'a str,
    number: u64,
    code: &'a str,
    fields: &'a str,
    message: &'a str,
    cells: &'a [Cow<'a, str>],
}

impl<'a> Failures<'a> {
    fn of(facts: &'a RunFacts, code: Option<&'a str>) -> Result<Self, Refusal> {
        if facts.outage == Some(Outage::Hung) {
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "The sync's folder does not answer."));
        }
        let forgotten = "The agent no longer knows this run's files. `loadwatch errors` reads the archives.";
        let run = facts.details.as_ref().ok_or_else(|| Refusal::new(StatusCode::GONE, forgotten))?;
        let reader = facts.view.source.reader(Secret::default());
        let mut failures = Failures { facts, run, code, reader, columns: Vec::new(), files: Vec::new() };
        for part in run.parts.iter().filter(|part| part.reading.tally().failed() > 0) {
            let layout = failures.reader.layout(&part.claim, &*failures.open(part)?, part.stat.size);
            let layout = layout.map_err(|problem| unavailable(part, problem))?;
            let places = merge(&mut failures.columns, &layout);
            failures.files.push((part, layout, places));
        }
        if failures.files.is_empty() && facts.summary.failed > 0 {
            return Err(Refusal::new(StatusCode::GONE, "This run's counts come from a log, and no file has its rows."));
        }
        Ok(failures)
    }

    fn open(&self, part: &Part) -> Result<Box<dyn Content>, Refusal> {
        survey::open_counted(&self.facts.view.source, self.run, part).map_err(|error| unavailable(part, error))
    }

    fn each(&self, mut visit: impl FnMut(&Found) -> ControlFlow<()>) -> Result<(), Refusal> {
        for (part, layout, places) in &self.files {
            let (content, mut flow, mut seen) = (self.open(part)?, ControlFlow::Continue(()), 0);
            let walked = Rows { content: &*content, layout, size: part.stat.size }.each(|row| {
                let Some(failure) = row.failure() else { return flow };
                seen += 1;
                row.diagnose(failure, |diagnosis, message| {
                    if self.code.is_none_or(|code| code == diagnosis.code) {
                        let mut cells = vec![Cow::Borrowed(""); self.columns.len()];
                        places.iter().zip(row.cells()).for_each(|(place, cell)| cells[*place] = cell);
                        let (file, code, fields) = (&part.path, diagnosis.code, diagnosis.fields);
                        flow = visit(&Found { file, number: row.number, code, fields, message, cells: &cells });
                    }
                });
                flow
            });
            walked.map_err(|problem| unavailable(part, problem))?;
            if flow.is_break() {
                break;
            }
            if seen != part.reading.tally().failed() {
                return Err(unavailable(part, "it has changed since it was counted"));
            }
        }
        Ok(())
    }
}

/// Adds the columns that are new, and gives the place of each. A name that a file has twice keeps two places.
fn merge(columns: &mut Vec<String>, layout: &Layout) -> Vec<usize> {
    let mut free = vec![true; columns.len()];
    let place = |(_, name): &(usize, String)| {
        let known = (0..free.len()).find(|&place| free[place] && columns[place].eq_ignore_ascii_case(name));
        known.inspect(|&place| free[place] = false).unwrap_or_else(|| {
            columns.push(name.clone());
            columns.len() - 1
        })
    };
    layout.input.iter().map(place).collect()
}

fn unavailable(part: &Part, why: impl std::fmt::Display) -> Refusal {
    Refusal::new(StatusCode::GONE, format!("The rows of {} cannot be shown: {why}.", part.name()))
}
