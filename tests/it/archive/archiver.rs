//! Counts and archives in this process, where a test sets the time and can make any step fail.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use loadwatch::archive::{self, Pass, PassReport, PassStep, day_zips};
use loadwatch::base::file::{Entry, Writer, split_generation};
use loadwatch::base::time::Time;
use loadwatch::config::Config;
use loadwatch::ledger::Ledger;
use loadwatch::source::{self, Finder, Finding, Source};
use loadwatch::tracker::{Options, SyncView, Tracker};

use crate::support::{Home, process};

/// Paths with `/`, and their bytes, in order.
pub type Files = Vec<(String, Vec<u8>)>;

pub struct Archiver {
    pub home: Home,
    pub ledger: Arc<Ledger>,
    /// The answer to "does anything have this file open?", in place of the system's.
    pub writer: Option<Writer>,
}

impl Archiver {
    /// `archive` is the body of the `[archive]` table. Days are those of UTC.
    pub fn new(archive: &str) -> Self {
        let archiver = Archiver { home: Home::new(), ledger: Arc::new(Ledger::temporary().unwrap()), writer: None };
        archiver.configure(archive);
        archiver
    }

    pub fn configure(&self, archive: &str) -> &'static str {
        self.home.config(&format!("timezone = \"UTC\"\n[archive]\n{archive}"))
    }

    pub fn config(&self) -> Config {
        Config::load(&self.home.path("loadwatch.toml")).unwrap()
    }

    pub fn job(&self, time: Time) -> loadwatch::demo::writer::Job {
        self.home.job().zone("UTC".parse().unwrap()).at(time)
    }

    fn connect(&self) -> (Arc<dyn Source>, Box<dyn Finder>) {
        let (folder, finder) = source::connect(&self.config().sources()[0], Arc::default());
        match self.writer {
            Some(writer) => (crate::rig::with_writer(folder, writer), finder),
            None => (folder, finder),
        }
    }

    /// Counts the folder, and gives its syncs and its files.
    pub fn count(&self, now: Time) -> (Vec<SyncView>, Vec<Entry>) {
        let config = self.config();
        let folder = config.sources().remove(0);
        loadwatch::tracker::follow_config(&self.ledger, &config, now, |_| {}).unwrap();
        let (source, mut finder) = self.connect();
        let options = Options { mode: loadwatch::tracker::Mode::Once, ..Options::default() };
        let entries = archive::list(&mut *finder, now).unwrap();
        process::outwait_starts(&*source, &entries);
        let mut tracker = Tracker::open(folder, source, self.ledger.clone(), options, now).unwrap();
        entries.iter().for_each(|entry| tracker.note(Finding::File(entry.clone())));
        tracker.tick(now, &mut |_| true).unwrap();
        (tracker.views(), entries)
    }

    pub fn pass_with(&self, now: Time, before_step: &(dyn Fn(PassStep) -> io::Result<()> + Sync)) -> PassReport {
        let (views, entries) = self.count(now);
        let work =
            archive::plan(&self.ledger, &views, &*self.connect().0, entries, loadwatch::row_memory::is_behind, now)
                .unwrap()
                .remove(0);
        Pass { ledger: &self.ledger, syncs: &self.config().syncs, now, heartbeat: &Default::default(), before_step }
            .run(&work)
    }

    /// A pass that should have no fault.
    #[track_caller]
    pub fn pass(&self, now: Time) -> PassReport {
        let report = self.pass_with(now, &|_| Ok(()));
        assert_eq!(report.errors, []);
        report
    }

    pub fn zip(&self, name: &str) -> PathBuf {
        self.home.path("status/Archive").join(name)
    }
}

/// `2026-03-09 04:10`, in UTC.
pub fn at(text: &str) -> Time {
    chrono::NaiveDateTime::parse_from_str(text, "%F %R").unwrap().and_utc().into()
}

/// The files in the loader's folder, apart from the archive.
pub fn live(home: &Home) -> Files {
    fn add(folder: &Path, base: &str, files: &mut BTreeMap<String, Vec<u8>>) {
        for item in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|item| item.file_name() != "Archive") {
            let path = format!("{base}{}", item.file_name().display());
            match item.file_type().unwrap().is_dir() {
                true => add(&item.path(), &format!("{path}/"), files),
                // An agent may be moving it.
                false => files.extend(fs::read(item.path()).ok().map(|bytes| (path, bytes))),
            }
        }
    }
    let mut files = BTreeMap::new();
    add(&home.status(), "", &mut files);
    files.into_iter().collect()
}

pub fn zip_names(home: &Home) -> Vec<String> {
    let zips = day_zips(&home.path("status/Archive")).unwrap();
    zips.iter().map(|zip| zip.path.file_name().unwrap().display().to_string()).collect()
}

/// Every entry of every zip, under the path that the loader wrote.
pub fn archived(home: &Home) -> Files {
    let mut files = Files::new();
    for zip in day_zips(&home.path("status/Archive")).unwrap() {
        let mut zip = zip::ZipArchive::new(File::open(zip.path).unwrap()).unwrap();
        for index in 0..zip.len() {
            let (mut entry, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
            entry.read_to_end(&mut bytes).unwrap();
            files.push((split_generation(&entry.name().unwrap()).1.into(), bytes));
        }
    }
    files.sort();
    files
}

/// Compares without printing every byte.
#[track_caller]
pub fn assert_same(found: &Files, wanted: &Files) {
    let list = |files: &Files| files.iter().map(|(path, bytes)| format!("{path} {}", bytes.len())).collect::<Vec<_>>();
    let mut wanted = wanted.clone();
    wanted.sort();
    assert_eq!(list(found), list(&wanted));
    assert!(*found == wanted, "some file's bytes differ");
}
