//! Deadlines and learning around time off, with a made-up clock.

use std::ops::Range;
use std::time::Duration;

use chrono::Datelike;
use loadwatch::base::time::{DAY, HOUR, MINUTE, SECOND, Time};
use loadwatch::config::Config;
use loadwatch::health::{Health, Policy};
use loadwatch::run::{Outcome, RunSummary};
use loadwatch::schedule::Cron;

use super::{BERLIN, at};
use crate::support::{Home, setting};

const SATURDAY_WINDOW: &str = "[[window]]\nsyncs = ['contacts']\nschedule = '0 22 * * SAT'\nlength = '6h'";

struct Sync {
    policy: Policy,
    health: Health,
    runs: Vec<RunSummary>,
    run_length: Duration,
}

impl Sync {
    fn new(settings: &str, days_off: &[&str]) -> Sync {
        let home = Home::new();
        home.config(&format!(
            "timezone = 'Europe/Berlin'\ncalendar = 'c'\n{settings}\n[calendar.c]\ndates = {days_off:?}"
        ));
        let policy = Config::load(&home.path("loadwatch.toml")).unwrap().syncs[0].policy.clone();
        Sync { policy, health: Health::default(), runs: Vec::new(), run_length: SECOND }
    }

    fn paused(mut self, pauses: &[Range<Time>]) -> Sync {
        self.health.circumstances.pauses = pauses.iter().cloned().collect();
        self
    }

    /// Adds a good run that ends at `finished`, and gives the deadline after it.
    fn run(&mut self, finished: Time) -> Option<Time> {
        self.runs.push(RunSummary {
            id: finished.0,
            started: Some(finished - self.run_length),
            finished,
            outcome: Outcome::Succeeded,
            succeeded: Some(100),
            failed: 0,
            reason: None,
            top_code: None,
            history: false,
            checksum: None,
        });
        self.health.update(&self.policy, self.runs[0].finished, &self.runs, finished);
        self.health.deadline()
    }

    fn deadline_after(mut self, finished: &str) -> String {
        BERLIN.show(self.run(at(finished)).unwrap())[..16].into()
    }
}

fn span(from: &str, until: &str) -> Range<Time> {
    at(from)..at(until)
}

#[test]
fn a_pause_moves_only_a_turn_or_a_deadline_that_falls_inside_it() {
    for (pauses, deadline) in [
        (vec![span("2026-06-01 10:20", "2026-06-01 10:21")], "2026-06-01 11:10"),
        (vec![span("2026-06-01 11:11", "2026-06-03 00:00")], "2026-06-01 11:10"),
        (vec![span("2026-06-01 10:30", "2026-06-01 11:05")], "2026-06-01 12:15"),
        (vec![span("2026-06-01 11:05", "2026-06-01 15:00")], "2026-06-01 16:10"),
        (
            vec![span("2026-06-01 10:30", "2026-06-02 00:00"), span("2026-06-01 10:40", "2026-06-01 12:00")],
            "2026-06-02 01:10",
        ),
        (
            vec![span("2026-06-01 10:30", "2026-06-01 12:00"), span("2026-06-01 12:30", "2026-06-01 14:00")],
            "2026-06-01 15:10",
        ),
    ] {
        assert_eq!(
            Sync::new("every = '1h'", &[]).paused(&pauses).deadline_after("2026-06-01 10:00"),
            deadline,
            "{pauses:?}"
        );
    }
}

#[test]
fn a_turn_at_the_very_end_of_a_window_is_due_and_one_at_its_start_is_not() {
    let hourly = || Sync::new(&format!("schedule = '0 * * * *'\n{SATURDAY_WINDOW}"), &[]);
    assert_eq!(hourly().deadline_after("2026-06-06 21:01"), "2026-06-07 04:10");
    assert_eq!(hourly().deadline_after("2026-06-06 20:01"), "2026-06-06 21:10");
    // The window lasts six hours, also in the night in which the clocks go back.
    assert_eq!(hourly().deadline_after("2026-10-24 21:01"), "2026-10-25 03:10");
}

