//! Which zips go, and when.

use loadwatch::base::time::{DAY, HOUR, MINUTE, Time};

use super::archiver::{Archiver, at, zip_names};
use super::pack;
use crate::support::set_mtime;

/// Zips of the old scripts, each last written on its day.
fn with_zips(archive: &str, days: &[&str]) -> Archiver {
    let archiver = Archiver::new(archive);
    for day in days {
        let zip = archiver.zip(&format!("LOGS-{day}.ZIP"));
        pack(&zip, None, &[]);
        set_mtime(&zip, at(&format!("{day} 23:00")));
    }
    archiver
}

fn left_after(archiver: &Archiver, now: Time) -> usize {
    archiver.pass(now);
    zip_names(&archiver.home).len()
}

#[test]
fn a_zip_goes_once_all_of_its_day_is_older_than_keep() {
    let archiver = with_zips("keep = \"10d\"", &["2026-03-01", "2026-03-02"]);
    assert_eq!(
        ["2026-03-11 23:59", "2026-03-12 00:00", "2026-03-13 00:00"].map(|now| left_after(&archiver, at(now))),
        [2, 1, 0]
    );
}

#[test]
fn a_zip_that_was_finished_just_after_its_day_waits_for_that_long_with_no_message() {
    let archiver = with_zips("keep = \"10d\"", &["2026-03-01"]);
    set_mtime(&archiver.zip("LOGS-2026-03-01.ZIP"), at("2026-03-02 01:00"));
    assert_eq!(archiver.pass(at("2026-03-12 00:30")).spared, []);
    assert_eq!(["2026-03-12 00:59", "2026-03-12 01:00"].map(|now| left_after(&archiver, at(now))), [1, 0]);
}

#[test]
fn a_zip_of_old_files_is_kept_for_keep_after_it_was_written() {
    let (archiver, now) = (Archiver::new("keep = \"20d\""), Time::now());
    archiver.job(at("2023-05-01 04:00")).load(5, 0).unwrap();
    assert_eq!(archiver.pass(now).spared.len(), 1);
    assert_eq!([20 * DAY - HOUR, 20 * DAY + HOUR].map(|later| left_after(&archiver, now + later)), [1, 0]);
}

#[test]
fn a_zip_on_a_share_with_a_slow_clock_is_spared_for_a_week_whichever_ledger_the_next_pass_has() {
    for (keep, spared) in [("90d", 7 * DAY), ("2d", 2 * DAY)] {
        let (mut archiver, now) = (Archiver::new(""), at("2026-03-09 12:00"));
        archiver.job(at("2023-05-01 04:00")).load(5, 0).unwrap();
        archiver.pass(now);
        set_mtime(&archiver.zip("LOGS-20230501.zip"), at("2023-05-01 05:00"));
        archiver.configure(&format!("keep = \"{keep}\""));
        archiver.ledger = loadwatch::ledger::Ledger::temporary().unwrap().into();
        assert_eq!(archiver.pass(now + MINUTE).spared, [(archiver.zip("LOGS-20230501.zip"), now + spared)]);
        assert_eq!([now + spared - MINUTE, now + spared].map(|now| left_after(&archiver, now)), [1, 0]);
    }
}

#[test]
fn a_zip_stays_until_its_own_time_and_its_newest_entry_are_old_too() {
    let (old, new) = (at("2026-01-01 12:00"), at("2026-03-01 12:00"));
    for (entry_time, zip_time) in [(new, old), (old, new)] {
        let archiver = Archiver::new("keep = \"10d\"");
        let files = ["a.txt", "b.txt", "c.txt"].map(|name| archiver.home.write(name, "x"));
        files.iter().zip([old, entry_time, old]).for_each(|(file, time)| set_mtime(file, time));
        // The first of March with the day first, which reads as a day of 2001.
        let zip = archiver.zip("LOGS-010326.ZIP");
        pack(&zip, None, &[&files[0], &files[1], &files[2]]);
        set_mtime(&zip, zip_time);
        assert_eq!(archiver.pass(new + DAY).spared, [(zip, new + 10 * DAY)]);
        assert_eq!([10 * DAY - MINUTE, 10 * DAY].map(|later| left_after(&archiver, new + later)), [1, 0]);
    }
}

