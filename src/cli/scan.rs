//! `loadwatch scan`.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::flags::ConfigFlags;
use super::output::{self, Output, count, number, printable};
use super::{Status, progress};
use crate::cause::{self, Class};
use crate::format::{Action, FormatId, Tally};
use crate::run::{Outcome, Reason};
use crate::survey::{Survey, SurveyedRun};
use crate::time::Zone;

/// How many runs, and how many causes and ignored files, the table shows without `--all`.
const RUNS_SHOWN: usize = 20;
const OTHERS_SHOWN: usize = 8;

const EXPECTED: &str = "loadwatch knows these by itself:
  Data Loader   success<stamp>.csv and error<stamp>.csv, or fixed names like accountsuccess.csv
  Data Factory  copyactivity-logs/<activity>/<run id>/<guid>.txt, PT1H.json, or an activity's saved output
  DataStage     an extract's file of IDs and download paths
  Bulk API      Id,Success,Created,Error files, or <job id>-success-records.csv
  SFDMU         <Object>_<operation>_target.csv
  Workbench     Salesforce Id,Result,Status files
For other names, set `success` and `error` in a configuration file; for other loaders, format = \"csv\".";

#[derive(clap::Args)]
pub struct Args {
    /// Folders, result files or archives [default: the configured syncs]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// How to write the result
    #[arg(long, value_enum, default_value_t)]
    output: Output,

    /// Show every run, cause and ignored file in the table, not only the newest and the most common
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    config: ConfigFlags,
}

pub fn main(args: Args) -> anyhow::Result<Status> {
    let survey = progress::survey(&args.config.target(&args.paths)?)?;
    match args.output {
        Output::Json => output::json(&Json::of(&survey))?,
        Output::Table => write_table(&survey, args.all)?,
    }
    if survey.runs.is_empty() && args.output != Output::Table {
        eprintln!("{}", nothing_found(&survey));
    }
    let has_fault = survey.runs.iter().any(|run| run.outcome.is_some_and(Outcome::has_fault));
    let unreadable = survey.ignored.iter().find(|file| file.is_unreadable).filter(|_| survey.runs.is_empty());
    if let Some(file) = unreadable {
        eprintln!("loadwatch: {}: {}", printable(&file.file), file.reason);
    }
    Ok(if has_fault || unreadable.is_some() { Status::Trouble } else { Status::Fine })
}

fn outcome_name(run: &SurveyedRun) -> &'static str {
    run.outcome.map_or("running", Outcome::name)
}

fn reason(run: &SurveyedRun) -> Option<Reason> {
    run.run.verdict.as_ref().filter(|_| run.outcome.is_some())?.reason
}

fn nothing_found(survey: &Survey) -> String {
    let places: Vec<_> = survey.places.iter().map(|place| place.config.location.to_string()).collect();
    format!("No runs were found in {}.\n\n{EXPECTED}", places.join(", "))
}

#[derive(Serialize)]
struct Totals {
    runs: u64,
    /// Absent if there are runs and none says.
    succeeded: Option<u64>,
    failed: u64,
}

impl Totals {
    fn of<'a>(runs: impl Iterator<Item = &'a SurveyedRun> + Clone) -> Self {
        let count = runs.clone().count() as u64;
        let succeeded = runs.clone().filter_map(|run| run.succeeded).reduce(|sum, rows| sum + rows);
        Totals {
            runs: count,
            succeeded: succeeded.or((count == 0).then_some(0)),
            failed: runs.map(|run| run.failed).sum(),
        }
    }
}

#[derive(Serialize)]
struct Json<'a> {
    runs: Vec<JsonRun<'a>>,
    totals: Totals,
    ignored: Vec<JsonIgnored<'a>>,
}

#[derive(Serialize)]
struct JsonRun<'a> {
    sync: &'a str,
    format: FormatId,
    object: &'a str,
    outcome: &'static str,
    reason: Option<Reason>,
    finished: String,
    files: Vec<String>,
    succeeded: Option<u64>,
    failed: u64,
    actions: BTreeMap<Action, u64>,
    errors: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct JsonIgnored<'a> {
    file: &'a str,
    reason: &'a str,
}

impl<'a> Json<'a> {
    fn of(survey: &'a Survey) -> Self {
        let run = |run: &'a SurveyedRun| {
            let (tally, source) = (run.run.tally(), &survey.places[run.place].source);
            JsonRun {
                sync: &run.sync,
                format: run.run.format(),
                object: &run.object,
                outcome: outcome_name(run),
                reason: reason(run),
                finished: run.time.to_string(),
                files: run.run.parts.iter().map(|part| source.locate(&part.path)).collect(),
                succeeded: run.succeeded,
                failed: run.failed,
                errors: tally.codes(),
                actions: tally.actions,
            }
        };
        let ignored = survey.ignored.iter().map(|file| JsonIgnored { file: &file.file, reason: &file.reason });
        Json {
            runs: survey.runs.iter().map(run).collect(),
            totals: Totals::of(survey.runs.iter()),
            ignored: ignored.collect(),
        }
    }
}