#[test]
fn a_window_and_a_typed_pause_that_touch_are_one_pause() {
    let sync = Sync::new(SATURDAY_WINDOW, &[]).paused(&[span("2026-06-07 04:00", "2026-06-07 09:00")]);
    let pause_at = |time| sync.health.time_off(&sync.policy).pause_at(at(time));
    let whole = Some(span("2026-06-06 22:00", "2026-06-07 09:00"));
    let times = ["2026-06-06 21:59", "2026-06-06 22:00", "2026-06-07 08:59", "2026-06-07 09:00"];
    assert_eq!(times.map(pause_at), [None, whole.clone(), whole, None]);
}

#[test]
fn a_job_that_always_runs_in_its_own_window_keeps_its_deadline() {
    let weekly = Sync::new(&format!("schedule = '0 23 * * SAT'\n{SATURDAY_WINDOW}"), &[]);
    assert_eq!(weekly.deadline_after("2026-06-06 23:05"), "2026-06-13 23:10");

    // One window holds the run, and the other its deadline.
    for opens in ["30 1", "5 2"] {
        let window = format!("[[window]]\nsyncs = ['contacts']\nschedule = '{opens} * * *'\nlength = '3h'");
        for (schedule, late) in [("schedule = '0 2 * * *'", "02:10"), ("every = '1d'", "02:11"), ("", "04:11")] {
            let mut sync = Sync::new(&format!("{schedule}\n{window}"), &["2026-06-16"]);
            let deadlines = Vec::from_iter((0..15).map(|day| sync.run(at("2026-06-01 02:01") + day * DAY)));
            // A day off still excuses it.
            let wanted = ["15", "17"].map(|day| Some(at(&format!("2026-06-{day} {late}"))));
            assert_eq!(deadlines[13..], wanted, "{opens} {schedule}");
            let expected =
                sync.health.timetable(&sync.policy).expected_runs(span("2026-06-01 00:00", "2026-06-08 00:00"));
            assert_eq!(expected, Some(7), "{opens} {schedule}");
        }
    }
}

#[test]
fn no_run_is_due_on_a_day_off_and_the_next_one_is_due_as_usual() {
    for (schedule, last_run, deadline) in [
        ("schedule = '0 6 * * *'", "2026-06-01 06:01", "2026-06-04 06:10"),
        ("schedule = '0 0 * * *'", "2026-06-01 00:01", "2026-06-04 00:10"),
        ("schedule = '55 23 * * *'", "2026-05-31 23:56", "2026-06-02 00:05"),
        ("schedule = '0 6 * * TUE'", "2026-05-26 06:01", "2026-06-09 06:10"),
        ("every = '1d'", "2026-06-01 06:00", "2026-06-04 06:10"),
        ("every = '7d'", "2026-05-29 06:00", "2026-06-05 06:10"),
        ("every = '1h'", "2026-06-01 23:30", "2026-06-04 01:10"),
        ("every = '5m'", "2026-06-01 23:50", "2026-06-04 00:15"),
        ("every = '1h'", "2026-06-01 12:00", "2026-06-01 13:10"),
    ] {
        assert_eq!(Sync::new(schedule, &["2026-06-02", "2026-06-03"]).deadline_after(last_run), deadline, "{schedule}");
    }
}

#[test]
fn a_wait_for_rows_stands_still_in_time_off() {
    let sync = Sync::new(SATURDAY_WINDOW, &["2026-06-05"]);
    let after = sync.health.time_off(&sync.policy).after(at("2026-06-04 12:00"), 2 * DAY);
    assert_eq!(after, at("2026-06-07 18:00"));
}

