//! Eleven years of hourly runs, whose files are swept away as they are counted.

use std::fs;
use std::sync::Arc;

use loadwatch::archive::{list, trim_history};
use loadwatch::config::Config;
use loadwatch::health::WINDOW;
use loadwatch::ledger::Ledger;
use loadwatch::source::{self, Finding};
use loadwatch::time::{HOUR, Time};
use loadwatch::tracker::{Options, Tracker};

use crate::support::{Home, ago};

const RUNS: u32 = 100_000;
const ROUND: u32 = 2000;

#[test]
#[ignore = "it takes minutes: cargo test --release --test real -- --ignored"]
fn the_ledger_stops_growing_and_keeps_its_totals_and_its_last_success() {
    let home = Home::new();
    home.config("timezone = \"UTC\"\nevery = \"1h\"\nmax_failed_ratio = 0.0");
    home.write("status/input.txt", "");
    let (config, start) = (Config::load(&home.path("loadwatch.toml")).unwrap(), ago(RUNS * HOUR));
    let (folder, ledger) = (config.sources().remove(0), Arc::new(Ledger::open(&home.path("ledger.sqlite")).unwrap()));
    let (files, options) =
        (source::connect(&folder, Arc::default()).0, Options { one_pass: true, ..Options::default() });
    let mut tracker = Tracker::open(folder.clone(), &config, files, ledger.clone(), options, start).unwrap();
    // Only the first run succeeds, so the sync's health needs that one to the end.
    let load =
        |run: u32| home.job().zone("UTC".parse().unwrap()).at(start + run * HOUR).load(1, u64::from(run > 0)).unwrap();
    let mut count = |runs: std::ops::Range<u32>, now: Time| {
        let pairs: Vec<_> = runs.map(load).collect();
        let entries = list(&mut *source::connect(&folder, Arc::default()).1, now).unwrap();
        entries.into_iter().for_each(|entry| tracker.note(Finding::File(entry)));
        tracker.tick(now, &mut |_| true).unwrap();
        pairs.into_iter().flat_map(|pair| [pair.success, pair.error]).for_each(|path| fs::remove_file(path).unwrap());
        tracker.views()
    };
    let mut sizes = Vec::new();
    for first in (0..RUNS).step_by(ROUND as usize) {
        let now = start + (first + ROUND) * HOUR;
        trim_history(&ledger, &count(first..first + ROUND, now), Arc::default(), now).unwrap();
        ledger.flush();
        sizes.push(ledger.size().unwrap());
    }
    let (at_30_000, last) = (sizes[14], sizes[sizes.len() - 1]);
    println!("the ledger has {at_30_000} bytes after 30,000 runs, and {last} after {RUNS}");
    assert!(last < at_30_000 + at_30_000 / 10, "{sizes:?}");

    // The oldest files come back, long after their summaries have gone.
    let state = count(0..100, Time::now()).remove(0).state;
    assert_eq!(state.totals.runs.values().sum::<u64>(), u64::from(RUNS));
    let history = ledger.read(|tables| tables.history("contacts", WINDOW, 0.0)).unwrap();
    assert_eq!((history.len(), history[0].finished), (WINDOW + 1, start));
}
