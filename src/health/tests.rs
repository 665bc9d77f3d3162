mod chains;
mod days_off;
mod incidents;
mod volume;

use super::*;
use crate::run::Outcome::{self, Failed, Fatal, Idle, Partial, Succeeded};

/// Monday 1 June 2026, 00:00 UTC, when the agent first saw the sync.
const START: Time = Time(1_780_272_000_000);

struct Sync {
    policy: Policy,
    health: Health,
    runs: Vec<RunSummary>,
}

impl Sync {
    fn new(schedule: Schedule) -> Sync {
        let policy = Policy { schedule, zone: Zone::Named(chrono_tz::UTC), ..Policy::default() };
        let mut sync = Sync { policy, health: Health::default(), runs: Vec::new() };
        sync.update(START);
        sync
    }

    fn cron(expression: &str) -> Sync {
        Sync::new(Schedule::parse(expression).unwrap())
    }

    fn update(&mut self, now: Time) {
        self.health.update(&self.policy, START, &self.runs, now);
    }

    /// Adds a run, and gives the worst alert a minute later.
    fn run(&mut self, finished: Time, outcome: Outcome, succeeded: u64, failed: u64) -> Option<Alert> {
        let run = RunSummary {
            id: finished.0,
            started: Some(finished - MINUTE),
            finished,
            outcome,
            succeeded: (!self.policy.failures_only).then_some(succeeded),
            failed,
            reason: None,
            top_code: (failed > 0).then(|| "DUPLICATE_VALUE".into()),
            history: finished < START,
            checksum: None,
        };
        self.runs.insert(self.runs.partition_point(|other| other.finished <= finished), run);
        self.update(finished.max(START));
        self.worst_alert(finished.max(START) + MINUTE)
    }

    fn load(&mut self, finished: Time) -> Option<Alert> {
        self.run(finished, Succeeded, 1000, 0)
    }

    fn alerts(&self, observed: &Observations, now: Time) -> Vec<Alert> {
        self.health.conditions(&self.policy, observed, now).iter().map(|condition| condition.alert).collect()
    }

    fn worst_alert(&self, now: Time) -> Option<Alert> {
        self.alerts(&Observations::default(), now).first().copied()
    }
}

fn day(number: u32) -> Time {
    START + number * DAY
}

#[test]
fn a_deadline_counts_from_first_sight_and_then_from_the_last_success() {
    let mut sync = Sync::new(Schedule::Every(HOUR));
    sync.update(day(3));
    assert_eq!(sync.health.deadline(), Some(START + 70 * MINUTE));
    sync.load(day(3));
    sync.run(day(3) + HOUR, Fatal, 0, 0);
    let deadline = day(3) + 70 * MINUTE;
    assert_eq!(sync.health.next_deadlines(&sync.policy, 2), [deadline, deadline + HOUR]);
}

#[test]
fn failed_rows_alert_through_idle_and_fatal_runs_until_rows_load() {
    let mut sync = Sync::new(Schedule::Every(7 * DAY));
    assert_eq!(sync.run(day(0), Partial, 50, 50), Some(Alert::RowsFailing));
    assert_eq!(sync.run(day(7), Fatal, 0, 0), Some(Alert::RunFatal));
    assert_eq!(sync.run(day(14), Idle, 0, 0), Some(Alert::RowsFailing));
    assert_eq!(sync.health.faults.last_rejection.as_ref().unwrap().top_code.as_deref(), Some("DUPLICATE_VALUE"));
    assert_eq!(sync.load(day(21)), None);
}

#[test]
fn one_bad_row_goes_to_the_digest_and_is_no_stall_but_the_second_in_a_row_alerts() {
    let mut sync = Sync::cron("0 0 * * *");
    sync.load(day(0));
    sync.run(day(1), Failed, 0, 9);
    assert_eq!(sync.worst_alert(day(1) + 12 * HOUR), Some(Alert::RowsRejected));
    assert_eq!(sync.worst_alert(day(2) + 11 * MINUTE), Some(Alert::SyncStalled));
    assert_eq!(sync.run(day(2), Failed, 0, 1), Some(Alert::RunFailed));
    assert_eq!(sync.run(day(2) + HOUR, Partial, 3, 1), Some(Alert::RunFailed));
}

