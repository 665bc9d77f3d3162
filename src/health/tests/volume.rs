use std::ops::Range;
use std::sync::Arc;

use chrono::Datelike;

use super::*;
use crate::run::Checksum;
use crate::schedule::Calendar;

const UNUSUAL: Option<Alert> = Some(Alert::UnusualVolume);

/// A sync that has run at midnight on each of so many days.
fn daily(days: u32, rows: impl Fn(u32) -> u64) -> Sync {
    let mut sync = Sync::new(Schedule::Every(DAY));
    (0..days).for_each(|number| _ = sync.send(day(number), rows(number)));
    sync
}

fn about_90(number: u32) -> u64 {
    u64::from(80 + number * 7 % 25)
}

fn take_days_off(sync: &mut Sync, days: Range<u32>) {
    let days = days.map(|number| day(number).utc().date_naive()).collect();
    sync.policy.recurring.calendar = Some(Arc::new(Calendar { name: "office".into(), days, file: None }));
}

impl Sync {
    /// A good run that begins at `time`.
    fn send(&mut self, time: Time, rows: u64) -> Option<Alert> {
        self.run(time + MINUTE, if rows == 0 { Idle } else { Succeeded }, rows, 0)
    }

    /// What the same run would raise, without keeping it.
    fn try_run(&self, time: Time, rows: u64) -> Option<Alert> {
        Sync { policy: self.policy.clone(), health: self.health.clone(), runs: self.runs.clone() }.send(time, rows)
    }

    /// A run of the rows that `which` stands for. Tells whether `SameRowsAgain` holds after it.
    fn send_rows(&mut self, time: Time, which: u32, outcome: Outcome) -> bool {
        self.run(time, outcome, 90, if outcome == Partial { 30 } else { 0 });
        self.runs.last_mut().unwrap().checksum = Some(Checksum(which.into()));
        self.update(time);
        self.alerts(&Observations::default(), time).contains(&Alert::SameRowsAgain)
    }
}

#[test]
fn ten_times_more_or_fewer_rows_are_unusual_until_the_next_ordinary_run() {
    let mut sync = daily(28, about_90);
    assert_eq!([0, 9, 40, 250, 900].map(|rows| sync.try_run(day(28), rows)), [UNUSUAL, UNUSUAL, None, None, UNUSUAL]);
    sync.send(day(28), 50_000);
    sync.run(day(29), Fatal, 0, 0);
    assert!(sync.alerts(&Observations::default(), day(29)).contains(&Alert::UnusualVolume));
    sync.send(day(30), 50_000);
    assert_eq!(sync.health.volume.unusual.as_ref().unwrap().since, day(28) + MINUTE);
    assert_eq!(sync.send(day(31), 90), None);
    // One peak hides no later one on that weekday.
    (32..35).for_each(|number| assert_eq!(sync.send(day(number), 90), None));
    assert_eq!(sync.send(day(35), 50_000), UNUSUAL);
}

#[test]
fn too_few_rows_after_too_many_are_a_new_warning() {
    let mut sync = daily(28, about_90);
    let told = [(28, 5000), (29, 5000), (30, 0)].map(|(number, rows)| {
        sync.send(day(number), rows);
        let condition = sync.health.conditions(&sync.policy, &Observations::default(), day(number) + HOUR).remove(0);
        (condition.side.unwrap(), condition.since - MINUTE)
    });
    assert_eq!(told, [(Side::Above, day(28)), (Side::Above, day(28)), (Side::Below, day(30))]);
    assert_eq!(sync.health.warnings(&sync.policy, &sync.runs, day(28)..day(31)).len(), 2);
}

#[test]
fn failed_rows_count_and_a_run_that_stopped_early_can_only_be_too_large() {
    for (outcome, loaded, failed, is_unusual) in [
        (Failed, 0, 90, false),
        (Partial, 90, 5000, true),
        (Outcome::Interrupted, 2, 0, false),
        (Outcome::Interrupted, 5000, 0, true),
    ] {
        let mut sync = daily(28, about_90);
        sync.run(day(28), outcome, loaded, failed);
        assert_eq!(sync.health.volume.unusual.is_some(), is_unusual, "{outcome} {loaded} {failed}");
    }
}

