//! Looks at the files that a DataStage extract has downloaded. They are the business's data: they are only ever
//! stat-ed and counted, never opened, moved or deleted.

use std::io::{self, ErrorKind};
use std::path::Path;

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::format::download_key;

/// A UNC path is never followed: a row could name any host, and Windows would log in to it.
fn is_local(path: &Path) -> bool {
    let is_unc = matches!(path.as_os_str().as_encoded_bytes(), [b'/' | b'\\', b'/' | b'\\' | b'?', ..]);
    path.is_absolute() && !is_unc
}

/// The size of a download; `None` if it is not there. `is_trusted` is for a path under a configured folder.
pub fn size(path: &Path, is_trusted: bool) -> io::Result<Option<u64>> {
    if !is_trusted && !is_local(path) {
        return Ok(None);
    }
    match path.metadata() {
        Ok(metadata) => Ok(metadata.is_file().then_some(metadata.len())),
        Err(error) => match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidInput | ErrorKind::InvalidFilename => {
                Ok(None)
            }
            _ => Err(error),
        },
    }
}

/// How many files in a folder are further copies of a download, which pile up when overwriting is off.
pub fn copies(folder: &Path, is_trusted: bool) -> Option<u64> {
    let mut seen = HashSet::default();
    let names =
        (is_trusted || is_local(folder)).then(|| folder.read_dir().ok())??.flatten().map(|item| item.file_name());
    Some(names.filter(|name| !seen.insert(xxh3_64(download_key(&name.to_string_lossy()).as_bytes()))).count() as u64)
}
