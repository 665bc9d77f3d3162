//! One run, as `scan` shows it.

use crate::format::{Action, FormatId, Tally};
use crate::run::{Outcome, Reason, Run};
use crate::survey::{Place, Survey};
use crate::time::Time;

pub struct Line<'a> {
    pub time: Time,
    pub sync: &'a str,
    pub object: &'a str,
    /// Absent while it is running.
    pub outcome: Option<Outcome>,
    pub reason: Option<Reason>,
    pub succeeded: Option<u64>,
    pub failed: u64,
    /// Absent for a run that the survey has set aside.
    details: Option<(&'a Run, &'a Place)>,
}

/// All the runs of a survey, the oldest first.
pub fn lines(survey: &Survey) -> Vec<Line<'_>> {
    let surveyed = survey.runs.iter().map(|run| Line {
        time: run.time,
        sync: &run.sync,
        object: &run.object,
        outcome: run.outcome,
        reason: run.outcome.and(run.run.verdict.as_ref()).and_then(|verdict| verdict.reason),
        succeeded: run.succeeded,
        failed: run.failed,
        details: Some((&run.run, &survey.places[run.place])),
    });
    let aside = survey.aside.iter().flatten().map(|run| Line {
        time: run.verdict.finished,
        sync: &run.job.sync,
        object: &run.job.object,
        outcome: Some(run.verdict.outcome),
        reason: run.verdict.reason,
        succeeded: run.verdict.succeeded,
        failed: run.verdict.failed,
        details: None,
    });
    let mut lines = Vec::with_capacity(survey.runs.len() + survey.aside.as_ref().map_or(0, Vec::len));
    lines.extend(surveyed.chain(aside));
    lines.sort_by_cached_key(|line| line.time);
    lines
}

impl Line<'_> {
    pub fn outcome_name(&self) -> &'static str {
        self.outcome.map_or("running", Outcome::name)
    }

    pub fn format(&self) -> FormatId {
        self.details.map_or(FormatId::DataFactory, |(run, _)| run.format())
    }

    pub fn tally(&self) -> Tally {
        let loaded = self.succeeded.filter(|rows| *rows > 0).map(|rows| (Action::Loaded, rows));
        self.details
            .map_or_else(|| Tally { actions: loaded.into_iter().collect(), ..Tally::default() }, |(run, _)| run.tally())
    }

    pub fn top_code(&self) -> Option<String> {
        self.details?.0.top_code()
    }

    pub fn files(&self) -> Vec<String> {
        let files =
            self.details.iter().flat_map(|(run, place)| run.parts.iter().map(|part| place.source.locate(&part.path)));
        files.collect()
    }
}
