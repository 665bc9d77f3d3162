use std::collections::BTreeMap;
use std::fs;

use loadwatch::base::time::HOUR;
use loadwatch::demo::writer::data_factory::Activity;
use loadwatch::demo::writer::{Action, Api, Failure, Job, Results, bulk};

use super::{assert_says, keys, load, load_cells, records};
use crate::support::{Done, Home, ago};

pub fn retry(home: &Home, code: i32, flags: &[&str]) -> Done {
    home.expect(code, &[&["retry", "status", "--key=ext_id"], flags].concat())
}

pub fn first_cells(done: &Done) -> Vec<String> {
    records(&done.stdout).into_iter().skip(1).map(|mut row| row.remove(0)).collect()
}

pub fn lines(done: &Done) -> Vec<String> {
    records(&done.stdout).iter().map(|row| row.join(",")).collect()
}

/// The flags that choose each of the syncs that a refusal lists.
pub fn syncs(refusal: &Done) -> Vec<String> {
    refusal
        .stderr
        .split("--sync \"")
        .skip(1)
        .map(|rest| format!("--sync={}", rest.split('"').next().unwrap()))
        .collect()
}

pub fn narrow(home: &Home) -> Job {
    home.job().columns(&["EXT_ID", "NAME"])
}

/// The records of the file that these rows would be loaded from.
fn input(home: &Home, rows: &[u64]) -> Vec<Vec<String>> {
    let path = Job::new(home.path("in")).input("in.csv", rows.iter().copied()).unwrap();
    records(&fs::read_to_string(path).unwrap())
}

#[test]
fn it_holds_the_inputs_own_rows_whose_latest_result_is_a_failure_with_any_api() {
    for api in [Api::Soap, Api::Bulk1, Api::Bulk2Early, Api::Bulk2] {
        let home = Home::new();
        load(&home.job().api(api), 3, &[1], &[2, 3, 4]);
        load(&home.job().api(api), 2, &[2], &[3, 1]);
        let done = retry(&home, 0, &[]);
        assert_eq!(records(&done.stdout), input(&home, &[4, 3, 1]), "{api:?}");
        assert_says(&done.stderr, "1 row: loaded since");
    }
}

#[test]
fn any_history_gives_what_a_replay_of_it_gives() {
    let mut dice = fastrand::Rng::with_seed(3);
    for _ in 0..8 {
        let (home, mut failing) = (Home::new(), BTreeMap::new());
        for hours in (1..10).rev() {
            let mut rows = [Vec::new(), Vec::new(), Vec::new(), Vec::new()];
            (0..20).for_each(|n| rows[dice.usize(..4)].push(format!("k{n},version {hours}")));
            let [good, bad, ..] = rows.each_ref().map(|rows| rows.iter().map(String::as_str).collect::<Vec<_>>());
            load_cells(&narrow(&home), hours, &good, &bad);
            let key = |row: &str| row.split(',').next().unwrap().to_owned();
            good.iter().for_each(|row| _ = failing.remove(&key(row)));
            failing.extend(bad.iter().map(|row| (key(row), row.to_string())));
        }
        let mut written = lines(&retry(&home, 0, &[])).split_off(1);
        written.sort();
        assert_eq!(written, failing.into_values().collect::<Vec<_>>());
    }
}

#[test]
fn old_failures_are_left_out_and_counted_and_a_later_success_counts_beyond_until() {
    let home = Home::new();
    load(&home.job(), 24 * 9, &[0], &[1, 2]);
    let stale = retry(&home, 0, &[]);
    assert_eq!(records(&stale.stdout), input(&home, &[]));
    assert_says(&stale.stderr, "too old: 2 failed rows");
    load(&home.job(), 5, &[0], &[3, 4, 5]);
    load(&home.job(), 1, &[2, 3], &[4, 6]);
    assert_eq!(first_cells(&retry(&home, 0, &[])), keys(&[5, 4, 6]));
    assert_eq!(first_cells(&retry(&home, 0, &["--since=30d", "--until=3h"])), keys(&[1, 5]));
}

