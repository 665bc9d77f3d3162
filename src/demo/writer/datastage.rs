//! DataStage's large-object extract: downloaded attachments, and the headerless file that lists them.

use std::io;
use std::path::{self, PathBuf};

use super::table::{Quoting, Table};
use super::{Job, id};

/// How many of an extract's downloads are there, have no bytes, or are not there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Downloads {
    pub good: u64,
    pub empty: u64,
    pub missing: u64,
}

/// What each good download holds.
pub const DOWNLOAD: &str = "A sample attachment.\n";

/// Writes the downloads into `downloads/` as `<Id>_<Name>`, then the file `name` that lists them.
pub fn extract(job: &Job, name: &str, downloads: Downloads) -> io::Result<PathBuf> {
    let Downloads { good, empty, missing } = downloads;
    let folder = path::absolute(job.dir.join("downloads"))?;
    let file_name = |n| format!("sample-{n}.pdf");
    let path = |n| folder.join(format!("{}_{}", id("00P", n), file_name(n)));
    for n in 0..good + empty {
        let mut download = Table::create(job, path(n))?;
        download.raw(if n < good { DOWNLOAD } else { "" })?;
        download.close()?;
    }
    let mut manifest = Table::create(job, name)?;
    for n in 0..good + empty + missing {
        if n >= good + empty && path(n).exists() {
            std::fs::remove_file(path(n))?;
        }
        manifest.cells(Quoting::Always, &[&id("00P", n), &path(n).to_string_lossy(), &file_name(n), &id("001", n)])?;
    }
    manifest.close()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_names_a_download_that_is_good_empty_or_missing() -> io::Result<()> {
        let dir = tempfile::tempdir()?;
        let job = Job::new(dir.path());
        extract(&job, "attachments.txt", Downloads { good: 4, ..Downloads::default() })?;
        let manifest = extract(&job, "attachments.txt", Downloads { good: 1, empty: 1, missing: 1 })?;
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_path(manifest)?;
        let size = |row: csv::Result<csv::StringRecord>| std::fs::metadata(&row.unwrap()[1]).ok().map(|m| m.len());
        assert_eq!(reader.records().map(size).collect::<Vec<_>>(), [Some(DOWNLOAD.len() as u64), Some(0), None]);
        Ok(())
    }
}