#[test]
fn a_zip_that_cannot_be_read_whole_or_changes_at_the_last_moment_stays() {
    let archiver = with_zips("keep = \"10d\"", &["2026-03-01", "2026-03-02"]);
    let (damaged, changing) = (archiver.zip("LOGS-2026-03-01.ZIP"), archiver.zip("LOGS-2026-03-02.ZIP"));
    std::fs::write(&damaged, "no zip").unwrap();
    set_mtime(&damaged, at("2026-03-01 23:00"));
    let added = archiver.home.write("new.txt", "x");
    let script = |step| {
        if step == loadwatch::archive::PassStep::Prune {
            pack(&changing, None, &[&added]);
        }
        Ok(())
    };
    let report = archiver.pass_with(at("2026-03-20 00:00"), &script);
    assert!(matches!(&report.unprunable[..], [(zip, why)] if *zip == damaged && why.contains("damaged")), "{report:?}");
    assert_eq!((report.pruned.len(), zip_names(&archiver.home).len()), (0, 2));
}

#[test]
fn a_zip_with_another_configurations_runs_stays_and_a_renamed_syncs_goes() {
    let archiver = Archiver::new("keep = \"10d\"");
    let theirs = "[[sync]]\nname = 'contacts'\ndir = 'other'\ntimezone = 'UTC'\n[archive]\ndir = '../status/Archive'";
    archiver.home.write("theirs.toml", theirs);
    archiver.home.write("former.toml", "[[sync]]\nname = 'former'\ndir = 'status'\ntimezone = 'UTC'\n[archive]");
    for day in ["2026-03-01 04:00", "2026-03-02 04:00"] {
        archiver.job(at(day)).load(1, 0).unwrap();
    }
    loadwatch::demo::writer::Job::new(archiver.home.path("other")).at(at("2026-03-02 12:00")).load(1, 0).unwrap();
    archiver.home.expect(0, &["archive", "--config.file=former.toml"]);
    archiver.home.expect(0, &["archive", "--config.file=theirs.toml", "--state.dir=theirs"]);

    let report = archiver.pass(Time::now() + 11 * DAY);
    assert_eq!(zip_names(&archiver.home), ["LOGS-20260302.zip"]);
    assert!(report.unprunable[0].1.contains("this configuration does not archive"), "{report:?}");
}

#[test]
fn a_clock_that_jumps_ahead_prunes_only_what_was_due_before() {
    let now = at("2026-03-09 12:00");
    for (has_passed, jump) in [(true, 100 * DAY), (true, 3650 * DAY), (false, 365 * DAY)] {
        let archiver = with_zips("keep = \"90d\"", &["2025-10-01", "2026-01-01", "2026-03-08"]);
        has_passed.then(|| archiver.pass(now));
        archiver.job(now + jump - 2 * HOUR).load(5, 0).unwrap();
        assert!(archiver.pass(now + jump).clock_jump.is_some());
        assert_eq!([HOUR, 29 * DAY].map(|later| left_after(&archiver, now + jump + later)), [3, 3]);
        // The clock is set right.
        assert_eq!([DAY, 30 * DAY].map(|later| left_after(&archiver, now + later)), [3, 2]);
    }
}

#[test]
fn a_long_break_only_puts_pruning_off() {
    let (archiver, now) = (with_zips("keep = \"90d\"", &["2026-03-08"]), at("2026-03-09 12:00"));
    assert_eq!([0, 200, 229, 230].map(|days| left_after(&archiver, now + days * DAY)), [1, 1, 1, 0]);
    // Passes that are always far apart prune one pass late.
    let archiver = with_zips("keep = \"90d\"", &["2026-03-08"]);
    assert_eq!([0, 60, 120, 180].map(|days| left_after(&archiver, now + days * DAY)), [1, 1, 1, 0]);
}

#[cfg(unix)]
#[test]
fn a_folder_that_another_sync_keeps_for_longer_by_way_of_a_link_is_not_pruned() {
    let other = "[[sync]]\nname = \"other\"\ndir = \"other\"\narchive = { dir = \"../link\", keep = \"forever\" }";
    let archiver = with_zips(&format!("keep = \"10d\"\n{other}"), &["2026-03-01"]);
    std::os::unix::fs::symlink(archiver.zip(""), archiver.home.path("link")).unwrap();
    let report = archiver.pass_with(at("2026-03-20 00:00"), &|_| Ok(()));
    assert!(report.errors[0].text.contains("share the archive folder"), "{:?}", report.errors);
    assert_eq!(zip_names(&archiver.home).len(), 1);
}
