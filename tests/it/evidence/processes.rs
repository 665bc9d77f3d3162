//! One loader process is one run, with the right verdict the first time, whatever it does to its files on the way.

use std::fs;

use loadwatch::base::file::Writer;
use loadwatch::base::time::{HOUR, MINUTE, SECOND};
use loadwatch::demo::writer::{Action, Api, Failure, Job, Process, Results};

use super::logged;
use crate::rig::Rig;

const LIMIT: &str = "TotalRequests Limit exceeded.";
const ERROR_PAGE: &str = "Encountered HTML Content when looking for Envelope";

/// A process that has created its files, and is logging in.
fn start(rig: &Rig, job: &Job, name: &str) -> Process {
    let mut process = Process::launch(&job.at(rig.now), name, &rig.home.path("sdl.log")).unwrap();
    process.log_in().unwrap();
    process
}

fn pass_seconds(rig: &mut Rig, seconds: u32) {
    (0..seconds).for_each(|_| rig.tick());
}

/// Checks each sync's last outcome, and that no verdict was taken back and no run is left open.
#[track_caller]
fn assert_verdicts(rig: &mut Rig, outcomes: &[&str], reason: Option<&str>) {
    assert_eq!(rig.outcomes(), outcomes);
    assert!(reason.is_none_or(|reason| rig.value(&format!("last_breakdown_info reason={reason}")) == Some(1.0)));
    assert_eq!((rig.value("verdicts_revised_total"), rig.value("open_runs")), (Some(0.0), Some(0.0)));
}

#[test]
fn the_last_attempt_gives_the_outcome_under_any_names_of_files_and_job() {
    for case in 0..8 {
        let (is_fixed, name, recovers) = (case & 1 == 0, ["contacts", "other"][case >> 1 & 1], case & 4 == 0);
        let mut rig = logged();
        let job = if is_fixed { rig.job().fixed("contact") } else { rig.job() };
        let mut process = start(&rig, &job, name);
        for (rows, sleep) in [(400, 2), (0, 12)] {
            rig.tick();
            process.at(rig.now).begin(1000).unwrap().send(&Results::new(rows, 0)).unwrap();
            process.lose_attempt(ERROR_PAGE, sleep * SECOND).unwrap();
            pass_seconds(&mut rig, sleep);
            assert_eq!(rig.value("runs_total"), Some(0.0), "case {case}");
            rig.kill();
        }
        process.at(rig.now).begin(1000).unwrap();
        if recovers {
            process.send(&Results::new(1000, 0)).unwrap();
            process.complete().unwrap();
            pass_seconds(&mut rig, 3);
            assert_verdicts(&mut rig, &["contacts succeeded"], None);
            assert_eq!(rig.totals(), "1 runs, 1000 good, 0 bad", "case {case}");
        } else {
            process.fail("Job not open").unwrap();
            pass_seconds(&mut rig, 3);
            assert_verdicts(&mut rig, &["contacts interrupted"], Some("network"));
            assert_eq!((rig.value("runs_total"), rig.value("last_success_timestamp_seconds")), (Some(1.0), Some(0.0)));
        }
    }
}

#[test]
fn the_next_process_on_the_same_fixed_names_is_the_next_run() {
    let mut rig = logged();
    for looks in [0, 1, 0, 3] {
        let mut process = start(&rig, &rig.job().fixed("contact"), "contacts");
        process.begin(10).unwrap().send(&Results::new(9, 1)).unwrap();
        pass_seconds(&mut rig, looks);
        process.at(rig.now);
        process.complete().unwrap();
        rig.tick();
    }
    assert_eq!(rig.totals(), "4 runs, 36 good, 4 bad");
}

#[test]
fn bulk_2_is_judged_only_when_its_errors_have_come_with_or_without_a_log() {
    for case in 0..8 {
        let (is_fixed, api, has_log) = (case & 1 == 0, [Api::Bulk2, Api::Bulk2Early][case >> 1 & 1], case & 4 == 0);
        let mut rig = if has_log { logged() } else { Rig::watching("log = false") };
        let job = if is_fixed { rig.job().fixed("contact") } else { rig.job() }.api(api);
        let mut process = start(&rig, &job, "contacts");
        process.begin(20).unwrap().send(&Results::new(15, 5)).unwrap();
        process.run().unwrap().close_files().unwrap();
        rig.tick();
        process.at(rig.now).run().unwrap().download_successes().unwrap();
        rig.tick();
        rig.set_writer(Writer::Present);
        rig.wait(HOUR);
        assert_eq!(rig.value("runs_total"), Some(0.0), "case {case}");
        process.at(rig.now);
        process.complete().unwrap();
        rig.set_writer(Writer::Absent);
        rig.tick();
        assert_verdicts(&mut rig, &["contacts partial"], None);
        assert_eq!(rig.totals(), "1 runs, 15 good, 5 bad", "case {case}");
    }
}

