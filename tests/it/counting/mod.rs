//! When a run is over, whose it is, and that it is counted once.

mod agreement;
mod changes;
mod ending;
mod history;
mod job_model;
mod jobs;
mod naming;
mod recount;
mod succession;

use std::fs;
use std::io::Write;
use std::path::Path;

use loadwatch::base::time::Time;

use crate::support::set_mtime;

pub fn append(path: &Path, text: &str, time: Time) {
    fs::File::options().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
    set_mtime(path, time);
}

pub fn copy_into(file: &Path, folder: &Path, time: Time) {
    fs::create_dir_all(folder).unwrap();
    let copy = folder.join(file.file_name().unwrap());
    fs::copy(file, &copy).unwrap();
    set_mtime(&copy, time);
}
