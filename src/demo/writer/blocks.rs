//! A file written as Data Loader writes one: never flushed, so that only whole blocks reach the disk until it closes.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::table::{BOM, Quoting, record};
use crate::base::time::Time;

/// The size of each of the two Java buffers in front of the file. Bytes leave once both are full.
const BLOCK: usize = 8192;

/// Many blocks are written in one call, which no reader can tell from a quick loader.
const BURST: usize = 32 * BLOCK;

#[derive(Debug)]
pub(super) struct BlockFile {
    file: File,
    held: Vec<u8>,
    newline: &'static str,
    /// Whether the disk has changed since the mtime was last set.
    changed: bool,
}

impl BlockFile {
    /// Truncates the file in place. The BOM bypasses the buffers.
    pub fn open(path: &Path, bom: bool, newline: &'static str) -> io::Result<Self> {
        let mut file = File::create(path)?;
        if bom {
            file.write_all(BOM)?;
        }
        Ok(BlockFile { file, held: Vec::new(), newline, changed: true })
    }

    /// A file with no name, for rows that have not reached the loader yet.
    pub fn unnamed(newline: &'static str) -> io::Result<Self> {
        Ok(BlockFile { file: tempfile::tempfile()?, held: Vec::new(), newline, changed: false })
    }

    /// Adds a record with every cell quoted.
    pub fn record(&mut self, before: &[&str], cells: &[impl AsRef<str>], after: &[&str]) -> io::Result<()> {
        record(&mut self.held, Quoting::Always, before, cells, after);
        self.held.extend_from_slice(self.newline.as_bytes());
        if self.held.len() >= BURST { self.spill(None) } else { Ok(()) }
    }

    /// Writes the blocks that the loader's buffers would have let out by now.
    pub fn spill(&mut self, mtime: Option<Time>) -> io::Result<()> {
        self.write(self.held.len().saturating_sub(BLOCK) / BLOCK * BLOCK, mtime)
    }

    pub fn close(mut self, mtime: Option<Time>) -> io::Result<()> {
        self.write(self.held.len(), mtime)
    }

    pub fn into_file(mut self) -> io::Result<File> {
        self.write(self.held.len(), None).map(|()| self.file)
    }

    fn write(&mut self, length: usize, mtime: Option<Time>) -> io::Result<()> {
        self.file.write_all(&self.held[..length])?;
        self.held.drain(..length);
        self.changed |= length > 0;
        if self.changed
            && let Some(mtime) = mtime
        {
            self.file.set_modified(mtime.into())?;
            self.changed = false;
        }
        Ok(())
    }
}
