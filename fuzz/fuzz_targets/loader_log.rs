//! Data Loader's `sdl.log`. Its reports lie in the past, a cursor survives being stored, and nothing is told twice.
//! The same lines are also read as its console's output.

#![no_main]

use std::path::Path;

use loadwatch::base::time::MINUTE;
use loadwatch::demo::writer::loader_log::refused_login;
use loadwatch::evidence::loader_log::{Console, LogCursor};
use loadwatch::run::Report;
use loadwatch_fuzz::{NOW, cut_in_half, file, job, seed, with_cut, zone};

/// The level, thread, method and message of each entry of a run that is tried twice.
const RUN: [[&str; 4]; 9] = [
    ["INFO", "main", "getInstance", "Initializing process engine"],
    ["INFO", "main", "getInstance", "Loading DynaBean with id contacts from process-conf.xml"],
    ["INFO", "contacts", "run", "Initializing process engine"],
    ["INFO", "contacts", "execute", "Loading: upsert"],
    ["WARN", "contacts", "run", "Encountered an error on server when performing upsert"],
    ["WARN", "contacts", "run", "Connection reset"],
    ["INFO", "contacts", "retrySleep", "Starting retry#1 of operation upsert after sleeping for 2 seconds"],
    ["INFO", "contacts", "execute", "Loading Using Bulk API: upsert"],
    ["INFO", "contacts", "done", "The operation has fully completed. There were 7 successful upserts and 2 errors."],
];

fn seeds() -> Vec<Vec<u8>> {
    let refused = file("refused", "");
    refused_login(&job().at(NOW - MINUTE), "contacts", &refused).unwrap();
    // The second time is one that the clocks pass twice.
    let runs = ["2027-01-15 08:00:00,000", "2026-10-25 02:30:00,000"].map(|time| {
        let entries =
            RUN.map(|[level, thread, method, text]| format!("{time} {level} [{thread}] a {method} - {text}\n"));
        cut_in_half(file("run", entries.concat()))
    });
    runs.into_iter().chain([cut_in_half(refused)]).collect()
}

fn follow(cursor: &mut LogCursor, log: &Path) -> Vec<Report> {
    let reports = cursor.follow(log, &|_| true, zone(), NOW).unwrap().reports;
    assert!(reports.iter().all(|report| report.started <= Some(report.ended) && report.ended <= NOW));
    assert_eq!(serde_json::from_slice::<LogCursor>(&serde_json::to_vec(cursor).unwrap()).unwrap(), *cursor);
    reports
}

libfuzzer_sys::fuzz_target!(init: seed("loader_log", seeds()), |input: &[u8]| {
    let Some((bytes, cut)) = with_cut(input) else { return };
    let mut cursor = LogCursor::default();
    let early = follow(&mut cursor, &file("sdl.log", &bytes[..cut]));
    let log = file("sdl.log", bytes);
    let late = follow(&mut cursor, &log);
    assert!(early.len() + late.len() <= bytes.iter().filter(|byte| **byte == b'\n').count());
    assert_eq!(follow(&mut cursor, &log), []);

    let mut console = Console::new(zone());
    [&bytes[..cut], &bytes[cut..]].iter().for_each(|piece| console.read(piece, NOW));
    assert!(console.finish(NOW).0.reports.iter().all(|report| report.started <= Some(report.ended)));
});
