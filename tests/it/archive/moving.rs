//! What is archived, and where it goes.

use std::fs;
use std::io::{ErrorKind, Read};

use loadwatch::archive::day_zips;
use loadwatch::base::file::Range;
use loadwatch::base::time::{DAY, HOUR, MINUTE};
use loadwatch::demo::writer::data_factory::Activity;
use loadwatch::demo::writer::{Results, bulk, datastage};
use loadwatch::results::RunFiles;

use super::archiver::{Archiver, archived, assert_same, at, live, zip_names};
use super::pack;
use crate::support::{Home, ago, set_mtime};

#[test]
fn a_dry_run_lists_what_a_pass_then_does_and_scan_sees_no_difference() {
    let home = Home::new();
    home.job().at(ago(2 * DAY)).load(30_000, 7).unwrap();
    loadwatch::demo::writer::Job::new(home.path("status/März")).at(ago(3 * DAY)).die().unwrap();
    let moving = live(&home);
    home.job().at(ago(MINUTE)).load(1, 0).unwrap();
    home.write("status/success010126010101001.csv", "not,a,result\n");
    pack(&home.path("status/Archive/LOGS-200101.zip"), None, &[]);
    set_mtime(&home.path("status/Archive/LOGS-200101.zip"), ago(100 * DAY));
    let (config, before) = (home.config("[archive]\nkeep = \"90d\""), live(&home));
    let runs = || {
        let mut runs = home.json(&["scan", config])["runs"].take();
        runs.as_array_mut().unwrap().iter_mut().for_each(|run| _ = run["files"].take());
        runs
    };
    let scanned = runs();

    let by_day = home.expect(0, &["archive", config, "--dry-run"]).stdout;
    let days = by_day.lines().filter(|line| line.starts_with("  20"));
    assert_eq!(days.map(|line| line.split_whitespace().nth(1).unwrap().parse::<u32>().unwrap()).sum::<u32>(), 4);
    assert!(!by_day.contains(".csv") && by_day.contains("Would move 4 files"), "{by_day}");
    let dry = home.expect(0, &["archive", config, "--dry-run", "--list-files"]).stdout;
    assert!(moving.iter().all(|(path, _)| dry.contains(&format!("would move {path} to LOGS-"))), "{dry}");
    assert!(dry.contains("would prune LOGS-200101.zip") && dry.contains("Would move 4 files"), "{dry}");
    assert_same(&live(&home), &before);
    assert_eq!(fs::read_dir(home.path("status/Archive")).unwrap().count(), 1);

    let done = home.expect(0, &["archive", config]).stdout;
    assert!(done.contains("Moved 4 files") && done.contains("pruned 1 zip."), "{done}");
    assert_same(&archived(&home), &moving);
    assert_same(&live(&home), &before.into_iter().filter(|file| !moving.contains(file)).collect());
    assert_eq!(runs(), scanned);
}

#[test]
fn logs_of_other_formats_move_and_business_data_never_does() {
    let archiver = Archiver::new("");
    let (job, results) = (archiver.job(at("2026-03-09 04:00")), Results::new(5, 2));
    bulk::bulk2(&job, 1, &results).unwrap();
    let activity = Activity::new(&job, "Copy contacts", 1);
    let log = activity.session_log(&results).unwrap();
    let logs = live(&archiver.home);
    activity.log_succeeded(5, 2).unwrap();
    datastage::extract(&job, "attachments.csv", datastage::Downloads { good: 2, empty: 0, missing: 0 }).unwrap();
    job.input("contacts.csv", 0..5).unwrap();
    let (before, config) = (live(&archiver.home), archiver.configure(""));
    let scanned = archiver.home.scan(&[config]);
    archiver.pass(at("2026-03-12 00:00"));
    assert_same(&archived(&archiver.home), &logs);
    assert_same(&live(&archiver.home), &before.into_iter().filter(|file| !logs.contains(file)).collect());
    assert!(!log.parent().unwrap().exists());
    let mut both = [scanned, archiver.home.scan(&[config])];
    both.iter_mut().for_each(|runs| runs.sort());
    assert_eq!((both[0].len(), &both[0]), (3, &both[1]));
}

#[test]
fn an_error_file_that_a_person_has_edited_stays() {
    let archiver = Archiver::new("");
    let pair = archiver.job(at("2026-03-09 04:00")).load(5, 2).unwrap();
    archiver.count(at("2026-03-09 04:01"));
    fs::write(&pair.error, fs::read_to_string(&pair.error).unwrap().replace('"', "")).unwrap();
    set_mtime(&pair.error, at("2026-03-09 09:00"));
    archiver.pass(at("2026-03-12 00:00"));
    assert!(pair.error.exists() && !pair.success.exists());
}

