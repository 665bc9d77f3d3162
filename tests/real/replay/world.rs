//! A simulated history: what each loader did, and which incidents were planted in it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use chrono::{Days, NaiveDate, Timelike};
use fastrand::Rng;
use loadwatch::base::time::{DAY, HOUR, MINUTE, SECOND, Time, Zone};
use loadwatch::health::Policy;
use loadwatch::run::{Checksum, Outcome, RunSummary};
use loadwatch::schedule::{Calendar, Recurring, Schedule, Window};

use super::incidents::{self, Incident};
use super::jobs::{CHAIN, Habit, JOBS, Job, is_last_working_day, weekday};

/// 2026-02-10. The clocks of all three zones change in the days that follow.
pub const START: Time = Time(1_770_681_600_000);
pub const DAYS: u32 = 90;
const ZONES: [&str; 3] = ["Europe/Berlin", "America/New_York", "Australia/Sydney"];

pub struct Run {
    pub summary: RunSummary,
    /// From its start until the agent can judge it.
    pub open: Range<Time>,
}

/// A time at which the scheduler calls for a run.
pub struct Turn {
    pub due: Time,
    /// The rows that are to be expected then, and those that the source really has.
    pub expected: u64,
    pub rows: u64,
    /// It is in a window or on a holiday.
    pub is_off: bool,
    pub run: Option<Run>,
}

pub struct Story {
    pub name: String,
    pub job: &'static Job,
    pub policy: Policy,
    pub has_month_ends: bool,
    pub turns: Vec<Turn>,
    /// The runs that were started by hand, the oldest first.
    pub extras: Vec<Run>,
    pub incidents: Vec<Incident>,
}

/// One agent: a sync alone, or a chain in its order.
pub struct Host {
    pub stories: Vec<Story>,
    /// When the agent is down.
    pub downtimes: Vec<Range<Time>>,
}

/// Each job four times: with its schedule stated or learned, and with or without history at the first start. The four
/// of the chain differ in the same way.
pub fn hosts(seed: u64) -> Vec<Host> {
    let mut rng = Rng::with_seed(seed);
    let variants = [(true, true), (true, false), (false, true), (false, false)];
    let alone = JOBS.iter().flat_map(|job| variants.map(|variant| vec![(job, variant)]));
    alone.chain([CHAIN.iter().zip(variants).collect()]).map(|jobs| host(jobs, &mut rng.fork())).collect()
}

