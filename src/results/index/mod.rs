//! The index of archives: a cache in the state directory that lets a command leave closed the zips and entries that
//! cannot matter to it. The agent fills it (`build`), and the commands choose by it (`choice`). Every answer still comes
//! from reading the chosen files.
//!
//! Each zip has two small files, named by a keyed hash of its path, size and mtime and of the settings that it is read
//! by. So nothing is ever out of date: a zip or a setting that has changed has no files yet, and is read in full.

mod build;
pub(super) mod choice;
mod filter;
mod values;
mod zip_index;

use std::fmt::Write as _;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use prost::Message;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::zips::{FoundZip, Search, archive_dirs};
use crate::base::file::Stat;
use crate::base::time::Zone;
use crate::config::{Config, SourceConfig};
use crate::format::{ReadSettings, Secret};
use crate::ledger::StateDir;
use crate::platform;
pub use zip_index::ZipIndex;

/// Raise this with any change to what is stored, or to how files are counted, between two releases.
const FORMAT: u32 = 1;
const RUNS: &str = "runs";
const FILTERS: &str = "keys";

/// The index of one source's zips.
pub struct Index {
    state: StateDir,
    dir: PathBuf,
    secret: Secret,
    /// A hash of all that decides how a zip is read.
    settings: u64,
    zone: Zone,
    /// The columns of each key that the source's syncs have.
    keys: Vec<Vec<String>>,
}

/// What an [`Index`] calls one state of one zip.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ZipId(u64);

impl Index {
    /// `None` if this user cannot read the agent's ledger, which has the secret.
    pub fn of_command(all: &Config, source: &SourceConfig) -> Option<Self> {
        let state = StateDir::new(all.state_dir.as_deref()?);
        let secret = state.index().is_dir().then(|| state.existing_ledger().ok()?)??.secret();
        Some(Index::new(&state, secret, all, source))
    }

    pub fn new(state: &StateDir, secret: Secret, all: &Config, source: &SourceConfig) -> Self {
        let mut keys: Vec<_> = source.syncs.iter().filter_map(|sync| Some(sync.key.as_ref()?.to_vec())).collect();
        keys.sort();
        keys.dedup();
        let settings = secret.fingerprint(describe_settings(all, source).as_bytes());
        let dir = state.index().join(folder_name(source));
        Index { state: state.clone(), dir, secret, settings, zone: source.zone(), keys }
    }

    /// `None` if the zip has gone.
    pub fn id(&self, zip: &FoundZip) -> Option<ZipId> {
        let stat = Stat::from(&zip.path.metadata().ok()?);
        // The agent's local zone may not be a command's.
        let state = (zip.path.as_os_str().as_encoded_bytes(), &zip.base, stat, self.zone.wall(stat.time()));
        Some(ZipId(xxh3_64_with_seed(&serde_json::to_vec(&state).ok()?, self.settings)))
    }

    pub fn load(&self, id: ZipId) -> Option<ZipIndex> {
        ZipIndex::decode(&self.read(id, RUNS)?[..]).ok()
    }

    fn path(&self, id: ZipId, ending: &str) -> PathBuf {
        self.dir.join(format!("{:016x}.{ending}", id.0))
    }

