//! Counts the runs that are over. The runs, their files, the totals, the work in hand and what listeners add are
//! written in one transaction; if it fails, all stays pending and nothing is counted.

use std::collections::BTreeSet;

use super::desk::Learned;
use super::intake::COPY;
use super::jobs::Jobs;
use super::{Effect, Error, Finished, Tracker};
use crate::format::{Identity, Stamp};
use crate::health::WINDOW;
use crate::ledger::{self, FileKind, FileRow, Tables};
use crate::run::{Run, UNKNOWN_OBJECT, Verdict, Witness, change, judge};
use crate::time::{DAY, HOUR, SECOND, Time};

/// What waits for the next transaction.
#[derive(Default)]
pub struct Pending {
    pub over: Vec<Run>,
    pub files: Vec<FileRow>,
    pub forgotten: Vec<String>,
    /// What [`Tracker::views`] gives has changed.
    pub is_news: bool,
    is_desk_changed: bool,
    is_urgent: bool,
    saved: Time,
    /// When all syncs were last judged; `None` asks for that now.
    assessed: Option<Time>,
}

impl Pending {
    pub fn at_start() -> Self {
        Pending { is_news: true, ..Pending::default() }
    }

    /// The work in hand has changed in a way that a restart could find out again, so storing it can wait a little.
    pub fn desk_changed(&mut self) {
        (self.is_desk_changed, self.is_news) = (true, true);
    }

    pub fn must_save(&mut self) {
        self.is_urgent = true;
    }

    pub fn reassess_all(&mut self) {
        self.assessed = None;
    }

    fn is_due(&self, now: Time) -> bool {
        self.is_urgent
            || !(self.over.is_empty() && self.files.is_empty() && self.forgotten.is_empty())
            || self.is_desk_changed && now.distance(self.saved) >= 5 * SECOND
            || self.is_assessment_due(now)
    }

    fn is_assessment_due(&self, now: Time) -> bool {
        self.assessed.is_none_or(|assessed| now.distance(assessed) >= HOUR)
    }
}

/// What becomes of a run that is over.
enum Fate {
    /// It has a verdict, which is `news` unless it is the same as before.
    Counted { is_news: bool, is_revision: bool },
    /// Its files tell nothing, for this reason.
    Void(&'static str),
    /// It repeats a stored run, or the one at this place in the same step.
    Repeat(Result<i64, usize>),
}

impl Tracker {
    /// Ends a step: hands out reports, picks the runs that are over, and commits if anything is due.
    pub(super) fn finish_runs(&mut self, horizon: Option<Stamp>, now: Time) -> Result<(), Error> {
        self.deliver_reports(horizon.is_none(), now)?;
        self.pick_finished(horizon, now);
        let ends_history = !self.desk.caught_up && horizon.is_none();
        if !self.pending.is_due(now) && !ends_history {
            return Ok(());
        }
        // An original is shallower than its copy, and has to come first.
        self.pending.over.sort_by_cached_key(|run| (run.time(), run.parts.first().map(|part| part.path.len())));
        let before = (self.jobs.clone(), self.desk.learned.clone(), self.desk.caught_up);
        let result = self.commit(self.pending.over.clone(), ends_history, now);
        match result {
            Ok(()) => self.pending = Pending { saved: now, assessed: self.pending.assessed, ..Pending::at_start() },
            Err(_) => (self.jobs, self.desk.learned, self.desk.caught_up) = before,
        }
        result
    }