#[test]
fn a_download_that_ends_in_the_middle_of_a_look_is_counted_whole_the_first_time() {
    for calls in 0..20 {
        let mut rig = Rig::watching("log = false");
        let error = rig.job().api(Api::Bulk2).load_all(&Results::new(15, 5)).unwrap().error;
        let (whole, now) = (fs::read_to_string(&error).unwrap(), rig.now);
        let write = move |text: &str| {
            fs::write(&error, text).unwrap();
            crate::support::set_mtime(&error, now);
        };
        write(&whole.split_inclusive('\n').take(3).collect::<String>());
        let mut calls_left = calls;
        rig.between_calls(move || {
            if calls_left == 0 {
                write(&whole);
            }
            calls_left -= 1;
            if calls_left < 0 { Writer::Absent } else { Writer::Present }
        });
        while rig.value("runs_total") == Some(0.0) && rig.now < now + MINUTE {
            rig.tick();
        }
        assert_eq!(rig.totals(), "1 runs, 15 good, 5 bad", "after {calls} calls");
    }
}

#[test]
fn a_download_beside_the_result_files_holds_their_verdict_and_is_no_run() {
    let mut rig = Rig::watching("");
    let mut run = rig.job().api(Api::Bulk2Early).start().unwrap();
    run.succeed(0..5).unwrap().close_files().unwrap().download_successes().unwrap();
    rig.write("temp030926080001000.csv", "\"sf__Id\",\"sf__Error\",\"A\"\n\"\",\"CONFLICT:a:--\",\"b\"\n");
    pass_seconds(&mut rig, 20);
    assert_eq!((rig.value("runs_total"), rig.value("open_runs")), (Some(0.0), Some(1.0)));
    fs::remove_file(rig.home.path("status/temp030926080001000.csv")).unwrap();
    rig.tick();
    assert_eq!(rig.totals(), "1 runs, 5 good, 0 bad");
}

#[test]
fn bulk_2_is_idle_with_nothing_to_send_and_interrupted_if_its_download_is_refused() {
    let mut rig = Rig::watching("");
    rig.job().api(Api::Bulk2).load(0, 0).unwrap();
    pass_seconds(&mut rig, 5);
    assert_verdicts(&mut rig, &["contacts idle"], None);
    let pair = rig.job().api(Api::Bulk2).load(0, 0).unwrap();
    let refusal = r#"[{"errorCode": "REQUEST_LIMIT_EXCEEDED", "message": "TotalRequests Limit exceeded."}]"#;
    rig.write(pair.success.file_name().unwrap().to_str().unwrap(), refusal);
    rig.tick();
    rig.wait(5 * MINUTE);
    assert_verdicts(&mut rig, &["contacts interrupted"], Some("limit"));
    assert_eq!(rig.value("unreadable_files"), Some(0.0));
}

#[test]
fn a_slow_login_is_an_open_run_whether_or_not_it_has_new_files() {
    for is_fixed in [false, true] {
        let mut rig = logged();
        let job = |rig: &Rig| if is_fixed { rig.job().fixed("contact") } else { rig.job() };
        job(&rig).load(1, 0).unwrap();
        rig.wait(MINUTE);
        let mut process = start(&rig, &job(&rig), "contacts");
        [SECOND, 10 * MINUTE].into_iter().for_each(|time| rig.wait(time));
        assert_eq!((rig.value("runs_total"), rig.value("open_runs")), (Some(1.0), Some(1.0)));
        process.at(rig.now).begin(5).unwrap().send(&Results::new(5, 0)).unwrap();
        process.complete().unwrap();
        rig.tick();
        assert_eq!((rig.totals().as_str(), rig.value("open_runs")), ("2 runs, 6 good, 0 bad", Some(0.0)));
    }
}

