//! `loadwatch errors`.

use std::collections::{BTreeSet, VecDeque};

use anyhow::{Context, ensure};

use super::flags::{CauseFlags, RunFlags, Scanned, list_unreadable, tell, tell_rows, tell_unlisted, tell_unreadable};
use super::misspelt;
use crate::base::file::split_path;
use crate::base::time::Time;
use crate::cause::{self, MessageRules};
use crate::cli::Status;
use crate::cli::output::{Form, RowFlags, count, number};
use crate::config::Config;
use crate::ledger::StateDir;
use crate::output::{self, Sheet, Value};
use crate::results::ScannedRun;
use crate::results::file::{self, ResultFile};
use crate::results::keys::Key;
use crate::row_memory::NewRows;
use crate::triage::errors::{self, FailedRow, RowFilter};

/// How many rows or causes a table shows without `--all`.
const SHOWN: usize = 40;
const HEADINGS: [&str; 8] = ["finished", "sync", "file", "row", "code", "class", "fields", "message"];

#[derive(clap::Args)]
pub struct Args {
    /// A line for each cause, with its number of rows and what to do about it
    #[arg(long)]
    group: bool,

    /// Only the rows that the agent counts as newly failing, in their latest run. The sync needs a `key`
    #[arg(long)]
    new: bool,

    /// Show every row or cause in the table, not only the newest or the most common
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    runs: RunFlags,

    #[command(flatten)]
    causes: CauseFlags,

    #[command(flatten)]
    output: RowFlags,
}

pub fn main(args: Args) -> anyhow::Result<Status> {
    let (form, listing) = (args.output.form()?, args.runs.list()?);
    let Scanned { target, scope, scan, .. } = listing.scan()?;
    let mut runs = scope.runs(&scan)?;
    let unreadable = scope.unreadable(&scan, &runs);
    ensure!(!runs.is_empty() || unreadable.is_empty(), "no result could be read:{}", list_unreadable(&unreadable));
    runs.retain(|run| scope.window.contains(run.time));
    let only_new = (args.new && !runs.is_empty()).then(|| new_rows(&target.config, &runs)).transpose()?;
    let (files, filter) = (errors::files(&scan, &runs)?, RowFilter { causes: args.causes.filter(), only_new });
    let most = if args.all || form != Form::Table { usize::MAX } else { SHOWN };
    let rows = match form {
        _ if args.group => write_groups(&args.output, &target.config.messages, &files, &filter, most)?,
        Form::Table if args.all => write_whole_table(&args.output, &target.config, &files, &filter)?,
        Form::Table => write_newest(&args.output, &target.config, &files, &filter)?,
        Form::Json => write_json(&args.output, &files, &filter)?,
        Form::Csv | Form::Xlsx => write_sheet(&args.output, &files, &filter)?,
    };
    if rows == 0 {
        let which = if filter.causes.is_empty() && !args.new { "" } else { " of that kind" };
        tell(format!("No failed rows{which} are listed in {}.", count(runs.len() as u64, "run")));
    }
    if let Some(new) = &filter.only_new
        && filter.causes.is_empty()
    {
        let why = "newly failing too, but in files that are gone, overwritten or not asked for";
        tell_rows(new.count().saturating_sub(rows), why);
    }
    misspelt::tell_of(&filter.causes, &runs, rows > 0);
    if form == Form::Table {
        tell_of_dead_runs(&runs);
    }
    tell_unlisted(&runs);
    tell_unreadable(&unreadable);
    Ok(Status::Fine)
}

fn new_rows(config: &Config, runs: &[&ScannedRun]) -> anyhow::Result<NewRows> {
    let state = StateDir::new(config.state_dir()?);
    let no_agent =
        || format!("--new needs the agent's ledger, and {} has none: give its --state.dir", state.path().display());
    let syncs = BTreeSet::from_iter(runs.iter().map(|run| &run.sync[..]));
    NewRows::load(&state.existing_ledger()?.with_context(no_agent)?, syncs.into_iter(), Time::now())
}

