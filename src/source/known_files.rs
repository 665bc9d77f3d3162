//! What a [`FolderFinder`](super::FolderFinder) remembers of one folder's files. An agent may know ten million, so each
//! takes twelve bytes in a sorted list.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::base::file::Stat;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct KnownFile {
    /// A hash of its name.
    name: u64,
    /// A hash of its size and mtime, or [`GONE`].
    generation: u32,
}

/// Marks a file that has been deleted, until the folder is listed again. Taking it out would move all that follow.
const GONE: u32 = 0;

impl KnownFile {
    pub fn new(name: &[u8], stat: Stat) -> Self {
        let generation = xxh3_64_with_seed(&stat.modified.to_le_bytes(), stat.size) as u32;
        KnownFile { name: xxh3_64(name), generation: generation.max(GONE + 1) }
    }
}

#[derive(Default)]
pub struct KnownFiles(Vec<KnownFile>);

impl From<Vec<KnownFile>> for KnownFiles {
    fn from(mut files: Vec<KnownFile>) -> Self {
        files.sort_unstable_by_key(|file| file.name);
        files.dedup_by_key(|file| file.name);
        files.shrink_to_fit();
        KnownFiles(files)
    }
}

impl KnownFiles {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    fn position(&self, name: u64) -> Result<usize, usize> {
        self.0.binary_search_by_key(&name, |file| file.name)
    }

    pub fn get(&self, name: &[u8]) -> Option<KnownFile> {
        Some(self.0[self.position(xxh3_64(name)).ok()?]).filter(|file| file.generation != GONE)
    }

    /// Whether it has this file with the same size and mtime.
    pub fn contains(&self, file: KnownFile) -> bool {
        self.position(file.name).is_ok_and(|n| self.0[n].generation == file.generation)
    }

    pub fn insert(&mut self, file: KnownFile) {
        match self.position(file.name) {
            Ok(n) => self.0[n] = file,
            Err(n) => self.0.insert(n, file),
        }
    }

    pub fn remove(&mut self, name: &[u8]) {
        if let Ok(n) = self.position(xxh3_64(name)) {
            self.0[n].generation = GONE;
        }
    }
}