#[test]
fn a_filter_looks_only_at_a_rows_latest_failure() {
    let home = Home::new();
    home.job().at(ago(2 * HOUR)).load_all(&Results::new(1, 0).fail(1..3, Failure::LOCKED)).unwrap();
    load(&home.job(), 1, &[], &[2]);
    assert_eq!(first_cells(&retry(&home, 0, &["--retryable"])), keys(&[1]));
}

#[test]
fn two_objects_are_refused_and_neither_clears_the_others_rows() {
    let home = Home::new();
    let config = home.config("key = \"EXT_ID\"");
    load(&home.job(), 3, &[1], &[2]);
    load(&home.job().prefix("001"), 2, &[2], &[3]);
    let refusal = home.expect(2, &["retry", config]);
    assert_says(&refusal.stderr, "--sync \"contacts-Account\"");
    assert_eq!(refusal.stdout, "");
    assert_eq!(first_cells(&home.expect(0, &["retry", config, "--sync=contacts"])), keys(&[2]));
    assert_eq!(first_cells(&home.expect(0, &["retry", config, "--sync=contacts-Account"])), keys(&[3]));
}

/// The `--job` flags that a refusal lists.
pub fn jobs(refusal: &Done) -> Vec<String> {
    refusal.stderr.split("--job ").skip(1).map(|rest| format!("--job={}", &rest[..6])).collect()
}

#[test]
fn a_delete_and_an_update_of_the_same_rows_are_two_jobs() {
    let home = Home::new();
    load(&home.job(), 3, &[1], &[2]);
    load(&home.job().action(Action::Deleted), 2, &[2], &[3]);
    let syncs = syncs(&retry(&home, 2, &[]));
    let mut rows: Vec<_> = syncs.iter().map(|sync| first_cells(&retry(&home, 0, &[sync]))).collect();
    rows.sort();
    assert_eq!(rows, [keys(&[2]), keys(&[3])]);
    let both = |code, flags: &[&str]| retry(&home, code, &[&[&syncs[0][..], &syncs[1]], flags].concat());
    let rows: Vec<_> = jobs(&both(2, &[])).iter().map(|job| first_cells(&both(0, &[job]))).collect();
    assert_eq!(rows, [keys(&[3]), keys(&[2])]);
}

#[test]
fn columns_are_matched_by_name_and_a_run_with_more_of_them_settles_a_row() {
    let home = Home::new();
    load_cells(&narrow(&home), 4, &["z,z"], &["a,Ada"]);
    load_cells(&home.job().columns(&["name", "ext_id"]), 3, &[], &["Bo,b"]);
    assert_eq!(lines(&retry(&home, 0, &[])), ["name,ext_id", "Ada,a", "Bo,b"]);
    let wide = home.job().columns(&["EXT_ID", "NAME", "CITY"]);
    load_cells(&wide, 2, &["a,Ada,Ulm"], &["c,Cy,Rom"]);
    assert_eq!(jobs(&retry(&home, 2, &[])).len(), 2);
    load_cells(&wide, 1, &[], &["b,Bo,Bern"]);
    assert_eq!(lines(&retry(&home, 0, &[])), ["EXT_ID,NAME,CITY", "c,Cy,Rom", "b,Bo,Bern"]);
}

#[test]
fn a_success_with_fewer_columns_is_neither_believed_nor_ignored() {
    let home = Home::new();
    load_cells(&home.job().columns(&["EXT_ID", "NAME", "CITY"]), 2, &["z,z,z"], &["a,Ada,Ulm"]);
    load_cells(&narrow(&home), 1, &["a,Ada"], &[]);
    let doubted = retry(&home, 0, &[]);
    assert_eq!(lines(&doubted), ["EXT_ID,NAME,CITY"]);
    assert_says(&doubted.stderr, "1 row: a later run that lacks some of their columns");
    assert_eq!(first_cells(&retry(&home, 0, &[&jobs(&doubted)[0]])), ["a"]);
}

#[test]
fn an_error_file_that_was_sent_again_is_the_same_job_without_its_error_column() {
    let home = Home::new();
    load_cells(&narrow(&home), 3, &["z,z"], &["a,Ada", "b,Bo", "c,Cy"]);
    load_cells(&home.job().columns(&["EXT_ID", "NAME", "ERROR"]), 2, &["a,Ada,old"], &["b,Bob,old"]);
    assert_eq!(lines(&retry(&home, 0, &[])), ["EXT_ID,NAME", "c,Cy", "b,Bob"]);
}

