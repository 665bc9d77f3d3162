//! `retry` writes a row only if it can show that this is the row's latest result and the input's own values.

use std::fs;
use std::path::Path;

use encoding_rs::{Encoding, SHIFT_JIS, WINDOWS_1250, WINDOWS_1252};
use loadwatch::archive::write_zip;
use loadwatch::base::time::{DAY, HOUR, MINUTE, SECOND, Time};
use loadwatch::demo::writer::{Action, Api, Failure, Job, Pair, id};

use super::retry::{first_cells, lines, narrow, retry, syncs};
use super::{assert_says, keys, load, load_cells};
use crate::rig::Rig;
use crate::support::{Done, Home, ago, set_mtime};

fn rows(done: &Done) -> Vec<String> {
    lines(done).split_off(1)
}

/// The sum of the rows that it says it wrote and left out.
fn accounted(done: &Done) -> usize {
    let left_out = done.stderr.lines().skip_while(|line| *line != "Left out:").filter(|line| line.starts_with("  "));
    let count = |line: &str| line.split_whitespace().next().unwrap().parse::<usize>().unwrap();
    done.stderr.lines().take(1).chain(left_out).map(count).sum()
}

/// Changes a file's bytes, and keeps its time.
fn rewrite(path: &Path, change: impl Fn(&str) -> Vec<u8>) {
    let time = Time::from(path.metadata().unwrap().modified().unwrap());
    fs::write(path, change(&fs::read_to_string(path).unwrap())).unwrap();
    set_mtime(path, time);
}

fn encode(pair: &Pair, charset: &'static Encoding) {
    [&pair.success, &pair.error].iter().for_each(|path| rewrite(path, |text| charset.encode(text).0.into()));
}

/// Lets an agent count what the folder holds.
fn count(home: &Home) {
    drop(home.agent(&["status"]));
}

/// A run in which `a` and `b` fail, and a later one in which `a` loads and `c` fails.
fn two_runs(job: &Job) -> [Pair; 2] {
    [load_cells(job, 5, &["z,z"], &["a,Before", "b,Bo"]), load_cells(job, 4, &["a,After"], &["c,Cy"])]
}

#[test]
fn a_key_is_the_same_key_in_any_charset() {
    for (charset, key) in [(WINDOWS_1252, "Þórsberg"), (WINDOWS_1250, "Dvořák"), (SHIFT_JIS, "見本")] {
        for is_legacy in [[true, true], [true, false], [false, true]] {
            let home = Home::new();
            let first = load_cells(&narrow(&home), 2, &[], &[&format!("{key},Before"), "b,Bo"]);
            let others = if charset == WINDOWS_1252 { "k2,São Paulo e Málaga" } else { "k2,x" };
            let second = load_cells(&narrow(&home), 1, &[others, &format!("{key},After")], &[]);
            [first, second].iter().zip(is_legacy).filter(|(_, is)| *is).for_each(|(pair, _)| encode(pair, charset));
            let done = retry(&home, 0, &[]);
            assert_eq!(rows(&done), ["b,Bo"], "{key} {is_legacy:?}");
            assert_says(&done.stderr, "1 row: a later run loaded other values");
        }
    }
}

#[test]
fn no_row_comes_from_a_file_that_was_saved_again() {
    let saves: [fn(&Home, &Path); 4] = [
        |_, path| rewrite(path, |text| text.replace('"', "").replace("00123", "123").into()),
        |_, path| rewrite(path, |text| text.replace("\"00123\"", "123").into()),
        |_, path| {
            rewrite(path, |text| text.replace("00123", "123").into());
            set_mtime(path, ago(10 * MINUTE));
        },
        |home, path| {
            count(home);
            rewrite(path, |text| text.replace("00123", "123").into());
        },
    ];
    for (n, save) in saves.iter().enumerate() {
        let home = Home::new();
        load_cells(&narrow(&home), 4, &["z,z"], &["00123,Oldest"]);
        let saved = load_cells(&narrow(&home), 3, &["z,z"], &["00123,Before", "b,Bo"]);
        load_cells(&narrow(&home), 2, &["z,z"], &["c,Cy"]);
        save(&home, &saved.error);
        let done = retry(&home, 0, &[]);
        assert_eq!((rows(&done), accounted(&done)), (vec!["c,Cy".into()], 4), "{n}: {}", done.stderr);
        assert_says(&done.stderr, "has been saved again since the loader wrote it");
    }
}