#[test]
fn a_bad_run_that_a_good_one_follows_stays_in_the_digest_for_26_hours() {
    let mut sync = Sync::new(Schedule::Manual);
    sync.run(day(0), Fatal, 0, 0);
    sync.load(day(0) + MINUTE);
    assert_eq!([25, 27].map(|hours| sync.worst_alert(day(0) + hours * HOUR)), [Some(Alert::RunRecovered), None]);
}

#[test]
fn old_failures_found_at_a_first_start_alert_only_if_they_are_the_present_state() {
    let mut sync = Sync::new(Schedule::Manual);
    assert_eq!(sync.run(START - 9 * DAY, Failed, 0, 500), Some(Alert::RunFailed));
    assert_eq!(sync.run(START - 5 * MINUTE, Idle, 0, 0), None);
    assert_eq!(sync.run(START - HOUR, Failed, 0, 500), Some(Alert::RunFailed));
}

#[test]
fn a_found_sync_with_no_rhythm_alerts_for_a_day() {
    let mut sync = Sync::new(Schedule::Learned);
    sync.policy.origin = Origin::Found;
    assert_eq!(sync.run(day(0), Fatal, 0, 0), Some(Alert::RunFatal));
    assert_eq!(sync.worst_alert(day(1) + MINUTE), None);
}

#[test]
fn a_found_job_that_was_retired_long_ago_is_not_stalled_but_a_named_one_is() {
    let mut sync = Sync::new(Schedule::Learned);
    for days_ago in 300..320 {
        sync.load(START - days_ago * DAY);
    }
    assert_eq!(sync.worst_alert(START), Some(Alert::SyncStalled));
    sync.policy.origin = Origin::Found;
    sync.update(START);
    assert_eq!(sync.worst_alert(START), None);
}

#[test]
fn a_source_with_only_failures_has_no_deadline_and_warns_for_a_day() {
    let mut sync = Sync::new(Schedule::Every(HOUR));
    sync.policy.failures_only = true;
    assert_eq!(sync.run(day(0), Partial, 0, 1), Some(Alert::RowsSkipped));
    assert_eq!(sync.worst_alert(day(2)), Some(Alert::NoDeadline));
    assert!(sync.health.describe(&sync.policy).contains("diagnostic log"));
}

#[test]
fn with_nothing_usual_yet_four_days_of_idle_runs_alert() {
    let mut sync = Sync::new(Schedule::Every(DAY));
    let alerts = [0, 1, 2, 3, 4, 5].map(|number| sync.run(day(number), Idle, 0, 0));
    assert_eq!(alerts[4..], [None, Some(Alert::NoRowsFlowing)]);
}

#[test]
fn far_fewer_rows_for_much_longer_than_usual_alert_and_weekends_do_not() {
    let mut sync = Sync::new(Schedule::Every(DAY));
    // Weekends are small, and so is a weekday now and then, so that no single run is unusual.
    let is_small = |number: u32| number % 7 >= 5 || [7, 15, 23].contains(&number);
    for number in 0..28 {
        assert_ne!(
            sync.run(day(number), Succeeded, if is_small(number) { 2 } else { 1000 }, 0),
            Some(Alert::NoRowsFlowing)
        );
    }
    let first = (28..40).find(|number| sync.run(day(*number), Succeeded, 20, 0) == Some(Alert::NoRowsFlowing));
    assert_eq!(first, Some(31));
    assert_eq!(sync.load(day(32)), None);
}

#[test]
fn a_pause_mutes_and_ends_nothing() {
    let mut sync = Sync::cron("0 6 * * *");
    sync.load(day(0) + 6 * HOUR);
    sync.run(day(1) + 6 * HOUR, Fatal, 0, 0);
    sync.health.circumstances.pauses = Spans::from_iter([day(2)..day(5)]);
    sync.update(day(2));
    let judge = |now| {
        let observed = Observations { pause: sync.health.time_off(&sync.policy).pause_at(now), ..Default::default() };
        let conditions = sync.health.conditions(&sync.policy, &observed, now);
        conditions.into_iter().map(|one| (one.alert, one.since, one.muted)).collect::<Vec<_>>()
    };
    let (died, stalled, paused) = (day(1) + 6 * HOUR, day(1) + 6 * HOUR + 10 * MINUTE, Some(Mute::Paused));
    assert_eq!(
        judge(day(3)),
        [(Alert::RunFatal, died, paused), (Alert::SyncStalled, stalled, paused), (Alert::SyncPaused, day(2), None)]
    );
    assert_eq!(judge(day(5)), [(Alert::RunFatal, died, None), (Alert::SyncStalled, stalled, None)]);
}

