use std::ops::Range;

use super::*;
use crate::base::time::SECOND;

impl Sync {
    fn history(&self, until: Time) -> History {
        let start = self.runs.first().map_or(START, |run| run.finished.min(START));
        History { runs: self.runs.clone(), watched: start..until, ..History::default() }
    }

    /// Each incident's condition, its start and end in minutes from [`START`], and its first bad run's end.
    fn incidents(&self, history: &History) -> Vec<(Alert, i64, Option<i64>, Option<i64>)> {
        let minutes = |time: Time| (time.0 - START.0) / 60_000;
        let incidents = self.health.incidents(&self.policy, history, history.watched.clone());
        let brief = |one: Incident| {
            (one.alert, minutes(one.start), one.end.map(minutes), one.first_bad_run.map(|run| minutes(run.finished)))
        };
        incidents.into_iter().map(brief).collect()
    }

    fn on_time(&self, range: Range<Time>) -> (u64, u64) {
        let history = self.history(range.end);
        let incidents = self.health.incidents(&self.policy, &history, range.clone());
        let OnTime { due, good, .. } = self.health.on_time(&self.policy, &history, &incidents, range);
        (good, due)
    }
}

fn minute(number: u32) -> Time {
    START + number * MINUTE
}

#[test]
fn an_incident_is_named_after_its_first_condition_and_lasts_while_any_holds() {
    let mut sync = Sync::cron("0 * * * *");
    sync.load(minute(1));
    sync.run(minute(121), Fatal, 0, 0);
    sync.run(minute(181), Failed, 0, 50);
    sync.run(minute(241), Idle, 0, 0);
    sync.load(minute(301));
    sync.run(minute(361), Fatal, 0, 0);
    assert_eq!(
        sync.incidents(&sync.history(minute(400))),
        [(Alert::SyncStalled, 70, Some(301), Some(121)), (Alert::RunFatal, 361, None, Some(361))]
    );
}

#[test]
fn one_locked_row_is_no_incident_and_the_second_in_a_row_begins_one() {
    let mut sync = Sync::cron("0 * * * *");
    sync.load(minute(1));
    sync.run(minute(61), Failed, 0, 1);
    sync.load(minute(121));
    assert_eq!((sync.incidents(&sync.history(minute(130))), sync.on_time(START..minute(130))), (vec![], (3, 3)));
    sync.run(minute(181), Failed, 0, 1);
    sync.run(minute(241), Failed, 0, 1);
    assert_eq!(sync.incidents(&sync.history(minute(245))), [(Alert::RunFailed, 241, None, Some(181))]);
}

#[test]
fn an_ack_interrupts_an_incident_and_an_outage_joins_one() {
    let mut sync = Sync::new(Schedule::Every(DAY));
    sync.run(minute(1), Failed, 0, 50);
    sync.load(minute(100));
    let history = History {
        acknowledged: [minute(10)..minute(20)].into_iter().collect(),
        outages: [minute(90)..minute(110), minute(120)..minute(121), minute(130)..minute(140)].into_iter().collect(),
        ..sync.history(minute(200))
    };
    let failed = |start, end| (Alert::RunFailed, start, Some(end), Some(1));
    assert_eq!(sync.incidents(&history), [failed(1, 10), failed(20, 110), (Alert::SourceDown, 130, Some(140), None)]);
}

#[test]
fn a_fault_in_caught_up_history_lasts_through_idle_runs_until_rows_load() {
    let mut sync = Sync::new(Schedule::Every(DAY));
    sync.run(START - 4 * DAY, Failed, 0, 50);
    sync.run(START - 3 * DAY, Idle, 0, 0);
    sync.load(START - 2 * DAY);
    sync.load(START - DAY);
    assert_eq!(sync.incidents(&sync.history(START)), [(Alert::RunFailed, -5760, Some(-2880), Some(-5760))]);
}

#[test]
fn due_runs_are_counted_once_each_and_never_in_a_pause() {
    for schedule in [Schedule::parse("0 * * * *").unwrap(), Schedule::Every(HOUR)] {
        let mut sync = Sync::new(schedule);
        sync.health.circumstances.pauses = [minute(470)..minute(550)].into_iter().collect();
        // One is missing, one dies, one dies and is run again in time, and two fall in the pause.
        for hour in [0, 1, 3, 5, 7, 10, 11] {
            sync.load(minute(60 * hour + 1));
        }
        sync.run(minute(241), Fatal, 0, 0);
        sync.run(minute(360), Fatal, 0, 0);
        sync.load(minute(363));
        assert_eq!(sync.on_time(START..minute(725)), (8, 10), "{:?}", sync.policy.schedule);
        assert_eq!(sync.on_time(START..minute(740)), (8, 11));
    }
}

#[test]
fn a_run_that_begins_in_time_and_ends_after_its_deadline_is_late_but_no_stall() {
    let mut sync = Sync::cron("0 * * * *");
    for (hour, minutes) in [(0, 1), (1, 10), (2, 11), (3, 50), (4, 1)] {
        sync.load(minute(60 * hour + minutes));
        sync.runs.last_mut().unwrap().started = Some(minute(60 * hour));
    }
    let history = sync.history(minute(260));
    assert_eq!(sync.incidents(&history), []);
    let on_time = sync.health.on_time(&sync.policy, &history, &[], START..minute(260));
    assert_eq!(on_time, OnTime { due: 5, good: 3, overran: 2 });
}

/// The replay keeps only a few runs, and the stored incident is found from the last few. Neither may change the answer.
#[test]
fn a_sync_is_in_an_incident_exactly_while_the_agent_shows_a_critical_condition() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut sync, mut now, mut seen) = (Sync::new(Schedule::Every(HOUR)), START, Vec::new());
        let kinds = [(Succeeded, 100, 0), (Idle, 0, 0), (Fatal, 0, 0), (Failed, 0, 2), (Partial, 50, 50)];
        let mut kind = kinds[0];
        for _ in 0..60 {
            let gap = *random.choice(&[5, 60, 60, 200]).unwrap() * MINUTE;
            for time in [now + SECOND, now + gap - 4 * MINUTE] {
                let conditions = sync.health.conditions(&sync.policy, &Observations::default(), time);
                // A stall is put off by a run that begins in time, which the conditions here cannot know of.
                if sync.health.deadline().is_none_or(|deadline| deadline.distance(time) > 3 * MINUTE) {
                    seen.push((time, conditions.iter().any(|one| one.severity == Severity::Critical)));
                }
            }
            now = now + gap;
            if random.u64(..=seed % 8) == 0 {
                kind = *random.choice(&kinds).unwrap();
            }
            sync.run(now, kind.0, kind.1, kind.2);
        }
        let history = sync.history(now);
        let incidents = sync.health.incidents(&sync.policy, &history, START..now + SECOND);
        for (time, is_critical) in seen {
            assert_eq!(incidents.iter().any(|one| one.span().contains(&time)), is_critical, "seed {seed}, {time}");
        }
        let last = sync.health.last_incident.as_ref();
        assert_eq!(last.map(Incident::span), incidents.last().map(Incident::span), "seed {seed}");
    }
}