#[test]
fn a_success_file_that_was_saved_again_may_hide_a_key() {
    for (from, to) in [("\"", ""), ("\"00123\"", "123")] {
        let home = Home::new();
        load_cells(&narrow(&home), 3, &["z,z"], &["00123,Before"]);
        let later = load_cells(&narrow(&home), 2, &["00123,After"], &["c,Cy"]);
        rewrite(&later.success, |text| text.replace(from, to).replace("00123", "123").into());
        assert_eq!(rows(&retry(&home, 0, &[])), ["c,Cy"]);
    }
}

#[test]
fn a_persons_copy_of_an_error_file_is_no_newer_result() {
    let copies: [fn(String) -> String; 2] = [|text| text, |text| text.replace('"', "")];
    for copy in copies {
        let home = Home::new();
        let [first, _] = two_runs(&narrow(&home));
        home.write("status/errors.csv", copy(fs::read_to_string(first.error).unwrap()));
        assert_eq!(rows(&retry(&home, 0, &[])), ["b,Bo", "c,Cy"]);
    }
    // The run that it was copied from is gone, and the row loaded before the 7 days began.
    let home = Home::new();
    load_cells(&narrow(&home), 24 * 9, &["a,After"], &[]);
    home.write("status/errors.csv", "\"EXT_ID\",\"NAME\",\"ERROR\"\n\"a\",\"Before\",\"x\"\n\"b\",\"Bo\",\"x\"\n");
    assert_eq!(rows(&retry(&home, 0, &[])), ["b,Bo"]);
}

#[test]
fn a_folder_that_has_lost_its_times_gives_only_what_its_names_show() {
    for days in [0, 4] {
        let home = Home::new();
        let job = narrow(&home);
        let newest_first = [
            load_cells(&job, 24 * days + 2, &["a,After"], &["b,Bo"]),
            load_cells(&job, 24 * days + 3, &["z,z"], &["a,Before", "b,Bo"]),
            load_cells(&job, 24 * (days + 2) + 3, &["b,Old"], &[]),
        ];
        for (n, pair) in (0..).zip(&newest_first[..if days == 0 { 2 } else { 3 }]) {
            [&pair.success, &pair.error].iter().for_each(|path| set_mtime(path, ago(10 * MINUTE) + n * SECOND));
        }
        let done = retry(&home, 0, &[]);
        assert_eq!((rows(&done), accounted(&done)), (vec!["b,Bo".into()], 3), "{}", done.stderr);
    }
}

#[test]
fn runs_that_overlap_have_no_order() {
    let home = Home::new();
    load_cells(&narrow(&home).lasting(2 * HOUR), 1, &["z,z"], &["a,Before", "b,Before", "c,Cy", "d,Di"]);
    load_cells(&narrow(&home), 2, &["a,After"], &["b,After", "c,Cy"]);
    let done = retry(&home, 0, &[]);
    assert_eq!((rows(&done), accounted(&done)), (vec!["c,Cy".into(), "d,Di".into()], 6));
    assert_says(&done.stderr, "3 rows: the same key has another result");
}

/// The rows that `retry` writes, with the rig's ledger as a witness.
fn rows_with_ledger(rig: &Rig) -> Vec<String> {
    let command = ["retry", "--config.file=loadwatch.toml", "--sync=contacts", "--key=EXT_ID", "--since=2026-01-01"];
    rows(&rig.home.expect(0, &command))
}

