//! Finding a run in a sync's past: its incidents, the links and the list, and the report.

use std::fs;

use loadwatch::base::time::{DAY, HOUR, MINUTE, Time};
use loadwatch::ledger::Ledger;
use loadwatch::ledger::triage::Phase;
use serde_json::json;

use super::{Site, assert_has, each};
use crate::support::{Home, ago, until};

/// The address of the first link with that text, relative to the root.
#[track_caller]
fn link(page: &str, text: &str) -> String {
    let before = &page[..page.find(&format!(">{text}")).unwrap_or_else(|| panic!("{text} is not in:\n{page}"))];
    let address = before.rsplit(" href=\"").next().unwrap().split(['"', '#']).next().unwrap();
    address.trim_start_matches('.').replace("&amp;", "&")
}

/// Hourly runs for two days. Those of 40 and 39 hours ago failed, and those of 20 to 18 hours ago never came.
fn two_days(home: &Home, now: Time) {
    for hours in (0..48).filter(|hours| !(18..=20).contains(hours)) {
        let failed = if [39, 40].contains(&hours) { hours.into() } else { 0 };
        home.job().at(now - hours * HOUR).load(5, failed).unwrap();
    }
}

#[test]
fn incidents_have_their_times_cause_and_first_bad_run_after_a_catch_up_and_a_restart() {
    let (home, now) = (Home::new(), Time(ago(MINUTE).0 / 1000 * 1000));
    two_days(&home, now);
    let time = |hours: u32, minutes: u32| (now - hours * HOUR + minutes * MINUTE).to_string();
    for _start in 0..2 {
        let site = Site::open(&home, &[home.config("every = \"1h\"")]);
        let incidents = site.json("/syncs/contacts")["incidents"].take();
        assert_eq!(each(&incidents, "alert"), json!(["LoadwatchSyncStalled", "LoadwatchRowsFailing"]));
        assert_eq!(each(&incidents, "start"), json!([time(20, 10), time(40, 0)]));
        assert_eq!(each(&incidents, "end"), json!([time(17, 0), time(38, 0)]));
        assert_has(incidents[1]["cause"].as_str().unwrap(), &["REQUIRED_FIELD_MISSING: A required field"]);

        let page = site.page("/syncs/contacts");
        assert_eq!(site.json(&link(&page, "First bad run"))["failed"], 40);
        assert_eq!(site.json(&link(&page, "Runs from then"))["runs"][0]["finished"], time(17, 0));
        let day = (now - 40 * HOUR).utc().with_timezone(&chrono::Local).date_naive();
        assert_eq!(site.json(&format!("/report?day={day}"))["syncs"][0]["incidents"][0], incidents[1]);
        let report = site.page(&format!("/report?month={}&sync=contacts", day.format("%Y-%m")));
        assert_eq!(link(&report, "First bad run"), format!("/runs/{}", incidents[1]["first_bad_run"]));
    }
}

#[test]
fn an_ack_ends_an_incident_for_good_and_shows_on_the_overview() {
    let home = Home::new();
    home.job().at(ago(HOUR)).load(5, 30).unwrap();
    let config = home.config("key = \"EXT_ID\"");
    let mut site = Site::open(&home, &[config]);
    site.agent.expect("rows_outstanding", 30.0);
    let open = |site: &Site| {
        let ends = each(&site.json("/syncs/contacts")["incidents"], "end");
        Vec::from_iter(ends.as_array().unwrap().iter().map(|end| end.is_null()))
    };
    assert_eq!(open(&site), [true]);
    home.expect(0, &["ack", config, "contacts", "--until=2d", "--reason=Sales is on it"]);
    until("which incidents are open", vec![false], || open(&site));
    assert_has(&site.page("/"), &["The ack ends", "in 1d 23h", "Sales is on it"]);
    home.expect(0, &["ack", config, "contacts", "--lift"]);
    until("which incidents are open", vec![true, false], || open(&site));
    drop(site);
    assert_eq!(open(&Site::open(&home, &[config])), [true, false]);
}

#[test]
fn a_folder_that_was_away_is_an_incident_that_outlasts_a_restart() {
    let home = Home::new();
    home.job().at(ago(HOUR)).load(5, 0).unwrap();
    let config = home.config("");
    drop(Site::open(&home, &[config]));
    let ledger = Ledger::open(&home.path("state/ledger.sqlite")).unwrap();
    let began = ago(30 * MINUTE);
    ledger.write(|tables| tables.begin_phase("contacts", Phase::Outage, began)).unwrap();
    fs::rename(home.status(), home.path("away")).unwrap();

    let site = Site::open(&home, &[config]);
    let incidents = || site.json("/syncs/contacts")["incidents"].take();
    until("the outage", json!("missing"), || site.json("/syncs/contacts")["source_outage"].take());
    assert_eq!((each(&incidents(), "start"), each(&incidents(), "end")), (json!([began.to_string()]), json!([null])));
    fs::rename(home.path("away"), home.status()).unwrap();
    until("whether it has ended", true, || incidents()[0]["end"].is_string());
    assert_eq!(each(&incidents(), "alert"), json!(["LoadwatchSourceDown"]));
}

#[test]
fn a_bar_a_date_the_last_success_and_a_conditions_start_lead_to_their_runs() {
    let (home, now) = (Home::new(), ago(3 * HOUR));
    two_days(&home, now);
    for hours in [1, 2] {
        home.job().at(now + hours * HOUR).load(0, (10 * hours).into()).unwrap();
    }
    let site = Site::open(&home, &[home.config("timezone = \"UTC\"")]);
    let overview = site.page("/");
    assert_eq!(site.json(&link(&overview, "For 2h"))["failed"], 10);
    assert_eq!(site.json(&link(&overview, "3h ago"))["succeeded"], 5);

    let day = (now - 40 * HOUR).utc().date_naive();
    let page = site.page("/syncs/contacts?range=30d");
    let bar = format!("?range=30d&amp;runs=faults&amp;from={day}T00:00:00.000Z");
    assert_has(&page, &[&bar]);
    let list = format!("/syncs/contacts{}", bar.replace("&amp;", "&"));
    assert_eq!(site.json(&list)["runs"][0]["failed"], 40);
    assert_has(&site.page(&list), &[&format!("<strong>{}: ", day.format("%a %Y-%m-%d"))]);

    let first = site.json(&format!("/syncs/contacts?from={}", ago(9 * DAY).utc().date_naive()));
    let second = site.json(&format!("/syncs/contacts?after={}", first["newer_runs_after"]));
    let length = |page: &serde_json::Value| page["runs"].as_array().unwrap().len();
    assert_eq!((length(&first), length(&second)), (25, 22));
    assert_eq!((&first["older_runs_before"], &second["newer_runs_after"]), (&json!(null), &json!(null)));
    assert_has(&site.page("/syncs/contacts?from=2999-01-01"), &["No run has ended since 2999-01-01"]);
    for path in ["/syncs/contacts?from=03/09/2026", "/report?day=2999-01-01", "/report?month=2026-13"] {
        assert_eq!(site.get(path).status, 400, "{path}");
    }
}