#[test]
fn a_small_bad_run_ends_no_stall_and_the_deadline_that_is_shown_is_the_one_that_is_judged() {
    let mut sync = Sync::new(Schedule::Every(HOUR));
    sync.load(day(0));
    assert_eq!(sync.run(day(3), Failed, 0, 2), Some(Alert::SyncStalled));
    assert_eq!(sync.health.deadline(), Some(day(0) + 70 * MINUTE));

    let mut never_well = Sync::new(Schedule::Every(HOUR));
    assert_eq!(never_well.run(START - 3 * DAY, Failed, 0, 2), Some(Alert::SyncStalled));
    assert!(never_well.health.deadline() < Some(START));
}

#[test]
fn a_run_that_is_bad_in_another_way_ends_no_condition() {
    for (first, second, both) in [
        (Fatal, Outcome::Interrupted, [Alert::RunFatal, Alert::RunInterrupted]),
        (Outcome::Interrupted, Fatal, [Alert::RunFatal, Alert::RunInterrupted]),
        (Partial, Failed, [Alert::RunFailed, Alert::RowsFailing]),
    ] {
        // Of the history that a first start finds, only the present state counts.
        for (start, wanted) in [(day(1), 2), (START - DAY, 1)] {
            let mut sync = Sync::new(Schedule::Manual);
            sync.run(start, first, 50, 50);
            sync.run(start + HOUR, second, 0, 50);
            let alerts = sync.alerts(&Observations::default(), day(9));
            assert!(alerts.len() == wanted && alerts.iter().all(|alert| both.contains(alert)), "{alerts:?}");
        }
    }
}

#[test]
fn only_a_run_that_opens_in_time_puts_a_stall_off() {
    let mut sync = Sync::cron("0 0 * * *");
    sync.load(day(0));
    for (opened, wanted) in [(11 * MINUTE, None), (13 * MINUTE, Some(Alert::SyncStalled))] {
        sync.health.circumstances.open_since = Some(day(1) + opened);
        assert_eq!(sync.worst_alert(day(1) + 20 * MINUTE), wanted);
    }
}

#[test]
fn a_deadline_that_passed_unseen_is_no_stall() {
    let mut sync = Sync::new(Schedule::Every(HOUR));
    sync.load(day(0));
    let blind = |since| Observations { blind_since: Some(since), ..Default::default() };
    assert_eq!(sync.alerts(&blind(day(0) + HOUR), day(1)), []);
    assert_eq!(sync.alerts(&blind(day(0) + 2 * HOUR), day(1)), [Alert::SyncStalled]);
}

#[test]
fn failed_rows_are_told_of_once_and_not_after_they_have_loaded() {
    let mut sync = Sync::new(Schedule::Manual);
    sync.run(day(0), Partial, 1000, 3);
    let known = |new, again| {
        RowKnowledge::Known(FailingRows { new, new_since: (new > 0).then_some(day(0)), again, ..Default::default() })
    };
    for (rows, wanted) in [
        (RowKnowledge::Off, &[Alert::RowsRejected][..]),
        (known(3, 0), &[Alert::NewRowsFailing]),
        (known(1, 2), &[Alert::NewRowsFailing, Alert::RowsRejected]),
        (known(0, 0), &[]),
    ] {
        assert_eq!(sync.alerts(&Observations { rows, ..Default::default() }, day(1)), wanted);
    }
}

#[test]
fn an_ack_excuses_failed_rows_but_not_a_loader_that_stops() {
    let mut sync = Sync::new(Schedule::Every(HOUR));
    sync.health.circumstances.acknowledged = true;
    assert_eq!(sync.run(day(1), Failed, 0, 12), None);
    assert_eq!(sync.worst_alert(day(2)), Some(Alert::SyncStalled));
}