#[test]
fn a_run_that_was_seen_to_begin_in_the_morning_did_not_begin_in_the_evening() {
    let mut rig = Rig::watching("");
    let mut slow = rig.job().columns(&["EXT_ID", "NAME"]).start().unwrap();
    rig.wait(3 * MINUTE);
    let mut quick = rig.job().columns(&["EXT_ID", "NAME"]).start().unwrap();
    quick.succeed_row(&["a", "After"]).unwrap();
    quick.close().unwrap();
    rig.now = rig.now + 15 * HOUR;
    for row in [["a", "Before"], ["b", "Bo"]] {
        slow.at(rig.now).fail_row(&row, Failure::MISSING_NAME).unwrap();
    }
    slow.close().unwrap();
    rig.tick();
    assert_eq!(rows_with_ledger(&rig), ["b,Bo"]);
}

#[test]
fn a_renamed_run_still_shows_that_it_may_have_overwritten_another() {
    let mut rig = Rig::watching("[archive]");
    let load = |rig: &mut Rig, good: [&str; 2], bad: [&str; 2]| {
        rig.now = rig.now + HOUR;
        let mut run = rig.job().columns(&["EXT_ID", "NAME"]).fixed("contact").start().unwrap();
        run.succeed_row(&good).unwrap().fail_row(&bad, Failure::MISSING_NAME).unwrap();
        run.close().unwrap()
    };
    load(&mut rig, ["z", "Zoe"], ["a", "Before"]);
    rig.tick();
    assert_eq!(rig.archive(&|_| Ok(())).copied, 2);
    load(&mut rig, ["a", "After"], ["b", "Bo"]);
    let last = load(&mut rig, ["y", "Yan"], ["c", "Cy"]);
    rig.tick();
    for file in [last.success, last.error] {
        fs::rename(&file, file.with_file_name(format!("old_{}", file.file_name().unwrap().display()))).unwrap();
    }
    assert!(!rows_with_ledger(&rig).contains(&"a,Before".into()));
}

#[test]
fn a_later_run_that_lacks_a_file_holds_back_the_rows_before_it() {
    for (has_failures, is_success) in [(true, true), (false, true), (true, false), (false, false)] {
        let home = Home::new();
        load_cells(&narrow(&home), 5, &["z,z"], &["a,Before"]);
        let later = load_cells(&narrow(&home), 4, &["y,y"], if has_failures { &["a,After"] } else { &[] });
        load_cells(&narrow(&home), 3, &["z,z"], &["c,Cy"]);
        fs::remove_file(if is_success { later.success } else { later.error }).unwrap();
        let done = retry(&home, 0, &[]);
        if has_failures && is_success {
            assert_eq!(rows(&done), ["a,After", "c,Cy"]);
            continue;
        }
        assert_eq!(rows(&done), ["c,Cy"]);
        assert_says(&done.stderr, "1 row: may have been sent again: not all the files of a later run are here");
        assert_eq!(rows(&retry(&home, 0, &["--ignore-gaps"])), ["a,Before", "c,Cy"]);
    }
}

#[test]
fn the_ledger_shows_a_run_whose_files_are_gone_and_that_a_deleted_file_was_empty() {
    let home = Home::new();
    load_cells(&narrow(&home), 5, &["z,z"], &["a,Before"]);
    let later = load_cells(&narrow(&home), 4, &["y,y"], &[]);
    count(&home);
    fs::remove_file(later.error).unwrap();
    assert_eq!(rows(&retry(&home, 0, &[])), ["a,Before"]);
    fs::remove_file(later.success).unwrap();
    assert_eq!(rows(&retry(&home, 0, &[])), [""; 0]);
}

#[test]
fn a_later_run_that_was_killed_may_have_loaded_any_row() {
    let home = Home::new();
    load(&home.job(), 5, &[0], &[499]);
    let mut run = home.job().at(ago(4 * HOUR)).start().unwrap();
    run.succeed(0..500).unwrap();
    run.kill();
    assert_says(&retry(&home, 0, &[]).stderr, "1 row: may have been sent again: a later run stopped early");
}

