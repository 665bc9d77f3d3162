//! Archiving, pruning, and reading what is in archives.

mod agent;
pub mod archiver;
mod failures;
mod history;
mod index;
mod moving;
mod overwriting;
mod proof;
mod pruning;
mod reading;
mod sfdmu;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use loadwatch::archive::write_zip;
use loadwatch::base::time::Time;

/// Packs files as the old scripts do, under their bare names, and leaves them where they are.
fn pack(zip: &Path, password: Option<&str>, files: &[&Path]) {
    fs::create_dir_all(zip.parent().unwrap()).unwrap();
    let entries = files.iter().map(|path| {
        let time = Time::from(path.metadata().unwrap().modified().unwrap());
        let name = path.file_name().unwrap().to_str().unwrap().to_owned();
        (name, time, move |out: &mut dyn Write| out.write_all(&fs::read(path)?))
    });
    write_zip(File::create(zip).unwrap(), password, entries).unwrap();
}

/// Packs a pair and erases it.
fn sweep(zip: &Path, password: Option<&str>, pair: &loadwatch::demo::writer::Pair) {
    pack(zip, password, &[&pair.success, &pair.error]);
    [&pair.success, &pair.error].iter().for_each(|path| fs::remove_file(path).unwrap());
}
