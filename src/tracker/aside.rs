//! A short cut for `scan`. A diagnostic log can tell of a hundred thousand runs, and one that has no session log can
//! never be joined or revised in a single pass. Once its job has a sync, it is judged and kept without the ledger.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::Tracker;
use crate::format::Identity;
use crate::run::{Report, Run, Verdict, judge};

/// What the runs of one activity have in common.
pub struct AsideJob {
    pub sync: String,
    pub object: String,
}

pub struct AsideRun {
    pub job: Arc<AsideJob>,
    pub verdict: Verdict,
}

#[derive(Default)]
pub struct Aside {
    /// Hashes of the IDs of the runs that have session logs, and of those that have been heard of.
    with_logs: HashSet<u64>,
    heard: HashSet<u64>,
    jobs: HashMap<Option<String>, Arc<AsideJob>>,
    runs: Vec<AsideRun>,
}

impl Aside {
    pub fn note_counted(&mut self, run: &Run) {
        let (Some(report), Some(sync), Some(object)) = (run.activity(), &run.sync, &run.object) else { return };
        let job = || Arc::new(AsideJob { sync: sync.clone(), object: object.clone() });
        self.jobs.entry(report.job.clone()).or_insert_with(job);
    }
}

impl Tracker {
    pub(super) fn note_session_logs(&mut self) {
        if !self.options.runs_only || !self.inbox.paths().any(|path| self.reader.may_hold_activities(path)) {
            return;
        }
        for claim in self.inbox.paths().flat_map(|path| self.reader.claims(path).unwrap_or_default()) {
            if let Identity::Job { id, .. } = claim.identity {
                self.aside.with_logs.insert(xxh3_64(id.as_bytes()));
            }
        }
    }

    /// Gives the report back if it has to go the usual way.
    pub(super) fn set_aside(&mut self, report: Report) -> Option<Report> {
        let id = xxh3_64(report.run_id.as_deref().unwrap_or_default().as_bytes());
        if !self.options.runs_only || self.aside.with_logs.contains(&id) {
            return Some(report);
        }
        if !self.aside.heard.insert(id) {
            return None;
        }
        let Some(job) = self.aside.jobs.get(&report.job).cloned() else { return Some(report) };
        let verdict = judge::verdict(&Run { reports: vec![report], ..Run::default() }, self.roster.zone(), true);
        self.aside.runs.extend(verdict.map(|verdict| AsideRun { job, verdict }));
        None
    }

    /// The finished runs that are not in the ledger.
    pub fn take_aside(&mut self) -> Vec<AsideRun> {
        std::mem::take(&mut self.aside).runs
    }
}
