//! `errors --outstanding` and `--split-by`.

use std::collections::BTreeMap;
use std::fs;

use loadwatch::base::time::{DAY, HOUR, MINUTE, Time};
use loadwatch::demo::writer::{Failure, Job, key};

use super::memory::Stepped;
use super::retry::narrow;
use super::{assert_says, load, load_cells, pick, records};
use crate::support::{Done, Home, ago, until};

const COMMAND: [&str; 4] = ["errors", "status", "--outstanding", "--key=ext_id"];
const KEYED: &str = "key = 'EXT_ID'";

/// Each record's key, when it began to fail, and its attempts.
fn listed(home: &Home, flags: &[&str]) -> Vec<String> {
    pick(&home.json(&[&COMMAND, flags].concat()), &["key", "failing_since", "attempts"])
}

fn line(row: u64, since: Time, attempts: u32) -> String {
    format!("{} {since} {attempts}", key(row))
}

fn send(job: &Job, start: Time, end: Time, good: &[u64], bad: &[u64]) -> loadwatch::demo::writer::Pair {
    let mut run = job.at(start).start().unwrap();
    run.at(end).succeed(good.iter().copied()).unwrap().fail(bad.iter().copied(), Failure::LOCKED).unwrap();
    run.close().unwrap()
}

#[test]
fn it_has_one_line_for_each_record_that_still_fails_however_old_with_its_latest_cells_and_remedy() {
    let home = Home::new();
    load_cells(&narrow(&home), 400 * 24, &[], &["old,Ada", "mended,Bo"]);
    load_cells(&narrow(&home), 3, &["mended,Bo"], &["again,Cy", "twice,Di"]);
    load_cells(&narrow(&home), 2, &["again,Cy"], &["twice,Dee"]);
    load_cells(&narrow(&home), 1, &[], &["again,Cy"]);
    let rows = home.json(&COMMAND);
    assert_eq!(
        pick(&rows, &["key", "attempts", "cells"]),
        [r#"old 1 ["old","Ada"]"#, r#"twice 2 ["twice","Dee"]"#, r#"again 1 ["again","Cy"]"#]
    );
    assert_says(rows[0]["message"].as_str().unwrap(), "Required fields are missing");
    let table = home.expect(0, &COMMAND);
    assert_says(&table.stderr, rows[0]["remedy"].as_str().unwrap());
    assert_says(&table.stderr, "3 records still failing.");
    assert_eq!(listed(&home, &["--since=1d"]).len(), 2);
    assert_eq!(pick(&home.json(&[&COMMAND[..], &["--until=150m"]].concat()), &["key"]), ["old", "again", "twice"]);
}

#[test]
fn a_filter_is_about_a_records_latest_failure() {
    let home = Home::new();
    send(&home.job(), ago(2 * HOUR), ago(2 * HOUR), &[], &[1, 2]);
    load(&home.job(), 1, &[], &[2]);
    assert_eq!(pick(&home.json(&[&COMMAND[..], &["--retryable"]].concat()), &["key"]), [key(1)]);
}

#[test]
fn the_worklist_the_agent_and_reconcile_agree_on_any_history_even_where_runs_overlap() {
    let mut dice = fastrand::Rng::with_seed(5);
    for _ in 0..4 {
        let (home, first) = (Home::new(), ago(DAY));
        // For each failing row: when it began to fail, in how many runs, and the end of the last.
        let mut failing = BTreeMap::<u64, (Time, u32, Time)>::new();
        for n in 0..14 {
            let end = first + 10 * MINUTE * n;
            let start = end - MINUTE * *dice.choice(&[1, 1, 15]).unwrap();
            let (good, bad): (Vec<_>, Vec<_>) =
                Vec::from_iter((0..12).filter(|_| dice.bool())).into_iter().partition(|_| dice.bool());
            send(&home.job(), start, end, &good, &bad);
            failing.retain(|row, (.., last)| !good.contains(row) || *last > start);
            for row in bad {
                let (_, attempts, last) = failing.entry(row).or_insert((end, 0, end));
                (*attempts, *last) = (*attempts + 1, end);
            }
        }
        let wanted: Vec<_> = failing.iter().map(|(row, (since, attempts, _))| line(*row, *since, *attempts)).collect();
        let sorted = |mut lines: Vec<String>| {
            lines.sort();
            lines
        };
        assert_eq!(sorted(listed(&home, &[])), wanted);

        let figures = Stepped::new(&home, KEYED).rows();
        let oldest = failing.values().map(|(since, ..)| *since).min();
        assert_eq!((figures.outstanding, figures.oldest), (failing.len() as u64, oldest));
        assert_eq!(sorted(listed(&home, &[home.config(KEYED)])), wanted);

        Job::new(home.path("")).input("in.csv", 0..12).unwrap();
        let results = pick(&home.json(&["reconcile", "status", "--source=in.csv", "--key=ext_id"]), &["result"]);
        assert!(
            (0..).zip(results).filter(|(_, result)| result == "failed").map(|(row, _)| row).eq(failing.into_keys())
        );
    }
}

#[test]
fn in_a_file_with_both_results_a_keys_last_row_counts() {
    let home = Home::new();
    let rows = "EXT_ID,Errors,Id\na,bad,\na,,01u000000000001AAA\nb,,01u000000000002AAA\nb,bad,\n";
    home.write("status/Price_insert_target.csv", rows);
    assert_eq!(pick(&home.json(&COMMAND), &["key"]), ["b"]);
}

#[test]
fn the_agent_tells_what_files_that_were_overwritten_held() {
    let home = Home::new();
    let (job, mut agent) = (home.job().fixed("contact"), Stepped::new(&home, KEYED));
    let times = [9, 6, 3].map(|minutes| ago(minutes * MINUTE));
    for (time, bad) in times.into_iter().zip([&[1, 2][..], &[1], &[1, 3]]) {
        send(&job, time, time, &[9], bad);
        agent.rows();
    }
    let config = home.config(KEYED);
    assert_eq!(listed(&home, &[config]), [line(1, times[0], 3), line(3, times[2], 1)]);
    let told = home.expect(0, &["errors", "--outstanding", config]).stderr;
    assert_says(&told, "The agent saw 1 more record fail");
}

#[test]
fn a_row_that_the_agent_saw_load_is_left_out_when_that_file_is_gone() {
    let home = Home::new();
    let times = [3, 2, 1].map(|hours| ago(hours * HOUR));
    send(&home.job(), times[0], times[0], &[9], &[1, 2]);
    let mended = send(&home.job(), times[1], times[1], &[1, 2], &[]);
    send(&home.job(), times[2], times[2], &[9], &[2]);
    assert_eq!(Stepped::new(&home, KEYED).rows().outstanding, 1);
    [mended.success, mended.error].into_iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_eq!(listed(&home, &[home.config(KEYED)]), [line(2, times[2], 1)]);
}

#[test]
fn a_key_that_is_missing_wrong_or_not_unique_is_said_with_a_better_one() {
    let home = Home::new();
    load_cells(&narrow(&home), 1, &[], &["a,Ash", "b,Ash"]);
    for (code, key, words) in [
        (2, None, "say which column identifies a row"),
        (2, Some("--key=nope"), "do not have the key (nope)"),
        (0, Some("--key=name"), "The key (name) is not unique"),
    ] {
        let told = home.expect(code, &[&COMMAND[..3], key.as_slice()].concat()).stderr;
        assert_says(&told, words);
        assert_says(&told, "\n  --key EXT_ID");
    }
}

#[test]
fn a_key_that_a_failed_row_shares_with_a_loaded_one_is_said_even_if_that_empties_the_list() {
    let home = Home::new();
    load_cells(&narrow(&home), 2, &["a,Ash"], &["b,Ash"]);
    load_cells(&narrow(&home), 1, &["a,Ash"], &[]);
    let told = home.expect(0, &[&COMMAND[..3], &["--key=name"]].concat()).stderr;
    assert_says(&told, "0 records still failing");
    assert_says(&told, "The key (name) is not unique");
    assert!(!home.expect(0, &COMMAND).stderr.contains("not unique"));
}

#[test]
fn an_error_file_that_was_saved_again_keeps_its_runs_time_and_is_pointed_out() {
    let home = Home::new();
    let edited = load_cells(&narrow(&home), 5, &["good,Al"], &["mended,Bo", "007,Cy"]).error;
    load_cells(&narrow(&home), 3, &["mended,Bo"], &[]);
    let since = pick(&home.json(&COMMAND), &["failing_since"]);
    fs::write(&edited, "EXT_ID,NAME,ERROR\r\nmended,Bo,bad\r\n7,Cy,bad\r\n").unwrap();

    assert_eq!(listed(&home, &[]), [format!("7 {} 1", since[0])]);
    let name = edited.file_name().unwrap().to_str().unwrap();
    assert_says(&home.expect(0, &COMMAND).stderr, &format!("{name} has been saved again"));
    assert_eq!(pick(&home.json(&["find", "mended", "status"]), &["result"]), ["failed", "succeeded"]);
    assert_eq!(Stepped::new(&home, KEYED).rows().outstanding, 1);
}

#[test]
fn a_file_for_both_results_that_holds_only_failures_is_not_taken_to_hide_successes() {
    let home = Home::new();
    home.write("status/Price_insert_target.csv", "EXT_ID,Errors,Id\na,On credit hold,\n");
    let told = home.expect(0, &COMMAND).stderr;
    assert!(!told.contains("may have loaded since"), "{told}");
    assert_says(&told, "UNKNOWN: If the message is a validation rule's, correct the record");
}

#[test]
fn a_record_that_has_failed_for_too_long_is_a_condition_until_it_is_acknowledged() {
    let (home, since) = (Home::new(), ago(20 * DAY));
    send(&home.job(), since, since, &Vec::from_iter(10..99), &[1]);
    load(&home.job(), 1, &Vec::from_iter(10..99), &[]);
    let series =
        |severity: &str| format!("condition_since_timestamp_seconds condition=RowsUnresolved severity={severity}");
    let config = home.config(KEYED);
    let mut agent = home.agent(&[config]);
    agent.expect(&series("info"), (since + 7 * DAY).seconds());

    home.config(&format!("{KEYED}\nmax_row_age = '21d'"));
    until("no condition", [None, None], || ["info", "warning"].map(|severity| agent.value(&series(severity))));
    home.config(&format!("{KEYED}\nmax_row_age = '2weeks'"));
    agent.expect(&series("warning"), (since + 14 * DAY).seconds());
    assert_says(&agent.scrape(), "--sync contacts --outstanding`");

    home.expect(0, &["ack", "contacts", "--until=1d", "--reason=with sales", config]);
    until("no condition", None, || agent.value(&series("warning")));
}

#[test]
fn where_only_failures_are_listed_a_record_is_known_to_have_failed_only_until_its_last_failure() {
    let (home, times) = (Home::new(), [6, 5, 3].map(|days| ago(days * DAY)));
    for (time, bad) in times.into_iter().zip([1, 2, 2]) {
        fs::remove_file(send(&home.job(), time, time, &[], &[bad]).success).unwrap();
    }
    assert_eq!(Stepped::new(&home, KEYED).rows().longest, Some((times[1], times[2])));
    assert_says(&home.expect(0, &COMMAND).stderr, "may have loaded since");
}

fn split(home: &Home, code: i32, flags: &[&str]) -> Done {
    home.expect(code, &[&COMMAND[..], &["--output=csv"], flags].concat())
}

/// The keys in each file of `lists`, by the file's name.
fn lists(home: &Home) -> BTreeMap<String, Vec<String>> {
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry.unwrap();
        let rows = records(&fs::read_to_string(entry.path()).unwrap());
        (entry.file_name().into_string().unwrap(), rows[1..].iter().map(|row| row[0].clone()).collect())
    };
    fs::read_dir(home.path("lists")).unwrap().map(read).collect()
}

