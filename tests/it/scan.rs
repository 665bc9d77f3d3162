//! `scan`, `check` and `init`, as a newcomer meets them.

use loadwatch::base::time::{DAY, HOUR};
use serde_json::json;

use crate::support::{Home, ago};
use loadwatch::demo::writer::Action;

#[test]
fn scan_lists_each_outcome_oldest_first_and_writes_nothing() {
    let home = Home::new();
    let at = |hours: u32| home.job().at(ago(hours * HOUR));
    for (hours, good, bad) in [(30, 40, 0), (25, 0, 0), (20, 30, 5), (15, 0, 8)] {
        at(hours).load(good, bad).unwrap();
    }
    at(7).die().unwrap();
    home.job().die().unwrap();
    assert_eq!(
        home.scan(&["status"]),
        ["succeeded 40/0", "idle 0/0", "partial 30/5", "failed 0/8", "fatal 0/0", "running 0/0"]
    );
    assert_eq!(home.json(&["scan", "status"])["totals"], json!({"runs": 6, "succeeded": 70, "failed": 13}));
    let rows = home.expect(1, &["scan", "status", "--output=csv"]).stdout;
    assert!(rows.starts_with("finished,sync,") && rows.contains(",partial,,30,5,REQUIRED_FIELD_MISSING,"), "{rows}");
    assert!(!home.path("state").exists());
}

#[test]
fn the_exit_code_says_whether_all_is_well() {
    let home = Home::new();
    assert!(home.expect(0, &["scan", "status"]).stdout.contains("success<stamp>.csv"), "it says what it expected");
    let good = home.job().at(ago(HOUR)).load(3, 0).unwrap();
    home.expect(0, &["scan", "status"]);
    home.job().load(3, 1).unwrap();
    home.expect(1, &["scan", "status"]);
    assert_eq!(home.scan(&[good.error.to_str().unwrap()]), ["succeeded 3/0"], "a file stands for its run");
    assert!(home.expect(2, &["scan", "nowhere"]).stderr.contains("cannot read nowhere"));
}

#[test]
fn folders_of_one_name_are_different_syncs() {
    let home = Home::new();
    for folder in ["a/status", "b/status"] {
        loadwatch::demo::writer::Job::new(home.path(folder)).load(1, 0).unwrap();
    }
    let runs = home.json(&["scan", "a/status", "b/status"])["runs"].take();
    assert_eq!((&runs[0]["sync"], &runs[1]["sync"]), (&json!("a-status"), &json!("b-status")));
}

#[test]
fn check_shows_what_matches_the_split_and_the_deadline() {
    let home = Home::new();
    home.job().at(ago(HOUR)).load(5, 0).unwrap();
    home.job().fixed("leads_").at(ago(DAY)).load(5, 0).unwrap();
    let text = home.expect(0, &["check", home.config("every = \"5m\"")]).stdout;
    for wanted in ["1 run of data-loader, object Contact", "contacts-leads (found", "deadline", "LoadwatchSyncStalled"]
    {
        assert!(text.contains(wanted), "{wanted}: {text}");
    }
    let text = home.expect(0, &["check", home.config("key = \"Emial\"")]).stdout;
    assert!(text.contains("`Emial` is none of its columns"), "{text}");
    for command in ["check", "scan", "errors", "run"] {
        assert!(home.expect(2, &[command, "loadwatch.toml"]).stderr.contains("--config.file loadwatch.toml"));
    }
    std::fs::remove_dir_all(home.status()).unwrap();
    assert!(home.expect(2, &["check", home.config("")]).stdout.contains("PROBLEM: cannot read"));
}

#[test]
fn the_configuration_that_init_makes_of_a_folder_gives_each_run_to_the_same_sync() {
    let home = Home::new();
    for hours in 1..4 {
        home.job().at(ago(hours * HOUR)).load(5, 0).unwrap();
    }
    home.job().prefix("001").columns(&["NAME"]).load(5, 1).unwrap();
    home.job().fixed("leads[eu]_").load(5, 0).unwrap();
    for (hours, folder) in [(4, "north/log"), (5, "south/log")] {
        loadwatch::demo::writer::Job::new(home.status().join(folder))
            .at(ago(hours * HOUR))
            .columns(&["SITE"])
            .load(0, 2)
            .unwrap();
    }
    for (hours, prefix, action) in
        [(6, "00T", Action::Deleted), (7, "00Q", Action::Deleted), (8, "00Q", Action::Extracted)]
    {
        home.job().at(ago(hours * HOUR)).columns(&["ID"]).prefix(prefix).action(action).load(2, 0).unwrap();
    }
    let syncs = |args: &[&str]| -> Vec<_> {
        home.json(args)["runs"].as_array().unwrap().iter().map(|run| run["sync"].clone()).collect()
    };
    let config = home.expect(0, &["init", "status"]).stdout;
    assert_eq!(config.matches("\n[[sync]]").count(), 8, "{config}");
    home.write("made.toml", config);
    assert_eq!(syncs(&["scan", "--config.file=made.toml"]), syncs(&["scan", "status"]));
}

#[test]
fn every_form_of_output_names_an_unreadable_file() {
    let home = Home::new();
    home.job().at(crate::support::ago(loadwatch::base::time::HOUR)).load(3, 0).unwrap();
    std::fs::write(home.job().load(1, 1).unwrap().error, "NAME,ERROR\nalone\n").unwrap();
    for form in ["table", "json", "csv"] {
        let done = home.expect(0, &["scan", "status", "--output", form]);
        let told = if form == "table" { done.stdout } else { done.stderr };
        assert!(told.contains(".csv: row 1 cannot be read: it has 1 cell where"), "{told}");
    }
    assert_eq!(home.json(&["scan", "status"])["ignored"][0]["unreadable"], true);
}

#[test]
fn since_leaves_out_the_earlier_runs_and_their_faults() {
    let home = Home::new();
    home.job().at(ago(50 * HOUR)).load(1, 2).unwrap();
    home.job().at(ago(5 * HOUR)).load(3, 0).unwrap();
    assert_eq!(home.scan(&["status", "--since=1d"]), ["succeeded 3/0"]);
    home.expect(1, &["scan", "status", "--since=3d"]);
    assert!(home.expect(0, &["scan", "status", "--since=1h"]).stdout.starts_with("No runs since "));
}
