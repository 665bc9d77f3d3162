//! The pages' facts as JSON. Each key is spelt out here, so that nothing is exposed by being added to a type. Times
//! are RFC 3339, and what is not known is `null`.

use serde_json::{Value, json};

use super::facts::{Bucket, EndedPause, Overview, RunFacts, StatusLine, SyncFacts, SyncLine};
use super::reply::Refusal;
use super::rows::{Preview, PreviewRow};
use crate::base::time::Time;
use crate::format::CauseRows;
use crate::ledger::FileRow;
use crate::row_memory::standing::Note;
use crate::run::RunSummary;
use crate::tracker::OpenRun;

pub fn overview(facts: &Overview) -> String {
    json!({"agent": list(&facts.agent, condition), "syncs": list(&facts.syncs, line)}).to_string()
}

pub fn sync(facts: &SyncFacts) -> String {
    let bucket = |bucket: &Bucket| {
        let Bucket { start, runs, breakdowns, succeeded, failed } = bucket;
        json!({"start": time(*start), "runs": runs, "breakdowns": breakdowns, "succeeded": succeeded, "failed": failed})
    };
    let file = |file: &FileRow| {
        let problem = file.problem.as_ref().map(|problem| &problem.text);
        json!({"file": file.path, "modified": time(file.stat.time()), "problem": problem})
    };
    let mut sync = line(&facts.line);
    sync["timeline"] = list(&facts.timeline.buckets, bucket);
    sync["last_run_with_failed_rows"] = facts.rejection.as_ref().map(details).into();
    sync["agent"] = list(&facts.agent, condition);
    sync["incidents"] = json!(facts.incidents.list);
    sync["runs"] = list(&facts.runs.runs, summary);
    sync["older_runs_before"] = facts.runs.older_before.into();
    sync["newer_runs_after"] = facts.runs.newer_after.into();
    sync["unreadable"] = list(&facts.unreadable, file);
    sync["coming_pauses"] = list(&facts.pauses.coming, note);
    sync["ended_pauses"] = list(&facts.pauses.ended, ended_pause);
    sync.to_string()
}

pub fn run(facts: &RunFacts, rows: Option<&Result<Preview, Refusal>>) -> String {
    let row = |row: &PreviewRow| json!({"file": row.file, "row": row.number, "code": row.code, "message": row.message, "cells": row.cells});
    let mut run = details(facts);
    run["failed_rows"] = match rows {
        None => Value::Null,
        Some(Ok(shown)) => json!({"columns": shown.columns, "rows": list(&shown.rows, row), "more": shown.is_cut}),
        Some(Err(refusal)) => json!({"error": refusal.text}),
    };
    run.to_string()
}

pub fn refusal(refusal: &Refusal) -> String {
    json!({"error": refusal.text}).to_string()
}

fn line(line: &SyncLine) -> Value {
    let (view, standing) = (&line.status.view, &line.standing);
    let (config, health) = (&view.config, &view.state.health);
    let open = |run: &OpenRun| json!({"started": time(run.started), "succeeded": run.succeeded, "failed": run.failed});
    json!({
        "name": &*config.name,
        "group": config.group,
        "owner": config.owner,
        "runbook": config.runbook,
        "depends_on": list(&config.depends_on, |name| (**name).into()),
        "format": view.state.format.or(config.read.format),
        "origin": config.policy.origin,
        "level": line.worst().level,
        "conditions": list(&line.conditions, condition),
        "run_again": line.run_again,
        "schedule": health.describe(&config.policy),
        "last_run": health.last_run().map(summary),
        "last_success": health.last_success().map(time),
        "deadline": health.deadline().map(time),
        "open_runs": list(&view.open, open),
        "recent_runs": list(&line.recent, summary),
        "source_outage": line.status.source.outage,
        "unreadable_files": view.unreadable.count,
        "pause": standing.pause.as_ref().map(note),
        "ack": standing.ack.as_ref().map(note),
        "failing_rows": standing.rows.map(|rows| json!({
            "outstanding": rows.outstanding,
            "unacknowledged": rows.unacknowledged,
            "newly_failing": rows.newly_failing,
            "oldest_since": rows.oldest.map(time),
        })),
    })
}

fn note(note: &Note) -> Value {
    json!({"since": time(note.since), "until": time(note.until), "reason": note.reason})
}

fn ended_pause(ended: &EndedPause) -> Value {
    let mut pause = note(&ended.pause);
    pause["missed_runs"] = ended.missed.iter().map(|turn| json!(time(*turn))).collect();
    pause["bad_runs"] = list(&ended.bad_runs, summary);
    pause
}

fn condition(line: &StatusLine) -> Value {
    json!({
        "alert": line.alert,
        "level": line.level,
        "words": line.words,
        "since": line.since.map(time),
        "upstream": line.upstream,
        "muted": line.muted,
    })
}

fn summary(run: &RunSummary) -> Value {
    json!({
        "id": run.id,
        "outcome": run.outcome,
        "started": run.started.map(time),
        "finished": time(run.finished),
        "succeeded": run.succeeded,
        "failed": run.failed,
        "reason": run.reason,
        "top_code": run.top_code,
    })
}

fn details(facts: &RunFacts) -> Value {
    let messages = facts.view.source.messages();
    let cause = |CauseRows { cause, rows, .. }: &CauseRows| {
        let words = messages.explain(&cause.code);
        json!({
            "code": cause.code, "class": messages.class(&cause.code), "fields": cause.fields, "template": cause.template,
            "rows": rows, "meaning": words.meaning, "remedy": words.remedy,
        })
    };
    let details = facts.details.as_ref();
    let mut run = summary(&facts.summary);
    run["sync"] = (&*facts.view.config.name).into();
    run["object"] = facts.object().into();
    run["files"] = details.map(|run| list(&run.parts, |part| part.path.as_str().into())).into();
    run["actions"] = json!(details.map(|run| run.tally().actions));
    run["causes"] = details.map(|_| list(&facts.causes, cause)).into();
    run
}

fn list<T>(items: &[T], value: impl Fn(&T) -> Value) -> Value {
    items.iter().map(value).collect()
}

fn time(time: Time) -> Value {
    time.to_string().into()
}
