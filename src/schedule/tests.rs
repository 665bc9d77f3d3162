use std::time::Duration;

use chrono::{DateTime, Datelike, Timelike};

use super::*;
use crate::base::time::{DAY, HOUR, MINUTE, SECOND, Time, Zone};

const BERLIN: Zone = Zone::Named(chrono_tz::Europe::Berlin);

fn at(text: &str) -> Time {
    DateTime::parse_from_rfc3339(&text.replacen('+', ":00+", 1)).unwrap().into()
}

fn next(expression: &str, after: &str) -> Time {
    expression.parse::<Cron>().unwrap().next(at(after), BERLIN).unwrap()
}

/// Runs from Monday 1 June 2026, at those five-minute marks that `is_due` picks by weekday, hour and minute.
fn history(days: u32, is_due: impl Fn(u32, u32, u32) -> bool) -> Vec<Time> {
    let mut rng = fastrand::Rng::with_seed(1);
    let marks = (0..days * 288).map(|mark| day(0) + mark * 5 * MINUTE);
    let due = marks.filter(|time| {
        let wall = BERLIN.wall(*time);
        is_due(wall.weekday().num_days_from_monday(), wall.hour(), wall.minute())
    });
    due.map(|time| time + rng.u32(5..40) * SECOND).collect()
}

fn day(number: u32) -> Time {
    at("2026-06-01T00:00+02:00") + number * DAY
}

fn wait_after(runs: &[Time], time: Time) -> Duration {
    learn(runs, &Spans::default(), BERLIN).unwrap().deadline(time, Duration::ZERO, BERLIN).since(time)
}

#[test]
fn cron_rests_over_a_weekend_and_follows_the_clock_change() {
    assert_eq!(next("0 6,18 * * MON-FRI", "2026-10-23T18:01+02:00"), at("2026-10-26T06:00+01:00"));
}

#[test]
fn a_time_that_the_clocks_skip_or_repeat_is_due_at_the_latest_reading() {
    assert_eq!(next("30 2 * * *", "2026-03-28T02:31+01:00"), at("2026-03-29T03:30+02:00"));
    assert_eq!(next("30 2 * * *", "2026-10-24T02:31+02:00"), at("2026-10-25T02:30+01:00"));
    assert_eq!(next("30 2 * * *", "2026-10-25T02:31+02:00"), at("2026-10-26T02:30+01:00"));
    assert_eq!(next("*/5 * * * *", "2026-10-25T02:11+01:00"), at("2026-10-25T02:15+01:00"));
    // A run in the first pass shows that the scheduler does not leave that out.
    assert_eq!(next("*/5 * * * *", "2026-10-25T01:56+02:00"), at("2026-10-25T02:00+01:00"));
    assert_eq!(next("*/5 * * * *", "2026-10-25T02:01+02:00"), at("2026-10-25T02:05+02:00"));
    assert_eq!(next("55 * * * *", "2026-10-25T02:01+02:00"), at("2026-10-25T02:55+01:00"));
}

#[test]
fn other_spellings_of_cron_mean_the_same() {
    for expression in
        ["0 6 * * 1-5", " 0  6 * * mon-fri ", "0 0 6 ? * MON-FRI", "0 0 6 ? * MON-FRI *", "0 6/24 * * MON-FRI"]
    {
        let Ok(Schedule::Cron(cron)) = Schedule::parse(expression) else { panic!("{expression}") };
        assert_eq!(cron.next(day(5), BERLIN), Some(day(7) + 6 * HOUR), "{expression}");
    }
    assert_eq!(Schedule::parse("Manual"), Ok(Schedule::Manual));
}

#[test]
fn a_bad_schedule_is_refused_with_the_remedy() {
    for (text, remedy) in [
        ("5m", "every = \"5m\""),
        ("", "such as"),
        ("nightly", "such as"),
        ("61 * * * *", "such as"),
        ("*/0 * * * *", "such as"),
        ("0 6 30 2 *", "never comes"),
        ("0 0 6 ? * 2-6", "name the days"),
    ] {
        let error = Schedule::parse(text).unwrap_err();
        assert!(error.contains(remedy), "{text}: {error}");
    }
}

