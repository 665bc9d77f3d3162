//! A run's failed rows, for a user who is logged in.

use std::fs;
use std::io::{Cursor, Read, Write};

use loadwatch::base::time::{DAY, HOUR};
use loadwatch::demo::writer::data_factory::Activity;
use loadwatch::demo::writer::{Failure, Results};
use serde_json::json;

use super::{Site, assert_has, each};
use crate::support::{Home, ago, until};

fn records(bytes: &[u8]) -> Vec<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(bytes);
    reader.deserialize().map(Result::unwrap).collect()
}

#[test]
fn markup_and_formulas_in_a_row_stay_text() {
    let home = Home::new();
    let mut run = home.job().columns(&["EXT_ID", "<i>code"]).at(ago(HOUR)).start().unwrap();
    run.fail_row(&["=1+1", "<script>alert(1)</script>"], "<img src=x> \"was\"\nrefused").unwrap();
    run.close().unwrap();
    let site = Site::logged_in(&home, &[home.config("")]);
    let run = site.last_run();

    let page = site.page(&run);
    assert_has(&page, &["&lt;script&gt;alert(1)", "&lt;img src=x&gt;", "&lt;i&gt;code"]);
    assert!(["<script", "<img", "<i>"].iter().all(|tag| !page.contains(tag)));
    assert_eq!(each(&site.json(&run)["failed_rows"]["rows"], "cells"), json!([["=1+1", "<script>alert(1)</script>"]]));

    let download = site.get(&format!("{run}/failed.csv"));
    assert_has(
        &download.head,
        &["content-type: text/csv", "attachment; filename=\"contacts-run-", "-failed-unknown.csv", "no-store"],
    );
    let records = records(&download.body);
    assert_eq!(records[0], ["file", "row", "code", "fields", "message", "EXT_ID", "<i>code"]);
    assert_eq!(
        records[1][1..],
        ["1", "UNKNOWN", "", "<img src=x> \"was\"\nrefused", "'=1+1", "<script>alert(1)</script>"]
    );
}

#[test]
fn a_page_shows_the_first_rows_and_a_download_has_them_all() {
    let home = Home::new();
    let mut run = home.job().at(ago(HOUR)).start().unwrap();
    run.fail(0..5000, Failure::BAD_EMAIL).unwrap().fail(5000..5002, Failure::LOCKED).unwrap();
    run.close().unwrap();
    let site = Site::logged_in(&home, &[home.config("")]);
    let run = site.last_run();
    assert_has(&site.page(&run), &["The first 100 rows"]);
    let numbers = |query| {
        let records = records(&site.get(&format!("{run}/failed.csv{query}")).body);
        records[1..].iter().map(|record| record[1].parse().unwrap()).collect::<Vec<u64>>()
    };
    assert_eq!(numbers(""), (1..=5002).collect::<Vec<_>>());
    assert_eq!(numbers("?code=UNABLE_TO_LOCK_ROW"), [5001, 5002]);
    let shown = site.json(&format!("{run}?code=UNABLE_TO_LOCK_ROW"))["failed_rows"].take();
    assert_eq!((each(&shown["rows"], "row"), &shown["more"]), (json!([5001, 5002]), &json!(false)));
    assert_eq!(site.get(&format!("{run}/failed.zip")).status, 404, "there is no password to encrypt it with");
}

#[test]
fn archived_rows_come_in_a_zip_that_takes_the_archives_password() {
    let home = Home::new();
    let pair = home.job().at(ago(3 * DAY)).load(5, 3).unwrap();
    home.job().at(ago(HOUR / 2)).load(5, 0).unwrap();
    home.write("zip.key", "a long enough password\n");
    let site = Site::logged_in(&home, &[home.config("[archive]\npassword_file = \"zip.key\"")]);
    until("the error file's presence", false, || pair.error.exists());
    let run = format!("/runs/{}", site.json("/syncs/contacts")["last_run_with_failed_rows"]["id"]);
    assert_has(&site.page(&run), &["person5@example.test", "failed.zip"]);

    let mut zip = zip::ZipArchive::new(Cursor::new(site.get(&format!("{run}/failed.zip")).body)).unwrap();
    assert!(zip.by_index(0).is_err());
    let mut bytes = Vec::new();
    zip.by_index_decrypt(0, b"a long enough password").unwrap().read_to_end(&mut bytes).unwrap();
    assert_eq!(records(&bytes).len(), 1 + 3);
    assert_eq!(bytes, site.get(&format!("{run}/failed.csv")).body);
}

#[test]
fn a_run_that_was_written_over_never_shows_the_next_runs_rows() {
    let home = Home::new();
    let job = home.job().fixed("contact");
    job.at(ago(HOUR)).load(5, 3).unwrap();
    let site = Site::logged_in(&home, &[home.config("")]);
    let first = site.last_run();
    let pair = job.load(7, 2).unwrap();
    until("whether there is a new run", true, || site.last_run() != first);
    let page = site.page(&first);
    assert_has(&page, &["The rows cannot be shown.", "REQUIRED_FIELD_MISSING"]);
    assert!(!page.contains("example.test"));
    assert_eq!(site.get(&format!("{first}/failed.csv")).status, 410);

    fs::remove_file(pair.success).unwrap();
    assert_has(&site.page(&site.last_run()), &["person7@example.test"]);
}