/// A run that died has no failed rows, and must not look well for that.
fn tell_of_dead_runs(runs: &[&ScannedRun]) {
    let dead = runs.iter().filter(|run| run.run.verdict.as_ref().is_some_and(|verdict| verdict.reason.is_some()));
    let dead = dead.count() as u64;
    if dead > 0 {
        tell(format!(
            "{} died or stopped early, leaving rows with no result: see `loadwatch scan`.",
            count(dead, "run")
        ));
    }
}

/// Writes each row under [`HEADINGS`], and then what `more` adds. Gives how many there were.
fn write_rows(
    file: &ResultFile,
    filter: &RowFilter,
    mut more: impl FnMut(&[Value], &[&str]) -> std::io::Result<()>,
) -> anyhow::Result<u64> {
    let (path, mut rows) = (file.path(), 0);
    errors::each(file, filter, |FailedRow { row, diagnosis, message }| {
        let (fields, cells) = (cause::field_names(diagnosis.fields).collect::<Vec<_>>(), file::cells(row));
        let values: [Value; HEADINGS.len()] = [
            file.run.time.into(),
            Value::Text(file.run.sync),
            Value::Text(&path),
            row.number.into(),
            diagnosis.code.into(),
            diagnosis.class().name().into(),
            Value::List(&fields),
            message.into(),
        ];
        rows += 1;
        more(&values, &cells.iter().map(|cell| &**cell).collect::<Vec<_>>())
    })?;
    Ok(rows)
}

fn write_json(output: &RowFlags, files: &[ResultFile], filter: &RowFilter) -> anyhow::Result<u64> {
    output.write(&[&HEADINGS[..], &["columns", "cells"]].concat(), |sheet| {
        let write = |file: &ResultFile| {
            let names = file.headings();
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            write_rows(file, filter, |values, cells| {
                sheet.row(&[values, &[Value::List(&names), Value::List(cells)]].concat())
            })
        };
        files.iter().map(write).sum()
    })
}

/// A column for each input column of any of the files.
fn write_sheet(output: &RowFlags, files: &[ResultFile], filter: &RowFilter) -> anyhow::Result<u64> {
    let columns = errors::columns(files);
    let headings = output::distinct(HEADINGS.into_iter().chain(columns.iter().map(String::as_str)));
    output.write(&headings.iter().map(String::as_str).collect::<Vec<_>>(), |sheet| {
        let write = |file: &ResultFile| {
            let positions = file::positions(&file.headings(), &columns);
            write_rows(file, filter, |values, cells| {
                let cells =
                    positions.iter().map(|position| position.and_then(|position| cells.get(position).copied()).into());
                sheet.row(&values.iter().copied().chain(cells).collect::<Vec<_>>())
            })
        };
        files.iter().map(write).sum()
    })
}

/// A failed row as a table shows it.
struct TableLine<'a> {
    file: &'a ResultFile<'a>,
    row: u64,
    /// Its key (or else its first cell), code, fields and message.
    texts: [String; 4],
}

impl<'a> TableLine<'a> {
    /// Visits a line for each row, and gives how many there were.
    fn each(
        config: &Config,
        files: &'a [ResultFile<'a>],
        filter: &RowFilter,
        mut visit: impl FnMut(Self) -> std::io::Result<()>,
    ) -> anyhow::Result<u64> {
        let mut rows = 0;
        for file in files {
            let key = config.sync(file.run.sync).and_then(|sync| sync.key.as_deref()).map(Key::new);
            let key = key.and_then(|key| Some((key.find(file)?, key)));
            errors::each(file, filter, |FailedRow { row, diagnosis, .. }| {
                let fields = cause::field_names(diagnosis.fields).collect::<Vec<_>>().join(", ");
                let key = key.as_ref().map_or_else(|| row.cell(0), |(at, key)| key.text_in(row, at).shown);
                let texts = [&key, diagnosis.code, &fields, diagnosis.text].map(String::from);
                rows += 1;
                visit(TableLine { file, row: row.number, texts })
            })?;
        }
        Ok(rows)
    }

    fn headings(names_sync: bool) -> [&'static str; 7] {
        ["finished", if names_sync { "sync" } else { "file" }, ">row", "key", "code", "fields", "message"]
    }

    fn write(&self, sheet: &mut dyn Sheet, names_sync: bool) -> std::io::Result<()> {
        let origin = if names_sync { self.file.run.sync } else { split_path(&self.file.part.path).1 };
        let [key, code, fields, message] = self.texts.each_ref().map(|text| Value::Text(text));
        sheet.row(&[self.file.run.time.into(), origin.into(), self.row.into(), key, code, fields, message])
    }
}