#[test]
fn nights_and_the_weekend_are_learned_from_eight_days() {
    let runs = history(8, |day, hour, _| day < 5 && (6..=20).contains(&hour));
    assert!(wait_after(&runs, day(8) + 12 * HOUR) < 15 * MINUTE);
    let friday_evening = day(11) + 21 * HOUR - 4 * MINUTE;
    let monday = friday_evening + wait_after(&runs, friday_evening);
    assert!(day(14) + 6 * HOUR + MINUTE < monday && monday < day(14) + 7 * HOUR, "{monday}");
    let rhythm = learn(&runs, &Spans::default(), BERLIN).unwrap();
    assert_eq!(
        rhythm.describe(10 * MINUTE),
        "about every 5m, not running Mon/Tue/Wed/Thu 21:00 to 06:15, Fri 21:00 to Mon 06:15; late after 21m"
    );
    assert_eq!([8, 12].map(|n| rhythm.expected_runs(day(n), day(n + 1), BERLIN)), [180, 0]);
}

#[test]
fn a_missed_friday_of_a_weekday_job_is_late_that_night() {
    let runs = history(22, |day, hour, minute| day < 5 && hour == 18 && minute == 0);
    assert!(wait_after(&runs, day(24) + 18 * HOUR) < 27 * HOUR);
    assert!((73 * HOUR..76 * HOUR).contains(&wait_after(&runs, day(25) + 18 * HOUR)));
}

#[test]
fn an_outage_is_not_learned_as_normal() {
    let outages = [(9, day(1)..day(3)), (16, day(5)..day(7)), (35, day(7)..day(29)), (9, day(2)..day(2) + HOUR)];
    for (days, outage) in outages {
        let mut runs = history(days, |_, _, minute| minute % 15 == 0);
        runs.retain(|run| !outage.contains(run));
        for hour in 0..168 {
            assert!(wait_after(&runs, day(42) + hour * HOUR) < 35 * MINUTE, "{outage:?}, hour {hour}");
        }
    }
}

#[test]
fn bursts_uneven_hours_and_long_intervals_have_a_rhythm_that_none_of_their_runs_misses() {
    let every = |gap: Duration, count: u32| (0..count).map(|n| day(0) + n * gap).collect::<Vec<_>>();
    let bursts =
        |gap, count| every(gap, count).iter().flat_map(|run| [*run, *run + 40 * SECOND, *run + 80 * SECOND]).collect();
    let months = (1..=8).map(|month| at(&format!("2026-{month:02}-01T03:00+00:00"))).collect();
    for (runs, longest) in [
        (bursts(DAY, 10), 27 * HOUR),
        (bursts(HOUR, 240), 3 * HOUR),
        (history(15, |_, hour, minute| [6, 7, 12, 22].contains(&hour) && minute == 0), 16 * HOUR),
        (history(29, |day, hour, minute| [0, 2, 4].contains(&day) && hour == 9 && minute == 0), 4 * DAY),
        (every(7 * HOUR, 40), 9 * HOUR),
        (every(7 * DAY, 6), 8 * DAY),
        (months, 35 * DAY),
    ] {
        let rhythm = learn(&runs, &Spans::default(), BERLIN).unwrap();
        for pair in runs.windows(2) {
            let deadline = rhythm.deadline(pair[0], Duration::ZERO, BERLIN);
            assert!(pair[1] < deadline && deadline < pair[0] + longest, "{}", rhythm.describe(Duration::ZERO));
        }
    }
}

#[test]
fn a_clock_change_shows_whether_the_scheduler_keeps_utc() {
    let office_hours = |zone: Zone, days: u32| {
        let hours = (0..days * 24).map(|hour| at("2026-03-02T00:00+00:00") + hour * HOUR + MINUTE);
        hours.filter(|time| (7..19).contains(&zone.wall(*time).hour())).collect::<Vec<_>>()
    };
    for zone in [BERLIN, Zone::Named(chrono_tz::UTC)] {
        let runs = office_hours(zone, 35);
        for (days, latest) in [(26, 150 * MINUTE), (31, 90 * MINUTE)] {
            let rhythm = learn(&office_hours(zone, days), &Spans::default(), BERLIN).unwrap();
            for pair in runs.windows(2) {
                let deadline = rhythm.deadline(pair[0], Duration::ZERO, BERLIN);
                let is_overnight = pair[1].since(pair[0]) > HOUR;
                assert!(pair[1] < deadline && (!is_overnight || deadline < pair[1] + latest), "{zone:?} {deadline}");
            }
        }
    }
}

