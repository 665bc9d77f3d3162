//! Kills the agent at random moments while loaders write, archiving is on and the collector comes and goes.
//!
//! `KILLS=1000 KILLS_SEED=7 cargo test --test real kills -- --nocapture` is a longer run. The seed fixes the choices,
//! but not how they fall against the agent's work.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use loadwatch::demo::writer::{Failure, Job};

use crate::otlp::collector::{Collector, Reply, attributes};
use crate::support::process::sum;
use crate::support::{Agent, Home, http, setting};

const COUNTERS: [&str; 4] = ["runs_total", "rows_succeeded_total", "rows_failed_total", "row_errors_total"];
/// The sync whose loader writes over its last files.
const FIXED: &str = "orders";
/// What an archive folder holds for its own bookkeeping.
const ARCHIVE_OWN: [&str; 2] = ["lock", "notes.json"];

struct Loader {
    sync: &'static str,
    folder: PathBuf,
    job: Job,
    runs: Vec<Written>,
    /// The name and bytes of each file that it has closed.
    files: Vec<(String, Vec<u8>)>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Written {
    files: [String; 2],
    good: u64,
    bad: u64,
}

impl Loader {
    fn new(sync: &'static str, folder: PathBuf, job: impl Fn(Job) -> Job) -> Self {
        fs::create_dir_all(&folder).unwrap();
        Loader { sync, job: job(Job::new(&folder)), folder, runs: Vec::new(), files: Vec::new() }
    }

    fn keep_loading(&mut self, mut random: Rng, agent_port: u16, stop: &AtomicBool) {
        while !stop.load(Relaxed) {
            // Files that are overwritten before any agent has seen them are lost, as the manual says.
            let copied = || {
                let scrape = http::get(agent_port, "/metrics").ok()?.text();
                sum(&scrape, &format!("archived_files_total sync={FIXED}"))
            };
            if self.sync != FIXED || copied() == Some(self.files.len() as f64) {
                self.load(&mut random);
            }
            sleep(Duration::from_millis(random.u64(..300)));
        }
    }

    fn load(&mut self, random: &mut Rng) {
        let mut run = self.job.start().unwrap();
        // The files may be archived the moment that they are closed.
        let handles = [&run.pair().success, &run.pair().error].map(|path| (name(path), fs::File::open(path).unwrap()));
        let (mut good, mut bad) = (0, 0);
        for _ in 0..random.u8(..4) {
            // A few hundred rows reach the disk in blocks, cut mid-record.
            let most = *random.choice(&[1, 5, 5, 400]).unwrap();
            let (more_good, more_bad) = (random.u64(..most), random.u64(..most));
            let failure = *random.choice(&[Failure::LOCKED, Failure::BAD_EMAIL, Failure::RULE]).unwrap();
            run.succeed(good..good + more_good).unwrap().fail(5000 + bad..5000 + bad + more_bad, failure).unwrap();
            (good, bad) = (good + more_good, bad + more_bad);
            sleep(Duration::from_millis(random.u64(..150)));
        }
        run.close().unwrap();
        self.runs.push(Written { files: handles.each_ref().map(|(name, _)| name.clone()), good, bad });
        self.files.extend(handles.map(|(name, file)| (name, bytes(file))));
    }

    fn expect_counted(&self, agent: &mut Agent) {
        let (good, bad) = self.runs.iter().fold((0, 0), |(good, bad), run| (good + run.good, bad + run.bad));
        for (counter, wanted) in COUNTERS.into_iter().zip([self.runs.len() as u64, good, bad, bad]) {
            agent.expect(&format!("{counter} sync={}", self.sync), wanted as f64);
        }
        agent.expect(&format!("archived_files_total sync={}", self.sync), self.files.len() as f64);
    }

    fn assert_traced(&mut self, collector: &Collector) {
        let as_written = |run: serde_json::Value| Written {
            files: [0, 1].map(|n| run["loadwatch.run.files"][n].as_str().unwrap_or_default().into()),
            good: run["loadwatch.rows.succeeded"].as_u64().unwrap(),
            bad: run["loadwatch.rows.failed"].as_u64().unwrap(),
        };
        let runs = collector.runs().into_iter().map(|run| attributes(&run.attributes));
        let mut traced: Vec<_> = runs.filter(|run| run["loadwatch.sync"] == self.sync).map(as_written).collect();
        traced.sort();
        self.runs.sort();
        let odd: Vec<_> = traced.iter().zip(&self.runs).filter(|(traced, written)| traced != written).take(4).collect();
        assert_eq!((odd, traced.len()), (Vec::new(), self.runs.len()), "each is as traced, and as written");
    }

