//! The queries of the status pages. Each walks the index of a sync's runs from one place.

use rusqlite::params;

use super::{Result, Tables};
use crate::base::time::Time;
use crate::run::{Outcome, RunSummary};

/// The figures of a run that a plot needs.
pub struct RunPoint {
    pub id: i64,
    pub finished: Time,
    pub broke_down: bool,
    pub succeeded: Option<u64>,
    pub failed: u64,
}

impl Tables<'_> {
    /// A finished run's sync and summary, which outlive its details.
    pub fn run_summary(&self, id: i64) -> Result<Option<(String, RunSummary)>> {
        let sql = "SELECT sync, finished FROM runs WHERE id = ? AND sync IS NOT NULL";
        let place = self.first(sql, [id], |row| Ok((row.get::<_, String>(0)?, row.get::<_, Time>(1)?)))?;
        let Some((sync, finished)) = place else { return Ok(None) };
        let of_that_time = self.summaries(&sync, finished, Time(finished.0 + 1), usize::MAX)?;
        Ok(of_that_time.into_iter().find(|run| run.id == id).map(|run| (sync, run)))
    }

    /// The runs of a sync that come after or before a place in its list, the nearest first. The list is in the order of
    /// the runs' ends, and then of their numbers.
    pub fn runs_beyond(
        &self,
        sync: &str,
        (time, id): (Time, i64),
        forwards: bool,
        only_faults: bool,
        most: usize,
    ) -> Result<Vec<RunSummary>> {
        let (beyond, order) = if forwards { (">", "ASC") } else { ("<", "DESC") };
        let sql = format!(
            "SELECT id FROM runs WHERE sync = ?1 AND finished {beyond}= ?2 AND (finished {beyond} ?2 OR id {beyond} ?3)
             AND (NOT ?4 OR outcome NOT IN ('succeeded', 'idle')) ORDER BY finished {order}, id {order} LIMIT ?5"
        );
        let ids = self.all(&sql, params![sync, time, id, only_faults, most], |row| row.get(0))?;
        ids.into_iter().filter_map(|id| self.run_summary(id).transpose()).map(|found| Ok(found?.1)).collect()
    }

    /// Visits a sync's runs from a time on, the oldest first.
    pub fn each_point(&self, sync: &str, from: Time, mut visit: impl FnMut(RunPoint)) -> Result<()> {
        let sql = "SELECT id, finished, outcome IN (?3, ?4), succeeded, failed FROM runs
                   WHERE sync = ?1 AND finished >= ?2 ORDER BY finished, id";
        let values = params![sync, from, Outcome::Fatal.name(), Outcome::Interrupted.name()];
        self.all(sql, values, |row| {
            let (id, finished, broke_down) = (row.get(0)?, row.get(1)?, row.get(2)?);
            visit(RunPoint { id, finished, broke_down, succeeded: row.get(3)?, failed: row.get(4)? });
            Ok(())
        })
        .map(drop)
    }
}