fn known(rows: Option<u64>) -> String {
    rows.map_or("unknown".into(), number)
}

fn write_table(survey: &Survey, all: bool) -> anyhow::Result<()> {
    let most = |shown| if all { usize::MAX } else { shown };
    let sections = match survey.runs.is_empty() {
        true => vec![nothing_found(survey)],
        false => vec![runs(survey, most(RUNS_SHOWN)), totals(survey), causes(survey, most(OTHERS_SHOWN))],
    };
    let sections: Vec<_> =
        sections.into_iter().chain([ignored(survey, most(OTHERS_SHOWN))]).filter(|text| !text.is_empty()).collect();
    Ok(writeln!(output::stdout(), "{}", sections.join("\n\n"))?)
}

/// A line to say that a list is longer than what is shown of it.
fn left_out(length: usize, shown: usize, noun: &str) -> String {
    let more = length.saturating_sub(shown) as u64;
    if more == 0 { String::new() } else { format!("\n... and {} (--all shows them)", count(more, noun)) }
}

fn runs(survey: &Survey, most: usize) -> String {
    let row = |run: &SurveyedRun| {
        let why = reason(run).filter(|reason| *reason != Reason::Unknown).map(|reason| reason.to_string());
        let cause = why.or_else(|| run.run.top_code()).unwrap_or_default();
        let (time, outcome) = (Zone::Local.show(run.time), outcome_name(run).into());
        vec![time, run.sync.clone(), run.object.clone(), outcome, known(run.succeeded), number(run.failed), cause]
    };
    let shown = survey.runs[survey.runs.len().saturating_sub(most)..].iter().map(row);
    let headings = ["FINISHED", "SYNC", "OBJECT", "OUTCOME", ">SUCCEEDED", ">FAILED", "TOP CAUSE"];
    output::table(&headings, shown) + &left_out(survey.runs.len(), most, "earlier run")
}

fn totals(survey: &Survey) -> String {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    survey.runs.iter().for_each(|run| groups.entry((&run.sync[..], &run.object[..])).or_default().push(run));
    if groups.len() > 1 {
        groups.insert(("\u{10FFFF}", ""), survey.runs.iter().collect());
    }
    let row = |((sync, object), runs): ((&str, &str), Vec<&SurveyedRun>)| {
        let (totals, mut outcomes) = (Totals::of(runs.iter().copied()), BTreeMap::new());
        runs.iter().for_each(|run| outcomes.entry(run.outcome).or_insert((0, outcome_name(run))).0 += 1);
        let outcomes: Vec<_> = outcomes.values().map(|(runs, name)| format!("{} {name}", number(*runs))).collect();
        let sync = if object.is_empty() { "total" } else { sync };
        vec![sync.into(), object.into(), known(totals.succeeded), number(totals.failed), outcomes.join(", ")]
    };
    output::table(&["SYNC", "OBJECT", ">SUCCEEDED", ">FAILED", "RUNS"], groups.into_iter().map(row))
}

fn causes(survey: &Survey, most: usize) -> String {
    let mut tally = Tally::default();
    survey.runs.iter().filter(|run| run.failed > 0).for_each(|run| tally.append(&run.run.tally()));
    let mut causes: BTreeMap<_, u64> = BTreeMap::new();
    tally
        .causes
        .iter()
        .for_each(|rows| *causes.entry((&rows.cause.code, &rows.cause.fields)).or_default() += rows.rows);
    let mut causes: Vec<_> = causes.into_iter().collect();
    if causes.is_empty() {
        return String::new();
    }
    causes.sort_by_key(|(_, rows)| std::cmp::Reverse(*rows));
    let row = |((code, fields), rows): &((&String, &Vec<String>), u64)| {
        let (class, meaning) = (Class::of(code).to_string(), cause::explain(code).meaning.into());
        vec![number(*rows), code.to_string(), fields.join(", "), class, meaning]
    };
    output::table(&[">ROWS", "CAUSE", "FIELDS", "CLASS", "MEANING"], causes.iter().take(most).map(row))
        + &left_out(causes.len(), most, "rarer cause")
}

fn ignored(survey: &Survey, most: usize) -> String {
    let mut files: Vec<_> = survey.ignored.iter().collect();
    if files.is_empty() {
        return String::new();
    }
    files.sort_by_key(|file| !file.is_unreadable);
    let line = |file: &&crate::survey::Ignored| {
        format!(
            "{} {}: {}",
            if file.is_unreadable { "UNREADABLE" } else { "Ignored" },
            printable(&file.file),
            file.reason
        )
    };
    files.iter().take(most).map(line).collect::<Vec<_>>().join("\n") + &left_out(files.len(), most, "other file")
}