    fn commit(&mut self, mut runs: Vec<Run>, ends_history: bool, now: Time) -> Result<(), Error> {
        let mut touched: BTreeSet<String> = runs.iter().filter_map(|run| run.sync.clone()).collect();
        let fates = self.count(&mut runs, now)?;
        let is_assessment = self.pending.is_assessment_due(now) || ends_history;
        touched.extend(runs.iter().filter_map(|run| run.sync.clone()));
        touched.extend(self.jobs.states.keys().filter(|_| is_assessment).cloned());
        touched.retain(|sync| self.jobs.states.contains_key(sync));
        let effects: Vec<_> = runs.iter().zip(&fates).map(|(run, fate)| self.effects(run, fate, now)).collect();
        let has_effects = effects.iter().any(|effects| !effects.is_empty());
        self.desk.caught_up |= ends_history;

        let mut files = Vec::new();
        self.ledger.clone().write(|tables| {
            if self.options.retired.load(std::sync::atomic::Ordering::SeqCst) {
                return Ok(());
            }
            self.pending.forgotten.iter().try_for_each(|path| tables.forget_file(self.id, path))?;
            self.pending.files.iter().try_for_each(|file| tables.save_file(self.id, file))?;
            let mut ids = Vec::new();
            for ((run, fate), effects) in runs.iter().zip(&fates).zip(effects) {
                let id = match fate {
                    Fate::Repeat(original) => original.unwrap_or_else(|place| ids[place]),
                    // What was counted stands when the files no longer tell anything.
                    Fate::Void(_) if run.verdict.is_some() => run.id.unwrap_or_default(),
                    _ => tables.save_run(self.id, run)?,
                };
                ids.push(id);
                effects.into_iter().try_for_each(|effect| effect(tables, id))?;
                for file in self.file_rows(run, fate, id) {
                    tables.save_file(self.id, &file)?;
                    files.extend((file.problem.is_some()).then_some(file));
                }
            }
            if is_assessment {
                tables.rewind_runs(self.id, now + SECOND)?;
            }
            touched.iter().try_for_each(|sync| self.assess(tables, sync, now))?;
            tables.save_source_state(self.id, &self.desk)
        })?;

        if self.options.retired.load(std::sync::atomic::Ordering::SeqCst) {
            return Ok(());
        }
        self.pending.assessed = if is_assessment { Some(now) } else { self.pending.assessed };
        files.into_iter().for_each(|file| self.record_file(file));
        for (run, fate) in runs.into_iter().zip(fates) {
            self.tell(run, fate);
        }
        self.discard_letters();
        self.options.listeners.iter().filter(|_| has_effects).for_each(|listener| listener.committed());
        // The counts are in, so a failure to refresh the watchlist must not undo them here.
        let _ = self.ledger.read(|tables| self.watchlist.reload(tables, self.id, now));
        Ok(())
    }

    /// Judges each run, gives it to its sync and adds it to the totals in memory.
    fn count(&mut self, runs: &mut [Run], now: Time) -> Result<Vec<Fate>, Error> {
        let mut judged = Vec::new();
        let anchors: Vec<_> = runs.iter().map(anchor).collect();
        for n in 0..runs.len() {
            let is_near = |m: &usize| anchors[*m] == anchors[n] && !matches!(judged[*m], Err(Fate::Repeat(_)));
            let original = self.original_of(&runs[n], (0..n).filter(is_near).map(|m| (m, &runs[m])))?;
            self.adopt_fileless(&mut runs[n])?;
            let run = &runs[n];
            let history = run
                .verdict
                .as_ref()
                .map_or(!self.desk.caught_up, |before| before.history && before.finished == run.time());
            judged.push(match original {
                Some(original) => Err(Fate::Repeat(original)),
                None => judge::verdict(run, self.jobs.zone(), history).map_err(Fate::Void),
            });
        }
        let counted = || runs.iter().zip(&judged).filter(|(_, judged)| judged.is_ok()).map(|(run, _)| run);
        // A run that failed outright shows no object, and may be the first of its columns.
        for run in counted() {
            if let Some(object) = Jobs::shown_object(run).filter(|_| self.desk.learned.object(run).is_none()) {
                self.desk.learned.note_object(run, &object);
            }
        }
        self.jobs.choose_usual_jobs(counted(), &self.desk.learned);
        // An empty pair goes by which syncs there are, so those with rows make theirs first.
        let mut order: Vec<_> = judged.into_iter().enumerate().collect();
        order.sort_by_key(|(n, _)| runs[*n].is_empty());
        let mut fates: Vec<_> = order
            .into_iter()
            .map(|(n, judged)| {
                (n, judged.map_or_else(|fate| fate, |verdict| self.count_run(&mut runs[n], verdict, now)))
            })
            .collect();
        fates.sort_by_key(|(n, _)| *n);
        Ok(fates.into_iter().map(|(_, fate)| fate).collect())
    }

