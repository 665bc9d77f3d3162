//! Reads the keys and IDs in one zip's runs into filters, and follows each failed key to a run of that zip that loads it.

use foldhash::{HashMap, HashSet};

use super::Index;
use super::filter::{self, Probes, value_hash};
use super::zip_index::{FailedKeys, RunKeys};
use crate::format::{ResultRow, Secret};
use crate::results::file::ResultFile;
use crate::results::keys::{self, Key};
use crate::results::outline::Outline;
use crate::results::{RunFiles, Scan, ScannedRun};

/// A run with more failed rows than this does not list their keys.
const MAX_FAILED_KEYS: u64 = 10_000;

/// Which of the source's keys, and a hash of its exact value.
type ExactKey = (usize, u64);

/// The runs are added in the order of their times.
pub struct ZipValues {
    secret: Secret,
    keys: Vec<Key>,
    /// How many values a row may add: its ID, and each key with its columns.
    per_row: u64,
    /// The zip's filter, and then each run's.
    pub filters: Vec<u8>,
    pub zip_filter_bytes: usize,
    runs: Vec<AddedRun>,
    /// For each key that is failing: the runs in which it has failed since it last loaded.
    failing: HashMap<ExactKey, Vec<usize>>,
}

struct AddedRun {
    keys: RunKeys,
    outline: Option<Outline>,
    /// The hash in the filters of each key that failed in it.
    failed: HashMap<ExactKey, u64>,
    /// How many of those a later run of its kind has loaded.
    mended: usize,
}

impl ZipValues {
    pub fn new(index: &Index, runs: &[&ScannedRun]) -> Self {
        let of_keys: usize = index.keys.iter().map(|key| key.len() + usize::from(key.len() > 1)).sum();
        let per_row = if index.keys.is_empty() { 0 } else { 1 + of_keys as u64 };
        let (rows, bytes) = size(runs);
        let filters = filter::ZIP.filter_for(rows * per_row, bytes);
        let (secret, keys) = (index.secret, index.keys.iter().map(|columns| Key::new(columns)).collect());
        let (zip_filter_bytes, (runs, failing)) = (filters.len(), Default::default());
        ZipValues { secret, keys, per_row, filters, zip_filter_bytes, runs, failing }
    }

    pub fn add_run(&mut self, scan: &Scan, run: &ScannedRun, outline: Option<Outline>) -> anyhow::Result<()> {
        let ((rows, bytes), start) = (size(&[run]), self.filters.len());
        self.filters.extend(filter::RUN.filter_for(rows * self.per_row, bytes));
        let own_key = self.keys.iter().position(|key| key.names() == scan.key_or(run.sync(), &[]));
        let keys = RunKeys {
            filter: start.try_into()?..self.filters.len().try_into()?,
            has_key: own_key.is_some(),
            failed: if run.failed() <= MAX_FAILED_KEYS { FailedKeys::Listed } else { FailedKeys::Unlisted },
        };
        let (mut added, mut loaded) =
            (AddedRun { keys, outline, failed: HashMap::default(), mended: 0 }, HashSet::default());
        if !self.keys.is_empty() {
            for file in RunFiles::of_scan(scan, run).open(&[])? {
                self.add_file(&file, own_key, &mut added, &mut loaded)?;
            }
        }
        for key in loaded.into_iter().filter(|key| !added.failed.contains_key(key)) {
            let is_mended = |earlier: &Outline| {
                outline.is_some_and(|run| earlier.kind == run.kind && earlier.finished < run.started)
            };
            let failed_in = self.failing.remove(&key).unwrap_or_default();
            // A failure that may be later than this run keeps the earlier ones on the list too.
            if failed_in.iter().all(|n| self.runs[*n].outline.as_ref().is_some_and(is_mended)) {
                failed_in.into_iter().for_each(|n| self.runs[n].mended += 1);
            }
        }
        added.failed.keys().for_each(|key| self.failing.entry(*key).or_default().push(self.runs.len()));
        self.runs.push(added);
        Ok(())
    }

    /// Every key of the source is added, since another sync's run may have loaded the same record. `loaded` gets those
    /// of the failing keys that the file has loaded.
    fn add_file(
        &mut self,
        file: &ResultFile,
        own_key: Option<usize>,
        run: &mut AddedRun,
        loaded: &mut HashSet<ExactKey>,
    ) -> anyhow::Result<()> {
        let mut found = Vec::new();
        for (n, key) in self.keys.iter().enumerate() {
            match key.find(file) {
                Some(at) => found.push((n, key, at.columns(file), at)),
                None => run.keys.has_key &= Some(n) != own_key,
            }
        }
        let id_cells = Key::new(&["Id".into()]).find(file).map(|at| at.cells()).unwrap_or_default();
        let (zip_filter, run_filters) = self.filters.split_at_mut(self.zip_filter_bytes);
        let run_filter = &mut run_filters[run.keys.filter.start as usize - self.zip_filter_bytes..];
        let mut add = |value: &str| {
            if !value.is_empty() {
                let probes = Probes::of(value_hash(self.secret, value));
                filter::ZIP.add(zip_filter, &probes);
                filter::RUN.add(run_filter, &probes);
            }
        };
        let add_row = |row: &ResultRow| {
            add(&row.id());
            id_cells.iter().for_each(|cell| add(&row.cell(*cell)));
            for (n, key, columns, at) in &found {
                if columns.iter().any(|column| keys::is_from_spreadsheet(row, row.record.cell(*column))) {
                    run.keys.has_key = false;
                }
                key.of(row, at, |key| {
                    add(key.text);
                    if key.text.contains(keys::SEPARATOR) {
                        key.text.split(keys::SEPARATOR).for_each(&mut add);
                    }
                    if Some(*n) != own_key {
                        return;
                    }
                    let exact = || (*n, self.secret.fingerprint(key.text.as_bytes()));
                    if row.failure().is_none() {
                        loaded.extend(
                            (!self.failing.is_empty()).then(exact).filter(|key| self.failing.contains_key(key)),
                        );
                    } else if key.text.is_empty() || run.keys.failed == FailedKeys::Unlisted {
                        // A row with a blank key is known by all its cells, which no filter has.
                        run.keys.failed = FailedKeys::Unlisted;
                    } else {
                        run.failed.insert(exact(), value_hash(self.secret, key.text));
                    }
                });
            }
        };
        if file.part.reading.tally().rows() > 0 { file.each(add_row) } else { Ok(()) }
    }

    /// What is known of each run, with the hashes of its failed keys.
    pub fn runs(&self) -> impl Iterator<Item = (RunKeys, impl Iterator<Item = u64>)> {
        self.runs.iter().map(|run| {
            let is_mended = run.keys.failed == FailedKeys::Listed && run.mended == run.failed.len();
            let failed = if is_mended { FailedKeys::Mended } else { run.keys.failed };
            (RunKeys { failed, ..run.keys.clone() }, run.failed.values().copied())
        })
    }
}

/// The rows and the bytes of these runs' files.
fn size(runs: &[&ScannedRun]) -> (u64, u64) {
    let parts = || runs.iter().flat_map(|run| &run.run.parts);
    (parts().map(|part| part.reading.tally().rows()).sum(), parts().map(|part| part.stat.size).sum())
}
