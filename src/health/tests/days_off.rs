use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::{Datelike, Days, NaiveDate};

use super::*;
use crate::schedule::Calendar;

/// Plays 90 days of a job that runs at 18:00 on working days, around Easter and the clock changes, with two more
/// holidays and a few runs that are lost. Gives the deadlines that passed although no run was lost.
fn false_deadlines(seed: u64) -> Vec<Time> {
    let mut dice = fastrand::Rng::with_seed(seed);
    let date = |month, day| NaiveDate::from_ymd_opt(2026, month, day).unwrap();
    let zone = Zone::Named(
        [chrono_tz::Europe::Berlin, chrono_tz::America::New_York, chrono_tz::Australia::Sydney][dice.usize(..3)],
    );
    let first = date(2, 10) + Days::new(dice.u64(..40));
    let others = [(); 2].map(|()| first + Days::new(dice.u64(..90)));
    let days: BTreeSet<_> = [date(4, 3), date(4, 6), date(5, 1)].into_iter().chain(others).collect();
    let mut sync = Sync::new(Schedule::Learned);
    sync.policy.zone = zone;
    sync.policy.recurring.calendar = Some(Arc::new(Calendar { name: "office".into(), days: days.clone(), file: None }));

    let (mut was_lost, mut passed) = (false, Vec::new());
    for day in first.iter_days().take(90).filter(|day| day.weekday().number_from_monday() < 6 && !days.contains(day)) {
        let finished = zone.instant(day.and_hms_opt(18, dice.u32(1..9), 0).unwrap());
        passed.extend(sync.health.deadline().filter(|deadline| *deadline < finished && !was_lost));
        was_lost = sync.runs.len() > 8 && dice.u8(..12) == 0;
        if !was_lost {
            sync.load(finished);
        }
    }
    passed
}

#[test]
fn a_learned_job_is_not_stalled_by_its_weekends_and_holidays() {
    // In these, holidays and lost runs leave few ordinary weekends to learn from.
    for seed in [127, 229, 350] {
        assert_eq!(false_deadlines(seed), [], "seed {seed}");
    }
}

#[test]
fn a_run_by_hand_does_not_make_a_learned_job_due_on_a_day_off() {
    // A weekday job is run by hand early on the Friday that is off, and a weekly one five days before its Monday off.
    for (weekdays, by_hand, off, next) in [(5, day(39) + 3 * HOUR, 39, 42), (1, day(37) + 10 * HOUR, 42, 49)] {
        let mut sync = Sync::new(Schedule::Learned);
        let days = BTreeSet::from([day(off).utc().date_naive()]);
        sync.policy.recurring.calendar = Some(Arc::new(Calendar { name: "office".into(), days, file: None }));
        (0..off).filter(|number| number % 7 < weekdays).for_each(|number| _ = sync.load(day(number) + 18 * HOUR));
        let deadline = sync.health.deadline().unwrap();
        sync.load(by_hand);
        assert!(deadline > day(next) + 18 * HOUR && sync.health.deadline() == Some(deadline), "{weekdays}");
    }
}
