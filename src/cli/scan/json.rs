//! A survey for programs.

use std::collections::BTreeMap;
use std::io::Write;

use serde::{Serialize, Serializer};

use super::{Line, Totals};
use crate::format::{Action, FormatId};
use crate::run::Reason;
use crate::survey::Survey;

pub fn write(out: &mut impl Write, survey: &Survey, runs: &[Line]) -> anyhow::Result<()> {
    let ignored = survey.ignored.iter().map(|file| JsonIgnored { file: &file.file, reason: &file.reason }).collect();
    serde_json::to_writer(&mut *out, &Json { runs, totals: Totals::of(runs.iter()), ignored })?;
    Ok(writeln!(out)?)
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(serialize_with = "one_at_a_time")]
    runs: &'a [Line<'a>],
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

fn one_at_a_time<S: Serializer>(runs: &[Line], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(runs.iter().map(|run| {
        let tally = run.tally();
        JsonRun {
            sync: run.sync,
            format: run.format(),
            object: run.object,
            outcome: run.outcome_name(),
            reason: run.reason,
            finished: run.time.to_string(),
            files: run.files(),
            succeeded: run.succeeded,
            failed: run.failed,
            errors: tally.codes(),
            actions: tally.actions,
        }
    }))
}