    fn count_run(&mut self, run: &mut Run, verdict: Verdict, now: Time) -> Fate {
        let learned: &mut Learned = &mut self.desk.learned;
        let is_taken =
            |name: &str| self.ledger.read(|tables| tables.source_of(name)).map_or(true, |known| known.is_some());
        let sync = self.jobs.assign(run, learned, now, &is_taken);
        if let Some(object) = Jobs::shown_object(run) {
            learned.note_object(run, &object);
        }
        if run.object.as_deref().is_none_or(|object| object == UNKNOWN_OBJECT) {
            run.object = Some(self.jobs.object(run, Some(&sync), learned).unwrap_or(UNKNOWN_OBJECT.into()));
        }
        let unknown = run.reports.iter().filter(|report| report.witness == Witness::Log && report.sync.is_none());
        learned
            .processes
            .extend(unknown.filter_map(|report| Some((report.job.clone().filter(|job| job != "main")?, sync.clone()))));

        let empty_for = run
            .empty_for(self.jobs.zone())
            .filter(|_| !verdict.outcome.has_fault() || verdict.outcome == crate::run::Outcome::Partial);
        let state = self.jobs.states.entry(sync.clone()).or_default();
        state.longest_empty = state.longest_empty.max(empty_for);
        state.counts_successes |= verdict.succeeded.is_some();
        if run.key().is_some() && state.health.last_run().is_none_or(|last| last.finished <= verdict.finished) {
            state.format = Some(run.format());
            state.copies = run.parts.iter().find_map(|part| part.reading.copies);
        }
        let before = (run.verdict.as_ref().map(Verdict::result), run.counted.clone());
        state.totals.count(run, verdict);
        run.sync = Some(sync);
        let is_news = before != (run.verdict.as_ref().map(Verdict::result), run.counted.clone());
        Fate::Counted { is_news, is_revision: before.0.is_some() }
    }

    /// The run that this one only repeats: a stored one, or one of `earlier` in the same step.
    fn original_of<'a>(
        &self,
        run: &Run,
        mut earlier: impl Iterator<Item = (usize, &'a Run)>,
    ) -> Result<Option<Result<i64, usize>>, Error> {
        let stored = match run.identity().filter(|_| run.id.is_none()) {
            Some(Identity::Stamped { stem, stamp }) => {
                // A lone file may be the copy of either half.
                let spread = if run.is_lone() { Stamp::SPREAD } else { 0 };
                self.ledger.read(|tables| tables.runs_near(self.id, stem, *stamp, spread))?
            }
            Some(Identity::Fixed(_)) => {
                let (from, to) = (run.time() - 2 * SECOND, run.time() + 2 * SECOND);
                self.ledger.read(|tables| tables.runs_between(self.id, from, to, false, 16))?
            }
            _ => return Ok(None),
        };
        let repeats = |other: &Run| {
            let has_left = || {
                other.parts.iter().all(|part| self.source.stat(&part.path).is_ok_and(|stat| stat != Some(part.stat)))
            };
            change::is_repeat(run, other, has_left)
        };
        let stored = stored.iter().find(|other| repeats(other)).and_then(|other| other.id).map(Ok);
        Ok(stored.or_else(|| earlier.find(|(_, other)| repeats(other)).map(|(place, _)| Err(place))))
    }

