//! `archive`, with its counting, verification and flushes, beside 7-Zip making a zip with its defaults.

use std::fs::File;
use std::path::Path;

use anyhow::Result;
use loadwatch::time::{DAY, SECOND, Time};
use zip::ZipArchive;

use crate::Bench;
use crate::inputs::{a_fifth_failed, files, link_all, size, small_runs};
use crate::measure::{Cost, Counts, agree};
use crate::report::{MB, Row, show_count, show_size};

/// Archives a copy of the folder `input` into `swept/Archive`, with a new ledger.
pub fn sweep(bench: &Bench) -> Result<Cost> {
    link_all(&bench.dir.join("input"), &bench.folder("swept")?)?;
    let flags = bench.configure(&(super::sync("swept", "") + "[archive]\n"))?;
    bench.flush()?;
    bench.loadwatch(&[vec!["archive".into()], flags].concat())
}

/// The result files in the zips of a folder, and their unpacked bytes.
fn contents(dir: &Path) -> Result<Counts> {
    let (mut entries, mut bytes) = (0, 0);
    for path in files(dir)?.iter().filter(|path| path.extension().is_some_and(|ending| ending == "zip")) {
        let mut archive = ZipArchive::new(File::open(path)?)?;
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index)?;
            if entry.name_raw().ends_with(b".csv") {
                entries += 1;
                bytes += entry.size();
            }
        }
    }
    Ok([("files".into(), entries), ("bytes".into(), bytes)].into())
}

fn seven_zip(bench: &Bench) -> Result<Cost> {
    bench.folder("7zip")?;
    bench.command("7zz", &["a", "-tzip", "7zip/LOGS.zip", "./input/*"])
}

fn compare(bench: &Bench, work: String, seven_zip: Cost) -> Result<Row> {
    let ours = bench.repeat(|| sweep(bench))?;
    agree(&contents(&bench.dir.join("swept"))?, "7-Zip", &contents(&bench.dir.join("7zip"))?)?;
    Ok(Row::timed(work, ours).beside("7-Zip", seven_zip).under_memory(64 * MB))
}

pub fn large(bench: &Bench) -> Result<Vec<Row>> {
    let bytes = bench.fill(bench.scaled(400 * MB), |job, rows| job.load_all(&a_fifth_failed(0, rows)).map(drop))?;
    let timed = compare(bench, format!("Archiving a {} pair", show_size(bytes)), seven_zip(bench)?)?;
    let (ours, theirs) = (size(&bench.dir.join("swept"))?, size(&bench.dir.join("7zip"))?);
    let sized = Row::figure(format!("Its archive, which 7-Zip makes {}", show_size(theirs)), show_size(ours));
    Ok(vec![timed.faster(5.0), sized.target("at most 15% larger", ours * 100 <= theirs * 115)])
}

pub fn small(bench: &Bench) -> Result<Vec<Row>> {
    let runs = bench.scaled(10_000);
    small_runs(&bench.folder("input")?, runs, 5 * SECOND, Time::now() - 2 * DAY)?;
    bench.flush()?;
    let work = format!("Archiving {} small files", show_count(2 * runs));
    Ok(vec![compare(bench, work, bench.repeat(|| seven_zip(bench))?)?.faster(1.0)])
}
