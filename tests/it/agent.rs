//! The agent as a process: its start, its stop, its folders and its configuration.

use std::fs;

use loadwatch::metrics::{Kind, catalogue};

use crate::support::{Home, until};

#[test]
fn totals_are_exact_after_kills_at_random_moments() {
    let (home, mut dice) = (Home::new(), fastrand::Rng::with_seed(1));
    let mut agent = home.agent(&["status"]);
    let (mut good, mut bad) = (0, 0);
    for _ in 0..12 {
        let (rows, errors) = (dice.u64(..2000), dice.u64(1..300));
        let mut run = home.job().start().unwrap();
        run.open().unwrap().succeed(0..rows).unwrap().fail(0..errors, "entity is deleted").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(dice.u64(..60)));
        run.close().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(dice.u64(..30)));
        agent.server.restart();
        (good, bad) = (good + rows, bad + errors);
    }
    agent.expect("runs_total", 12.0);
    assert_eq!(
        (agent.value("rows_succeeded_total"), agent.value("rows_failed_total")),
        (Some(good as f64), Some(bad as f64))
    );
}

#[test]
fn a_folder_that_is_missing_is_down_and_not_empty_and_is_read_when_it_returns() {
    let home = Home::new();
    fs::remove_dir(home.status()).unwrap();
    let mut agent = home.agent(&[home.config("")]);
    agent.expect("source_error_info reason=missing", 1.0);
    assert_eq!((agent.value("source_up"), agent.value("runs_total")), (Some(0.0), None));
    home.job().load(5, 0).unwrap();
    agent.expect("rows_succeeded_total", 5.0);
    agent.expect("source_up", 1.0);
    home.job().load(3, 2).unwrap();
    until("the bad run in the log", true, || agent.server.log().contains("outcome=partial succeeded=3 failed=2"));
}

#[test]
fn a_second_agent_on_one_state_directory_is_refused() {
    let home = Home::new();
    let _first = home.agent(&["status"]);
    assert!(
        home.expect(2, &["run", "status", "--web.listen-address=127.0.0.1:0"])
            .stderr
            .contains("another agent is using")
    );
}

#[test]
fn a_ledger_that_is_damaged_or_newer_is_refused_and_left_as_it_is() {
    let home = Home::new();
    let ledger = home.path("state/ledger.sqlite");
    drop(loadwatch::ledger::StateDir::new(&home.path("state")).ledger().unwrap());
    let good = fs::read(&ledger).unwrap();
    // The format's version is the four bytes at offset 60.
    let newer = [&good[..63], &[99], &good[64..]].concat();
    let scrambled = [&good[..200], &vec![0x5A; good.len() - 200]].concat();
    for (bytes, wanted) in [(newer, "from a newer release"), (scrambled, "is damaged"), (vec![7; 5000], "is damaged")] {
        fs::write(&ledger, &bytes).unwrap();
        let error = home.expect(2, &["run", "status", "--web.listen-address=127.0.0.1:0"]).stderr;
        assert!(error.contains(wanted) && fs::read(&ledger).unwrap() == bytes, "{error}");
    }
}

#[test]
fn a_changed_configuration_is_taken_and_a_bad_one_is_not() {
    let home = Home::new();
    home.job().load(5, 0).unwrap();
    let mut agent = home.agent(&[home.config("")]);
    home.config("max_failed_ratio = 0.5\n[[sync]]\nname = \"other\"\ndir = \"other\"");
    agent.expect("max_failed_ratio sync=contacts", 0.5);
    agent.expect("source_up sync=other", 0.0);
    home.config("max_failed_ratio = \"half\"");
    agent.expect("config_last_reload_successful", 0.0);
    home.job().load(1, 0).unwrap();
    agent.expect("rows_succeeded_total", 6.0);
    assert_eq!(agent.value("max_failed_ratio sync=contacts"), Some(0.5));
    until("the log names the line", true, || agent.server.log().contains("loadwatch.toml:4"));
}

#[cfg(unix)]
#[test]
fn sighup_reloads_and_sigterm_stops_it_cleanly() {
    use std::os::unix::fs::PermissionsExt;

    let home = Home::new();
    let mut agent = home.agent(&[home.config(""), "--log.format=json"]);
    let id = agent.server.child.id().to_string();
    let send = |signal| {
        assert!(
            crate::support::process::spawn(std::process::Command::new("sh").args(["-c", "kill $0 $1", signal, &id]))
                .wait()
                .unwrap()
                .success()
        )
    };
    send("-HUP");
    until("the reload", true, || agent.server.log().contains("has been reloaded"));
    send("-TERM");
    assert_eq!(agent.server.child.wait().unwrap().code(), Some(0));
    assert!(agent.server.log().lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
    let mode = |path| fs::metadata(home.path(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("state"), mode("state/ledger.sqlite")), (0o700, 0o600));
}

#[cfg(target_os = "linux")]
#[test]
fn a_loader_that_really_holds_its_empty_files_is_not_fatal_until_it_dies() {
    let home = Home::new();
    let mut agent = home.agent(&["status", "--settle=0s"]);
    let mut slow = loadwatch::demo::writer::Job::new(home.path("outside")).start().unwrap();
    slow.open().unwrap();
    fs::rename(home.path("outside"), home.path("status/inside")).unwrap();
    agent.expect("open_runs", 1.0);
    let scanned = agent.value("last_scan_timestamp_seconds").unwrap();
    until("a later scan", true, || agent.value("last_scan_timestamp_seconds").unwrap() > scanned + 1.0);
    assert_eq!(agent.value("runs_total"), Some(0.0));
    slow.kill();
    agent.expect("runs_total outcome=fatal", 1.0);
}

/// `UPDATE_DOCS=1 cargo test` rewrites the tables.
#[test]
fn the_manual_lists_the_catalogue() {
    const MARK: &str = "<!-- The rest is made from the catalogue: UPDATE_DOCS=1 cargo test -->\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/metrics.md");
    let page = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let mut wanted = page.split(MARK).next().unwrap().to_owned() + MARK;
    for (subject, metrics) in catalogue::SUBJECTS {
        wanted += &format!("\n## {subject}\n\n| Metric | Labels | Meaning |\n|---|---|---|\n");
        for metric in *metrics {
            assert_eq!(metric.kind == Kind::Counter, metric.name.ends_with("_total"), "{}", metric.name);
            wanted += &format!("| `{}` | {} | {} |\n", metric.name, metric.labels.join(", "), metric.help);
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, &wanted).unwrap();
    } else {
        assert!(page == wanted, "docs/metrics.md is out of date: run UPDATE_DOCS=1 cargo test");
    }
}
