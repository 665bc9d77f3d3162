//! A simulated history: what each loader did, and which incidents were planted in it.
//!
//! Its scheduler shares no code with the agent's deadlines.

use std::ops::Range;
use std::time::Duration;

use chrono::{Datelike, NaiveDateTime, TimeDelta, Timelike};
use fastrand::Rng;
use loadwatch::base::time::{DAY, HOUR, MINUTE, SECOND, Time, Zone};
use loadwatch::health::Policy;
use loadwatch::run::{Outcome, RunSummary};
use loadwatch::schedule::Schedule;

/// 2026-02-10. The clocks of all three zones change in the days that follow.
pub const START: Time = Time(1_770_681_600_000);
pub const DAYS: u32 = 90;
const ZONES: [&str; 3] = ["Europe/Berlin", "America/New_York", "Australia/Sydney"];

struct Job {
    name: &'static str,
    cron: &'static str,
    /// The same, from the weekday (Monday is 0), hour and minute.
    is_due: fn(u32, u32, u32) -> bool,
    minutes_apart: u32,
    seconds: Range<u32>,
    grace_minutes: u32,
}

#[rustfmt::skip]
const JOBS: [Job; 10] = [
    Job { name: "idle-nights", cron: "*/5 * * * *", is_due: |_, _, _| true, minutes_apart: 5, seconds: 5..90, grace_minutes: 10 },
    Job { name: "office-hours", cron: "*/5 6-20 * * MON-FRI", is_due: |d, h, _| d < 5 && (6..=20).contains(&h), minutes_apart: 5, seconds: 5..200, grace_minutes: 10 },
    Job { name: "skips-turns", cron: "*/15 * * * *", is_due: |_, _, m| m % 15 == 0, minutes_apart: 15, seconds: 20..240, grace_minutes: 20 },
    Job { name: "hourly", cron: "0 * * * *", is_due: |_, _, m| m == 0, minutes_apart: 60, seconds: 120..1500, grace_minutes: 30 },
    Job { name: "utc-scheduler", cron: "0 7-18 * * MON-FRI", is_due: |d, h, m| d < 5 && (7..=18).contains(&h) && m == 0, minutes_apart: 60, seconds: 30..300, grace_minutes: 10 },
    Job { name: "uneven", cron: "0 6,7,12,22 * * *", is_due: |_, h, m| [6, 7, 12, 22].contains(&h) && m == 0, minutes_apart: 360, seconds: 30..400, grace_minutes: 10 },
    Job { name: "weekdays", cron: "0 18 * * MON-FRI", is_due: |d, h, m| d < 5 && h == 18 && m == 0, minutes_apart: 1440, seconds: 60..500, grace_minutes: 10 },
    Job { name: "nightly", cron: "30 2 * * *", is_due: |_, h, m| h == 2 && m == 30, minutes_apart: 1440, seconds: 60..500, grace_minutes: 10 },
    Job { name: "bulk", cron: "0 22 * * *", is_due: |_, h, m| h == 22 && m == 0, minutes_apart: 1440, seconds: 3600..12_600, grace_minutes: 10 },
    Job { name: "weekly", cron: "0 4 * * SUN", is_due: |d, h, m| d == 6 && h == 4 && m == 0, minutes_apart: 10_080, seconds: 300..550, grace_minutes: 10 },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Stall,
    Fatal,
    Interrupted,
    Failed,
    Partial,
    Hang,
    Dry,
}

#[derive(Debug)]
pub struct Incident {
    pub kind: Kind,
    /// From when its first run was due until a good run had ended.
    pub span: Range<Time>,
}

pub struct Run {
    pub summary: RunSummary,
    /// From its start until the agent can judge it.
    pub open: Range<Time>,
}

pub struct Story {
    pub name: String,
    pub policy: Policy,
    /// In the order of their starts.
    pub runs: Vec<Run>,
    pub incidents: Vec<Incident>,
    /// When its agent is down.
    pub downtimes: Vec<Range<Time>>,
}

