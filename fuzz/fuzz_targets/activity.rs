//! Data Factory's diagnostic log and saved output. A log gives the same whole, as it grows, and a line at a time.

#![no_main]

use loadwatch::base::file::{Entry, Stat};
use loadwatch::demo::writer::data_factory::Activity;
use loadwatch::evidence::activity::{Activities, read};
use loadwatch_fuzz::{NOW, cut_in_half, file, job, seed, with_cut};

/// A record with a column mapping.
const MAPPED: &str = concat!(
    r#"{"time":"2026-03-09T04:10:30Z","activityRunId":"1","activityType":"Copy","status":"Succeeded","properties":"#,
    r#"{"Input":{"translator":{"a":["}"]},"sink":{"type":"SalesforceSink"}},"Output":{"rowsCopied":5}}}"#
);

fn seeds() -> std::io::Result<[Vec<u8>; 5]> {
    let activity = Activity::new(&job(), "Copy leads", 1);
    let alone = |log| {
        let seed = cut_in_half(std::path::PathBuf::clone(&log));
        std::fs::remove_file(log).map(|()| seed)
    };
    activity.log_in_progress()?;
    Ok([
        alone(activity.log_succeeded(98, 2)?)?,
        alone(activity.log_failed(5, "TotalRequests Limit exceeded.")?)?,
        alone(activity.log_lookup()?)?,
        cut_in_half(file("mapped", [MAPPED, MAPPED, ""].join("\n"))),
        cut_in_half(file("output", activity.output(98, 2).to_string())),
    ])
}

fn read_from(path: &str, bytes: &[u8], from: u64) -> Option<Activities> {
    let entry = Entry { path: path.into(), stat: Stat { size: bytes.len() as u64, modified: NOW.0 * 1_000_000 } };
    let read = read(&entry, &bytes.to_vec(), from).unwrap()?;
    assert!((from..=entry.stat.size).contains(&read.cursor));
    assert!(read.reports.iter().all(|report| report.run_id.is_some() && report.ended.0 > 0));
    Some(read)
}

libfuzzer_sys::fuzz_target!(init: seed("activity", seeds().unwrap()), |input: &[u8]| {
    let Some((bytes, cut)) = with_cut(input) else { return };
    read_from("output.json", bytes, 0);
    let whole = read_from("PT1H.json", bytes, 0).unwrap();
    let alone = |line| read_from("PT1H.json", line, 0).unwrap().reports;
    assert_eq!(Vec::from_iter(bytes.split_inclusive(|byte| *byte == b'\n').flat_map(alone)), whole.reports);
    let early = read_from("PT1H.json", &bytes[..cut], 0).unwrap();
    let late = read_from("PT1H.json", bytes, early.cursor).unwrap();
    // A record that is whole when it is first seen is taken, even if its line then goes on and is spoilt.
    if whole.flaw.is_none() && whole.cursor == bytes.len() as u64 {
        assert_eq!([early.reports, late.reports].concat(), whole.reports);
    }
});
