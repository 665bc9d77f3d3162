//! Follows the runs that are not over, and picks out those that now are.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};

use super::matching::Matcher;
use super::{Context, Error, Intake, Pending};
use crate::base::file::{Entry, Stat, Writer, split_path};
use crate::base::time::{SECOND, Time};
use crate::cause::UNKNOWN;
use crate::evidence::activity::KnownActivities;
use crate::evidence::sfdmu_log::SfdmuRun;
use crate::format::{Stage, Stamp};
use crate::run::change::Change;
use crate::run::waiting::{self, WaitPolicy};
use crate::run::{Part, Report, Run, judge};

/// How long a file that is locked or denied gets to become readable, before its run is judged without it.
const TO_BECOME_READABLE: std::time::Duration = std::time::Duration::from_secs(30);

/// The present stat of each file of an open run.
pub type Stats = HashMap<String, Option<Stat>>;

#[derive(Default)]
pub struct OpenRuns {
    pub runs: Vec<Run>,
    /// Those whose files were taken away a moment ago, each with when that was seen, the earliest first.
    pub vanished: VecDeque<(Time, Run)>,
    /// The paths of their files that the agent has not been allowed to read for a while.
    pub denied: Vec<String>,
    /// The folders of session logs that Data Factory has named, and that have not been seen.
    pub expected_folders: Vec<String>,
    pub activities: KnownActivities,
    /// The SFDMU processes whose end has been read, each with when, until their files have been counted.
    pub sfdmu_runs: Vec<(SfdmuRun, Time)>,
    /// The files into which Data Loader 62 has been seen to download Bulk 2.0 results, before it copies them.
    pub downloads: HashSet<String>,
    /// The paths of their files that were read before the log stated codes which their messages lack.
    lacking_codes: HashSet<String>,
    /// Whether a run's files have just been closed, and only the report of its end is missing.
    pub is_report_imminent: bool,
}

impl OpenRuns {
    pub fn new(runs: Vec<Run>, activities: KnownActivities) -> Self {
        OpenRuns { runs, activities, ..OpenRuns::default() }
    }

    /// Takes codes that the loader has stated, by their messages' hashes.
    pub fn learn_codes(&mut self, codes: BTreeMap<u64, String>, context: &Context) {
        if context.config.logged_codes.learn(codes) {
            let parts = self.runs.iter().flat_map(|run| &run.parts);
            let lacking = parts.filter(|part| part.reading.tally().codes().contains_key(UNKNOWN));
            self.lacking_codes = lacking.map(|part| part.path.clone()).collect();
        }
    }

    /// Reads again those of a run's files for which more codes are known now.
    fn add_codes(&mut self, run: &mut Run, context: &Context, now: Time) {
        for part in run.parts.iter_mut().filter(|part| self.lacking_codes.remove(&part.path)) {
            let again = context.examine(&Entry { path: part.path.clone(), stat: part.stat }, now);
            if let Ok(again) = again
                && again.has_same_ends(part)
            {
                part.reading = again.reading;
            }
        }
    }

    pub fn stat(&self, context: &Context) -> Result<Stats, Error> {
        let parts = self.runs.iter().flat_map(|run| &run.parts);
        parts.map(|part| Ok((part.path.clone(), context.restat(&part.path, part.stat)?))).collect()
    }

    /// Reads what their files have gained.
    pub fn refresh(&mut self, stats: &Stats, matcher: &Matcher, pending: &mut Pending, now: Time) -> Result<(), Error> {
        let (context, mut overwritten) = (matcher.context, Vec::new());
        for mut run in std::mem::take(&mut self.runs) {
            let stat = |part: &Part| stats.get(&part.path).copied().unwrap_or(Some(part.stat));
            let changes: Vec<_> = run.parts.iter().map(|part| context.compare(part, stat(part), true, now)).collect();
            let is_gone = |change: &Change| matches!(change, Change::Gone);
            let written = changes.iter().filter_map(|change| Some(change.present()?.time)).max().unwrap_or_default();
            if !run.is_end_reported() && changes.iter().all(is_gone) && !run.are_parts_closed() {
                self.vanished.push_back((now, run));
                pending.checkpoint_changed();
            } else if is_overwritten(&run, &changes) && !matcher.is_same_process(&run, written) {
                overwritten.push(run.clone());
                pending.over.push(run);
            } else {
                if changes.iter().any(is_readable_rewrite) {
                    run.forget_endings(|report| report.ended + Report::MTIME_SLACK < written);
                }
                if run.update(changes, now) {
                    pending.checkpoint_changed();
                }
                self.runs.push(run);
            }
        }
        let mut intake = Intake { context, open: self, pending, now };
        overwritten.into_iter().try_for_each(|run| intake.revisit(run, None))
    }