#[test]
fn a_slow_nightly_run_mails_long_before_it_pages() {
    let mut sync = Sync::cron("0 0 * * *");
    for number in 0..9 {
        sync.load(day(number) + 2 * MINUTE);
    }
    sync.health.circumstances.open_since = Some(day(9));
    let alerts = [20 * MINUTE, 11 * HOUR, 13 * HOUR].map(|open| sync.worst_alert(day(9) + open));
    assert_eq!(alerts, [None, Some(Alert::RunStuck), Some(Alert::SyncStalled)]);
}

#[test]
fn history_that_arrives_newest_first_is_learned_and_a_stall_does_not_unlearn_it() {
    let mut sync = Sync::new(Schedule::Learned);
    for hours_ago in 1..=170 {
        sync.load(START - hours_ago * HOUR);
    }
    let deadline = sync.health.deadline();
    assert_eq!(deadline, Some(START + 70 * MINUTE));
    for number in [3, 4, 9, 11, 20, 50, 51, 58, 70] {
        sync.run(day(number), Fatal, 0, 0);
    }
    assert_eq!(sync.health.deadline(), deadline);
}

#[test]
fn a_stored_health_is_the_same_when_it_is_read_back() {
    let mut sync = Sync::new(Schedule::Learned);
    for number in (0..20).filter(|number| number % 7 < 5) {
        sync.load(day(number));
    }
    sync.run(day(21), Partial, 10, 90);
    let before = format!("{:?}", sync.health);
    assert_eq!(sync.health.schedule(&sync.policy).kind(), "learned");
    sync.health = serde_json::from_str(&serde_json::to_string(&sync.health).unwrap()).unwrap();
    assert_eq!(format!("{:?}", sync.health), before);
}

#[test]
fn a_sync_is_due_only_near_its_turns() {
    for schedule in [Schedule::parse("0 2 * * *").unwrap(), Schedule::Every(DAY), Schedule::Learned] {
        let mut sync = Sync::new(schedule);
        for number in 0..10 {
            sync.load(day(number) + 2 * HOUR + MINUTE);
        }
        let due =
            [day(10) + 2 * HOUR + MINUTE, day(10) + 14 * HOUR, day(12) + 2 * HOUR, day(9) + 2 * HOUR + 30 * MINUTE];
        assert_eq!(
            due.map(|at| sync.health.was_due(&sync.policy, at)),
            [true, false, true, false],
            "{:?}",
            sync.policy
        );
        assert_eq!(sync.health.timetable(&sync.policy).expected_runs(day(10)..day(13)), Some(3));
    }
}

#[test]
fn a_small_failure_does_not_name_the_worse_fault_after_it() {
    let mut sync = Sync::new(Schedule::Manual);
    assert_eq!(sync.run(day(1), Failed, 0, 1), Some(Alert::RowsRejected));
    assert_eq!(sync.run(day(1) + HOUR, Partial, 30, 10), Some(Alert::RowsFailing));
}

/// A sync with no stated schedule that has started at 22:00 on each of these days, and run for so many hours.
fn learned_from(runs: impl Iterator<Item = (u32, u32)>) -> Sync {
    let mut sync = Sync::new(Schedule::Learned);
    for (number, hours) in runs {
        let started = day(number) + 22 * HOUR;
        sync.load(started + MINUTE + hours * HOUR);
        sync.runs.last_mut().unwrap().started = Some(started);
    }
    sync.health = Health::default();
    sync.update(sync.runs.last().unwrap().finished);
    sync
}

#[test]
fn a_run_that_hung_shows_the_schedule_by_its_start() {
    let on_weekdays = |hangs: &'static [u32]| {
        let runs =
            (0..22).filter(|number| number % 7 < 5).map(|number| (number, 20 * u32::from(hangs.contains(&number))));
        let sync = learned_from(runs);
        sync.health.describe(&sync.policy)
    };
    assert_eq!(on_weekdays(&[7, 11]), on_weekdays(&[]));
}

#[test]
fn runs_of_very_different_lengths_have_the_rhythm_of_their_starts() {
    let sync = learned_from((0..10).map(|number| (number, [1, 6, 2, 5, 1][number as usize % 5])));
    let deadline = sync.health.deadline().unwrap();
    assert!((day(11) + 4 * HOUR..day(11) + 8 * HOUR).contains(&deadline), "{deadline}");
}