#[test]
fn fixed_names_hide_a_run_unless_the_agent_was_watching() {
    let home = Home::new();
    let (config, job) = (home.config("key = \"EXT_ID\"\n[archive]"), narrow(&home).fixed(""));
    let run = |job: &Job, good: &str, bad: &str| {
        let mut run = job.start().unwrap();
        run.succeed_row(&[good, "x"]).unwrap().fail_row(&[bad, "x"], Failure::LOCKED).unwrap();
        run.close().unwrap();
    };
    let failing = || first_cells(&home.expect(0, &["retry", config]));
    fs::create_dir(home.path("status/Archive")).unwrap();
    let agent = home.agent(&[config]);
    for (n, key) in (1..).zip(["a", "b"]) {
        run(&job, "z", key);
        crate::support::until("the archived runs", n, || home.scan(&[config, "status/Archive"]).len());
    }
    assert_eq!(failing(), ["a", "b"]);
    drop(agent);
    run(&job, "a", "c");
    run(&job, "y", "d");
    assert_eq!(failing(), ["d"]);
    drop(home.agent(&[config]));
    assert_eq!(failing(), ["d"]);
}

#[test]
fn a_named_file_is_held_against_the_other_runs_of_its_folder() {
    let home = Home::new();
    let [first, _] = two_runs(&narrow(&home));
    let done = home.expect(0, &["retry", "--key=EXT_ID", &first.error.to_string_lossy()]);
    assert_eq!((rows(&done), accounted(&done)), (vec!["b,Bo".into()], 2));
}

#[test]
fn a_key_column_that_was_renamed_hides_no_success() {
    let home = Home::new();
    load_cells(&narrow(&home), 5, &["z,z"], &["a,Before"]);
    load_cells(&home.job().columns(&["NUMBER", "NAME"]), 4, &["a,After"], &[]);
    assert_eq!(syncs(&retry(&home, 2, &[])), ["--sync=status", "--sync=status-number"]);
    for flags in [&["--sync=status"][..], &["--sync=status", "--sync=status-number"]] {
        assert_eq!(rows(&retry(&home, 0, flags)), [""; 0]);
        assert_eq!(rows(&retry(&home, 0, &[flags, &["--ignore-gaps"]].concat())), ["a,Before"]);
    }
    let aliased = retry(&home, 0, &["--sync=status", "--key.alias=NUMBER"]);
    assert_says(&aliased.stderr, "1 row: a later run of status-number loaded the same key");
}

#[test]
fn a_success_in_a_found_sync_holds_back_a_row_of_a_job_that_never_loaded_any() {
    let home = Home::new();
    load_cells(&narrow(&home), 5, &[], &["a,Before", "b,Bo"]);
    load_cells(&home.job().columns(&["EXT_ID", "NAME", "CITY", "ZIP", "PHONE"]), 4, &["a,After,Ulm,1,2"], &[]);
    let written = syncs(&retry(&home, 2, &[])).into_iter().flat_map(|sync| rows(&retry(&home, 0, &[&sync])));
    assert_eq!(Vec::from_iter(written), ["b,Bo"]);
}

#[test]
fn files_with_an_earlier_date_and_a_later_time_are_not_taken_for_the_latest() {
    for [first, second] in [["a_@_20260131.csv", "a_@_20260201.csv"], ["a_@_2026-03-20.csv", "a_@_2026-03-21.csv"]] {
        for (hours, reason) in [(72, "1 row: a later run loaded other values"), (24, "nothing shows which came last")] {
            let home = Home::new();
            let job = |name: &str| narrow(&home).named(&name.replace('@', "success"), &name.replace('@', "error"));
            load_cells(&job(first), hours, &["z,z"], &["a,Before", "b,Bo"]);
            load_cells(&job(second), 48, &["a,After"], &[]);
            let done = retry(&home, 0, &[]);
            assert_eq!(rows(&done), ["b,Bo"], "{first} {hours}");
            assert_says(&done.stderr, reason);
        }
    }
}

