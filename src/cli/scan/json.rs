//! A survey for programs.

use std::collections::BTreeMap;
use std::io::Write;

use serde::Serialize;

use super::{Totals, files, outcome_name, reason};
use crate::format::{Action, FormatId};
use crate::run::Reason;
use crate::survey::{Survey, SurveyedRun};

pub fn write(out: &mut impl Write, survey: &Survey) -> anyhow::Result<()> {
    serde_json::to_writer(&mut *out, &Json::of(survey))?;
    Ok(writeln!(out)?)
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
            let tally = run.run.tally();
            JsonRun {
                sync: &run.sync,
                format: run.run.format(),
                object: &run.object,
                outcome: outcome_name(run),
                reason: reason(run),
                finished: run.time.to_string(),
                files: files(survey, run),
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