#[test]
fn stated_bounds_need_no_history_and_learning_takes_a_week() {
    let mut sync = daily(6, about_90);
    assert_eq!(sync.try_run(day(6), 50_000), None);
    (sync.policy.min_rows, sync.policy.max_rows) = (Some(50), Some(200));
    assert_eq!([49, 50, 200, 201].map(|rows| sync.try_run(day(6), rows)), [UNUSUAL, None, None, UNUSUAL]);
    assert_eq!(daily(10, about_90).try_run(day(10), 50_000), UNUSUAL);
}

#[test]
fn each_weekday_and_hour_has_its_own_usual_rows() {
    let sync = daily(61, |number| if number % 7 < 5 { 5000 } else { 50 });
    assert_eq!([50, 5000].map(|rows| sync.try_run(day(61), rows)), [None, UNUSUAL]);

    let mut sync = Sync::new(Schedule::Manual);
    let rows = |hour: u32| if hour % 24 == 2 { 40_000 } else { 100 };
    (0..21 * 24 + 2).for_each(|hour| assert_eq!(sync.send(START + hour * HOUR, rows(hour)), None, "{hour}"));
    assert_eq!(sync.try_run(day(21) + 2 * HOUR, 100), UNUSUAL);
    sync.send(day(21) + 2 * HOUR, 40_000);
    assert_eq!(sync.send(day(21) + 3 * HOUR, 40_000), UNUSUAL);
}

#[test]
fn a_large_run_that_moves_with_a_clock_change_or_stays_is_usual() {
    for scheduler in [chrono_tz::UTC, chrono_tz::Europe::Berlin] {
        let mut sync = Sync::new(Schedule::Manual);
        sync.policy.zone = Zone::Named(chrono_tz::Europe::Berlin);
        // The clocks go back on day 146.
        for time in (118 * 24..156 * 24).map(|hour| START + hour * HOUR) {
            let is_large = chrono::Timelike::hour(&Zone::Named(scheduler).wall(time)) == 9;
            assert_eq!(sync.send(time, if is_large { 40_000 } else { 100 }), None, "{scheduler} {time}");
        }
    }
}

#[test]
fn a_month_end_peak_is_told_of_once_and_excuses_no_other_day() {
    let mut sync = Sync::new(Schedule::Manual);
    let rows = |number: u32| if day(number + 1).utc().day() == 1 { 4000 } else { about_90(number) };
    let told: Vec<_> = (0..135).filter(|number| sync.send(day(*number), rows(*number)).is_some()).collect();
    assert_eq!(told, [29]);
    assert_eq!(sync.send(day(135), 4000), UNUSUAL);
}

#[test]
fn a_new_level_becomes_the_usual_one_and_is_told_of_once() {
    for (rows, days) in [(5000, 4), (14, 4), (3, 17)] {
        let mut sync = daily(42, about_90);
        let alerts: Vec<_> = (42..100).map(|number| sync.send(day(number), rows)).collect();
        let told = alerts.iter().take_while(|alert| **alert == UNUSUAL).count();
        assert!(told.abs_diff(days) <= 1 && alerts[told..].iter().all(Option::is_none), "{rows}: {alerts:?}");
    }
}

#[test]
fn a_sync_that_often_has_bursts_needs_a_larger_one() {
    let sync = daily(48, |number| if [19, 24, 36, 44].contains(&number) { 2000 } else { 90 });
    assert_eq!([3000, 50_000].map(|rows| sync.try_run(day(48), rows)), [None, UNUSUAL]);
}

#[test]
fn a_holiday_an_extra_run_and_a_backlog_are_not_unusual() {
    let mut sync = daily(28, about_90);
    assert_eq!(sync.try_run(day(27) + HOUR, 2), None);
    assert_eq!(sync.try_run(day(27) + 9 * HOUR, 2), None);
    assert_eq!(sync.try_run(day(27) + 9 * HOUR, 50_000), UNUSUAL);
    assert_eq!([1000, 50_000].map(|rows| sync.try_run(day(38), rows)), [None, UNUSUAL]);
    take_days_off(&mut sync, 28..29);
    assert_eq!([0, 50_000].map(|rows| sync.try_run(day(28), rows)), [None, UNUSUAL]);
}

