//! A sync's worklist and the search for a record, which take a login.

use std::io::{Cursor, Read};

use loadwatch::base::time::{DAY, HOUR};
use loadwatch::demo::writer::Failure;

use super::{Site, assert_has};
use crate::support::{Home, ago, until};

const KEY: &str = "key = \"EXT_ID\"";

/// `007` has failed three times in 49 days, and `<b>` once. `K2` failed, and has loaded since.
fn home() -> Home {
    let home = Home::new();
    let job = home.job().columns(&["EXT_ID", "PHONE"]);
    for days in [49, 2, 1] {
        let mut run = job.at(ago(days * DAY + HOUR)).start().unwrap();
        run.fail_row(&["007", "12345678901234567890"], Failure::BAD_EMAIL).unwrap();
        match days {
            49 => run.fail_row(&["K2", "1"], Failure::LOCKED),
            2 => run.succeed_row(&["K2", "007"]),
            _ => run.fail_row(&["<b>", "=1+1"], Failure::LOCKED),
        }
        .unwrap();
        run.close().unwrap();
    }
    home
}

#[test]
fn the_page_and_its_downloads_have_the_commands_list() {
    let home = home();
    let config = home.config(KEY);
    let site = Site::logged_in(&home, &[config]);
    for page in ["/syncs/contacts", "/syncs/contacts/worklist"].map(|path| site.page(path)) {
        assert_has(&page, &["2 records.", ">007<", "&lt;b&gt;", "Correct or clear it", "worklist.xlsx"]);
        assert!(!page.contains("K2") && !page.contains("<b>"));
    }
    let csv = site.get("/syncs/contacts/worklist.csv");
    let command = home.expect(0, &["errors", config, "--outstanding", "--output=csv"]).stdout;
    assert_eq!(csv.text().trim_start_matches('\u{feff}'), command.trim_start_matches('\u{feff}'));
    assert_has(&csv.head, &["contacts-worklist-after-run-", "-all-causes.csv"]);

    let book = site.get("/syncs/contacts/worklist.xlsx?code=INVALID_EMAIL_ADDRESS");
    assert_has(&book.head, &["-invalid_email_address.xlsx"]);
    let (mut book, mut sheet) = (zip::ZipArchive::new(Cursor::new(book.body)).unwrap(), String::new());
    book.by_name("xl/worksheets/sheet1.xml").unwrap().read_to_string(&mut sheet).unwrap();
    assert_has(&sheet, &["<t>007</t>", "<t>12345678901234567890</t>"]);
    assert!(!sheet.contains("=1+1"));
}

#[test]
fn a_search_finds_the_results_of_one_key_and_not_of_another_cell() {
    let home = home();
    let site = Site::logged_in(&home, &[home.config(KEY)]);
    let search = |key: &str| site.page(&format!("/syncs/contacts/find?key={key}"));
    assert_has(&search("007"), &["3 results", "INVALID_EMAIL_ADDRESS"]);
    assert_has(&search("+k2"), &["2 results", "UNABLE_TO_LOCK_ROW", "created"]);
    assert_has(&search("%22%3E%3Ci%3E"), &["No row of this sync", "value=\"&quot;&gt;&lt;i&gt;\""]);
    assert!(!search("").contains("result"));
    assert!(!std::fs::read_to_string(home.path("agent.log")).unwrap().contains("k2"));
}

#[test]
fn without_a_login_no_record_is_shown_or_searched_for() {
    let home = home();
    let mut site = Site::open(&home, &[home.config(KEY)]);
    site.agent.expect("rows_outstanding", 2.0);
    let page = site.page("/syncs/contacts");
    assert_has(&page, &["so they take a login", "--sync contacts --outstanding"]);
    assert!(!page.contains("&lt;b&gt;") && !page.contains("name=\"key\""));
    for path in ["worklist", "worklist.csv", "worklist.xlsx", "worklist.zip", "find?key=007"] {
        assert_eq!(site.get(&format!("/syncs/contacts/{path}")).status, 403, "{path}");
    }
}

#[test]
fn archives_that_cannot_be_opened_never_make_an_empty_list() {
    let home = home();
    let key = home.write("zip.key", "a long enough password\n");
    let site = Site::logged_in(&home, &[home.config(&format!("{KEY}\n[archive]\npassword_file = \"zip.key\""))]);
    until("the files in the folder", 1, || std::fs::read_dir(home.status()).unwrap().count());
    assert_has(&site.page("/syncs/contacts/worklist"), &["2 records."]);
    std::fs::remove_file(key).unwrap();
    for path in
        ["/syncs/contacts/worklist", "/syncs/contacts/worklist.csv", "/syncs/contacts/find?key=007", &site.last_run()]
    {
        let text = site.get(path).text();
        assert!(text.contains("the password file") && !text.contains("pruned"), "{path}: {text}");
    }
}
