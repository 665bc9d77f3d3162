//! The log of an SFDMU run. A run that it reports began before it ended, and at most a day before.

#![no_main]

use loadwatch::base::file::{Entry, Stat};
use loadwatch::base::time::DAY;
use loadwatch::evidence::sfdmu_log;
use loadwatch_fuzz::{NOW, seed};

const SEED: &str = " [23:59:58.5] Execution of the command sfdmu:run has been started.
 DATA PROCESSING SUMMARY.
 [00:00:08.1] {Account} Totally processed 7 records.
 [00:00:08.30] Execution of the command sfdmu:run has been completed. Exit code 0 (SUCCESS).
";

libfuzzer_sys::fuzz_target!(init: seed("sfdmu_log", [SEED]), |input: &[u8]| {
    let stat = Stat { size: input.len() as u64, modified: NOW.0 * 1_000_000 };
    let log = Entry { path: "logs/2026-03-01__23_59_58.log".into(), stat };
    if let Some(run) = sfdmu_log::read(&log, &input.to_vec()).unwrap() {
        assert!((NOW - DAY..NOW).contains(&run.started) && run.ended == NOW);
    }
});