/// Each job four times: with its schedule stated or learned, and with or without history at the first start.
pub fn stories(seed: u64) -> Vec<Story> {
    let mut rng = Rng::with_seed(seed);
    let variants = [(true, true), (true, false), (false, true), (false, false)];
    let all = JOBS.iter().flat_map(|job| variants.map(|variant| (job, variant)));
    all.map(|(job, (is_stated, has_history))| story(job, is_stated, has_history, &mut rng.fork())).collect()
}

fn story(job: &Job, is_stated: bool, has_history: bool, rng: &mut Rng) -> Story {
    let host: Zone = ZONES[rng.usize(..ZONES.len())].parse().unwrap();
    let scheduler = if job.name == "utc-scheduler" { "UTC".parse().unwrap() } else { host };
    let is_weekly = job.name == "weekly";
    let from = START - DAY * if is_weekly { 56 } else { 35 * u32::from(has_history) };
    let due = due_times(job, from..START + DAYS * DAY, scheduler);
    let mut runs: Vec<_> = due.iter().map(|due| Some(ordinary_run(job, *due, host, rng))).collect();
    add_noise(job, &mut runs, rng);
    let incidents = plant(job, &due, &mut runs, rng);

    // One long outage before the first incident, a restart about every week, and one in each incident.
    let outage = START + 5 * DAY + rng.u32(..1440) * MINUTE;
    let weekly = (1..DAYS / 7).map(|week| START + week * 7 * DAY + rng.u32(..7200) * MINUTE);
    let midway =
        incidents.iter().map(|incident| incident.span.start + incident.span.end.since(incident.span.start) * 3 / 4);
    let restarts = weekly.chain(midway).map(|time| time..time + 2 * MINUTE);
    Story {
        name: format!(
            "{}-{}-{}",
            job.name,
            ["learned", "stated"][usize::from(is_stated)],
            ["new", "old"][usize::from(has_history)]
        ),
        policy: Policy {
            schedule: if is_stated { Schedule::parse(job.cron).unwrap() } else { Schedule::Learned },
            zone: if is_stated { scheduler } else { host },
            grace: if is_stated { job.grace_minutes } else { 10 } * MINUTE,
            ..Policy::default()
        },
        runs: runs.into_iter().flatten().collect(),
        downtimes: restarts.chain(std::iter::once(outage..outage + 3 * HOUR)).collect(),
        incidents,
    }
}

/// As cron does it: a time that the clocks skip runs at once, and only frequent jobs run twice in a repeated hour.
fn due_times(job: &Job, span: Range<Time>, zone: Zone) -> Vec<Time> {
    let is_due = |wall: NaiveDateTime| (job.is_due)(wall.weekday().num_days_from_monday(), wall.hour(), wall.minute());
    let mut reached = zone.wall(span.start);
    let ticks = std::iter::successors(Some(span.start), |time| Some(*time + 5 * MINUTE));
    let due = ticks.take_while(|time| *time < span.end).filter(|time| {
        let wall = zone.wall(*time);
        let mut fires = job.minutes_apart <= 60 && is_due(wall);
        while reached < wall {
            reached += TimeDelta::minutes(5);
            fires |= is_due(reached);
        }
        fires
    });
    due.collect()
}

fn ordinary_run(job: &Job, due: Time, zone: Zone, rng: &mut Rng) -> Run {
    let started = due + rng.u32(1..20) * SECOND;
    // Now and then Salesforce keeps a Bulk job in its queue.
    let queued = if job.name == "bulk" && rng.u8(..20) == 0 { rng.u32(60..240) * MINUTE } else { Duration::ZERO };
    let finished = started + rng.u32(job.seconds.clone()) * SECOND + queued;
    let wall = zone.wall(due);
    // 3 and 6 April are holidays, on which the jobs run and nobody in the office changes a record.
    let is_holiday = wall.month() == 4 && [3, 6].contains(&wall.day());
    let is_at_work = wall.weekday().num_days_from_monday() < 5 && (8..18).contains(&wall.hour()) && !is_holiday;
    let is_idle = match job.name {
        "idle-nights" => !is_at_work || rng.u8(..4) == 0,
        _ => is_holiday && job.cron.ends_with("MON-FRI"),
    };
    let rows = if is_idle { 0 } else { u64::from(job.minutes_apart) * rng.u64(4..40) };
    let summary = RunSummary {
        id: due.0,
        started: Some(started),
        finished,
        outcome: if is_idle { Outcome::Idle } else { Outcome::Succeeded },
        succeeded: Some(rows),
        failed: 0,
        reason: None,
        top_code: None,
        history: finished < START,
        checksum: None,
    };
    Run { summary, open: started..finished }
}

