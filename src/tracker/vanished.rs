//! Runs whose files were taken away before they were over. Such a run may have ended well a moment earlier, so it gets
//! no verdict. But unless its files turn up in another place, it is shown as a warning for a day.

use std::time::Duration;

use super::{Context, Pending, State};
use crate::base::file::Stat;
use crate::base::time::{HOUR, SECOND, Time};
use crate::format::Problem;
use crate::ledger::{self, FileKind, FileRow};
use crate::run::{Run, judge};

/// How long files that have been moved take to be found in their new place.
const TO_TURN_UP: Duration = Duration::from_secs(5);
/// How long the warning lasts at most, so that a daily digest has it.
pub const SHOWN_FOR: Duration = HOUR.saturating_mul(26);

const PROBLEM: &str = "it was removed before its run could be judged, so that run is not counted and may have failed. \
                       Have the script that moves it wait, or run the loader under `loadwatch exec`";

/// Records the runs that vanished a while ago, and whose files have not turned up.
pub fn record(context: &Context, state: &mut State, pending: &mut Pending, now: Time) -> ledger::Result<()> {
    while let Some((since, run)) = state.open.vanished.front()
        && now.distance(*since) >= TO_TURN_UP
    {
        // One empty file with no stamp is more likely a script's marker than what is left of a run.
        let may_be_marker = run.is_lone() && run.is_empty() && run.stamp().is_none();
        if !may_be_marker && judge::dismissal(run).is_none() && !has_turned_up(context, &state.open.runs, run)? {
            // The loader may use the path again, so the warning has one of its own.
            let path = format!("{} (gone)", run.parts[0].path);
            let stat = Stat { size: 0, modified: since.0 * 1_000_000 };
            let (problem, sync) = (Some(Problem::lasting(PROBLEM.into())), state.syncs.existing(run).map(Into::into));
            pending.files.push(FileRow { problem, sync, ..FileRow::new(path, stat, FileKind::Vanished, None) });
        }
        state.open.vanished.pop_front();
    }
    Ok(())
}

fn has_turned_up(context: &Context, open: &[Run], run: &Run) -> ledger::Result<bool> {
    let from = run.time() - 2 * SECOND;
    let stored = context.ledger.read(|tables| match run.stamp() {
        Some(stamp) => tables.runs_near(context.id, stamp, 0),
        None => tables.runs_between(context.id, from, Time(i64::MAX), false, 64),
    })?;
    let is_it = |other: &Run| {
        other.stamp() == run.stamp() && (run.stamp().is_some() || other.job() == run.job() && other.time() >= from)
    };
    // A run that was reopened has a verdict already.
    Ok(run.verdict.is_some() || open.iter().chain(&stored).any(is_it))
}
