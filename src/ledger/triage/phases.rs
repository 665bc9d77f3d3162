//! The stretches of a sync's past that bear on its incidents, and that its runs do not show. The agent records them as
//! they begin and end. They lie among the pauses and acks, and are renamed and forgotten with those.

use rusqlite::params;

use super::KEPT;
use crate::base::label::labels;
use crate::base::time::Time;
use crate::ledger::{Result, Tables};
use crate::schedule::Spans;

/// The end of a phase that has not ended.
const OPEN: Time = Time(i64::MAX);

labels! {
    pub enum Phase {
        /// An ack covers every failing row.
        Acknowledged = "acknowledged",
        /// The sync's folder cannot be read.
        Outage = "outage",
    }
}

impl Tables<'_> {
    pub fn phases(&self, sync: &str, phase: Phase) -> Result<Spans> {
        let sql = "SELECT since, until FROM notes WHERE sync = ? AND kind = ?";
        Ok(self.all(sql, params![sync, phase.name()], |row| Ok(row.get(0)?..row.get(1)?))?.into_iter().collect())
    }

    /// The names of the syncs that are in the phase.
    pub fn syncs_in_phase(&self, phase: Phase) -> Result<Vec<String>> {
        self.all("SELECT sync FROM notes WHERE kind = ? AND until = ?", params![phase.name(), OPEN], |row| row.get(0))
    }

    pub fn begin_phase(&self, sync: &str, phase: Phase, now: Time) -> Result<()> {
        self.execute("DELETE FROM notes WHERE until < ?", [now - 2 * KEPT])?;
        self.execute("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, '', NULL)", params![sync, phase.name(), now, OPEN])
            .map(drop)
    }

    pub fn end_phase(&self, sync: &str, phase: Phase, now: Time) -> Result<()> {
        let sql = "UPDATE notes SET until = ? WHERE sync = ? AND kind = ? AND until = ?";
        self.execute(sql, params![now, sync, phase.name(), OPEN]).map(drop)
    }
}