    /// `None` if the file is missing or damaged. It ends with a checksum.
    fn read(&self, id: ZipId, ending: &str) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.path(id, ending)).ok()?;
        let (body, checksum) = bytes.split_last_chunk()?;
        let (is_whole, length) = (xxh3_64_with_seed(body, id.0).to_le_bytes() == *checksum, body.len());
        bytes.truncate(length);
        is_whole.then_some(bytes)
    }

    fn write(&self, id: ZipId, ending: &str, body: &[u8]) -> io::Result<()> {
        platform::create_private_dir(&self.dir)?;
        let mut file = platform::private_file().create(true).write(true).truncate(true).open(self.path(id, ending))?;
        file.write_all(body)?;
        file.write_all(&xxh3_64_with_seed(body, id.0).to_le_bytes())
    }

    /// Indexes the zips that are new or have changed, the newest first, and forgets those that have gone. It stops
    /// early once `goes_on` says no, and gives how many zips it has indexed. `failed` has the zips that cannot be.
    pub fn update(
        &self,
        all: &Config,
        source: &SourceConfig,
        failed: &mut HashSet<ZipId>,
        goes_on: &dyn Fn() -> bool,
    ) -> io::Result<usize> {
        let Some(folder) = source.location.folder() else { return Ok(0) };
        // A share that is down must not look as if all its zips had been pruned.
        fs::read_dir(folder)?;
        let mut search = Search::default();
        search.whole_source(source, folder);
        let zips: Vec<_> = search.take_zips().into_iter().filter_map(|zip| Some((self.id(&zip)?, zip))).collect();
        let present = zips.iter().flat_map(|(id, _)| [RUNS, FILTERS].map(|ending| self.path(*id, ending)));
        remove_all_but(&self.dir, &present.collect())?;
        let mut indexed = 0;
        for (id, zip) in zips.into_iter().rev().take_while(|_| goes_on()) {
            if failed.contains(&id) || [RUNS, FILTERS].iter().all(|ending| self.read(id, ending).is_some()) {
                continue;
            }
            match build::index_zip(self, all, source, &zip) {
                Ok((index, filters)) if self.id(&zip) == Some(id) => {
                    self.write(id, FILTERS, &filters)?;
                    self.write(id, RUNS, &index.encode_to_vec())?;
                    indexed += 1;
                }
                Ok(_) => {}
                Err(error) => {
                    tracing::debug!(zip = %zip.path.display(), "left out of the index: {error:#}");
                    failed.insert(id);
                }
            }
        }
        Ok(indexed)
    }

    /// Deletes what was kept for folders that the configuration no longer has.
    pub fn forget_other_sources(state: &StateDir, sources: &[SourceConfig]) -> io::Result<()> {
        remove_all_but(&state.index(), &sources.iter().map(|source| state.index().join(folder_name(source))).collect())
    }
}

fn folder_name(source: &SourceConfig) -> String {
    format!("{:016x}", xxh3_64_with_seed(source.location.to_string().as_bytes(), 0))
}

/// It has the passwords, so that a command which cannot open a zip says so. It is only ever hashed.
fn describe_settings(all: &Config, source: &SourceConfig) -> String {
    let mut text = format!("{} {FORMAT} {:?} {:?}", env!("CARGO_PKG_VERSION"), source.zone(), source.objects);
    for sync in &source.syncs {
        // No code of a message is stored.
        let read = ReadSettings { messages: Default::default(), ..sync.read.clone() };
        let password = sync.archive.as_ref().map(|archive| archive.password().ok());
        let matches = (sync.job(), &sync.object, sync.operation, &sync.pipeline);
        _ = write!(text, "\n{} {:?} {matches:?} {read:?} {password:?}", sync.name, sync.key);
    }
    // Which entries of a shared archive folder are its own depends on the others that share it.
    for sync in &all.syncs {
        if let Some(archive) = &sync.archive
            && archive_dirs(source).any(|dir| dir == archive.dir)
        {
            _ = write!(text, "\n{} {} {}", sync.name, sync.location, archive.dir.display());
        }
    }
    text
}

/// Only what the index itself has named is deleted.
fn remove_all_but(dir: &Path, kept: &HashSet<PathBuf>) -> io::Result<()> {
    let items = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        items => items?,
    };
    for item in items {
        let (item, is_hash) = (item?, |stem: &str| stem.len() == 16 && u64::from_str_radix(stem, 16).is_ok());
        let path = item.path();
        if kept.contains(&path) || !path.file_stem().and_then(|stem| stem.to_str()).is_some_and(is_hash) {
            continue;
        }
        if item.file_type()?.is_dir() {
            remove_all_but(&path, kept)?;
            _ = fs::remove_dir(path);
        } else if path.extension().is_some_and(|ending| [RUNS, FILTERS].iter().any(|own| ending == *own)) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
