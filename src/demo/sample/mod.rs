//! The tutorial's sample: what an admin's Data Loader server holds before loadwatch comes. There are 15 jobs, their
//! settings and schedules, and two weeks of their results in one folder. The last run of `contacts` went wrong, and
//! took `cases` with it.

mod jobs;
mod settings;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use chrono::{NaiveTime, TimeDelta};

use self::jobs::{Operation, SampleJob, TASKS, Task};
use super::writer::{Action, Job, Results};
use crate::base::time::{SECOND, Time, Zone};

const DAYS: usize = 14;
const RUN_SECONDS: u32 = 20;

/// Writes the sample as it would be at `now`. `dir` must be new or empty.
pub fn write(dir: &Path, now: Time) -> io::Result<()> {
    let dir = std::path::absolute(dir)?;
    fs::create_dir_all(&dir)?;
    if fs::read_dir(&dir)?.next().is_some() {
        return Err(io::Error::new(ErrorKind::DirectoryNotEmpty, "give the sample a new or empty folder"));
    }
    settings::write(&dir)?;
    for task in TASKS {
        for (days_ago, task_start) in starts(task, now).enumerate() {
            for (place, job) in (0..).zip(task.jobs) {
                write_run(&dir, job, task_start + place * RUN_SECONDS * SECOND, days_ago as u64)?;
            }
        }
    }
    Ok(())
}

/// When the task began on each day on which it has finished, the latest first.
fn starts(task: &Task, now: Time) -> impl Iterator<Item = Time> {
    let today = Zone::Local.wall(now).date().and_time(NaiveTime::MIN) + TimeDelta::hours(task.hour.into());
    let length = task.jobs.len() as u32 * RUN_SECONDS * SECOND;
    let all = (0..).map(move |days| Zone::Local.instant(today - TimeDelta::days(days)));
    all.filter(move |start| *start + length <= now).take(DAYS)
}

/// Writes a run's results. The latest run also leaves its input, or its export.
fn write_run(dir: &Path, job: &SampleJob, start: Time, days_ago: u64) -> io::Result<()> {
    let is_latest = days_ago == 0;
    let first_row = (DAYS as u64 - days_ago) * 1000;
    let rows = first_row..first_row + job.rows + days_ago * 7 % 11;
    let (columns, end) = (job.columns().collect::<Vec<_>>(), start + RUN_SECONDS * SECOND);
    let writer = |folder: &Path| Job::new(folder).columns(&columns).prefix(job.prefix).at(end);
    if is_latest {
        let written = if job.operation == Operation::Extract { end } else { start - SECOND };
        writer(dir).at(written).input(&job.data_file(), rows.clone())?;
    }
    let action = match job.operation {
        Operation::Upsert => Action::Updated,
        Operation::Delete => Action::Deleted,
        Operation::Extract => return Ok(()),
    };
    let results = match job.last_failure {
        Some((failed, failure)) if is_latest => {
            Results::default().succeed(rows.start..rows.end - failed).fail(rows.end - failed..rows.end, failure)
        }
        _ => Results::default().succeed(rows),
    };
    // The loader takes a moment to start.
    let loader = writer(&dir.join("status")).action(action).lasting((RUN_SECONDS - 3) * SECOND);
    loader.load_all(&results).map(drop)
}