#[test]
fn a_small_extra_run_ends_no_warning_even_if_both_are_found_at_once() {
    for (unusual, extra) in [(2, 2), (50_000, 0), (50_000, 3)] {
        let mut sync = daily(28, about_90);
        let before = sync.health.clone();
        sync.send(day(28), unusual);
        assert_eq!(sync.send(day(28) + HOUR, extra), UNUSUAL, "{unusual} {extra}");
        sync.health = before;
        assert_eq!(sync.send(day(28) + 2 * HOUR, extra), UNUSUAL, "{unusual} {extra}");
        assert_eq!(sync.send(day(28) + 3 * HOUR, 90), None, "{unusual} {extra}");
    }
}

#[test]
fn the_rows_that_a_bad_run_has_left_are_sent_again_without_a_warning() {
    for (outcome, failed) in [(Partial, 700), (Outcome::Interrupted, 0)] {
        let mut sync = daily(28, |_| 10_000);
        sync.run(day(28), outcome, 9300, failed);
        for hours in [1, 3, 8, 14, 20] {
            assert_ne!(sync.try_run(day(28) + hours * HOUR, 700), UNUSUAL, "{outcome} {hours}");
        }
    }
}

#[test]
fn retries_at_the_same_hour_on_many_days_are_neither_unusual_nor_the_measure_for_one() {
    let mut sync = Sync::new(Schedule::Manual);
    for number in 0..40 {
        let failed = if number == 39 { 400 } else { 5 };
        sync.run(day(number), Partial, 10_000, failed);
        assert_ne!(sync.send(day(number) + 13 * HOUR, failed), UNUSUAL, "{number}");
    }
}

#[test]
fn a_run_at_its_usual_hour_is_no_extra_after_a_rerun_the_afternoon_before() {
    let mut sync = daily(28, about_90);
    sync.send(day(27) + 16 * HOUR, 90);
    assert_eq!(sync.send(day(28), 0), UNUSUAL);
}

#[test]
fn a_rare_peak_hides_no_other_in_a_run_by_hand() {
    let sync = daily(40, |number| if number == 20 { 1000 } else { 50 });
    assert_eq!([100, 3000].map(|rows| sync.try_run(day(39) + 11 * HOUR, rows)), [None, UNUSUAL]);

    // A peak at an hour of its own is learned like any other.
    let mut monthly = Sync::new(Schedule::Manual);
    let mut is_told = |number: u32| {
        monthly.send(day(number), 50);
        day(number + 1).utc().day() == 1 && monthly.send(day(number) + 11 * HOUR, 3000).is_some()
    };
    assert_eq!(Vec::from_iter((0..100).filter(|number| is_told(*number))), [29]);
}

#[test]
fn days_off_on_which_a_job_had_a_few_rows_leave_no_backlog() {
    let mut sync = daily(28, |_| 100);
    take_days_off(&mut sync, 28..39);
    (28..39).for_each(|number| assert_eq!(sync.send(day(number), 30), None));
    assert_eq!([300, 2000].map(|rows| sync.try_run(day(39), rows)), [None, UNUSUAL]);
}

#[test]
fn a_dry_spell_keeps_the_name_under_which_it_was_first_told() {
    let mut sync = daily(28, about_90);
    for number in 28..60 {
        sync.send(day(number), 0);
        assert_eq!(sync.alerts(&Observations::default(), day(number + 1)), [Alert::UnusualVolume], "{number}");
    }
    assert_eq!(sync.send(day(60), 90), None);

    // A first start finds it when it has already lasted.
    let mut found = Sync::new(Schedule::Every(DAY));
    for days_ago in 1..33 {
        found.run(START - days_ago * DAY, Succeeded, if days_ago <= 4 { 1 } else { 90 }, 0);
    }
    found.send(START, 1);
    assert_eq!(found.alerts(&Observations::default(), day(1)), [Alert::NoRowsFlowing]);
}

