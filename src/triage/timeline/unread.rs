//! Checks that the runs which the index has left closed cannot hide a later result of a failed row.

use super::{LedgerRuns, Timeline};
use crate::base::time::Time;
use crate::results::{Mark, Need, Outline, Scan, ScannedRun};
use crate::triage::scope::Scope;

/// Adds to what a scan [lacks](Scan::lacks). The index has looked for the keys of the failed runs that it covers. Each
/// run that may be later than any other failed run must be read, and so must each that the ledger disputes.
pub fn ask_for_later_runs(scan: &mut Scan, scope: &Scope, ledger: &LedgerRuns) {
    let unread = || scan.outlines().filter(|(_, run)| !run.was_read);
    if !scan.places.iter().any(|place| place.selection.need.follows_failures()) || unread().next().is_none() {
        return;
    }
    let (timeline, window) = (Timeline::new(scan, ledger), scope.window);
    let is_followed = |run: &ScannedRun| {
        Mark::of_run(&run.run).is_some_and(|[mark, _]| scan.places[run.place].unread.followed.contains(&mark))
    };
    // A sync that is not there is the command's to refuse.
    let mut failed = scope.runs(scan).unwrap_or_default();
    failed.retain(|run| run.failed() > 0 && window.has_begun(run.time()));
    let mut marks = ledger.disputed.clone();
    for place in 0..scan.places.len() {
        let of_place = || failed.iter().filter(|run| run.place == place);
        let earliest = of_place().map(|run| timeline.span(run).start).min();
        let unfollowed = of_place().filter(|run| !is_followed(run)).map(|run| timeline.span(run).start).min();
        let is_needed = |run: &&Outline| {
            let may_be_later = |start: Option<Time>| start.is_some_and(|start| run.finished >= start);
            // No whole run stands for one from before the window.
            may_be_later(unfollowed) || may_be_later(earliest) && !window.has_begun(run.finished)
        };
        let outlines = unread().filter(|(other, _)| *other == place).map(|(_, run)| run);
        marks.extend(outlines.filter(is_needed).flat_map(|run| run.marks));
    }
    // A lone error file may be the copy of one that is closed.
    let may_misjudge = |place: usize| {
        matches!(scan.places[place].selection.need, Need::ResultsOfFailedRows) && !timeline.orphans(place).is_empty()
    };
    let counts_all = (0..scan.places.len()).any(may_misjudge);
    scan.lacks.counts_all |= counts_all;
    scan.lacks.marks.extend(marks);
}