    /// Each file is in the archive once, and nowhere else, except that fixed names stay for the loader.
    fn assert_archived(&mut self) {
        let (mut loose, mut archived) = (Vec::new(), Vec::new());
        gather(&self.folder, &mut loose, &mut archived);
        loose.sort();
        let staying: &[&str] = if self.sync == FIXED { &["orderserror.csv", "orderssuccess.csv"] } else { &[] };
        assert_eq!(loose, staying);
        archived.sort();
        self.files.sort();
        let odd = archived.iter().zip(&self.files).find(|(found, written)| found != written);
        assert_eq!((odd.map(|(found, written)| (&found.0, &written.0)), archived.len()), (None, self.files.len()));
    }
}

fn name(path: &Path) -> String {
    path.file_name().unwrap().to_str().unwrap().into()
}

fn bytes(mut file: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gather(folder: &Path, loose: &mut Vec<String>, archived: &mut Vec<(String, Vec<u8>)>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            gather(&path, loose, archived);
        } else if name(&path).to_lowercase().ends_with(".zip") {
            let mut zip = zip::ZipArchive::new(fs::File::open(&path).unwrap()).unwrap();
            for n in 0..zip.len() {
                let entry = zip.by_index(n).unwrap();
                archived.push((name(&entry.enclosed_name().unwrap()), bytes(entry)));
            }
        } else if !ARCHIVE_OWN.contains(&&name(&path)[..]) {
            loose.push(name(&path));
        }
    }
}

fn keep_killing(agent: &mut Agent, collector: &Collector, kills: u64, mut random: Rng) {
    let mut highest = BTreeMap::new();
    for _ in 0..kills {
        let mood = random.u8(..8);
        collector.answer(move |_| match mood {
            0 => Reply::Status(503),
            1 => Reply::HangUp,
            2 => Reply::Silence,
            _ => Reply::Status(200),
        });
        // Most of an agent's work comes in its first moments. Some agents are left to catch up and archive, or on a
        // busy machine none would get that far.
        let longest = *random.choice(&[60, 250, 250, 1200]).unwrap();
        if longest > 250 {
            agent.expect("catching_up", 0.0);
        }
        sleep(Duration::from_millis(random.u64(..longest)));
        let scrape = agent.scrape();
        for (counter, value) in COUNTERS.iter().filter_map(|counter| Some((counter, sum(&scrape, counter)?))) {
            let before = highest.insert(counter, value);
            assert!(before <= Some(value), "{counter} has gone down from {before:?} to {value}");
        }
        agent.server.restart();
    }
    collector.answer(|_| Reply::Status(200));
}

#[test]
fn kills_at_random_moments_lose_no_count_no_file_and_no_trace() {
    let (kills, mut random) = (setting("KILLS", 100), Rng::with_seed(setting("KILLS_SEED", 1)));
    let (home, collector, stop) = (Home::new(), Collector::start(), &AtomicBool::new(false));
    let mut loaders = [
        Loader::new("contacts", home.status(), |job| job),
        Loader::new("accounts", home.path("accounts"), |job| job.prefix("001").bom().crlf()),
        Loader::new(FIXED, home.path(FIXED), |job| job.prefix("801").fixed(FIXED)),
    ];
    let config = home.config(&format!(
        "[[sync]]\nname = 'accounts'\ndir = 'accounts'\nkey = 'EXT_ID'\n[[sync]]\nname = '{FIXED}'\ndir = '{FIXED}'\n\
         [archive]\nafter = '0s'\n[otlp]\nendpoint = '{}'\ntimeout = '2s'",
        collector.url()
    ));
    // Now and then a closed file ends just at a block, as an open one does, and its run has to wait this out.
    let mut agent = home.agent(&[config, "--settle=20s"]);

    std::thread::scope(|scope| {
        for loader in &mut loaders {
            let (random, port) = (random.fork(), agent.port);
            scope.spawn(move || loader.keep_loading(random, port, stop));
        }
        let killed = scope.spawn(|| keep_killing(&mut agent, &collector, kills, random)).join();
        stop.store(true, Relaxed);
        killed.unwrap();
    });

    loaders.iter().for_each(|loader| loader.expect_counted(&mut agent));
    let spans: u64 = loaders.iter().flat_map(|loader| &loader.runs).map(|run| 1 + run.bad.min(20)).sum();
    agent.expect("spans_sent_total", spans as f64);
    agent.expect("verdicts_revised_total", 0.0);
    agent.server.kill();
    // This finishes whatever that last kill has cut short.
    home.expect(0, &["archive", config]);

    assert_eq!(collector.spans().len() as u64, spans);
    for loader in &mut loaders {
        println!("{}: {} runs through {kills} kills", loader.sync, loader.runs.len());
        assert!(loader.runs.len() > 1, "the loader of {} was held up", loader.sync);
        loader.assert_traced(&collector);
        loader.assert_archived();
    }
}