#[test]
fn files_that_a_person_had_made_or_edited_before_they_were_first_seen_stay() {
    let archiver = Archiver::new("");
    let load = |time| archiver.job(at(time)).load(5, 2).unwrap();
    let [saved, edited, renamed] = ["2026-03-09 01:00", "2026-03-09 02:00", "2026-03-09 03:00"].map(load);
    fs::write(&saved.error, fs::read_to_string(&saved.error).unwrap().replacen('"', "", 2)).unwrap();
    set_mtime(&saved.error, at("2026-03-09 01:10"));
    set_mtime(&edited.error, at("2026-03-09 05:00"));
    let own = archiver.home.status().join(format!("fixed_{}", renamed.error.file_name().unwrap().display()));
    fs::copy(&renamed.error, &own).unwrap();
    let log = Activity::new(&archiver.job(at("2026-03-09 04:00")), "Copy", 1).session_log(&Results::new(5, 2)).unwrap();
    let excerpt = log.with_file_name("for review.txt");
    fs::copy(&log, &excerpt).unwrap();
    [&own, &excerpt].iter().for_each(|file| set_mtime(file, at("2026-03-09 04:00")));

    assert_eq!(archiver.pass(at("2026-03-12 00:00")).moved, 5);
    assert!([saved.error, edited.error, own, excerpt].iter().all(|file| file.exists()));
}

#[test]
fn the_days_zip_keeps_what_the_old_scripts_put_in_it_and_both_files_of_one_name() {
    let archiver = Archiver::new("");
    let pair = archiver.job(at("2026-03-09 04:00")).load(5, 2).unwrap();
    let mut all = live(&archiver.home);
    let name = pair.success.file_name().unwrap().display().to_string();
    let others =
        [archiver.home.write(&format!("old/{name}"), "other bytes"), archiver.home.write("old/notes.txt", "mine")];
    pack(&archiver.zip("LOGS-20260309.ZIP"), None, &[&others[0], &others[1]]);
    all.extend([(name, b"other bytes".into()), ("notes.txt".into(), b"mine".into())]);
    archiver.pass(at("2026-03-12 00:00"));
    assert_eq!(zip_names(&archiver.home), ["LOGS-20260309.ZIP"]);
    assert_same(&archived(&archiver.home), &all);
}

#[test]
fn a_restored_run_is_neither_counted_nor_archived_twice() {
    let (archiver, now) = (Archiver::new(""), at("2026-03-12 00:00"));
    archiver.job(at("2026-03-09 04:00")).load(5, 2).unwrap();
    let all = live(&archiver.home);
    archiver.pass(now);
    all.iter().for_each(|(path, bytes)| set_mtime(&archiver.home.write(&format!("status/{path}"), bytes), now));
    assert_eq!(archiver.pass(now + MINUTE).moved, 0);
    assert_eq!(archiver.pass(now + 2 * HOUR).moved, 2);
    assert_same(&archived(&archiver.home), &all);
    assert_eq!(archiver.count(now + DAY).0[0].state.totals.runs.values().sum::<u64>(), 1);
    assert_eq!(archiver.ledger.read(|tables| tables.archive_totals("contacts")).unwrap().files, 2);
}

#[test]
fn passes_over_a_busy_day_write_little_more_than_it_holds_and_end_in_one_zip() {
    const PASSES: u32 = 28;
    let (archiver, start) = (Archiver::new("after = \"1m\""), at("2026-03-09 00:10"));
    let (mut all, mut written, mut most, mut before) = (Vec::new(), 0, 0, Vec::new());
    for pass in 0..PASSES {
        let time = start + pass * 20 * MINUTE;
        (0..16).for_each(|n| _ = archiver.job(time + n * MINUTE).load(2, 0).unwrap());
        all.extend(live(&archiver.home));
        archiver.pass(time + 18 * MINUTE);
        let zips: Vec<_> = day_zips(&archiver.zip("")).unwrap().into_iter().map(|zip| (zip.path, zip.stat)).collect();
        written += zips.iter().filter(|zip| !before.contains(*zip)).map(|(_, stat)| stat.size).sum::<u64>();
        (most, before) = (most.max(zips.len()), zips);
    }
    let size = archiver.pass(start + DAY).size.unwrap();
    // Rewriting the day at each pass would write 14 times its size.
    assert!(written < 6 * size && (2..=5).contains(&most), "{written} bytes for {size}, in up to {most} zips");
    assert_eq!(zip_names(&archiver.home), ["LOGS-20260309.zip"]);
    assert_same(&archived(&archiver.home), &all);
}

