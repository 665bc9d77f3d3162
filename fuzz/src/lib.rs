//! What the fuzz targets share: a folder for the parsers that take a path, and a corpus's first inputs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use loadwatch::base::time::{Time, Zone};
use loadwatch::demo::writer::{Failure, Job, Results};

pub const NOW: Time = Time(1_800_000_000_000);

pub const FAILURES: [Failure; 6] = [
    Failure::MISSING_NAME,
    Failure::BAD_EMAIL,
    Failure::BAD_PICKLIST,
    Failure::LOCKED,
    Failure::DELETED,
    Failure::RULE,
];

/// A zone whose clocks change.
pub fn zone() -> Zone {
    "Europe/Berlin".parse().unwrap()
}

/// This process's own folder, in memory where the system has such a place.
pub fn folder() -> &'static Path {
    unsafe extern "C" {
        safe fn atexit(call: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn remove() {
        let _ = fs::remove_dir_all(folder());
    }
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        // libFuzzer ends the process without dropping anything.
        atexit(remove);
        let named = || tempfile::Builder::new().prefix("loadwatch-fuzz-").clone();
        named().tempdir_in("/dev/shm").or_else(|_| named().tempdir()).unwrap().keep()
    });
    &FOLDER
}

pub fn file(name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
    let path = folder().join(name);
    fs::write(&path, bytes).unwrap();
    path
}

/// A loader that writes seeds.
pub fn job() -> Job {
    Job::new(folder().join("seeds")).zone(zone()).at(NOW)
}

/// Good rows, and bad ones whose messages recur.
pub fn results() -> Results<'static> {
    Results::new(2, 1).fail(3..5, Failure::BAD_EMAIL).fail(5..7, Failure::RULE)
}

/// Adds inputs to a target's corpus. A target does this as it starts, before libFuzzer reads the corpus.
pub fn seed(target: &str, inputs: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (number, input) in inputs.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), input).unwrap();
    }
}

/// The bytes after an input's first two, and the place in them that those two choose.
pub fn with_cut(input: &[u8]) -> Option<(&[u8], usize)> {
    let (cut, bytes) = input.split_first_chunk()?;
    Some((bytes, usize::from(u16::from_le_bytes(*cut)) % (bytes.len() + 1)))
}

/// A file as an input for [`with_cut`].
pub fn cut_in_half(path: PathBuf) -> Vec<u8> {
    let bytes = fs::read(path).unwrap();
    [&(bytes.len() as u16 / 2).to_le_bytes()[..], &bytes].concat()
}
