//! When a run can have sent its rows. Files show that only within bounds, so two runs may have no known order.

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::{Part, Run};
use crate::base::file::split_generation;
use crate::base::time::{HOUR, MINUTE, SECOND, Time, Zone};

/// A loader logs in for longer than this before it sends a row. It covers the rounding of times in a zip, too.
const LOGIN: Duration = SECOND.saturating_mul(2);
/// A stamp has no AM or PM. It is read as PM only if the files were last written within this time of that reading.
const PROMPT_END: Duration = HOUR;
/// How long a run is taken to have lasted at most, if its files are copies that have lost their times.
const COPIED_LENGTH: Duration = HOUR.saturating_mul(6);
/// How long a run is taken to have lasted if nothing shows its start. A copying tool dates files this close together.
const UNSTAMPED_LENGTH: Duration = MINUTE;

/// A run sent all its rows between these two times.
#[derive(Clone, Copy, Debug)]
pub struct RunSpan {
    pub start: Time,
    pub end: Time,
    /// A hash of its fixed file names. Runs that write the same files cannot overlap.
    pub names: Option<u64>,
}

impl RunSpan {
    pub fn of(run: &Run, zone: Zone) -> Self {
        let names = match run.parts.first() {
            Some(part) if run.is_fixed() => Some(xxh3_64(split_generation(&part.path).1.as_bytes())),
            _ => None,
        };
        let stamp = run.stamp();
        if let Some(morning) = stamp.map(|stamp| stamp.morning(zone))
            && run.is_copied()
        {
            return RunSpan { start: morning, end: morning + 12 * HOUR + COPIED_LENGTH, names };
        }
        // A loader closes both files together, so the later time of the two is that of someone's edit.
        let is_closed_pair = run.format().format().writes_file_pairs() && run.parts.iter().all(Part::is_closed);
        let closed = run.parts.iter().filter(|part| is_closed_pair && !part.copied).map(|part| part.time).min();
        let end = closed.unwrap_or(run.time());

        let reported = run.reports.iter().filter_map(|report| report.started).min();
        let watched = run.parts.iter().filter_map(|part| part.seen_filled.and(part.seen_empty)).min();
        let stamped = stamp.and_then(|stamp| {
            let start = stamp.start(end, zone)?;
            let is_sure =
                end.since(start) <= PROMPT_END || watched.is_some_and(|seen| seen.distance(start) <= PROMPT_END);
            Some(if is_sure { start } else { stamp.morning(zone) })
        });
        // A run had begun by the time that its files were seen empty, whichever way its stamp is read.
        let shown = stamped.into_iter().chain(watched).min();
        RunSpan { start: reported.or(shown).unwrap_or(end - UNSTAMPED_LENGTH).min(end), end, names }
    }

    /// Any time up to `end`.
    pub fn until(end: Time) -> Self {
        RunSpan { start: Time(0), end, names: None }
    }

    /// Whether this run is sure to have sent all its rows before the other sent any.
    #[inline]
    pub fn is_before(&self, other: &RunSpan) -> bool {
        if self.names.is_some() && self.names == other.names {
            return self.end < other.end;
        }
        self.start < other.start && self.end <= other.start + LOGIN
    }
}