#[test]
fn an_outage_on_the_morning_after_a_clock_change_does_not_rule_out_the_local_clock() {
    let marks = (0..22 * 288).map(|mark| at("2026-03-09T00:00+01:00") + mark * 5 * MINUTE + 20 * SECOND);
    let works = |time: &Time| BERLIN.wall(*time).weekday().number_from_monday() <= 5;
    let mut runs: Vec<_> = marks.filter(works).filter(|time| (6..=20).contains(&BERLIN.wall(*time).hour())).collect();
    // Two Mondays began late, so the local clock has the third one's first runs in a rest.
    let late = ["2026-03-16T06:00+01:00", "2026-03-30T06:00+02:00"].map(|start| at(start)..at(start) + HOUR);
    runs.retain(|run| *run < at("2026-03-30T12:00+02:00") && !late.iter().any(|hour| hour.contains(run)));
    assert!(wait_after(&runs, at("2026-03-30T20:56+02:00")) > 9 * HOUR);
    // A run at six shows that the scheduler has gone with the clocks.
    assert!(wait_after(&runs, at("2026-03-31T06:01+02:00")) < 30 * MINUTE);
}

#[test]
fn a_weekly_window_does_not_excuse_the_hour_before_it_after_a_clock_change() {
    let saturday = |week: u32, hour: u32| {
        let date = chrono::NaiveDate::from_ymd_opt(2026, 9, 26).unwrap() + chrono::Days::new(7 * u64::from(week));
        BERLIN.instant(date.and_hms_opt(hour, 0, 0).unwrap())
    };
    let off = Spans::from_iter((0..6).map(|week| saturday(week, 18)..saturday(week, 23)));
    let last = saturday(5, 16) + 46 * MINUTE;
    let runs = (0..35 * 96).rev().map(|n| last - n * 15 * MINUTE).filter(|run| off.at(*run).is_none());
    let rhythm = learn(&Vec::from_iter(runs), &off, BERLIN).unwrap();
    assert!(rhythm.deadline(last, Duration::ZERO, BERLIN).since(last) < 35 * MINUTE);
}

#[test]
fn one_run_that_was_skipped_at_the_same_time_in_two_weeks_is_no_rest() {
    let mut runs = history(20, |_, _, minute| minute % 15 == 0);
    runs.retain(|run| [1, 8].iter().all(|number| run.distance(day(*number) + 12 * HOUR) > 5 * MINUTE));
    assert!(wait_after(&runs, day(22) + 11 * HOUR + 45 * MINUTE) < 35 * MINUTE);
}

#[test]
fn two_outages_at_the_same_time_are_no_rest_after_a_week_in_which_the_job_ran_then() {
    let office_hours = history(25, |day, hour, minute| day < 5 && (8..19).contains(&hour) && minute == 0);
    let wait_over_weekend = |late_mondays: [u32; 2]| {
        let mut runs = office_hours[11..].to_vec();
        runs.retain(|run| late_mondays.iter().all(|monday| !(day(*monday)..day(*monday) + 12 * HOUR).contains(run)));
        wait_after(&runs, day(25) + 18 * HOUR + MINUTE).as_secs() / 3600
    };
    // Two silences that came first may be the rule, and the week after them the exception.
    assert_eq!([[14, 21], [7, 21], [7, 14]].map(wait_over_weekend), [63, 63, 67]);
}

#[test]
fn each_run_of_a_job_with_uneven_hours_is_missed_before_the_next_one_comes() {
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let due = history(30, |_, hour, minute| [6, 7, 12, 22].contains(&hour) && minute == 0);
        let runs: Vec<_> = due.iter().map(|time| *time + rng.u32(..400) * SECOND).collect();
        let rhythm = learn(&runs, &Spans::default(), BERLIN).unwrap();
        for n in 0..runs.len() - 2 {
            let deadline = rhythm.deadline(runs[n], 10 * MINUTE, BERLIN);
            assert!((runs[n + 1]..due[n + 2] - 5 * MINUTE).contains(&deadline), "seed {seed}: {deadline}");
        }
    }
}