#[test]
fn each_value_gets_a_file_of_its_own_whatever_it_holds() {
    let home = Home::new();
    let long = "é".repeat(200);
    let values = ["South", "North", "NORTH", "../../up", "a/b", "a\\b", "a_b", "C:*?<>|", "NUL", "dot.", "", &long];
    let mut rows: Vec<_> = values.iter().enumerate().map(|(n, value)| format!("k{n},{value}")).collect();
    rows.extend(["second, South ".into(), format!("longer,{long}x")]);
    load_cells(&narrow(&home), 1, &[], &rows.iter().map(String::as_str).collect::<Vec<_>>());
    split(&home, 0, &["--split-by=name", "--output.dir=lists"]);

    let files = lists(&home);
    assert_eq!(files["NAME-South.csv"], ["k0", "second"]);
    assert_eq!(files["NAME-(blank).csv"], ["k10"]);
    assert_eq!(files.values().flatten().count(), rows.len());
    let on_windows: std::collections::BTreeSet<_> = files.keys().map(|name| name.to_uppercase()).collect();
    assert_eq!(on_windows.len(), values.len() + 1);
    assert!(files.keys().all(|name| name.len() < 100 && !name.contains(['\\', ':', '*', '?', '<', '>', '|'])));
}

#[test]
fn all_failed_rows_can_be_split_by_their_code_and_a_file_of_an_earlier_list_is_pointed_out() {
    let home = Home::new();
    send(&home.job(), ago(2 * HOUR), ago(2 * HOUR), &[], &[1]);
    load(&home.job(), 1, &[1], &[2]);
    let command = ["errors", "status", "--split-by=code", "--output.dir=lists", "--output=json"];
    home.expect(0, &command);
    let locked = fs::read(home.path("lists/code-UNABLE_TO_LOCK_ROW.json")).unwrap();
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&locked).unwrap(),
        home.json(&["errors", "status", "--retryable"])
    );
    let told = home.expect(0, &[&command[..], &COMMAND[2..]].concat()).stderr;
    assert_says(&told, "may be out of date: code-UNABLE_TO_LOCK_ROW.json");
}