#[test]
fn blank_keys_are_told_apart_by_their_cells_and_a_key_with_both_results_is_held_back() {
    let home = Home::new();
    load_cells(&narrow(&home), 2, &[], &[",Ada", ",Bo", " ,Cy"]);
    load_cells(&narrow(&home), 1, &[",Ada", "k,good"], &[",Bo", "k,bad", "d,first", "d,=second"]);
    let done = retry(&home, 0, &[]);
    assert_eq!(lines(&done), ["EXT_ID,NAME", " ,Cy", ",Bo", "d,=second"]);
    ["2 rows: the key is blank", "1 row: the same key also loaded", "is not unique"]
        .iter()
        .for_each(|words| assert_says(&done.stderr, words));
}

#[test]
fn a_row_that_both_loaded_and_failed_with_the_same_cells_can_do_no_harm() {
    let home = Home::new();
    load(&home.job(), 1, &[1], &[1]);
    assert_eq!(first_cells(&retry(&home, 0, &[])), keys(&[1]));
}

#[test]
fn a_run_by_hand_under_other_names_holds_back_the_rows_that_it_loaded() {
    let home = Home::new();
    load(&home.job().fixed("status"), 2, &[0], &[1, 2]);
    load(&home.job(), 1, &[1], &[]);
    let alone = retry(&home, 0, &["--sync=status"]);
    assert_eq!(first_cells(&alone), keys(&[2]));
    assert_says(&alone.stderr, "1 row: a later run of status-Contact loaded the same key");
    assert_eq!(first_cells(&retry(&home, 0, &["--sync=status", &jobs(&alone)[0]])), keys(&[1, 2]));
    assert_eq!(first_cells(&retry(&home, 0, &["--sync=status", "--sync=status-Contact"])), keys(&[2]));
}

#[test]
fn with_nothing_to_send_the_file_still_has_its_header() {
    let home = Home::new();
    load_cells(&narrow(&home), 1, &[], &[]);
    assert_eq!(lines(&retry(&home, 0, &[])), ["EXT_ID,NAME"]);
}

#[test]
fn rows_keep_the_charset_that_the_loader_wrote_unless_it_has_changed() {
    let home = Home::new();
    let pair = load_cells(&narrow(&home), 2, &[], &[]);
    home.write(&pair.success.to_string_lossy(), b"\"ID\",\"EXT_ID\",\"GR\xdcN\",\"STATUS\"\r\n");
    home.write(
        &pair.error.to_string_lossy(),
        b"\"EXT_ID\",\"GR\xdcN\",\"ERROR\"\r\n\"a\",\"Herr M\xfcller\",\"x\"\r\n",
    );
    let written = || {
        retry(&home, 0, &["--output.file=again.csv"]);
        fs::read(home.path("again.csv")).unwrap()
    };
    assert_eq!(written(), b"\"EXT_ID\",\"GR\xdcN\"\r\n\"a\",\"Herr M\xfcller\"\r\n");
    load_cells(&home.job().bom().columns(&["EXT_ID", "GRÜN"]), 0, &[], &["b,見本"]);
    let guessed = retry(&home, 0, &[]);
    assert_eq!(guessed.stdout, "\u{feff}\"EXT_ID\",\"GRÜN\"\n\"b\",\"見本\"\n");
    assert_says(&guessed.stderr, "1 row: they are in another charset");
    retry(&home, 0, &["--output.file=again.csv", home.config("encoding = \"windows-1252\"")]);
    assert_eq!(
        fs::read_to_string(home.path("again.csv")).unwrap(),
        "\u{feff}\"EXT_ID\",\"GRÜN\"\n\"a\",\"Herr Müller\"\n\"b\",\"見本\"\n"
    );
}