    /// Takes over a run that a witness reported before its files were noticed.
    fn adopt_fileless(&self, run: &mut Run) -> Result<(), Error> {
        if run.id.is_some() || run.parts.is_empty() || !run.reports.is_empty() || !self.desk.caught_up {
            return Ok(());
        }
        let stored =
            self.ledger.read(|tables| tables.fileless_runs(self.id, run.time() - 5 * SECOND, run.time() + DAY))?;
        let is_it = |other: &Run| other.reports.iter().any(|report| self.is_of(report, run));
        if let Some(other) = stored.into_iter().find(is_it) {
            *run = Run { parts: std::mem::take(&mut run.parts), ..other };
        }
        Ok(())
    }

    fn effects(&self, run: &Run, fate: &Fate, now: Time) -> Vec<Effect> {
        let (&Fate::Counted { is_news: true, is_revision }, Some(verdict), Some(sync), false) =
            (fate, &run.verdict, &run.sync, self.options.listeners.is_empty())
        else {
            return Vec::new();
        };
        let (sync, source, source_config) = (&*self.jobs.settings(sync), &*self.source, &*self.config);
        let finished = Finished { run, verdict, is_revision, sync, source, source_config, reader: &self.reader, now };
        self.options.listeners.iter().filter_map(|listener| listener.finishing(&finished)).collect()
    }

    fn file_rows<'a>(&'a self, run: &'a Run, fate: &Fate, id: i64) -> impl Iterator<Item = FileRow> + use<'a> {
        let kind = match fate {
            Fate::Repeat(_) if !run.is_fixed() || self.is_elsewhere(run) => FileKind::Copy,
            _ if run.is_fixed() => FileKind::Fixed,
            _ => FileKind::Unique,
        };
        let is_result = kind != FileKind::Copy && judge::dismissal(run).is_none();
        let parts = run.parts.iter().map(move |part| {
            let problem = part.reading.complaint().filter(|_| is_result);
            let sync = problem.as_ref().and_then(|_| self.jobs.existing(run, &self.desk.learned)).map(Into::into);
            FileRow { problem, sync, ..FileRow::new(part.path.clone(), part.stat, kind, Some(id)) }
        });
        parts.chain(
            run.copies.iter().map(move |copy| FileRow::new(copy.path.clone(), copy.stat, FileKind::Copy, Some(id))),
        )
    }

    /// Whether a fixed-name run that repeats another is not in the place that the loader will write again.
    fn is_elsewhere(&self, run: &Run) -> bool {
        !run.parts.iter().any(|part| self.watchlist.has_fixed(&part.path))
    }

    /// Judges a sync's health from its runs in the ledger, and stores its state.
    fn assess(&mut self, tables: &Tables, sync: &str, now: Time) -> ledger::Result<()> {
        let policy = &self.jobs.settings(sync).policy;
        let Some(state) = self.jobs.states.get_mut(sync) else { return Ok(()) };
        for listener in &self.options.listeners {
            listener.circumstances(tables, sync, now, &mut state.health.circumstances)?;
        }
        state.first_seen = state.first_seen.min(now);
        // The steps of a catch-up go back in time, so most of them change nothing that is shown meanwhile.
        let is_older = |run: &Run| state.health.last_success().is_some_and(|success| run.time() < success);
        if self.desk.caught_up || !self.pending.over.iter().all(is_older) {
            state.health.update(policy, state.first_seen, &tables.history(sync, WINDOW, policy.max_failed_ratio)?, now);
        }
        tables.save_sync_state(sync, self.id, state)
    }

    fn tell(&mut self, run: Run, fate: Fate) {
        let is_result = judge::dismissal(&run).is_none();
        let reason = match fate {
            Fate::Counted { .. } => None,
            Fate::Void(reason) => Some(reason),
            Fate::Repeat(_) => Some(COPY),
        };
        for part in run.parts.into_iter().filter(|part| !is_result || part.reading.problem().is_none()) {
            reason.into_iter().for_each(|reason| self.ignore(part.path.clone(), reason));
        }
        run.copies.into_iter().for_each(|copy| self.ignore(copy.path, COPY));
    }
}

/// What a run has in common with any that it repeats, to find those in a step quickly.
fn anchor(run: &Run) -> i64 {
    run.stamp().map_or(run.time().0, |stamp| stamp.0 / 60_000)
}