/// Only Linux tells a test whether a file is open.
#[cfg(target_os = "linux")]
#[test]
fn a_loader_that_is_killed_before_it_has_any_file_is_fatal_once_it_has_let_go_of_the_log() {
    let mut rig = logged();
    let process = start(&rig, &rig.job().action(Action::Extracted), "contacts");
    rig.tick();
    drop(process);
    // A child that another test is just starting has a copy of each of this program's handles.
    crate::support::until("the verdict", Some(1.0), || {
        rig.wait(20 * SECOND);
        rig.value("runs_total")
    });
    assert_verdicts(&mut rig, &["contacts fatal"], Some("unknown"));
}

#[test]
fn a_job_whose_end_is_lost_from_the_log_is_held_to_the_rows_that_it_announced() {
    for (rows, outcome) in [(400, "contacts interrupted"), (1000, "contacts succeeded")] {
        let mut rig = logged();
        let mut process = start(&rig, &rig.job(), "contacts");
        process.begin(1000).unwrap();
        rig.tick();
        fs::rename(rig.home.path("sdl.log"), rig.home.path("lost")).unwrap();
        rig.home.write("sdl.log", "");
        process.at(rig.now).send(&Results::new(rows, 0)).unwrap();
        if rows < 1000 { process.fail(LIMIT) } else { process.complete() }.unwrap();
        rig.tick();
        rig.wait(5 * MINUTE);
        assert_verdicts(&mut rig, &[outcome], None);
    }
}

#[test]
fn of_jobs_that_start_together_each_has_its_own_end() {
    let second = "[[sync]]\nname = \"accounts\"\ndir = \"status\"\nlog = \"sdl.log\"\nobject = \"Account\"";
    for fails_at_login in [true, false] {
        let mut rig = Rig::new(&format!("log = \"sdl.log\"\nobject = \"Contact\"\n{second}"));
        rig.home.write("sdl.log", "");
        rig.tick();
        let mut well = start(&rig, &rig.job(), "contacts");
        let mut sick = start(&rig, &rig.job().prefix("001"), "accounts");
        rig.tick();
        sick.at(rig.now);
        if fails_at_login {
            sick.fail_login().unwrap();
        } else {
            sick.begin(50).unwrap().send(&Results::new(20, 0)).unwrap();
            sick.fail(LIMIT).unwrap();
        }
        pass_seconds(&mut rig, 4);
        let verdict = if fails_at_login { "accounts fatal" } else { "accounts interrupted" };
        assert_eq!(rig.outcomes(), [verdict]);
        well.at(rig.now).begin(20).unwrap().send(&Results::new(20, 0)).unwrap();
        well.complete().unwrap();
        (0..3).for_each(|_| rig.wait(5 * MINUTE));
        assert_eq!(rig.outcomes(), [verdict, "contacts succeeded"]);
        assert_eq!(rig.value("runs_total"), Some(2.0));
    }
}

#[test]
fn a_job_of_another_folder_that_starts_in_the_same_instant_is_not_charged_to_this_one() {
    let mut rig = logged();
    let (mut own, mut other) = (start(&rig, &rig.job(), "one"), start(&rig, &rig.job_in("../elsewhere"), "two"));
    rig.tick();
    other.at(rig.now);
    other.fail_login().unwrap();
    pass_seconds(&mut rig, 20);
    own.at(rig.now).begin(20).unwrap().send(&Results::new(20, 0)).unwrap();
    own.complete().unwrap();
    rig.tick();
    assert_verdicts(&mut rig, &["contacts succeeded"], None);
    assert_eq!(rig.value("runs_total"), Some(1.0));
}

#[test]
fn an_export_is_one_run_whether_the_log_or_its_data_file_shows_it_or_both() {
    for settings in ["log = \"sdl.log\"", "output = \"out*.csv\"", "log = \"sdl.log\"\noutput = \"out*.csv\""] {
        let mut rig = Rig::watching(settings);
        for (rows, outcome) in [(300, "contacts succeeded"), (300, "contacts succeeded"), (0, "contacts idle")] {
            let mut process = start(&rig, &rig.job().action(Action::Extracted), "contacts");
            process.begin(rows).unwrap().export("out.csv", rows).unwrap();
            process.complete().unwrap();
            pass_seconds(&mut rig, 4);
            assert_verdicts(&mut rig, &[outcome], None);
        }
        assert_eq!(rig.totals(), "3 runs, 600 good, 0 bad", "{settings}");
    }
}

