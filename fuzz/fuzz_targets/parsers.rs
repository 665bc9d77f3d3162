//! Each parser that the project wrote. The first byte of an input chooses one, and none may panic.

#![no_main]

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::LazyLock;

use loadwatch::config::Config;
use loadwatch::format::{Examined, Pattern, Reader, Rows, Secret, activity};
use loadwatch::source::loader_log::LogCursor;
use loadwatch::source::{Entry, Stat};
use loadwatch::time::{Time, Zone};
use loadwatch::triage::when::When;
use loadwatch::{cause, init, schedule};

const NOW: Time = Time(1_800_000_000_000);
const NAMES: [&str; 9] = [
    "success030926081500123.csv",
    "error030926081500123.csv",
    "results.csv",
    "750000000000001AAA-failed-records.csv",
    "Account_insert_target.csv",
    "a/00000000-0000-0000-0000-000000000001/00000000-0000-0000-0000-000000000002.csv",
    "rows.rej",
    "750000000000001AAA-unprocessed-records.csv",
    "manifest.lst",
];
const CONFIG: &str = "[[sync]]\nname = 'any'\ndir = '.'
[[sync]]\nname = 'rejects'\ndir = '.'\nresults = '*.rej'\ncsv = { header = false, code = -2, message = -1 }
[[sync]]\nname = 'extract'\ndir = '.'\nresults = '*.lst'\ndatastage = { downloads = 'none' }";

static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());
static READER: LazyLock<Reader> =
    LazyLock::new(|| Config::load(&file(CONFIG.as_bytes())).unwrap().sources()[0].reader(Secret::default()));

fn file(bytes: &[u8]) -> PathBuf {
    let path = FOLDER.path().join("input");
    std::fs::write(&path, bytes).unwrap();
    path
}

/// Counting a file and walking its rows must agree.
fn results(name: &str, bytes: Vec<u8>) {
    let size = bytes.len() as u64;
    let Examined::Result(found) = READER.examine(name, Ok(&bytes), size) else { return };
    let (claim, reading) = *found;
    if reading.signature.is_none() {
        return;
    }
    let (layout, mut rows) = (READER.layout(&claim, &bytes, size).unwrap(), 0);
    let walked = Rows { content: &bytes, layout: &layout, size }.each(|row| {
        rows += 1;
        assert_eq!(row.cells().into_iter().next().unwrap_or_default(), row.cell(0));
        ControlFlow::Continue(())
    });
    assert_eq!(walked.map(|()| rows), Ok(reading.tally().rows()));
}

fn words(text: &str) {
    let _ = READER.claims(text);
    let _ = (text.parse::<Pattern>(), schedule::Schedule::parse(text), loadwatch::archive::DayName::parse(text));
    if let Ok(when) = text.parse::<When>() {
        let _ = (when.since(NOW, Zone::Local), when.until(NOW, Zone::Local), when.ahead(NOW, Zone::Local));
    }
}

fn message(text: &str) {
    let (code, rest) = text.split_once('|').unwrap_or(("", text));
    for diagnosis in [cause::diagnose(text), cause::diagnose_with(code, code, rest)] {
        cause::field_names(diagnosis.fields).for_each(drop);
    }
    cause::reason_of(text);
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let entry = |path: &str| Entry { path: path.into(), stat: Stat { size: bytes.len() as u64, modified: 0 } };
    match usize::from(choice % 16) {
        9 => drop(activity::read(&entry("PT1H.json"), &bytes.to_vec(), 0)),
        10 => drop(activity::read(&entry("output.json"), &bytes.to_vec(), 0)),
        11 => message(&String::from_utf8_lossy(bytes)),
        12 => words(&String::from_utf8_lossy(bytes)),
        13 => drop(LogCursor::default().follow(&file(bytes), Zone::Local, NOW)),
        14 => drop(init::from_process_conf(&file(bytes))),
        15 => drop(Config::load(&file(bytes))),
        format => results(NAMES[format], bytes.to_vec()),
    }
});
