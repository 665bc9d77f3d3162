//! CSV records, and a file of them that is written in one go and then dated.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::Job;

pub(super) const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Quoting {
    Always,
    AsNeeded,
}

/// Appends `cell` in quotes, with its own quotes doubled.
pub(super) fn quote(out: &mut Vec<u8>, cell: &str) {
    out.push(b'"');
    for piece in cell.split_inclusive('"') {
        out.extend_from_slice(piece.as_bytes());
        if piece.ends_with('"') {
            out.push(b'"');
        }
    }
    out.push(b'"');
}

/// Appends the cells of `before`, `cells` and `after` as one record, without its line end.
pub(super) fn record(out: &mut Vec<u8>, quoting: Quoting, before: &[&str], cells: &[impl AsRef<str>], after: &[&str]) {
    let all = before.iter().copied().chain(cells.iter().map(AsRef::as_ref)).chain(after.iter().copied());
    for (column, cell) in all.enumerate() {
        if column > 0 {
            out.push(b',');
        }
        if quoting == Quoting::Always || cell.contains([',', '"', '\r', '\n']) {
            quote(out, cell);
        } else {
            out.extend_from_slice(cell.as_bytes());
        }
    }
}

pub(super) struct Table<'a> {
    job: &'a Job,
    path: PathBuf,
    file: BufWriter<File>,
    line: Vec<u8>,
}

impl<'a> Table<'a> {
    /// Creates or truncates `path`, under the job's folder.
    pub fn create(job: &'a Job, path: impl AsRef<Path>) -> io::Result<Self> {
        let path = job.dir.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&job.dir))?;
        let file = BufWriter::with_capacity(1 << 16, File::create(&path)?);
        Ok(Table { job, path, file, line: Vec::new() })
    }

    /// Adds bytes as they are, in front of the next record.
    pub fn raw(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.file.write_all(bytes.as_ref())
    }

    pub fn record(
        &mut self,
        quoting: Quoting,
        before: &[&str],
        cells: &[impl AsRef<str>],
        after: &[&str],
    ) -> io::Result<()> {
        self.line.clear();
        record(&mut self.line, quoting, before, cells, after);
        self.line.extend_from_slice(self.job.newline.as_bytes());
        self.file.write_all(&self.line)
    }

    /// Adds a record that has no input cells.
    pub fn cells(&mut self, quoting: Quoting, cells: &[&str]) -> io::Result<()> {
        self.record(quoting, &[], cells, &[])
    }

    pub fn close(self) -> io::Result<PathBuf> {
        self.job.date(&self.file.into_inner()?)?;
        Ok(self.path)
    }
}
