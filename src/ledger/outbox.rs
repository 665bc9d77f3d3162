//! The traces that wait for a collector. A trace leaves only together with a count of what became of its spans.

use rusqlite::params;

use super::{Result, Tables};
use crate::base::time::Time;

/// `outbox_state` has one row. Triggers keep its sums, so that adding a trace never scans the others.
pub(super) const SCHEMA: &str = "
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT, made INTEGER NOT NULL, spans INTEGER NOT NULL, trace BLOB NOT NULL);
    CREATE TABLE outbox_state (
        since INTEGER NOT NULL, instance TEXT, is_on INTEGER NOT NULL, traces INTEGER NOT NULL, bytes INTEGER NOT NULL,
        sent INTEGER NOT NULL, overflow INTEGER NOT NULL, refused INTEGER NOT NULL, last_drop INTEGER NOT NULL);
    INSERT INTO outbox_state VALUES (unixepoch() * 1000, NULL, 0, 0, 0, 0, 0, 0, 0);
    CREATE TRIGGER outbox_added AFTER INSERT ON outbox
        BEGIN UPDATE outbox_state SET traces = traces + 1, bytes = bytes + length(new.trace); END;
    CREATE TRIGGER outbox_removed AFTER DELETE ON outbox
        BEGIN UPDATE outbox_state SET traces = traces - 1, bytes = bytes - length(old.trace); END;";

/// The most that the outbox may hold.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub traces: u64,
    pub bytes: u64,
}

pub struct Waiting {
    pub id: i64,
    pub spans: u64,
    pub trace: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutboxState {
    /// When the ledger was made, and so its counts of spans began.
    pub since: Time,
    /// The name that the agent took when it first exported.
    pub instance: Option<String>,
    /// The agent that ran last was exporting traces.
    pub is_on: bool,
    pub traces: u64,
    pub oldest: Option<Time>,
    pub sent: u64,
    pub overflow: u64,
    pub refused: u64,
    /// Zero if nothing was ever dropped.
    pub last_drop: Time,
}

impl Tables<'_> {
    pub fn outbox_state(&self) -> Result<OutboxState> {
        let sql =
            "SELECT since, instance, is_on, traces, (SELECT made FROM outbox ORDER BY id LIMIT 1), sent, overflow,
                   refused, last_drop FROM outbox_state";
        let state = self.first(sql, [], |row| {
            let (since, instance, is_on, traces, oldest, sent, overflow, refused, last_drop) = row.try_into()?;
            Ok(OutboxState { since, instance, is_on, traces, oldest, sent, overflow, refused, last_drop })
        });
        state?.ok_or(rusqlite::Error::QueryReturnedNoRows)
    }

    pub fn note_exporter(&self, instance: Option<&str>, is_on: bool) -> Result<()> {
        self.execute("UPDATE outbox_state SET instance = ?, is_on = ?", params![instance, is_on]).map(drop)
    }

    /// Adds a trace, and gives up the oldest ones while more waits than the bound allows.
    pub fn add_trace(&self, trace: &[u8], spans: u64, bound: Bound, now: Time) -> Result<()> {
        self.execute("INSERT INTO outbox VALUES (NULL, ?, ?, ?)", params![now, spans, trace])?;
        let drop_oldest = "DELETE FROM outbox WHERE id = (SELECT min(id) FROM outbox)
                           AND (SELECT traces > ? OR bytes > ? FROM outbox_state) RETURNING spans";
        while let Some(spans) = self.all(drop_oldest, [bound.traces, bound.bytes], |row| row.get::<_, u64>(0))?.pop() {
            self.execute("UPDATE outbox_state SET overflow = overflow + ?, last_drop = ?", params![spans, now])?;
        }
        Ok(())
    }

    /// The oldest traces that together have at most this many spans and bytes; but always the very oldest.
    pub fn oldest_traces(&self, most_spans: u64, most_bytes: usize) -> Result<Vec<Waiting>> {
        let mut query = self.0.prepare_cached("SELECT id, spans, trace FROM outbox ORDER BY id")?;
        let (mut batch, mut spans, mut bytes) = (Vec::new(), 0, 0);
        for waiting in
            query.query_map([], |row| Ok(Waiting { id: row.get(0)?, spans: row.get(1)?, trace: row.get(2)? }))?
        {
            let waiting = waiting?;
            (spans, bytes) = (spans + waiting.spans, bytes + waiting.trace.len());
            if !batch.is_empty() && (spans > most_spans || bytes > most_bytes) {
                break;
            }
            batch.push(waiting);
        }
        Ok(batch)
    }

    /// Removes the traces up to `last`, of whose spans the collector took all but `refused`.
    pub fn settle_traces(&self, last: i64, refused: u64, now: Time) -> Result<()> {
        // Traces that were dropped for lack of room while they were being sent have been counted already.
        let removed =
            self.all("DELETE FROM outbox WHERE id <= ? RETURNING spans", [last], |row| row.get::<_, u64>(0))?;
        let spans: u64 = removed.iter().sum();
        let refused = refused.min(spans);
        let sql =
            "UPDATE outbox_state SET sent = sent + ?1, refused = refused + ?2, last_drop = iif(?2, ?3, last_drop)";
        self.execute(sql, params![spans - refused, refused, now]).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::Ledger;

    #[test]
    fn every_span_is_waiting_or_counted_once_and_the_bound_holds() {
        let (ledger, mut random) = (Ledger::temporary().unwrap(), fastrand::Rng::with_seed(4));
        let (bound, mut made, mut under_way) = (Bound { traces: 6, bytes: 400 }, 0, None);
        for step in 1..2000 {
            ledger
                .write(|tables| {
                    match random.u8(..6) {
                        0 => under_way = tables.oldest_traces(random.u64(1..40), 300)?.last().map(|last| last.id),
                        1 => tables.settle_traces(under_way.take().unwrap_or(0), random.u64(..3), Time(step))?,
                        _ => {
                            let spans = random.u64(1..22);
                            made += spans;
                            tables.add_trace(&vec![0; random.usize(1..120)], spans, bound, Time(step))?;
                        }
                    }
                    let (state, waiting) = (tables.outbox_state()?, tables.oldest_traces(u64::MAX, usize::MAX)?);
                    assert_eq!(state.traces, waiting.len() as u64);
                    assert!(state.traces <= 6 && waiting.iter().map(|one| one.trace.len()).sum::<usize>() <= 400);
                    let spans: u64 = waiting.iter().map(|one| one.spans).sum();
                    assert_eq!(spans + state.sent + state.overflow + state.refused, made);
                    assert_eq!(state.last_drop == Time(0), state.overflow + state.refused == 0);
                    Ok(())
                })
                .unwrap();
        }
    }
}