#[test]
fn one_outage_from_sunday_into_monday_is_no_weekend_for_a_job_with_uneven_hours() {
    let mut runs = history(20, |_, hour, minute| [6, 7, 12, 22].contains(&hour) && minute == 0);
    runs.retain(|run| !(day(1) > *run || (day(13) + 11 * HOUR..day(14) + 18 * HOUR).contains(run)));
    assert!(wait_after(&runs, day(21) + 6 * HOUR + MINUTE) < 3 * HOUR);
}

#[test]
fn a_run_by_hand_at_the_weekend_does_not_hide_a_missed_monday() {
    let runs = history(22, |day, hour, minute| day < 5 && hour == 18 && minute == 0);
    let sunday_noon = day(27) + 12 * HOUR;
    assert!((31 * HOUR..34 * HOUR).contains(&wait_after(&runs, sunday_noon)));
}

#[test]
fn one_stray_run_in_a_short_history_leaves_the_weekend_a_rest() {
    let mut runs = history(16, |day, hour, minute| day < 5 && hour == 18 && minute == 0);
    runs.push(day(12) + 14 * HOUR);
    runs.sort_unstable();
    assert!(wait_after(&runs, day(18) + 18 * HOUR) > 72 * HOUR);
}

#[test]
fn runs_by_hand_on_many_days_do_not_change_a_daily_jobs_rhythm() {
    let scheduled = history(33, |day, hour, minute| day < 5 && hour == 18 && minute == 0);
    let described = |runs: &[Time]| learn(runs, &Spans::default(), BERLIN).unwrap().describe(Duration::ZERO);
    for seed in 0..20 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let repaired: Vec<_> = scheduled.iter().filter(|_| rng.bool()).collect();
        let by_hand = repaired.into_iter().map(|run| *run + rng.u32(10..900) * MINUTE);
        let mut runs: Vec<_> = by_hand.chain(scheduled.iter().copied()).collect();
        runs.sort_unstable();
        assert_eq!(described(&runs), described(&scheduled), "seed {seed}");
    }
}

#[test]
fn a_daily_jobs_slow_runs_are_not_taken_for_runs_by_hand() {
    let mut runs = history(22, |_, hour, minute| hour == 22 && minute == 0);
    [1, 8].into_iter().for_each(|tuesday| runs[tuesday] = runs[tuesday] + 4 * HOUR);
    assert!(wait_after(&runs, day(28) + 22 * HOUR) < 33 * HOUR);
}

#[test]
fn a_day_off_on_which_the_job_ran_does_not_shorten_its_nights() {
    let runs = history(16, |day, hour, _| day < 5 && (6..=20).contains(&hour));
    let friday_off = Spans::from_iter([day(4)..day(5)]);
    let described = |off| learn(&runs, off, BERLIN).unwrap().describe(Duration::ZERO);
    assert_eq!(described(&friday_off), described(&Spans::default()));
}

#[test]
fn under_a_week_or_under_six_runs_is_too_little() {
    assert_eq!(learn(&history(6, |_, _, _| true), &Spans::default(), BERLIN), Err(NoRhythm::TooLittleHistory));
    assert_eq!(learn(&[0, 7, 14, 21, 28].map(day), &Spans::default(), BERLIN), Err(NoRhythm::TooLittleHistory));
    let with_retry = [day(0), day(0) + 11 * HOUR, day(1), day(2), day(3), day(7)];
    assert_eq!(learn(&with_retry, &Spans::default(), BERLIN), Err(NoRhythm::TooLittleHistory));
    assert_eq!(learn(&[], &Spans::default(), BERLIN), Err(NoRhythm::TooLittleHistory));
}

#[test]
fn runs_by_hand_at_odd_times_seldom_look_like_a_rhythm() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut by_hand = |count: usize, days: u32| {
        let mut runs: Vec<_> = (0..count)
            .map(|_| day(rng.u32(..days / 7) * 7 + rng.u32(..5)) + rng.u32(8 * 60..18 * 60) * MINUTE)
            .collect();
        runs.sort_unstable();
        runs
    };
    let sizes = [(6, 14), (8, 35), (13, 91), (15, 21), (30, 35), (100, 35)];
    let learned = sizes
        .iter()
        .cycle()
        .take(300)
        .filter(|(count, days)| learn(&by_hand(*count, *days), &Spans::default(), BERLIN).is_ok());
    assert_eq!(learned.collect::<Vec<_>>(), [] as [&(usize, u32); 0]);
}
