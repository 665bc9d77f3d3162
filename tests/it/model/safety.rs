//! Loaders run, people and scripts tamper with their files, and archive passes and `retry` come in between. The model
//! knows what was really written and loaded. loadwatch may lose none of those bytes, and `retry` may write no value
//! that a later load has replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use loadwatch::base::file::Writer;
use loadwatch::base::time::{DAY, HOUR, MINUTE};
use loadwatch::demo::writer::{Failure, Job, Pair, Run};

use crate::archive::archiver::{archived, live};
use crate::rig::Rig;
use crate::support::{ago, setting};

pub struct World {
    pub rig: Rig,
    pub dice: Rng,
    /// The files of each finished run, where the loader wrote them.
    pub pairs: Vec<Pair>,
    /// The files that people have made or edited, which must stay where they are.
    pub peoples: BTreeMap<PathBuf, Vec<u8>>,
    /// What has happened, for the message of a failure.
    pub story: Vec<String>,
    has_fixed_names: bool,
    /// The folder is on a share, where nobody can see whether a file is open.
    is_on_share: bool,
    /// A Bulk run that has its files open and empty.
    open: Option<Run>,
    /// The contents of every file that a loader wrote, and that no person or loader has destroyed since.
    owed: BTreeSet<Vec<u8>>,
    /// Each run sends values of its own, which are numbered in the order in which the runs began.
    runs_begun: u64,
    open_version: u64,
    /// For each key, the versions that have failed since it last loaded.
    failing: BTreeMap<String, BTreeSet<u64>>,
    /// For each key, the version that Salesforce has.
    loaded: BTreeMap<String, u64>,
    files_moved: u64,
    rows_retried: usize,
}

