//! From an alert to the rows.

mod errors;
mod find;
mod keys;
mod memory;
mod reconcile;
mod report;
mod retry;
mod retry_proof;
mod walk_through;
mod worklist;

use loadwatch::base::time::HOUR;
use loadwatch::demo::writer::{Failure, Job, Pair, key};
use serde_json::Value;

use crate::support::ago;

/// A run that ended so many hours ago, in which these rows loaded and those failed.
fn load(job: &Job, hours: u32, good: &[u64], bad: &[u64]) -> Pair {
    let mut run = job.at(ago(HOUR * hours)).start().unwrap();
    run.succeed(good.iter().copied()).unwrap().fail(bad.iter().copied(), Failure::MISSING_NAME).unwrap();
    run.close().unwrap()
}

/// The same with the rows' own cells, each row written with commas between them.
fn load_cells(job: &Job, hours: u32, good: &[&str], bad: &[&str]) -> Pair {
    let mut run = job.at(ago(HOUR * hours)).start().unwrap();
    good.iter().for_each(|row| _ = run.succeed_row(&split(row)).unwrap());
    bad.iter().for_each(|row| _ = run.fail_row(&split(row), Failure::MISSING_NAME).unwrap());
    run.close().unwrap()
}

fn split(row: &str) -> Vec<String> {
    row.split(',').map(Into::into).collect()
}

fn keys(numbers: &[u64]) -> Vec<String> {
    numbers.iter().copied().map(key).collect()
}

/// The records of a CSV text, with its header.
fn records(text: &str) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    reader.into_records().map(|record| record.unwrap().iter().map(Into::into).collect()).collect()
}

/// These members of each object of a JSON array, with spaces between them.
fn pick(rows: &Value, names: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let row = |row: &Value| names.iter().map(|name| text(&row[*name])).collect::<Vec<_>>().join(" ");
    rows.as_array().unwrap().iter().map(row).collect()
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "`{words}` is not in: {text}");
}
