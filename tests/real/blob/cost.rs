//! What the agent downloads from Blob Storage, measured in bytes between it and Azurite.

use loadwatch::base::time::{HOUR, MINUTE, Time};
use loadwatch::config::Config;
use loadwatch::source::{self, Finding};

use super::azurite::Azurite;
use super::front::{Front, Request};
use crate::support::{Home, setting, until};

const SYNCS: u64 = 10;
const HEADER: &str = "Timestamp,Level,OperationName,OperationItem,Message\n";
const SKIP: &str = "2026-03-09 04:10:22.1,Warning,TabularRowSkip,\"a,\",entity is deleted\n";
const FACTORY: &str = "insights/resourceId=/FACTORIES/SAMPLE";

fn guid(n: u64) -> String {
    format!("{n:08x}-0000-4000-8000-000000000000")
}

fn session_log(sync: u64, run: u64) -> String {
    format!("logs/adf/copyactivity-logs/Copy {sync}/{}/{}.txt", guid(run * SYNCS + sync), guid(0))
}

/// An account in which each sync has run each hour, for so many hours.
fn account_with_history(hours: u64) -> (Home, Azurite, Front) {
    let home = Home::new();
    let azurite = Azurite::start(&home);
    for hour in 0..hours {
        let folder = (Time::now() - (hour as u32 + 1) * HOUR).utc().format("y=%Y/m=%m/d=%d/h=%H/m=00");
        azurite.upload(&format!("{FACTORY}/{folder}/PT1H.json"), b"\n");
        (0..SYNCS).for_each(|sync| azurite.upload(&session_log(sync, hour), HEADER.as_bytes()));
    }
    home.write("sas", &azurite.signature);
    let front = Front::start(&azurite);
    (home, azurite, front)
}

fn is_listing(request: &Request) -> bool {
    request.target.contains("comp=list")
}

/// A poll lists the present hour's diagnostic log once.
fn let_polls_pass(front: &Front, count: usize) {
    let lists_an_hour = |request: &Request| is_listing(request) && request.target.contains("h%3D");
    let polls = || front.requests(lists_an_hour).len() / 2;
    let before = polls();
    until("more polls", true, || polls() >= before + count);
}

#[test]
fn ten_hourly_syncs_with_a_year_of_history_download_less_than_a_gigabyte_a_month() {
    const HOURS: u64 = 240;
    let (home, azurite, front) = account_with_history(HOURS);
    let account = format!("http://127.0.0.1:{}/factory", front.port);
    let sync = |n| {
        let places =
            format!("dir = '{account}/logs/adf/copyactivity-logs/Copy {n}'\ndiagnostics = '{account}/insights'");
        format!("[[sync]]\nname = 's{n}'\nprocess = 'Copy {n}'\nsettle = '1s'\n{places}\n")
    };
    home.write(
        "blob.toml",
        (0..SYNCS).map(sync).collect::<String>() + "[azure.factory]\nsas_file = 'sas'\npoll = '1s'",
    );
    let mut agent = home.agent(&["--config.file=blob.toml"]);
    let_polls_pass(&front, 2);
    let bytes_of = |work: &dyn Fn()| {
        let before = front.state().bytes;
        work();
        front.state().bytes - before
    };
    let reads_of_logs = || front.requests(|request| request.is_read() && request.target.contains("PT1H")).len() as u64;
    assert_eq!(reads_of_logs(), HOURS, "ten syncs read each diagnostic log once between them");

    let poll = bytes_of(&|| let_polls_pass(&front, 10)) / 10;
    // A run's folder is listed again for 15 polls.
    let runs = bytes_of(&|| {
        (0..SYNCS).for_each(|n| azurite.copy_of(&format!("Copy {n}"), &home, n, 100, 5));
        let_polls_pass(&front, 20);
    });
    let run = (runs - 20 * poll) / SYNCS;
    agent.expect("rows_succeeded_total", 1000.0);
    agent.expect("row_errors_total", 50.0);

    let listing = |container: &str| {
        let target = format!("/factory/{container}?restype=container&comp=list&{}", azurite.signature);
        crate::support::http::get(azurite.port, &target).unwrap().text().len() as u64
    };
    let (session_logs, diagnostic_logs) = (listing("logs"), listing("insights"));
    // Each place is listed whole once in as many polls as it has blobs, whatever its history.
    let whole = (session_logs + diagnostic_logs) / HOURS;
    // Each hour: up to 48 hours' logs, and the names of the nine folders above a factory's.
    let hourly = 48 * diagnostic_logs / HOURS + 9 * poll / 2;
    let month = 31 * 24 * (60 * (poll + whole) + SYNCS * run + hourly);
    println!("bytes: {poll} a poll, {whole} a poll for whole listings, {run} a run, {hourly} an hour, {month} a month");
    assert!(month < 1_000_000_000, "{month}");
}