fn are_of_many_syncs<'a>(files: impl Iterator<Item = &'a ResultFile<'a>>) -> bool {
    files.map(|file| file.run.sync).collect::<BTreeSet<_>>().len() > 1
}

fn write_whole_table(
    output: &RowFlags,
    config: &Config,
    files: &[ResultFile],
    filter: &RowFilter,
) -> anyhow::Result<u64> {
    let names_sync = are_of_many_syncs(files.iter());
    output.write(&TableLine::headings(names_sync), |sheet| {
        TableLine::each(config, files, filter, |line| line.write(sheet, names_sync))
    })
}

fn write_newest(output: &RowFlags, config: &Config, files: &[ResultFile], filter: &RowFilter) -> anyhow::Result<u64> {
    let mut newest = VecDeque::new();
    let rows = TableLine::each(config, files, filter, |line| {
        if newest.len() == SHOWN {
            newest.pop_front();
        }
        newest.push_back(line);
        Ok(())
    })?;
    let names_sync = are_of_many_syncs(newest.iter().map(|line| line.file));
    output.write(&TableLine::headings(names_sync), |sheet| {
        Ok(newest.iter().try_for_each(|line| line.write(sheet, names_sync))?)
    })?;
    if rows > SHOWN as u64 {
        let rows = number(rows);
        tell(format!(
            "These are the newest {SHOWN} of {rows} failed rows: --all shows them, and --group their causes."
        ));
    }
    Ok(rows)
}

fn write_groups(
    output: &RowFlags,
    messages: &MessageRules,
    files: &[ResultFile],
    filter: &RowFilter,
    most: usize,
) -> anyhow::Result<u64> {
    let groups = errors::group(files, filter)?;
    let headings = [">rows", "code", "fields", "last", "example", "first", "class", "meaning", "remedy"];
    let is_table = output.form()? == Form::Table;
    let width = if is_table { 5 } else { headings.len() };
    let fill = |sheet: &mut dyn Sheet| {
        for group in groups.iter().take(most) {
            let (fields, told) =
                (group.fields.iter().map(String::as_str).collect::<Vec<_>>(), messages.explain(&group.code));
            let cells = [
                group.rows.into(),
                Value::Text(&group.code),
                Value::List(&fields),
                group.last.into(),
                Value::Text(&group.example),
                group.first.into(),
                messages.class(&group.code).name().into(),
                told.meaning.into(),
                told.remedy.into(),
            ];
            sheet.row(&cells[..width])?;
        }
        Ok(())
    };
    output.write(&headings[..width], fill)?;
    if groups.len() > most {
        tell(format!("... and {} (--all shows them)", count((groups.len() - most) as u64, "rarer cause")));
    }
    let mut told = BTreeSet::from([cause::UNKNOWN]);
    for group in groups.iter().take(most).filter(|group| is_table && told.insert(&group.code)) {
        let explanation = messages.explain(&group.code);
        tell(format!("\n{}: {} {}", group.code, explanation.meaning, explanation.remedy));
    }
    if let Some((table, rows)) = errors::propose_table(&groups) {
        let rows = count(rows, "row");
        tell(format!(
            "\nTo give a code to {rows} of the commonest UNKNOWN text, add this to the configuration:\n\n{table}"
        ));
    }
    Ok(groups.iter().map(|group| group.rows).sum())
}
