//! Archives against 7-Zip and `unzip`, and against a disk and rights that really give out.

mod tools;
#[cfg(unix)]
mod trouble;

use std::fs;
use std::path::PathBuf;

use crate::support::Home;

/// The one zip in the archive folder.
fn only_zip(home: &Home) -> PathBuf {
    let zips = loadwatch::archive::day_zips(&home.path("status/Archive")).unwrap();
    assert_eq!(zips.len(), 1, "{zips:?}");
    zips[0].path.clone()
}

fn live_files(home: &Home) -> usize {
    fs::read_dir(home.status()).unwrap().filter(|item| item.as_ref().unwrap().path().is_file()).count()
}