#[test]
fn with_no_diagnostic_log_new_and_growing_session_logs_are_found_by_the_names_of_their_folders() {
    let (home, azurite, front) = account_with_history(40);
    let dir = format!("http://127.0.0.1:{}/factory/logs", front.port);
    home.write(
        "blob.toml",
        format!("[[sync]]\nname = 'all'\ndir = '{dir}'\nsettle = '1s'\n[azure.factory]\nsas_file = 'sas'\npoll = '1s'"),
    );
    let mut agent = home.agent(&["--config.file=blob.toml"]);
    for rows in 1..=2 {
        azurite.upload(&session_log(77, 1000), (HEADER.to_owned() + &SKIP.repeat(rows)).as_bytes());
        agent.expect("rows_failed_total", rows as f64);
    }
    let is_whole = |request: &Request| {
        is_listing(request) && !request.target.contains("prefix=") && !request.target.contains("delimiter=")
    };
    assert_eq!(front.requests(is_whole).len(), 1);
}

/// The bytes of a month of listings for one activity with so many session logs, and the most minutes for which a new
/// log stays unseen. The clock is the test's own, and runs from one listing of the whole place to the next.
fn month_with_no_diagnostic_log(logs: u64) -> (u64, u64) {
    let (home, azurite, front) = account_with_history(0);
    (0..logs).for_each(|run| azurite.upload(&session_log(0, run), HEADER.as_bytes()));
    let dir = format!("http://127.0.0.1:{}/factory/logs/adf/copyactivity-logs/Copy 0", front.port);
    let config = format!("[[sync]]\nname = 'one'\ndir = '{dir}'\n[azure.factory]\nsas_file = 'sas'");
    let config = Config::load(&home.write("blob.toml", config)).unwrap();
    let (_source, mut finder) = source::connect(&config.sources()[0], Default::default());
    let start = Time::now();
    let mut found_in = |minute: u64| {
        let mut files = 0;
        let mut count = |finding| files += u64::from(matches!(finding, Finding::File(_)));
        finder.sweep(start + minute as u32 * MINUTE, &[], &mut count).unwrap();
        files
    };
    assert_eq!(found_in(0), logs);

    // The runs come as often as they have in a year of history, each just too late for a search.
    let (before, run_gap) = (front.state().bytes, 365 * 24 * 60 / logs);
    let (mut runs, mut written, mut longest_wait, mut minute) = (0, None, 0, 0);
    let searches = || front.requests(|request| request.target.contains("delimiter=")).len();
    while minute < logs + runs {
        minute += 1;
        let searches_before = searches();
        if found_in(minute) > 0 {
            longest_wait = longest_wait.max(minute - written.take().unwrap());
        }
        if searches() > searches_before && written.is_none() && minute >= runs * run_gap {
            azurite.upload(&session_log(0, logs + runs), HEADER.as_bytes());
            (runs, written) = (runs + 1, Some(minute));
        }
    }
    ((front.state().bytes - before) * 31 * 24 * 60 / minute, longest_wait)
}

/// With `BLOB_LOGS=8760` it prints the figures for hourly syncs, and then fails: they are over the gigabyte.
#[test]
fn with_no_diagnostic_log_ten_daily_syncs_with_a_year_of_history_download_less_than_a_gigabyte_a_month() {
    let (bytes, longest_wait) = month_with_no_diagnostic_log(setting("BLOB_LOGS", 365));
    println!("{} bytes a month; a new log is seen within {longest_wait} minutes", SYNCS * bytes);
    assert!((1..=60).contains(&longest_wait), "{longest_wait}");
    assert!(SYNCS * bytes < 1_000_000_000, "{bytes}");
}