#[test]
fn a_column_that_the_loader_blanked_is_taken_from_the_source() {
    let home = Home::new();
    let job = home.job().columns(&["EXT_ID", "Status", "NAME"]);
    load_cells(&job, 2, &["z,Item Created,z"], &["a,,Ada", "b,,Bo", "c,,Cy"]);
    load_cells(&job, 1, &["c,Item Created,Cy"], &[]);
    let blanked = retry(&home, 0, &[]);
    assert_eq!(rows(&blanked), [""; 0]);
    assert_says(&blanked.stderr, "2 rows: the loader has written over their `Status` column");
    home.write("in.csv", "EXT_ID,Status,NAME\nz,New,z\na,Working,Ada\nb,New,Changed\nc,New,Cy\n");
    let filled = retry(&home, 0, &["--source=in.csv"]);
    assert_eq!((rows(&filled), accounted(&filled)), (vec!["a,Working,Ada".into()], 3));

    let home = Home::new();
    load_cells(&home.job().api(Api::Bulk2).columns(&["EXT_ID", "Status"]), 1, &[], &["a,"]);
    assert_eq!(rows(&retry(&home, 0, &[])), ["a,"]);
}

#[test]
fn a_delete_file_has_the_ids_of_one_object() {
    let home = Home::new();
    let job = home.job().columns(&["Id"]).action(Action::Deleted).prefix("00T");
    let (tasks, leads) = ([1, 2].map(|n| id("00T", n)), [1, 2].map(|n| id("00Q", n)));
    let retry = |code, flags: &[&str]| home.expect(code, &[&["retry", "status", "--key=Id"], flags].concat());
    load_cells(&job, 3, &[&tasks[0]], &[]);
    load_cells(&job, 2, &[], &[&leads[0], &leads[1]]);
    let refusal = retry(2, &[]);
    let sync_of = |object: &str, refusal: &Done| {
        let mut choices = refusal.stderr.lines().filter(|line| line.contains("--sync \""));
        syncs(refusal).remove(choices.position(|line| line.contains(&format!("(object {object},"))).unwrap())
    };
    assert_eq!(rows(&retry(0, &[&sync_of("Lead", &refusal)])), leads);
    load_cells(&job, 1, &[&tasks[0]], &[&tasks[1], &id("00Q", 3)]);
    assert_eq!(rows(&retry(0, &[&sync_of("Task", &retry(2, &[]))])), [&tasks[1][..]]);
}

#[test]
fn a_run_in_which_all_failed_is_not_given_to_one_of_two_jobs_by_guess() {
    let home = Home::new();
    load(&home.job().prefix("001"), 3, &[1], &[]);
    load(&home.job(), 2, &[1], &[]);
    load(&home.job(), 1, &[], &[2]);
    let answers = ["status", "status-Account", "status-Contact"]
        .map(|sync| home.run(&["retry", "status", "--key=EXT_ID", "--sync", sync]));
    assert!(answers.iter().all(|done| !done.stdout.contains(&keys(&[2])[0])));
    assert!(answers.iter().any(|done| done.stderr.contains("several jobs here have its columns")));
}

#[test]
fn loaded_since_is_said_only_of_a_row_that_loaded() {
    let home = Home::new();
    home.write("status/Price_insert_target.csv", "EXT_ID,BOOK,Errors,Id\np,one,bad,\np,two,,01u000000000001AAA\n");
    let done = retry(&home, 0, &[]);
    assert_says(&done.stderr, "1 row: the same key also loaded in the same run, with other values");
    assert!(!done.stderr.contains("loaded since"));
}

#[test]
fn rows_in_files_that_were_not_read_are_given_no_count() {
    let home = Home::new();
    for n in 0..1010 {
        narrow(&home).at(ago(9 * DAY + n * MINUTE)).load(1, 1).unwrap();
    }
    assert_says(&retry(&home, 0, &[]).stderr, "too old: any failed rows from before");
}

