//! Finds and reads files. A [`Finder`] says what has changed, and a [`Source`] gives the bytes. Paths are relative
//! to the source's root, with `/` between their parts. No handle stays open between reads.

mod blob;
pub mod downloads;
mod finder;
mod folder;
mod joined;
pub mod loader_log;
mod pulse;
pub mod spool;

use std::io::{self, Read};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::config::{Location, SourceConfig};
use crate::time::Time;
pub use finder::{FolderFinder, MAX_DEPTH};
pub use folder::Folder;
pub use pulse::Pulse;

/// A file's generation: it has changed when this has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stat {
    pub size: u64,
    /// Nanoseconds since the Unix epoch.
    pub modified: i64,
}

impl Stat {
    pub fn time(self) -> Time {
        Time(self.modified / 1_000_000)
    }
}

impl From<&std::fs::Metadata> for Stat {
    fn from(metadata: &std::fs::Metadata) -> Self {
        let age = metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        Stat { size: metadata.len(), modified: age.map_or(0, |age| age.as_nanos().try_into().unwrap_or(i64::MAX)) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub path: String,
    pub stat: Stat,
}

/// Whether some process has a file open for writing. The order is that of caution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Writer {
    Absent,
    /// The agent cannot tell: the file is on a share, or is another user's.
    Unknown,
    Present,
}

/// Opens a place. Nothing is read yet.
pub fn connect(config: &SourceConfig, pulse: Arc<Pulse>) -> (Arc<dyn Source>, Box<dyn Finder>) {
    let open = |location: &Location, excluded: &[std::path::PathBuf]| -> (Arc<dyn Source>, Box<dyn Finder>) {
        match location {
            Location::Folder(root) => {
                let folder = Folder::new(root, pulse.clone());
                (Arc::new(folder.clone()), Box::new(FolderFinder::new(folder, excluded.into())))
            }
            Location::Blob(location) => blob::connect(location, pulse.clone()),
        }
    };
    let (source, finder) = open(&config.location, &config.excluded);
    match config.syncs.iter().find_map(|sync| sync.diagnostics.as_ref()).map(|location| open(location, &[])) {
        None => (source, finder),
        Some((other, its_finder)) => (
            Arc::new(joined::Joined { main: source, diagnostics: other }),
            Box::new(joined::Joined { main: finder, diagnostics: its_finder }),
        ),
    }
}

pub trait Source: Send + Sync {
    /// `None` if there is no such file. An error if that cannot be told.
    fn stat(&self, path: &str) -> io::Result<Option<Stat>>;

    fn open(&self, path: &str) -> io::Result<Box<dyn Content + '_>>;

    fn writer(&self, path: &str) -> Writer;

    /// Where a person finds the file.
    fn locate(&self, path: &str) -> String;

    /// The archive that holds the file, if it is in one.
    fn archive_of(&self, _path: &str) -> Option<String> {
        None
    }

    /// How many files are worth reading at once. At least 1.
    fn readers(&self) -> usize {
        crate::parallel::threads()
    }
}

/// An open file. A reader looks at its head a few times, streams it from some offset, and then looks at the last
/// few KiB that it streamed.
pub trait Content: Sync {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Whether several threads may read far-apart ranges cheaply.
    fn is_seekable(&self) -> bool {
        true
    }
}

impl Content for Vec<u8> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.get(offset as usize..).unwrap_or_default().read(buffer)
    }
}

/// A range of a file as a stream. It is an error for the file to end sooner: it was cut while it was being read.
pub struct Range<'a> {
    pub content: &'a dyn Content,
    pub from: u64,
    pub to: u64,
}

impl Read for Range<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.to.saturating_sub(self.from).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        match self.content.read_at(&mut buffer[..wanted], self.from)? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the file shrank while it was being read")),
            count => {
                self.from += count as u64;
                Ok(count)
            }
        }
    }
}

pub enum Finding {
    /// A file that is new to the finder, or has changed since it was last reported.
    File(Entry),
    /// A folder or file that cannot be looked into, and why.
    Blocked { path: String, reason: String },
    /// A folder that was reported as blocked, and no longer is.
    Cleared(String),
}

pub trait Finder: Send {
    /// Reports what has changed. `hints` are paths that may have: a sweep finds the same without them, only later.
    /// An error means that the source as a whole cannot be read.
    fn sweep(&mut self, now: Time, hints: &[String], found: &mut dyn FnMut(Finding)) -> io::Result<()>;

    /// Makes the next sweep report everything again.
    fn forget(&mut self);

    /// Says that a session log should appear in this folder, given as `container/path/`.
    fn expect(&mut self, _folder: &str, _now: Time) {}

    /// How many requests of each kind it and its source have made, where requests cost money.
    fn requests(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }
}

/// A path's folder, with its last `/` or empty, and its name.
pub fn split_path(path: &str) -> (&str, &str) {
    path.split_at(memchr::memrchr(b'/', path.as_bytes()).map_or(0, |at| at + 1))
}

crate::label::labels! {
    /// Why a source as a whole cannot be read.
    pub enum Outage {
        Missing = "missing",
        Denied = "denied",
        /// Its credential is wrong or has expired.
        Credential = "credential",
        Throttled = "throttled",
        /// A call to it has not returned.
        Hung = "hung",
        Other = "error",
    }
}

/// An outage that the kinds of `io::Error` cannot name.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Explained(Outage, String);

impl Outage {
    pub fn because(self, text: String) -> io::Error {
        let kind = if self == Outage::Missing { io::ErrorKind::NotFound } else { io::ErrorKind::Other };
        io::Error::new(kind, Explained(self, text))
    }

    pub fn of(error: &io::Error) -> Self {
        if let Some(Explained(outage, _)) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
            return *outage;
        }
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Outage::Missing,
            io::ErrorKind::PermissionDenied => Outage::Denied,
            _ => Outage::Other,
        }
    }
}