#[test]
fn the_third_run_with_the_same_rows_is_stale_where_ten_before_have_differed() {
    for (earlier, is_stale) in [(9, false), (10, true)] {
        let mut sync = Sync::new(Schedule::Manual);
        (0..earlier + 2).for_each(|number| assert!(!sync.send_rows(day(number), number.min(earlier), Succeeded)));
        let next = [earlier, 99].map(|rows| sync.health.would_be_stale(&sync.policy, Checksum(rows.into()), day(20)));
        assert_eq!(next, [is_stale, false]);
        sync.run(day(19), Fatal, 0, 0);
        assert!((20..80).all(|number| sync.send_rows(day(number), earlier, Succeeded) == is_stale));
        assert!(!sync.send_rows(day(80), 99, Succeeded));
    }
}

#[test]
fn one_stale_input_hides_no_later_one_but_the_same_rows_each_weekend_are_usual() {
    let mut sync = Sync::new(Schedule::Manual);
    let version =
        |number| [30..36, 46..50].into_iter().find(|stale| stale.contains(&number)).map_or(number, |stale| stale.start);
    let told: Vec<_> = (0..60).filter(|number| sync.send_rows(day(*number), version(*number), Succeeded)).collect();
    assert_eq!(told, [32, 33, 34, 35, 48, 49]);

    let mut full_load = Sync::new(Schedule::Manual);
    let told =
        (0..70).filter(|number| full_load.send_rows(day(*number), number / 7 * 7 + (number % 7).min(4), Succeeded));
    assert_eq!(told.collect::<Vec<_>>(), [0; 0]);

    let mut hourly = Sync::new(Schedule::Manual);
    let version = |hour: u32| hour / 168 * 168 + (hour % 168).min(143);
    let told =
        (0..35 * 24).filter(|hour| hourly.send_rows(START + *hour * HOUR, version(*hour), Succeeded) && *hour > 168);
    assert_eq!(told.collect::<Vec<_>>(), [0; 0], "the same on Sundays only");
}

#[test]
fn neither_an_empty_run_nor_a_retry_of_failed_rows_hides_a_stale_input() {
    let mut sync = Sync::new(Schedule::Manual);
    for number in 0..14 {
        assert_eq!(sync.send_rows(day(number), number.min(11), Succeeded), number == 13);
        sync.runs.last_mut().unwrap().failed = 1;
        sync.send(day(number) + HOUR, 1);
        sync.send(day(number) + 2 * HOUR, 0);
    }
    assert!(sync.health.same_rows_since().is_some());
}

#[test]
fn the_same_rows_are_usual_at_night_on_days_off_and_after_a_bad_run() {
    let mut full_load = Sync::new(Schedule::Manual);
    let version = |hour: u32| hour / 24 * 24 + (hour % 24).max(4);
    assert!((0..240).all(|hour| !full_load.send_rows(START + hour * HOUR, version(hour), Succeeded)));

    let mut sync = Sync::new(Schedule::Manual);
    take_days_off(&mut sync, 20..24);
    assert!((0..24).all(|number| !sync.send_rows(day(number), number.min(19), Succeeded)));
    sync.send_rows(day(24), 24, Partial);
    sync.send_rows(day(24) + HOUR, 24, Partial);
    assert!(!sync.send_rows(day(24) + 2 * HOUR, 24, Succeeded));
}

#[test]
fn an_outage_and_its_backlog_do_not_become_usual() {
    let rows = |number| match number {
        14..28 => 0,
        28 => 1300,
        _ => about_90(number),
    };
    let sync = daily(35, rows);
    assert_eq!([5, 90, 900].map(|rows| sync.try_run(day(35), rows)), [UNUSUAL, None, UNUSUAL]);

    let mut weekly = Sync::new(Schedule::Every(7 * DAY));
    (0..15).for_each(|week| _ = weekly.send(day(7 * week), if (8..14).contains(&week) { 0 } else { 900 }));
    assert_eq!([50, 900, 9000].map(|rows| weekly.try_run(day(105), rows)), [UNUSUAL, None, UNUSUAL]);
}