#[test]
fn a_load_that_ends_well_and_has_no_files_in_the_folder_is_no_success() {
    let mut rig = logged();
    let mut process = start(&rig, &rig.job_in("../elsewhere"), "contacts");
    process.begin(5).unwrap().send(&Results::new(5, 0)).unwrap();
    process.complete().unwrap();
    pass_seconds(&mut rig, 20);
    assert_eq!((rig.value("runs_total"), rig.value("open_runs")), (Some(0.0), Some(0.0)));
}

#[test]
fn a_code_that_the_log_has_stated_is_remembered_by_the_agent_and_for_the_commands() {
    let (mut rig, results, code) = (logged(), Results::new(5, 0).fail(5..8, Failure::RULE), Failure::RULE.code);
    let mut process = start(&rig, &rig.job(), "contacts");
    process.begin(8).unwrap().send(&results).unwrap();
    process.complete().unwrap();
    rig.tick();
    rig.kill();
    fs::remove_file(rig.home.path("sdl.log")).unwrap();
    rig.job().load_all(&results).unwrap();
    rig.tick();
    assert_eq!(rig.value(&format!("row_errors_total code={code}")), Some(6.0));
    assert_eq!(rig.home.json(&["scan", "--config.file=loadwatch.toml"])["runs"][1]["errors"][code], 3);
    assert!(
        rig.home.expect(0, &["errors", "--config.file=loadwatch.toml", "--since=2026-03-01"]).stdout.contains(code)
    );
}

#[test]
fn results_are_held_against_the_input_as_it_was_when_the_run_began() {
    let mut rig = Rig::watching("input = \"in.csv\"");
    let write_input = |rig: &Rig, rows| rig.job_in("..").input("in.csv", 0..rows).unwrap();
    // What becomes of the input while the run is open, and the outcome of 400 results for its 1000 rows.
    for (change, outcome) in [("none", "interrupted"), ("removed", "interrupted"), ("replaced", "succeeded")] {
        let input = write_input(&rig, 1000);
        rig.tick();
        let mut run = rig.job().start().unwrap();
        rig.tick();
        match change {
            "removed" => fs::remove_file(input).unwrap(),
            "replaced" => drop(write_input(&rig, 2000)),
            _ => {}
        }
        run.at(rig.now).succeed(0..400).unwrap();
        run.close().unwrap();
        rig.tick();
        rig.wait(2 * MINUTE);
        assert_verdicts(&mut rig, &[&format!("contacts {outcome}")], None);
    }
    rig.job().load(1990, 10).unwrap();
    rig.tick();
    assert_verdicts(&mut rig, &["contacts partial"], None);
}

#[test]
fn a_run_without_the_inputs_first_record_has_loaded_another_file() {
    let first_failed = Results::default().fail(0..1, Failure::BAD_EMAIL).succeed(1..400);
    for (key, results, outcome) in [
        ("key = \"ext_id\"", Results::default().succeed(700..708), "succeeded"),
        ("key = \"ext_id\"", Results::default().succeed(5000..5008), "succeeded"),
        ("key = \"ext_id\"", Results::default().succeed(0..400), "interrupted"),
        ("key = \"ext_id\"", first_failed, "interrupted"),
        ("key = \"no_such_column\"", Results::default().succeed(700..708), "interrupted"),
        ("", Results::default().succeed(700..708), "interrupted"),
    ] {
        let mut rig = Rig::watching(&format!("input = \"in.csv\"\n{key}"));
        rig.job_in("..").input("in.csv", 0..1000).unwrap();
        rig.tick();
        rig.job().load_all(&results).unwrap();
        rig.tick();
        rig.wait(2 * MINUTE);
        assert_verdicts(&mut rig, &[&format!("contacts {outcome}")], None);
    }
}

#[test]
fn a_first_look_learns_a_jobs_name_from_its_good_run_and_so_sees_its_later_failure() {
    let mut rig = Rig::new("log = \"sdl.log\"");
    let mut process = start(&rig, &rig.job().fixed("contact"), "nightly");
    process.begin(5).unwrap().send(&Results::new(5, 0)).unwrap();
    process.complete().unwrap();
    rig.now = rig.now + HOUR;
    start(&rig, &rig.job().fixed("contact"), "nightly").fail_login().unwrap();
    rig.wait(HOUR);
    assert_verdicts(&mut rig, &["contacts fatal"], Some("login"));
}