fn host(jobs: Vec<(&'static Job, (bool, bool))>, rng: &mut Rng) -> Host {
    let zone: Zone = ZONES[rng.usize(..ZONES.len())].parse().unwrap();
    let story = |(job, (is_stated, has_history))| story(job, is_stated, has_history, zone, rng);
    let mut stories: Vec<_> = jobs.into_iter().map(story).collect();
    incidents::plant(&mut stories, rng);
    stories.iter_mut().filter(|story| !story.job.has(Habit::FullLoad)).for_each(add_backlogs);
    stories.iter_mut().filter(|story| story.job.has(Habit::Repaired)).for_each(|story| add_repairs(story, rng));

    // One long outage before the first incident, a restart about every week, and one in each incident.
    let outage = START + 5 * DAY + rng.u32(..1440) * MINUTE;
    let weekly = (1..DAYS / 7).map(|week| START + week * 7 * DAY + rng.u32(..7200) * MINUTE);
    let spans = stories.iter().flat_map(|story| &story.incidents).map(|incident| &incident.span);
    let midway = spans.map(|span| span.start + span.end.since(span.start) * 3 / 4);
    let restarts = weekly.chain(midway).map(|time| time..time + 2 * MINUTE);
    Host { downtimes: restarts.chain(std::iter::once(outage..outage + 3 * HOUR)).collect(), stories }
}

fn story(job: &'static Job, is_stated: bool, has_history: bool, host: Zone, rng: &mut Rng) -> Story {
    let scheduler = if job.has(Habit::UtcScheduler) { "UTC".parse().unwrap() } else { host };
    let zone = if is_stated { scheduler } else { host };
    let from = START - DAY * if job.name == "weekly" { 84 } else { 35 * u32::from(has_history) };
    let holidays = if job.has(Habit::Holidays) { holidays(rng) } else { BTreeSet::new() };
    // A sync's first month-end peak cannot be told from a spike, so only those with a history have them.
    let has_month_ends = job.has(Habit::MonthEnd) && has_history;
    let (rests_on_holidays, growth, spread) = (rng.bool(), 1.0 + 2.0 * rng.f64(), 0.05 + 0.2 * rng.f64());
    let turn = |due: Time| {
        let wall = zone.wall(due);
        let is_holiday = holidays.contains(&wall.date());
        let is_in_window =
            job.has(Habit::Window) && matches!((weekday(wall.date()), wall.hour()), (5, 22..) | (6, ..3));
        let peak = if has_month_ends && is_last_working_day(wall.date()) { 12.0 } else { 1.0 };
        let grown = growth.powf(due.since(from).div_duration_f64(DAYS * DAY));
        let expected = if is_holiday { 0.0 } else { job.rows as f64 * job.share_of_rows(wall) * peak * grown };
        // Twelve dice make a bell curve.
        let noise = (spread * ((0..12).map(|_| rng.f64()).sum::<f64>() - 6.0)).exp();
        let rows = if job.has(Habit::OftenIdle) && rng.u8(..4) == 0 { 0 } else { (expected * noise) as u64 };
        let is_started = !(is_in_window || is_holiday && rests_on_holidays);
        let run = is_started.then(|| ordinary_run(job, due, rows, rng));
        Turn { due, expected: expected as u64, rows, is_off: is_holiday || is_in_window, run }
    };
    let mut turns: Vec<_> = job.due_times(from..START + DAYS * DAY, scheduler).into_iter().map(turn).collect();
    add_noise(job, &mut turns, rng);

    // It is six hours long, so that it covers the five on the wall clock also when the clocks go back.
    let window = Window { schedule: "0 22 * * SAT".parse().unwrap(), length: 6 * HOUR, reason: "Backup".into() };
    let calendar =
        (!holidays.is_empty()).then(|| Arc::new(Calendar { name: "office".into(), days: holidays, file: None }));
    let policy = Policy {
        schedule: if is_stated { Schedule::parse(job.cron).unwrap() } else { Schedule::Learned },
        zone,
        grace: if is_stated || job.name.starts_with("chain") { job.grace_minutes } else { 10 } * MINUTE,
        recurring: Recurring { windows: job.has(Habit::Window).then_some(window).into_iter().collect(), calendar },
        ..Policy::default()
    };
    let [schedule, age] = [["learned", "stated"][usize::from(is_stated)], ["new", "old"][usize::from(has_history)]];
    Story {
        name: format!("{}-{schedule}-{age}", job.name),
        job,
        policy,
        has_month_ends,
        turns,
        extras: Vec::new(),
        incidents: Vec::new(),
    }
}

/// Good Friday, Easter Monday, May Day, and two days anywhere from January on.
fn holidays(rng: &mut Rng) -> BTreeSet<NaiveDate> {
    let date = |month, day| NaiveDate::from_ymd_opt(2026, month, day).unwrap();
    let others = [(); 2].map(|()| date(1, 6) + Days::new(rng.u64(..125)));
    [date(4, 3), date(4, 6), date(5, 1)].into_iter().chain(others).collect()
}

pub fn ordinary_run(job: &Job, due: Time, rows: u64, rng: &mut Rng) -> Run {
    let started = due + rng.u32(1..20) * SECOND;
    let queued = if job.has(Habit::Queued) && rng.u8(..20) == 0 { rng.u32(60..240) * MINUTE } else { Duration::ZERO };
    let finished = started + rng.u32(job.seconds.clone()) * SECOND + queued;
    let summary = RunSummary {
        id: due.0,
        started: Some(started),
        finished,
        outcome: if rows == 0 { Outcome::Idle } else { Outcome::Succeeded },
        succeeded: Some(rows),
        failed: 0,
        reason: None,
        top_code: None,
        history: finished < START,
        checksum: (rows > 0).then_some(Checksum(due.0)),
    };
    Run { summary, open: started..finished }
}

/// What must wake nobody: a few failed rows, one bad row in a tiny run, a skipped turn that the grace allows for.
fn add_noise(job: &Job, turns: &mut [Turn], rng: &mut Rng) {
    let mut last_was_tiny = false;
    for index in 1..turns.len() {
        if job.has(Habit::SkipsTurns) && turns[index - 1].run.is_some() && rng.u8(..50) == 0 {
            turns[index].run = None;
        }
        let Turn { run: Some(run), rows: rows @ 1.., expected, .. } = &mut turns[index] else { continue };
        let may_be_tiny = !last_was_tiny && (*expected < 12 || job.has(Habit::OftenIdle));
        last_was_tiny = false;
        match rng.u32(..(30_000 / job.minutes_apart).max(12)) {
            0 if may_be_tiny => {
                run.set(Outcome::Failed, 0, 1);
                last_was_tiny = true;
            }
            1 => run.set(Outcome::Partial, (*rows).max(20), 1 + *rows / 100),
            _ => {}
        }
    }
}

/// The rows that a turn has not loaded come with the next good run.
fn add_backlogs(story: &mut Story) {
    let mut backlog = 0;
    for turn in &mut story.turns {
        let is_planted = story.incidents.iter().any(|incident| incident.turns.contains(&turn.due));
        match turn.run.as_mut().map(|run| &mut run.summary) {
            Some(RunSummary { outcome: Outcome::Succeeded, succeeded: Some(rows), .. }) if !is_planted => {
                *rows += std::mem::take(&mut backlog);
            }
            run => backlog += turn.rows.saturating_sub(run.and_then(|run| run.succeeded).unwrap_or(0)),
        }
    }
}

fn add_repairs(story: &mut Story, rng: &mut Rng) {
    for turn in &mut story.turns {
        let is_planted = story.incidents.iter().any(|incident| incident.turns.contains(&turn.due));
        let Some(run) = turn.run.as_mut().filter(|run| run.summary.outcome == Outcome::Succeeded) else { continue };
        if !is_planted && rng.u8(..4) == 0 {
            let rows = run.summary.rows().unwrap();
            let failed = 1 + rng.u64(..=rows / 40);
            run.set(Outcome::Partial, rows - failed, failed);
            story.extras.push(ordinary_run(story.job, turn.due + rng.u32(60..900) * MINUTE, failed, rng));
        }
    }
}

impl Story {
    /// All its runs, by their starts.
    pub fn runs(&self) -> Vec<&Run> {
        let mut runs: Vec<_> = self.turns.iter().filter_map(|turn| turn.run.as_ref()).chain(&self.extras).collect();
        runs.sort_by_key(|run| run.open.start);
        runs
    }
}

impl Run {
    pub fn set(&mut self, outcome: Outcome, succeeded: u64, failed: u64) {
        (self.summary.outcome, self.summary.succeeded, self.summary.failed) = (outcome, Some(succeeded), failed);
        self.summary.checksum = (succeeded > 0).then_some(Checksum(self.summary.id));
    }
}