#[test]
fn narrow_rows_are_never_put_under_the_wrong_columns() {
    let home = Home::new();
    home.write(
        "status/error.csv",
        "\"ID\",\"ERROR\",\"EXT_ID\",\"Unmapped\",\"Mail\"\n\"\",\"CONFLICT:x:--\",\"a\",\"m\"\n",
    );
    let success = |fields| home.write("status/success.csv", format!("\"sf__Id\",\"sf__Created\",{fields}\n"));
    success("Ext__c,Email");
    assert_says(&retry(&home, 2, &[]).stderr, "name all 2 in their order with --columns");
    assert_eq!(lines(&retry(&home, 0, &["--columns=EXT_ID,Mail"])), ["EXT_ID,Mail", "a,m"]);
    success("EXT_ID,Mail");
    assert_eq!(lines(&retry(&home, 0, &[])), ["EXT_ID,Mail", "a,m"]);
}

#[test]
fn an_unreadable_file_that_could_hide_a_success_stops_it_and_leaves_no_file() {
    let home = Home::new();
    load(&home.job(), 2, &[0], &[1]);
    fs::write(load(&home.job(), 1, &[1], &[]).success, "garbled\n").unwrap();
    assert_says(&retry(&home, 2, &["--output.file=again.csv"]).stderr, "may hide that a row has since loaded");
    assert!(!home.path("again.csv").exists());
    assert_eq!(first_cells(&retry(&home, 0, &["--skip-unreadable"])), keys(&[1]));
}

#[test]
fn what_an_open_run_has_loaded_so_far_counts() {
    let home = Home::new();
    load(&home.job(), 1, &[0], &[1, 5000]);
    let mut run = home.job().start().unwrap();
    run.succeed(0..500).unwrap();
    let done = retry(&home, 0, &[]);
    assert_eq!(first_cells(&done), keys(&[]));
    assert_says(&done.stderr, "1 row: loaded since");
    assert_says(&done.stderr, "1 row: a later run is not over");
    assert_eq!(first_cells(&retry(&home, 0, &["--ignore-gaps"])), keys(&[5000]));
}

#[test]
fn data_factorys_rows_are_unpacked_once_their_cells_have_names() {
    let home = Home::new();
    Activity::new(&home.job().at(ago(2 * HOUR)), "Copy", 1).copy(&Results::new(3, 2)).unwrap();
    assert_says(&retry(&home, 2, &[]).stderr, "--columns");
    let columns = "--columns=EXT_ID,LASTNAME,EMAIL,DESCRIPTION";
    assert_eq!(records(&retry(&home, 0, &[columns]).stdout), input(&home, &[3, 4]));
    Activity::new(&home.job().at(ago(HOUR)), "Copy", 2).session_log(&Results::new(3, 0)).unwrap();
    assert_says(&retry(&home, 0, &[columns]).stderr, "2 rows: may have been sent again: a later run lists only");
    assert_eq!(records(&retry(&home, 0, &[columns, "--ignore-gaps"]).stdout), input(&home, &[3, 4]));
}

#[test]
fn bulk_1_rows_come_from_the_file_that_was_sent() {
    let home = Home::new();
    bulk::bulk1(&home.job().at(ago(HOUR)), "result.csv", &Results::new(3, 2).succeed(5..6)).unwrap();
    assert_says(&retry(&home, 2, &[]).stderr, "--source");
    let wanted = input(&home, &[3, 4]);
    assert_says(&retry(&home, 2, &["--source=in/in.csv"]).stderr, "has 6 and in/in.csv has 2");
    input(&home, &[0, 1, 2, 3, 4, 5]);
    assert_eq!(records(&retry(&home, 0, &["--source=in/in.csv"]).stdout), wanted);
}

#[test]
fn a_wrong_key_is_answered_with_the_columns() {
    let home = Home::new();
    load(&home.job(), 1, &[0], &[1]);
    assert_says(&home.expect(2, &["retry", "status", "--key=Nope"]).stderr, "EXT_ID, LASTNAME, EMAIL, DESCRIPTION");
}

#[test]
fn a_file_that_is_named_like_a_workbook_is_refused() {
    let home = Home::new();
    load(&home.job(), 1, &[0], &[1]);
    assert_says(&home.expect(2, &["retry", "status", "--key=EXT_ID", "--output.file=again.xlsx"]).stderr, "only CSV");
}