#[test]
fn each_run_of_fixed_names_can_be_read_again_until_it_is_pruned() {
    let archiver = Archiver::new("");
    let (start, mut successes) = (at("2026-03-09 04:00"), Vec::new());
    let config = archiver
        .home
        .config("success = \"ok/a.csv\"\nerror = \"bad/a.csv\"\ntimezone = \"UTC\"\n[archive]\nkeep = \"10d\"");
    for (n, rows) in [(0, 5), (1, 5), (2, 30_000), (3, 6)] {
        let pair = archiver.job(start + n * MINUTE).named("ok/a.csv", "bad/a.csv").load(rows, 1).unwrap();
        successes.push(fs::read(pair.success).unwrap());
        assert_eq!([0; 2].map(|_| archiver.pass(start + n * MINUTE + MINUTE / 2).copied), [2, 0]);
    }
    assert_eq!(archiver.home.scan(&[config]), ["partial 5/1", "partial 5/1", "partial 30000/1", "partial 6/1"]);
    let source = archiver.config().sources().remove(0);
    let ((live, _), reader) =
        (loadwatch::source::connect(&source, Default::default()), source.reader(Default::default()));
    let read = |id| {
        let run = archiver.ledger.read(|tables| tables.run(id)).unwrap().unwrap();
        let (files, mut bytes) = (RunFiles::new(&run, &*live, &reader, Some(&source)), Vec::new());
        let copy = |content: &dyn loadwatch::base::file::Content| {
            Range { content, from: 0, to: run.parts[0].stat.size }.read_to_end(&mut bytes)
        };
        files.read(&run.parts[0], copy)?.map(|_| bytes)
    };
    assert!((1..=4).map(|id| read(id).unwrap()).eq(successes));
    // This pass merges the day's part files.
    archiver.pass(start + DAY);
    set_mtime(&archiver.zip("LOGS-20260309.zip"), start + DAY);
    archiver.pass(start + 12 * DAY);
    assert_eq!((archiver.pass(start + 12 * DAY).copied, zip_names(&archiver.home).len()), (0, 0));
    assert_eq!([1, 4].map(|id| read(id).err().map(|error| error.kind())), [Some(ErrorKind::NotFound), None]);
}

#[test]
fn syncs_that_share_an_archive_folder_each_read_their_own_runs() {
    let home = Home::new();
    let rest = "[[sync]]\nname = \"leads\"\ndir = \"leads\"\n[[sync]]\nname = \"kept\"\ndir = \"kept\"\narchive.enabled = false";
    let (config, time) = (home.config(&format!("{rest}\n[archive]\ndir = \"../zips\"")), ago(2 * DAY));
    for (folder, rows) in [("status", 3), ("leads", 4), ("kept", 5)] {
        loadwatch::demo::writer::Job::new(home.path(folder)).at(time).load(rows, 0).unwrap();
    }
    home.expect(0, &["archive", config]);
    assert_eq!(["status", "leads", "kept"].map(|folder| fs::read_dir(home.path(folder)).unwrap().count()), [0, 0, 2]);
    assert_eq!(["status", "leads"].map(|folder| home.scan(&[config, folder])), [["succeeded 3/0"], ["succeeded 4/0"]]);
}

#[test]
fn settings_that_could_lose_files_are_refused() {
    let home = Home::new();
    let other = "[[sync]]\nname = \"leads\"\ndir = \"leads\"\narchive.dir = \"../status/Archive\"";
    for (rest, words) in [
        ("".into(), "no sync is archived"),
        ("[archive]\nafter = \"2d\"\nkeep = \"1d\"".into(), "shorter than its `after`"),
        ("[archive]\nafter = \"1m\"\nkeep = \"3M\"".into(), "minutes or months"),
        ("[archive]\npassword = \"secret\"".into(), "unknown setting `password`"),
        (format!("{other}\narchive.keep = \"forever\"\n[archive]\nkeep = \"9d\""), "not its `keep`"),
        (format!("{other}\narchive.password_file = \"key\"\n[archive]"), "not its `password_file`"),
    ] {
        let said = home.expect(2, &["archive", home.config(&rest)]).stderr;
        assert!(said.contains(words) && !said.contains("secret"), "{said}");
    }
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_read_an_archive() {
    use std::os::unix::fs::PermissionsExt;
    let archiver = Archiver::new("");
    archiver.job(at("2026-03-09 04:00")).load(5, 2).unwrap();
    archiver.pass(at("2026-03-12 00:00"));
    let modes =
        ["", "LOGS-20260309.zip"].map(|name| archiver.zip(name).metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600]);
}
