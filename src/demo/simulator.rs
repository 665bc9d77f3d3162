//! Writes the files of one scenario. Its past runs are written at once and backdated, and its live runs step by step
//! on the real clock.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::folder::RESULTS;
use super::scenarios::{Plan, RunContext, Scenario, Tool};
use super::writer::data_factory::Activity;
use super::writer::datastage::{self, Downloads};
use super::writer::{Job, Results, Run, bulk, loader_log};
use crate::base::time::{HOUR, Time};

/// After the demo's first hour, live runs come ten times more slowly, to spare the disk.
const WATCHED_FOR: Duration = HOUR;
const SLOWDOWN: u32 = 10;

#[derive(Debug)]
pub(super) struct Simulator {
    scenario: &'static Scenario,
    job: Job,
    log: PathBuf,
    /// When the demo began. A past run's age counts back from this.
    began: Time,
    next_start: Time,
    /// The next run's number. Numbers are consecutive, so a run can send the rows of the one before it again.
    number: u64,
    open: Option<OpenRun>,
}

/// A live Data Loader run, which is silent for the first half of its time and reports rows in the second.
#[derive(Debug)]
struct OpenRun {
    run: Run,
    results: Results<'static>,
    reported: usize,
    first_rows: Time,
    end: Time,
}

impl Simulator {
    pub fn new(scenario: &'static Scenario, dir: &Path, began: Time) -> Self {
        let job = (scenario.job)(Job::new(dir.join(RESULTS).join(scenario.folder)));
        Simulator {
            scenario,
            job,
            log: dir.join(RESULTS).join("sdl.log"),
            began,
            next_start: began,
            number: 0,
            open: None,
        }
    }

    /// Writes the runs that ended between `since` and the demo's start.
    pub fn write_history(&mut self, since: Time) -> io::Result<()> {
        let Scenario { every, lasting, .. } = *self.scenario;
        let mut start = self.scenario.due_after(since - lasting);
        while start + lasting <= self.began {
            self.number = start.since(Time(0)).as_secs() / every.as_secs();
            let mut context = self.context(start);
            let lasting = lasting.mul_f64(0.6 + 0.4 * context.rng.f64());
            let job = self.job.at(start + lasting).lasting(lasting);
            self.write_at_once(&job, start, (self.scenario.plan)(&mut context))?;
            start = start + every;
        }
        self.next_start = if self.scenario.live.is_some() { self.began } else { start };
        Ok(())
    }

    pub fn tick(&mut self, now: Time) -> io::Result<()> {
        if let Some(open) = self.open.take() {
            self.open = open.advance(now)?;
        } else if now >= self.next_start {
            self.start(now)?;
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        self.open.map_or(Ok(()), |open| open.advance(Time(i64::MAX)).map(drop))
    }

    fn start(&mut self, now: Time) -> io::Result<()> {
        let slowdown = if now.since(self.began) < WATCHED_FOR { 1 } else { SLOWDOWN };
        let lasting = self.scenario.live.map_or(self.scenario.lasting, |live| live.lasting);
        self.next_start = self.scenario.live.map_or(self.scenario.due_after(now), |live| now + live.every * slowdown);
        match ((self.scenario.plan)(&mut self.context(now)), self.scenario.tool) {
            (Plan::Load(results), Tool::DataLoader) => {
                let mut run = self.job.start()?;
                run.open()?;
                let (first_rows, end) = (now + lasting / 2, now + lasting);
                self.open = Some(OpenRun { run, results, reported: 0, first_rows, end });
                Ok(())
            }
            (plan, _) => self.write_at_once(&self.job.lasting(lasting), now, plan),
        }
    }

    fn context(&mut self, start: Time) -> RunContext {
        self.number += 1;
        let seed = start.0 as u64 ^ xxhash_rust::xxh3::xxh3_64(self.scenario.name.as_bytes());
        RunContext { start, age: self.began.since(start), number: self.number, rng: fastrand::Rng::with_seed(seed) }
    }

    fn write_at_once(&self, job: &Job, start: Time, plan: Plan) -> io::Result<()> {
        let unique = start.since(Time(0)).as_secs();
        let results = match plan {
            Plan::Nothing => return Ok(()),
            Plan::LockedOut => {
                let job = job.lasting(Duration::ZERO);
                return job.die().and_then(|_| loader_log::refused_login(&job, self.scenario.name, &self.log));
            }
            Plan::Killed(results) => return job.start()?.report(results.rows()).map(drop),
            Plan::Load(results) => results,
        };
        match self.scenario.tool {
            Tool::DataLoader => job.load_all(&results).map(drop),
            Tool::DataFactory(activity) => Activity::new(job, activity, unique).copy(&results).map(drop),
            Tool::BulkCli => bulk::bulk2(job, unique, &results).map(drop),
            Tool::Sfdmu(object) => bulk::sfdmu(job, object, &results).map(drop),
            Tool::DataStage(name) => {
                let (good, missing) = (results.successes().count() as u64, results.failures().count() as u64);
                datastage::extract(job, name, Downloads { good, empty: 0, missing }).map(drop)
            }
        }
    }
}

impl OpenRun {
    /// Reports the rows that are due. Gives the run back unless that ended it.
    fn advance(mut self, now: Time) -> io::Result<Option<Self>> {
        let share = now.since(self.first_rows).div_duration_f64(self.end.since(self.first_rows)).min(1.0);
        let due = ((self.results.rows().count() as f64 * share) as usize).max(self.reported);
        self.run.report(self.results.rows().take(due).skip(self.reported))?;
        self.reported = due;
        if now < self.end { Ok(Some(self)) } else { self.run.close().map(|_| None) }
    }
}