/// Jobs that keep their calendar and their pauses exactly, from the first day that they are seen.
#[test]
fn a_learned_rhythm_is_never_late_around_time_off_and_still_notices_a_stop() {
    let mut rng = fastrand::Rng::with_seed(setting("TIME_OFF_SEED", 7));
    let jobs = [
        ("0 6 * * *", MINUTE, 28 * HOUR),
        ("0 23 * * *", 90 * MINUTE, 28 * HOUR),
        ("0 6 * * MON-FRI", MINUTE, 28 * HOUR),
        ("0 * * * *", MINUTE, 3 * HOUR),
        ("0 6-18/3 * * MON-FRI", MINUTE, 6 * HOUR),
        ("*/30 6-20 * * MON-FRI", MINUTE, 2 * HOUR),
    ];
    for (cron, run_length, noticed_within) in jobs.into_iter().cycle().take(setting("TIME_OFF_CASES", 12) as usize) {
        let start = at("2026-06-01 00:00") + rng.u32(..7) * DAY;
        let holidays =
            [1..9, 9..30, 9..30, 9..30].map(|days| BERLIN.wall(start + rng.u32(days) * DAY).date().to_string());
        let pause = start + rng.u32(9 * 24..28 * 24) * HOUR + 10 * MINUTE;
        let mut sync = Sync::new(SATURDAY_WINDOW, &holidays.each_ref().map(String::as_str))
            .paused(&[pause..pause + rng.u32(1..50) * HOUR]);
        sync.run_length = run_length;
        let case = format!("{cron} from {start}, off on {holidays:?} and in {:?}", sync.health.circumstances.pauses);

        let (cron, end) = (cron.parse::<Cron>().unwrap(), at("2026-07-29 12:30"));
        let off = sync.health.time_off(&sync.policy).spans(start..end);
        let turns = std::iter::successors(cron.next(start, BERLIN), |turn| cron.next(*turn, BERLIN));
        let mut deadline = None;
        for turn in turns.take_while(|turn| *turn < end).filter(|turn| off.at(*turn).is_none()) {
            let finished = turn + run_length + rng.u32(..40) * SECOND;
            assert!(
                deadline.is_none_or(|deadline| finished < deadline),
                "{case}: late at {finished}: {}",
                sync.health.describe(&sync.policy)
            );
            deadline = sync.run(finished);
            assert!(deadline.is_some() || finished < start + 21 * DAY, "{case}: no rhythm at {finished}");
        }
        assert_eq!(BERLIN.wall(end).weekday(), chrono::Weekday::Wed);
        assert!(deadline.unwrap() < end + noticed_within, "{case}: {}", sync.health.describe(&sync.policy));
    }
}

#[test]
fn the_runs_that_a_pause_missed_are_those_that_were_due_and_did_not_come() {
    let pause = span("2026-06-01 10:30", "2026-06-01 14:30");
    for schedule in ["every = '1h'", "schedule = '0 * * * *'"] {
        let sync = Sync::new(schedule, &[]);
        let missed = |ends: &[&str]| {
            let ends = Vec::from_iter(ends.iter().map(|end| at(&format!("2026-06-01 {end}"))));
            let turns = sync.health.timetable(&sync.policy).missed_turns(pause.clone(), at("2026-06-01 10:00"), &ends);
            Vec::from_iter(turns.into_iter().map(|turn| BERLIN.show(turn)[11..13].to_owned())).join(" ")
        };
        assert_eq!(missed(&[]), "11 12 13 14", "{schedule}");
        assert_eq!(missed(&["15:01"]), "11 12 13 14", "{schedule}");
        assert_eq!(missed(&["12:01", "15:01"]), "11 13 14", "{schedule}");
        assert_eq!(missed(&["11:01", "12:00", "13:02", "14:01"]), "", "{schedule}");

        // A pause that holds only the deadline has excused that run too.
        let (timetable, around_deadline) =
            (sync.health.timetable(&sync.policy), span("2026-06-01 11:09", "2026-06-01 11:11"));
        let missed = |ends: &[Time]| timetable.missed_turns(around_deadline.clone(), at("2026-06-01 10:00"), ends);
        assert_eq!(
            [missed(&[]), missed(&[at("2026-06-01 11:10")])],
            [vec![at("2026-06-01 11:00")], vec![]],
            "{schedule}"
        );
    }
}