#[test]
fn an_ordinary_folder_gives_all_its_failing_rows_at_any_time_of_day() {
    let home = Home::new();
    let job = home.job().lasting(20 * MINUTE);
    for hours in 1..40 {
        match hours % 10 {
            3 => drop(job.at(ago(hours * HOUR)).die().unwrap()),
            5 => drop(load(&job, hours, &[], &[])),
            _ => drop(load(&job, hours, &[u64::from(hours) - 1], &[u64::from(hours)])),
        }
    }
    home.job().columns(&["OTHER_KEY", "AMOUNT"]).prefix("001").fixed("account").at(ago(HOUR / 2)).load(2, 1).unwrap();
    let wanted = keys(&Vec::from_iter((1..40).rev().filter(|hours| ![3, 5].contains(&(hours % 10)))));
    assert_eq!(first_cells(&retry(&home, 0, &["--sync=status"])), wanted);
    count(&home);
    assert_eq!(first_cells(&retry(&home, 0, &["--sync=status"])), wanted);
}

/// Moves a pair into `status/mail.zip`.
fn zip_up(home: &Home, pair: &Pair, password: Option<&str>) {
    let entries = [&pair.success, &pair.error].map(|path| {
        let (name, bytes) = (path.file_name().unwrap().to_string_lossy().into_owned(), fs::read(path).unwrap());
        let time = Time::from(path.metadata().unwrap().modified().unwrap());
        fs::remove_file(path).unwrap();
        (name, time, move |out: &mut dyn std::io::Write| out.write_all(&bytes))
    });
    write_zip(fs::File::create(home.path("status/mail.zip")).unwrap(), password, entries).unwrap();
}

#[test]
fn a_later_run_holds_rows_back_wherever_someone_has_put_its_files() {
    let rename = |pair: &Pair, ending: &str| {
        for path in [&pair.success, &pair.error] {
            fs::rename(path, path.to_string_lossy().replace(".csv", ending)).unwrap();
        }
    };
    for way in [" (2).csv", ".txt", " - Copy.csv", "zip", "locked zip"] {
        for job in [narrow, |home: &Home| narrow(home).fixed("x")] {
            let home = Home::new();
            let later = load_cells(&job(&home), 1, &["a,mended"], &[]);
            match way {
                "zip" => zip_up(&home, &later, None),
                "locked zip" => zip_up(&home, &later, Some("a password")),
                ending => rename(&later, ending),
            }
            load_cells(&job(&home), 2, &["z,z"], &["a,stale"]);
            let done = retry(&home, 0, &[]);
            assert_eq!((rows(&done), accounted(&done)), (vec![], 1), "{way}: {}", done.stderr);
            assert_says(&done.stderr, if way == " (2).csv" { "other values" } else { "is not counted" });
        }
    }
}

#[test]
fn a_copy_an_earlier_run_and_another_jobs_run_hold_nothing_back_under_any_name() {
    let home = Home::new();
    zip_up(&home, &load_cells(&narrow(&home), 3, &["a,earlier"], &[]), None);
    let own = load_cells(&narrow(&home), 2, &["z,z"], &["a,latest"]);
    home.write("status/kept.txt", fs::read(&own.success).unwrap());
    home.write("status/checked.txt", fs::read_to_string(&own.success).unwrap().replace('"', ""));
    let other = load_cells(&home.job().columns(&["ACCOUNT_NO"]).prefix("001"), 1, &["a"], &[]);
    fs::rename(other.success, home.path("status/accounts.txt")).unwrap();
    fs::remove_file(other.error).unwrap();
    assert_eq!(rows(&retry(&home, 0, &[])), ["a,latest"]);
}

#[test]
fn a_result_file_that_is_named_may_be_of_any_age() {
    let home = Home::new();
    let old = load_cells(&narrow(&home), 30 * 24, &[], &["a,Ada", "b,Bo"]);
    let command = ["retry", old.error.to_str().unwrap()];
    assert_eq!(rows(&home.expect(0, &command)), ["a,Ada", "b,Bo"]);
    load_cells(&narrow(&home), 20 * 24, &["a,Ada"], &[]);
    assert_eq!(rows(&home.expect(0, &[&command[..], &["--key=ext_id"]].concat())), ["b,Bo"]);
}
