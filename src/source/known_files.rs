//! What a [`FolderFinder`](super::FolderFinder) remembers of one folder's files. An agent may know ten million, so each
//! takes eight bytes in a sorted list.
//!
//! Among a million files, one new name in a million has the hash of another. That file is still found by its
//! notification or by the next full sweep, since its size and mtime differ.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::base::file::Stat;

/// A hash of a file's name in the high bits, and its generation in the low ones: a hash of its size and mtime.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct KnownFile(u64);

const GENERATION_BITS: u32 = 24;

impl KnownFile {
    pub fn new(name: &[u8], stat: Stat) -> Self {
        let generation = xxh3_64_with_seed(&stat.modified.to_le_bytes(), stat.size) >> (u64::BITS - GENERATION_BITS);
        KnownFile(KnownFile::gone(name).0 | generation.max(1))
    }

    /// Generation 0 marks a deleted file until the folder is listed again. Taking it out would move all that follow.
    fn gone(name: &[u8]) -> Self {
        KnownFile(xxh3_64(name) << GENERATION_BITS)
    }

    fn name(self) -> u64 {
        self.0 >> GENERATION_BITS
    }
}

#[derive(Default)]
pub struct KnownFiles(Vec<KnownFile>);

impl From<Vec<KnownFile>> for KnownFiles {
    fn from(mut files: Vec<KnownFile>) -> Self {
        files.sort_unstable();
        files.dedup_by_key(|file| file.name());
        files.shrink_to_fit();
        KnownFiles(files)
    }
}

impl KnownFiles {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn position(&self, file: KnownFile) -> Result<usize, usize> {
        self.0.binary_search_by_key(&file.name(), |known| known.name())
    }

    pub fn get(&self, name: &[u8]) -> Option<KnownFile> {
        let gone = KnownFile::gone(name);
        Some(self.0[self.position(gone).ok()?]).filter(|file| *file != gone)
    }

    /// Whether it has this file with the same size and mtime.
    pub fn contains(&self, file: KnownFile) -> bool {
        self.0.binary_search(&file).is_ok()
    }

    pub fn insert(&mut self, file: KnownFile) {
        match self.position(file) {
            Ok(n) => self.0[n] = file,
            Err(n) => self.0.insert(n, file),
        }
    }

    pub fn remove(&mut self, name: &[u8]) {
        let gone = KnownFile::gone(name);
        if let Ok(n) = self.position(gone) {
            self.0[n] = gone;
        }
    }
}
