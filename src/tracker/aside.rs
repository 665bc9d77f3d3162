//! A short cut for `scan`. Data Factory's logs can tell of a hundred thousand runs. One that has all the session logs
//! that were listed for it, or has none, can never be joined or revised in a single pass, and so needs no ledger.

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::Tracker;
use crate::format::{FormatId, Identity};
use crate::ledger;
use crate::run::{Brief, Briefs, Report, Run, UNKNOWN_OBJECT, Verdict, judge};

#[derive(Default)]
pub struct Aside {
    /// How many session logs each run may have, by a hash of its ID.
    logs: HashMap<u64, usize>,
    /// The hashes of the runs that have no session log and have been heard of.
    heard: HashSet<u64>,
    /// The sync and the object of each activity, once one of its runs has been counted.
    jobs: HashMap<Option<String>, (String, String)>,
    /// The stored runs that have been set aside since.
    superseded: HashSet<i64>,
    briefs: Briefs,
}

impl Aside {
    pub fn note_counted(&mut self, run: &Run) {
        let (Some(report), Some(sync), Some(object)) = (run.activity(), &run.sync, &run.object) else { return };
        self.jobs.entry(report.job.clone()).or_insert_with(|| (sync.clone(), object.clone()));
    }

    /// Whether a run that is over is to be [kept aside](Tracker::keep_aside), and not stored.
    pub fn takes(&self, run: &Run) -> bool {
        let logs = run.key().and_then(|id| self.logs.get(&xxh3_64(id.as_bytes())));
        run.verdict.is_some() && logs == Some(&(run.parts.len() + run.copies.len()))
    }
}

impl Tracker {
    pub(super) fn note_session_logs(&mut self) {
        let paths = self.inbox.paths().filter(|_| self.options.runs_only);
        for claim in paths.filter_map(|path| FormatId::DataFactory.format().claim(path)) {
            if let Identity::Job { id, .. } = claim.identity {
                *self.aside.logs.entry(xxh3_64(id.as_bytes())).or_default() += 1;
            }
        }
    }

    /// Judges a report that has no session log at once, or gives it back if it has to go the usual way.
    pub(super) fn set_aside(&mut self, report: Report) -> Option<Report> {
        let (aside, id) = (&mut self.aside, xxh3_64(report.run_id.as_deref().unwrap_or_default().as_bytes()));
        if !self.options.runs_only || aside.logs.contains_key(&id) {
            return Some(report);
        }
        if !aside.heard.insert(id) {
            return None;
        }
        let Some((sync, object)) = aside.jobs.get(&report.job) else { return Some(report) };
        let run = Run { reports: vec![report], ..Run::default() };
        if let Ok(verdict) = judge::verdict(&run, self.roster.zone(), true) {
            aside.briefs.add(&run, Some(&verdict), sync, self.config.object_name(object), Box::default());
        }
        None
    }

    pub(super) fn keep_aside(&mut self, run: &Run) {
        let mut briefs = std::mem::take(&mut self.aside.briefs);
        self.brief_finished(&mut briefs, run);
        self.aside.briefs = briefs;
        self.aside.superseded.extend(run.id);
    }

    /// All its runs: those set aside, the stored ones and the open ones.
    pub fn into_briefs(mut self) -> ledger::Result<Vec<Brief>> {
        let Aside { mut briefs, superseded, .. } = std::mem::take(&mut self.aside);
        self.ledger.read(|tables| {
            tables.each_run(self.id, |run| {
                if run.id.is_none_or(|id| !superseded.contains(&id)) {
                    self.brief_finished(&mut briefs, &run);
                }
            })
        })?;
        self.open_runs().for_each(|(run, sync, object)| self.brief(&mut briefs, run, None, sync, &object));
        Ok(briefs.all)
    }

    fn brief_finished(&self, briefs: &mut Briefs, run: &Run) {
        if let (Some(sync), Some(verdict)) = (&run.sync, &run.verdict) {
            self.brief(briefs, run, Some(verdict), sync, run.object.as_deref().unwrap_or(UNKNOWN_OBJECT));
        }
    }

    fn brief(&self, briefs: &mut Briefs, run: &Run, verdict: Option<&Verdict>, sync: &str, object: &str) {
        let paths = run.parts.iter().map(|part| self.source.locate(&part.path)).collect();
        briefs.add(run, verdict, sync, self.config.object_name(object), paths);
    }
}