/// Leading zeros, which a spreadsheet drops.
fn value(version: u64) -> String {
    format!("{version:05}")
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rig = Rig::new("[archive]\nkeep = \"400d\"");
        // `retry` runs on the real clock, so the whole story lies in the past.
        rig.now = ago(300 * DAY);
        rig.tick();
        World {
            rig,
            dice: Rng::with_seed(seed),
            pairs: Vec::new(),
            peoples: BTreeMap::new(),
            story: vec![format!("seed {seed}")],
            has_fixed_names: seed % 3 == 2,
            is_on_share: seed % 2 == 1,
            open: None,
            owed: BTreeSet::new(),
            runs_begun: 0,
            open_version: 0,
            failing: BTreeMap::new(),
            loaded: BTreeMap::new(),
            files_moved: 0,
            rows_retried: 0,
        }
    }

    fn step(&mut self) {
        let pause = [MINUTE, 20 * MINUTE, 3 * HOUR, DAY][self.dice.usize(..4)];
        self.rig.now = self.rig.now + pause;
        match self.dice.u8(..12) {
            0..=3 => self.load(),
            4 => self.begin_or_end_slow_run(),
            5 | 6 => self.tamper(),
            7 => self.rig.kill(),
            8 | 9 => self.archive(),
            _ => self.retry(),
        }
        // Files that were written over two days after their stamp are taken for copies, so no run takes that long.
        if self.open.as_ref().is_some_and(|run| self.age_of(run) > 20 * HOUR) {
            self.rig.now = self.rig.now + MINUTE;
            self.begin_or_end_slow_run();
        }
    }

    fn age_of(&self, run: &Run) -> std::time::Duration {
        self.rig.now.since(run.pair().success.metadata().unwrap().modified().unwrap().into())
    }

    /// The agent looks at every file.
    pub fn look(&mut self) {
        let seen = if self.open.is_some() { Writer::Present } else { Writer::Absent };
        self.rig.set_writer(if self.is_on_share { Writer::Unknown } else { seen });
        self.rig.tick();
        self.story.push("the agent looks".into());
    }

    fn job(&self) -> Job {
        let job = self.rig.job().columns(&["EXT_ID", "VERSION"]);
        if self.has_fixed_names { job.fixed("contact") } else { job }
    }

    fn load(&mut self) {
        if self.has_fixed_names && self.open.is_some() {
            return;
        }
        self.runs_begun += 1;
        let run = self.job().start().unwrap();
        self.finish(run, self.runs_begun);
    }

    fn begin_or_end_slow_run(&mut self) {
        if let Some(run) = self.open.take() {
            return self.finish(run, self.open_version);
        }
        self.runs_begun += 1;
        let mut run = self.job().start().unwrap();
        run.open().unwrap();
        self.story.push(format!("{} run {} begins", self.rig.now, self.runs_begun));
        (self.open, self.open_version) = (Some(run), self.runs_begun);
        self.forgive_what_is_gone();
    }

    /// Sends some of the keys, each of which loads or fails, and closes the files.
    fn finish(&mut self, mut run: Run, version: u64) {
        let mut results = Vec::new();
        run.at(self.rig.now);
        for key in (0..6).map(|n| format!("K{n}")) {
            let row = [key.clone(), value(version)];
            match self.dice.u8(..3) {
                0 => {
                    run.succeed_row(&row).unwrap();
                    results.push(format!("{key} loads"));
                    self.failing.remove(&key);
                    self.loaded.insert(key, version);
                }
                1 => {
                    run.fail_row(&row, Failure::MISSING_NAME).unwrap();
                    results.push(format!("{key} fails"));
                    // A slow run's values are stale if a run that began after it has loaded that key.
                    if self.loaded.get(&key) < Some(&version) {
                        self.failing.entry(key).or_default().insert(version);
                    }
                }
                _ => {}
            }
        }
        let pair = run.close().unwrap();
        self.story.push(format!("{} run {version} ends in {:?}: {results:?}", self.rig.now, pair.error.file_name()));
        self.forgive_what_is_gone();
        for file in [&pair.success, &pair.error] {
            let bytes = fs::read(file).unwrap_or_else(|_| self.fail("a file was deleted while the loader had it open"));
            self.owed.insert(bytes);
            self.peoples.remove(file);
        }
        self.pairs.push(pair);
    }

    fn contents(&self) -> BTreeSet<Vec<u8>> {
        live(&self.rig.home).into_iter().chain(archived(&self.rig.home)).map(|(_, bytes)| bytes).collect()
    }

    /// After a person or a loader has acted: what they have destroyed is not loadwatch's loss.
    pub fn forgive_what_is_gone(&mut self) {
        let contents = self.contents();
        self.owed.retain(|bytes| contents.contains(bytes));
        self.peoples.retain(|path, bytes| fs::read(path).is_ok_and(|present| present == *bytes));
    }

    /// Whether a running loader has this file open.
    pub fn is_open(&self, pair: &Pair) -> bool {
        self.open.as_ref().is_some_and(|run| run.pair().success == pair.success)
    }

    fn assert_nothing_is_lost(&self) {
        if !self.owed.is_subset(&self.contents()) {
            self.fail("bytes that a loader wrote are neither in the folder nor in a zip");
        }
        for (path, bytes) in &self.peoples {
            if fs::read(path).ok().as_ref() != Some(bytes) {
                self.fail(&format!("a person's file has been moved or changed: {}", path.display()));
            }
        }
    }

    /// A pass, which one time in three fails at one of its steps.
    fn archive(&mut self) {
        self.look();
        let (failing_step, steps) = (self.dice.usize(..36), AtomicUsize::new(0));
        let before_step = |_| {
            let fails = steps.fetch_add(1, Relaxed) == failing_step;
            if fails { Err(std::io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        };
        let report = self.rig.archive(&before_step);
        self.story.push(format!("{} a pass moves {} and copies {}", self.rig.now, report.moved, report.copied));
        self.files_moved += report.moved;
        self.assert_nothing_is_lost();
    }

    /// `retry` may refuse, and may leave rows out. Sometimes it is told to write over a result file.
    fn retry(&mut self) {
        let command = ["retry", "--config.file=loadwatch.toml", "--sync=contacts", "--key=EXT_ID", "--since=399d"];
        if let Some(pair) = self.dice.choice(&self.pairs).filter(|pair| pair.success.exists()) {
            self.rig.home.run(&[&command[..], &["--output.file", pair.success.to_str().unwrap()]].concat());
            self.assert_nothing_is_lost();
        }
        let done = self.rig.home.run(&command);
        self.story.push(format!("retry writes {:?} and says {:?}", done.stdout, done.stderr));
        for row in csv::Reader::from_reader(done.stdout.as_bytes()).records().map(Result::unwrap) {
            let versions = self.failing.get(&row[0]);
            if !versions.is_some_and(|versions| versions.iter().any(|version| value(*version) == row[1])) {
                self.fail(&format!(
                    "retry wrote {row:?}, and since that key last loaded only {versions:?} have failed"
                ));
            }
            self.rows_retried += 1;
        }
    }

    fn fail(&self, problem: &str) -> ! {
        panic!("{}\n{}: {problem}", self.story.join("\n"), self.story[0]);
    }
}

#[test]
fn whatever_people_do_no_byte_is_lost_and_no_stale_row_is_retried() {
    let (mut files_moved, mut rows_retried) = (0, 0);
    let (first, seeds) = (setting("MODEL_FIRST_SEED", 0), setting("MODEL_SEEDS", 12));
    for seed in first..first + seeds {
        let mut world = World::new(seed);
        (0..50).for_each(|_| world.step());
        (files_moved, rows_retried) = (files_moved + world.files_moved, rows_retried + world.rows_retried);
    }
    // Doing nothing would be safe too.
    let least = seeds * 50 / 12;
    assert!(
        files_moved > least && rows_retried as u64 > least,
        "{files_moved} files moved, {rows_retried} rows retried"
    );
}