#[test]
fn cells_are_never_put_under_the_wrong_name_where_the_loader_left_some_out() {
    let home = Home::new();
    let stamp = ago(HOUR).utc().format("%m%d%y%I%M%S000");
    home.write(&format!("status/success{stamp}.csv"), "\"sf__Id\",\"sf__Created\",EXT_ID,EMAIL\n");
    let error = "\"sf__Id\",\"sf__Error\",EXT_ID,UNMAPPED,EMAIL\n\"\",\"ENTITY_IS_DELETED:entity is deleted:--\",\"K-1\",\"a@example.test\"\n";
    home.write(&format!("status/error{stamp}.csv"), error);
    let site = Site::logged_in(&home, &[home.config("")]);
    let shown = site.json(&site.last_run())["failed_rows"].take();
    assert_eq!(shown["columns"], json!(["EXT_ID", "EMAIL"]));
    assert_eq!(each(&shown["rows"], "cells"), json!([["K-1", "a@example.test"]]));
}

#[test]
fn one_missing_file_hides_no_others_rows_and_rows_that_no_file_has_are_explained() {
    let home = Home::new();
    let activity = Activity::new(&home.job().at(ago(HOUR)), "Copy leads", 1);
    let first = activity.session_log(&Results::new(0, 2)).unwrap();
    fs::rename(&first, first.with_file_name("0b9d2e0c-1111-4a4a-8b8b-5c5c5c5c5c5c.txt")).unwrap();
    let second = activity.session_log(&Results::new(0, 3)).unwrap();
    activity.log_succeeded(10, 12).unwrap();
    let site = Site::logged_in(&home, &[home.config("")]);
    fs::remove_file(second).unwrap();
    let run = site.last_run();
    assert_has(&site.page(&run), &["7 rows", "more skipped rows than its session log", "Some rows cannot be shown"]);
    assert_eq!(each(&site.json(&run)["failed_rows"]["rows"], "row"), json!([1, 2]));
}

#[test]
fn a_datastage_run_shows_the_rows_that_had_failed_when_it_was_judged() {
    let home = Home::new();
    let row = |n: u8| {
        let id = format!("00P5g00000AbCd{n}EAF");
        format!("\"{id}\",\"{}\"\n", home.path(&format!("files/{id}_a.pdf")).display())
    };
    for (n, content) in [(1, "%PDF"), (3, ""), (4, "%PDF")] {
        home.write(&format!("files/00P5g00000AbCd{n}EAF_a.pdf"), content);
    }
    home.write("status/attachments.txt", (1..=6).map(row).collect::<String>().trim_end());
    let site = Site::logged_in(&home, &[home.config("")]);
    fs::remove_dir_all(home.path("files")).unwrap();
    home.write("files/00P5g00000AbCd2EAF_a.pdf", "%PDF");
    let rows = site.json(&site.last_run())["failed_rows"]["rows"].take();
    assert_eq!(each(&rows, "row"), json!([2, 3, 5, 6]));
    assert_eq!(each(&rows, "code"), json!(["FILE_MISSING", "FILE_EMPTY", "FILE_MISSING", "FILE_MISSING"]));
}

#[test]
fn a_missing_folder_or_password_file_is_named_as_the_reason() {
    let home = Home::new();
    home.job().at(ago(HOUR / 2)).load(5, 3).unwrap();
    let key = home.write("zip.key", "a long enough password\n");
    let site = Site::logged_in(&home, &[home.config("[archive]\npassword_file = \"zip.key\"")]);
    let run = site.last_run();
    fs::remove_file(key).unwrap();
    assert_has(&site.get(&format!("{run}/failed.zip")).text(), &["the password file", "zip.key"]);
    fs::rename(home.status(), home.path("away")).unwrap();
    until("whether the folder is blamed", true, || {
        site.page(&run).contains("now: the sync cannot be watched: its folder")
    });
    assert!(!site.page(&run).contains("pruned"));
}

#[test]
fn the_link_of_other_shows_the_rows_whose_codes_were_counted_together() {
    let home = Home::new();
    let mut run = home.job().at(ago(HOUR)).start().unwrap();
    let mut rules = String::new();
    for n in 0..1026 {
        run.fail(n..n + 1, &*format!("rule {n:04} says no")).unwrap();
        rules += &format!("[[message]]\ncontains = 'rule {n:04} says'\ncode = 'RULE_{n}'\n");
    }
    run.close().unwrap();
    let site = Site::logged_in(&home, &[home.config(&rules)]);
    let other = format!("{}?code=OTHER", site.last_run());
    assert_eq!(each(&site.json(&other)["failed_rows"]["rows"], "code"), json!(["RULE_1024", "RULE_1025"]));
    assert_has(&site.page(&other), &["2 rows with the rarer codes"]);
}

#[test]
fn rows_are_found_in_a_zip_that_a_script_made_days_later() {
    let home = Home::new();
    let pair = home.job().at(ago(5 * DAY)).load(5, 3).unwrap();
    let site = Site::logged_in(&home, &[home.config("")]);
    let path = home.write(&format!("status/Archive/LOGS-{}.zip", ago(2 * DAY).utc().date_naive()), "");
    let mut zip = zip::ZipWriter::new(fs::File::create(path).unwrap());
    for file in [pair.success, pair.error] {
        zip.start_file(file.file_name().unwrap().to_str().unwrap(), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&fs::read(&file).unwrap()).unwrap();
        fs::remove_file(file).unwrap();
    }
    zip.finish().unwrap();
    assert_has(&site.page(&site.last_run()), &["person5@example.test"]);
}