#[test]
fn a_split_that_would_do_harm_or_cannot_work_writes_nothing() {
    let home = Home::new();
    load_cells(&narrow(&home), 1, &[], &["a,Ash", "b,error"]);
    home.write("kept/NAME-error.csv", "[[sync]]\n");
    for (flags, words) in [
        (["--split-by=name", "--output.dir=kept"], "NAME-error.csv is a configuration"),
        (["--split-by=name", "--output.dir=status"], "named like a result file"),
        (["--split-by=name", "--output.dir=kept/NAME-error.csv"], "is a file"),
        (["--split-by=region", "--output.dir=kept"], "no column `region`, only EXT_ID, NAME"),
        (["--split-by=name", "--output.file=kept/a.csv"], "--output."),
    ] {
        assert_says(&split(&home, 2, &flags).stderr, words);
    }
    assert_eq!(["kept", "status"].map(|dir| fs::read_dir(home.path(dir)).unwrap().count()), [1, 2]);

    let many: Vec<_> = (0..1001).map(|n| format!("k{n},x")).collect();
    load_cells(&narrow(&home), 2, &[], &many.iter().map(String::as_str).collect::<Vec<_>>());
    assert_says(&split(&home, 2, &["--split-by=ext_id", "--output.dir=lists"]).stderr, "at most 1,000 files");
    assert!(!home.path("lists").exists());
}