    /// Moves the runs that are over to the next transaction. A lone file with a stamp or time up to `horizon` waits, since its
    /// partner may be in a later step.
    pub fn pick_finished(&mut self, matcher: &Matcher, horizon: Option<Stamp>, pending: &mut Pending, now: Time) {
        let context = matcher.context;
        self.downloads.retain(|path| context.source.stat(path).is_ok_and(|stat| stat.is_some()));
        self.is_report_imminent = false;
        for mut run in std::mem::take(&mut self.runs) {
            let may_pair = run.is_lone() && Some(run.stamp().unwrap_or(Stamp(run.time().0))) <= horizon;
            let probed = Cell::new(None);
            let writer = || {
                let writer = context.writer(&run);
                probed.set(Some(writer));
                writer
            };
            let policy = wait_policy(matcher, &run);
            // A single pass cannot wait for files that make no sense to come right.
            let is_hopeless = !context.can_wait()
                && !may_pair
                && policy.awaited.is_none()
                && (judge::dismissal(&run).is_some() || run.parts.iter().any(|part| part.reading.problem().is_some()))
                && context.writer(&run) != Writer::Present;
            if !is_hopeless
                && (may_pair
                    || may_yet_be_read(context, &run, now)
                    || self.is_downloading(&run, context, policy, now)
                    || !waiting::is_over(&run, now, policy, writer)
                    || has_written_since_read(context, &run, probed.get(), now))
            {
                let has_just_closed =
                    run.is_closed() && run.parts.iter().any(|part| now.since(part.quiet_since) < 2 * SECOND);
                self.is_report_imminent |= has_just_closed && policy.awaited.is_some();
                self.runs.push(run);
            } else {
                self.add_codes(&mut run, context, now);
                run.abandoned = probed.get() == Some(Writer::Absent);
                pending.over.push(run);
            }
        }
        let parts = self.runs.iter().flat_map(|run| &run.parts);
        self.denied = parts.filter(|part| is_denied(context, part, now)).map(|part| part.path.clone()).collect();
    }

    /// Whether a download for this run is under way beside its files. One that a killed loader has left grows no more.
    fn is_downloading(&self, run: &Run, context: &Context, policy: WaitPolicy, now: Time) -> bool {
        let is_under_way = |path: &String| {
            let written = context.source.stat(path).ok().flatten().map(Stat::time).unwrap_or_default();
            run.parts.iter().any(|part| part.folder() == split_path(path).0)
                && written + 2 * SECOND >= run.time()
                && now.since(written) < policy.settle
        };
        !run.is_end_reported() && waiting::awaits_download(run) && self.downloads.iter().any(is_under_way)
    }
}

/// Whether a run that is over by a witness's word, or because nothing has its files open, has written since they
/// were read. A loader's last rows and its close come in one instant, which may fall between the two questions.
fn has_written_since_read(context: &Context, run: &Run, probed: Option<Writer>, now: Time) -> bool {
    // Only a change that the next tick will take in is worth waiting for.
    let has_changed = |part: &Part| match context.restat(&part.path, part.stat) {
        Ok(stat) => stat != Some(part.stat) && context.compare(part, stat, true, now).present().is_some(),
        Err(_) => true,
    };
    (probed == Some(Writer::Absent) || !run.reports.is_empty()) && run.parts.iter().any(has_changed)
}

/// A lock may be a healthy loader's. A missing right is worth showing long before the run's wait is over.
fn is_denied(context: &Context, part: &Part, now: Time) -> bool {
    part.is_unreadable_for_now()
        && now.since(part.quiet_since) >= TO_BECOME_READABLE
        && context.source.open(&part.path).is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
}

fn may_yet_be_read(context: &Context, run: &Run, now: Time) -> bool {
    let is_waiting = |part: &Part| part.is_unreadable_for_now() && now.since(part.quiet_since) < TO_BECOME_READABLE;
    context.can_wait() && run.parts.iter().any(is_waiting)
}

fn wait_policy(matcher: &Matcher, run: &Run) -> WaitPolicy {
    let sync = matcher.syncs.existing(run);
    WaitPolicy {
        settle: matcher.syncs.settle(sync),
        longest_empty: matcher.syncs.longest_empty(sync),
        awaited: matcher.awaited(run, sync),
        first_look: matcher.context.is_first_look(),
    }
}

fn is_readable_rewrite(change: &Change) -> bool {
    matches!(change, Change::Rewritten(part) if part.reading.problem().is_none())
}

/// Whether the next run has started on the fixed names of one that had something to count.
fn is_overwritten(run: &Run, changes: &[Change]) -> bool {
    let is_cut = |part: &Part| !part.is_closed() && part.reading.tally().rows() > 0;
    let is_done = run.are_parts_closed() || run.is_end_reported();
    let are_all_written = run.parts.len() > 1 && changes.iter().all(|change| change.present().is_some());
    // Bulk 2.0 downloads the successes over the loader's own header, and then the errors alone.
    let is_placeholder = run.parts.iter().any(|part| part.reading.stage == Stage::Placeholder);
    let is_download = waiting::awaits_download(run)
        && !run.is_end_reported()
        && (is_placeholder || matches!(changes.first(), Some(Change::Same)));
    run.is_fixed()
        && !is_download
        && (changes.iter().any(is_readable_rewrite) && (is_done || run.id.is_some() || run.parts.iter().any(is_cut))
            || are_all_written && run.are_parts_closed())
}