#[test]
fn the_rows_that_runs_with_far_too_few_have_left_are_a_backlog() {
    let sync = daily(41, |number| if number < 35 { 1000 } else { 20 });
    assert_eq!([7000, 30_000].map(|rows| sync.try_run(day(41), rows)), [None, UNUSUAL]);
}

#[test]
fn a_few_idle_runs_do_not_explain_ten_times_the_rows() {
    let mut sync = Sync::new(Schedule::Manual);
    (0..21 * 24).for_each(|hour| _ = sync.send(START + hour * HOUR, if hour % 5 < 2 { 100 } else { 0 }));
    (0..3).for_each(|hour| _ = sync.send(day(21) + hour * HOUR, if hour == 0 { 100 } else { 0 }));
    assert_eq!([300, 1000].map(|rows| sync.try_run(day(21) + 3 * HOUR, rows)), [None, UNUSUAL]);
}

#[test]
fn the_last_week_outweighs_peers_that_were_backlogs_or_are_outgrown() {
    for backlogs in [&[7][..], &[7, 21]] {
        let days = 14 * backlogs.len() as u32;
        let sync = daily(days, |number| if backlogs.contains(&number) { 300 } else { 100 });
        assert_eq!([300, 1000].map(|rows| sync.try_run(day(days), rows)), [None, UNUSUAL], "{backlogs:?}");
    }
    let growing = daily(42, |number| (1000.0 * 1.035f64.powi(number as i32)) as u64);
    assert_eq!([2000, 400].map(|rows| growing.try_run(day(42), rows)), [None, UNUSUAL]);
}

#[test]
fn a_week_after_a_clock_change_the_hour_before_no_longer_excuses_a_drop() {
    let mut sync = Sync::new(Schedule::Manual);
    sync.policy.zone = Zone::Named(chrono_tz::Europe::Berlin);
    // The clocks go back on day 146, so 17:00 is then the instant that was 18:00.
    let evening = day(154) + 16 * HOUR;
    for time in (112 * 24..).map(|hour| START + hour * HOUR).take_while(|time| *time < evening) {
        let is_office_hour = (8..18).contains(&chrono::Timelike::hour(&sync.policy.zone.wall(time)));
        sync.send(time, if is_office_hour { 5000 } else { 100 });
    }
    assert_eq!([5000, 100].map(|rows| sync.try_run(evening, rows)), [None, UNUSUAL]);
}

#[test]
fn a_backlog_may_hold_a_month_end_peak() {
    let rows = |number: u32| match number {
        58..67 => 0,
        _ if day(number + 1).utc().day() == 1 => 3000,
        _ => 100,
    };
    let sync = daily(67, rows);
    assert_eq!([4000, 40_000].map(|rows| sync.try_run(day(67), rows)), [None, UNUSUAL]);
}

#[test]
fn a_backlog_at_a_months_end_is_no_month_end_peak() {
    let mut month_ends = (20..100).filter(|number| day(number + 1).utc().day() == 1);
    let (first, second) = (month_ends.next().unwrap(), month_ends.next().unwrap());
    let rows = |number: u32| match first.checked_sub(number) {
        Some(0) => 3000,
        Some(1 | 2) => 5,
        _ => 1000,
    };
    assert_eq!(daily(second, rows).send(day(second), 10_000), UNUSUAL);
}

#[test]
fn a_backlog_at_another_hour_hides_no_peak_in_a_short_history() {
    let mut sync = Sync::new(Schedule::Manual);
    (0..10 * 24).for_each(|hour| _ = sync.send(START + hour * HOUR, if hour == 5 * 24 + 9 { 8000 } else { 100 }));
    assert_eq!([100, 5000].map(|rows| sync.try_run(day(10), rows)), [None, UNUSUAL]);
}

#[test]
fn busy_weekdays_that_vary_hide_no_peak_at_the_weekend() {
    let rows = |number: u32| match number {
        37 | 45 | 53 => 12_000,
        _ if number % 7 < 5 => 5000,
        _ => 50,
    };
    assert_eq!(daily(61, rows).try_run(day(61), 5000), UNUSUAL);
}