/// What must wake nobody: a few failed rows, one bad row in a tiny delta, a skipped turn that the grace allows for.
fn add_noise(job: &Job, runs: &mut [Option<Run>], rng: &mut Rng) {
    let mut last_was_tiny = false;
    for index in 1..runs.len() {
        if job.name == "skips-turns" && runs[index - 1].is_some() && rng.u8(..50) == 0 {
            runs[index] = None;
        }
        let Some(run) = runs[index].as_mut().filter(|run| run.summary.outcome != Outcome::Idle) else { continue };
        let chance = (30_000 / job.minutes_apart).max(12);
        match rng.u32(..chance) {
            0 if !last_was_tiny => {
                run.set(Outcome::Failed, 0, 1);
                last_was_tiny = true;
                continue;
            }
            1 => run.set(Outcome::Partial, u64::from(job.minutes_apart) * 100, 12),
            _ => {}
        }
        last_was_tiny = false;
    }
}

impl Run {
    fn set(&mut self, outcome: Outcome, succeeded: u64, failed: u64) {
        (self.summary.outcome, self.summary.succeeded, self.summary.failed) = (outcome, Some(succeeded), failed);
    }
}

fn plant(job: &Job, due: &[Time], runs: &mut [Option<Run>], rng: &mut Rng) -> Vec<Incident> {
    let mut kinds =
        [Kind::Stall, Kind::Stall, Kind::Fatal, Kind::Interrupted, Kind::Failed, Kind::Partial, Kind::Hang, Kind::Dry];
    rng.shuffle(&mut kinds);
    let mut incidents = Vec::new();
    // Learning takes a week, or six runs.
    let mut free_from = START + 12 * DAY;
    for kind in kinds {
        let begins = free_from + rng.u32(..6 * 1440) * MINUTE;
        let first = due.partition_point(|due| *due < begins);
        let runs_in = |span: Duration| due[first..].partition_point(|time| time.since(due[first]) < span);
        let count = match kind {
            // The shortest stalls that matter: one run of an infrequent job, an hour or four runs of a frequent one.
            Kind::Stall if job.minutes_apart <= 60 => (60 / job.minutes_apart as usize).max(4),
            Kind::Stall => 1,
            Kind::Hang => runs_in(20 * HOUR),
            Kind::Dry => runs_in(10 * DAY).max(5),
            _ => rng.usize(1..=2) + runs_in(10 * MINUTE).saturating_sub(1),
        };
        let after = first + count;
        if after + 1 >= due.len() {
            continue;
        }
        for index in first..=after {
            let mut run = ordinary_run(job, due[index], Zone::Named(chrono_tz::UTC), rng);
            run.set(Outcome::Succeeded, u64::from(job.minutes_apart) * 20, 0);
            runs[index] = if index == after { Some(run) } else { spoil(run, kind, index == first, due[after]) };
        }
        let end = runs[after].as_ref().unwrap().open.end + 6 * MINUTE;
        incidents.push(Incident { kind, span: due[first]..end });
        free_from = end + 2 * DAY;
    }
    incidents
}

fn spoil(mut run: Run, kind: Kind, is_first: bool, next_due: Time) -> Option<Run> {
    match kind {
        Kind::Hang if is_first => {
            run.summary.finished = (run.open.start + 20 * HOUR).min(next_due);
            run.open.end = run.summary.finished;
        }
        Kind::Stall | Kind::Hang => return None,
        Kind::Fatal => {
            run.set(Outcome::Fatal, 0, 0);
            // Empty files are judged only once they have settled.
            (run.summary.finished, run.open.end) = (run.open.start, run.open.start + 5 * MINUTE);
        }
        Kind::Interrupted => run.set(Outcome::Interrupted, 200, 0),
        Kind::Failed => run.set(Outcome::Failed, 0, 400),
        Kind::Partial => run.set(Outcome::Partial, 300, 100),
        Kind::Dry => run.set(Outcome::Idle, 0, 0),
    }
    Some(run)
}
