//! Keys of several columns, keys that are not unique, and no key at all.

use loadwatch::demo::writer::Job;

use super::retry::lines;
use super::{assert_says, load_cells, pick};
use crate::support::{Done, Home};

const BOTH: [&str; 2] = ["--key=book_id", "--key=product_id"];

/// Price book entries: no one column tells them apart, but for a price that happens to.
fn prices(home: &Home) -> Job {
    home.job().columns(&["PRICE", "BOOK_ID", "PRODUCT_ID"])
}

fn retry(home: &Home, flags: &[&str]) -> Done {
    home.expect(0, &[&["retry", "status"], flags].concat())
}

#[test]
fn retry_follows_a_row_by_all_the_columns_of_its_key() {
    let home = Home::new();
    load_cells(&prices(&home), 2, &["1,B1,P1"], &["2,B2,P1", "3,B1,P2", "4,B2,P2"]);
    load_cells(&prices(&home), 1, &["5, B1 ,P2"], &[]);
    let wanted = ["PRICE,BOOK_ID,PRODUCT_ID", "2,B2,P1", "4,B2,P2"];
    assert_eq!(lines(&retry(&home, &BOTH)), wanted);
    assert_eq!(lines(&retry(&home, &[home.config("key = ['PRODUCT_ID', 'BOOK_ID']")])), wanted);
    assert_eq!(lines(&retry(&home, &["--key=book_id", "--key=item", "--key.alias=item=product_id"])), wanted);
}

#[test]
fn a_key_that_cannot_be_found_is_refused_by_the_column_that_is_missing() {
    let home = Home::new();
    load_cells(&prices(&home), 1, &[], &["1,B1,P1"]);
    for (flags, words) in [
        (&["--key=book_id", "--key=item"][..], "has no column `item`"),
        (&["--key=book_id,product_id"], "repeat --key"),
        (&["--key=book_id", "--key=item", "--key.alias=product_id"], "COLUMN=product_id"),
        (&[home.config("key = 7")], "or a list such as"),
    ] {
        assert_says(&home.expect(2, &[&["retry", "status"], flags].concat()).stderr, words);
    }
}

#[test]
fn a_key_that_is_not_unique_is_said_with_the_columns_that_are() {
    let home = Home::new();
    load_cells(&prices(&home), 1, &["1,B1,P1"], &["2,B2,P1", "3,B1,P2", "4,B2,P2"]);
    home.write("in.csv", "PRICE,BOOK_ID,PRODUCT_ID\n1,B1,P1\n2,B2,P1\n3,B1,P2\n");
    for command in [&["retry"][..], &["reconcile", "--source=in.csv"]] {
        let told = home.expect(0, &[command, &["status", "--key=book_id"]].concat()).stderr;
        assert_says(&told, "The key (book_id) is not unique");
        assert_says(&told, "is unique:\n  --key BOOK_ID --key PRODUCT_ID\n  --key PRICE\n");
        assert!(!home.expect(0, &[command, &["status"], &BOTH].concat()).stderr.contains("unique"));
    }
}

#[test]
fn check_says_that_a_key_is_not_unique_or_is_needed() {
    let home = Home::new();
    load_cells(&prices(&home), 1, &["1,B1,P1", "5,,P3", "6,,P4"], &["2,B2,P1", "3,B1,P2"]);
    let check = |settings: &str| home.run(&["check", home.config(settings)]).stdout;
    assert_says(&check("key = 'BOOK_ID'"), r#"count as one. None of them share ["BOOK_ID", "PRODUCT_ID"]"#);
    assert!(!check("key = ['BOOK_ID', 'PRODUCT_ID']").contains("unique"));
    assert_says(&check("max_row_age = '14d'"), "`max_row_age` has no effect");
}

#[test]
fn with_no_key_retry_writes_every_failed_row_of_a_run_that_no_other_has_followed() {
    let home = Home::new();
    load_cells(&prices(&home), 2, &["1,B1,P1"], &["2,B2,P1", "3,B1,P2", "2,B2,P1", "1,B1,P1"]);
    assert_eq!(lines(&retry(&home, &[]))[1..], ["2,B2,P1", "3,B1,P2", "2,B2,P1", "1,B1,P1"]);

    // The second row has been mended and has loaded, which only a key would show.
    load_cells(&prices(&home), 1, &["30,B1,P2"], &["4,B2,P2"]);
    let done = retry(&home, &[]);
    assert_eq!(lines(&done)[1..], ["4,B2,P2"]);
    assert_says(&done.stderr, "4 rows: a later run may have sent them again");
    assert_eq!(lines(&retry(&home, &["--ignore-gaps"])).len(), 6);
}

#[test]
fn reconcile_matches_the_source_and_an_export_by_all_the_columns_of_the_key() {
    let home = Home::new();
    load_cells(&prices(&home), 1, &["1,B1,P1", "3,B1,P2"], &["2,B2,P1"]);
    home.write("in.csv", "Product Id;Book Id;PRICE\nP1;B1;1\nP1;B2;2\nP2;B1;30\nP2;B2;4\n");
    home.write("ids.csv", "Id,BOOK_ID,PRODUCT_ID\n01u000000000004AAA,B2,P2\n");
    let command = ["reconcile", "status", "--source=in.csv", "--ids=ids.csv", "--with-source"];
    let rows = home.json(&[&command[..], &BOTH].concat());
    assert_eq!(
        pick(&rows, &["key", "result"]),
        ["B1 | P1 succeeded", "B2 | P1 failed", "B1 | P2 missing", "B2 | P2 missing"]
    );
    assert_eq!(rows[3]["id"], "01u000000000004AAA");
}

#[test]
fn the_agent_counts_rows_by_all_the_columns_of_the_key() {
    let home = Home::new();
    load_cells(&prices(&home), 2, &["1,B1,P1"], &["2,B2,P1", "3,B1,P2", "4,B2,P2"]);
    load_cells(&prices(&home), 1, &["5,B1,P2"], &[]);
    home.agent(&[home.config("key = ['BOOK_ID', 'PRODUCT_ID']")]).expect("rows_outstanding", 2.0);
}
