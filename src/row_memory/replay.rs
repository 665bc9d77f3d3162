//! Reads a sync's runs into its row memory in the order of their times, from the earliest that was left out.
//!
//! While a sync has a backlog, nothing else changes its memory. A replay stores its result and takes off the backlog
//! in one transaction, so one that is cut short is simply done again.

use std::iter::repeat;
use std::sync::Arc;

use anyhow::Context;

use super::keys::KeyReader;
use super::outstanding::Outstanding;
use super::store::{self, RowMemory};
use super::summary::{Gap, REMEMBERED, Summary};
use crate::base::time::Time;
use crate::ledger::{Ledger, Tables};
use crate::run::Run;
use crate::source;
use crate::tracker::SyncView;

/// How many runs, and about how many failed rows, are held at once.
const BATCH_RUNS: usize = 256;
const BATCH_ROWS: u64 = 200_000;
/// How many of the newest runs are looked for in the archives too.
const FROM_ARCHIVES: usize = 300;

/// Brings the row memory of these syncs up to date.
pub fn catch_up(ledger: &Ledger, syncs: &[SyncView]) -> anyhow::Result<()> {
    syncs.iter().try_for_each(|sync| replay(ledger, sync, Time::now()))
}

pub fn replay(ledger: &Ledger, view: &SyncView, now: Time) -> anyhow::Result<()> {
    let (sync, Some(key)) = (&*view.config.name, view.config.key.as_deref()) else { return Ok(()) };
    let begin = |tables: &Tables| {
        store::follow_key(tables, sync, Some(key), now)?;
        let Some(backlog) = tables.row_backlog(sync)? else { return Ok(None) };
        let runs = tables.runs_to_replay(sync, backlog.since.max(now - REMEMBERED))?;
        Ok(Some((backlog, runs, RowMemory::load(tables, sync, Summary::load(tables, sync, key)?, now)?)))
    };
    let Some((backlog, runs, mut memory)) = ledger.write(begin)? else { return Ok(()) };
    let ((source, _), reader) = (source::connect(&view.source, Arc::default()), view.source.reader(ledger.secret()));
    let live = KeyReader { source: &*source, reader: &reader, secret: ledger.secret(), key, archives: None };
    let (older, newer) = runs.split_at(runs.len().saturating_sub(FROM_ARCHIVES));
    let stretches = [(older, live), (newer, KeyReader { archives: Some(&view.source), ..live })];
    let (newest, gap) = (memory.summary.newest, memory.summary.gap);
    for (batch, files) in
        stretches.into_iter().flat_map(|(runs, files)| batches(runs, |(_, failed)| *failed).zip(repeat(files)))
    {
        let runs = ledger.read(|tables| batch.iter().filter_map(|(id, _)| tables.run(*id).transpose()).collect());
        let runs: Vec<Run> = runs?;
        memory.read(files, &Vec::from_iter(&runs));
        // Files that are gone are passed over, but not those of a source that has gone down.
        if let Some(part) = runs.last().and_then(|run| run.parts.first())
            && let Err(error) = source.stat(&part.path)
            && error.kind() != std::io::ErrorKind::PermissionDenied
        {
            return Err(error).with_context(|| format!("cannot read {}", view.source.location));
        }
    }
    // The newest run was read in its time, even if its files have been archived since.
    if (memory.summary.newest, memory.summary.gap) == (newest, Some(Gap::Unreadable)) {
        memory.summary.gap = gap;
    }
    memory.summary.is_partial = false;
    let packed = memory.pack(now);
    // The backlog is gone if the key has changed meanwhile.
    Ok(ledger
        .write(|tables| if tables.clear_row_backlog(sync, backlog)? { packed.save(tables, sync) } else { Ok(()) })?)
}

/// How many rows were outstanding at `time`, after these runs of one sync, which are oldest first.
pub fn outstanding_after<'a>(files: KeyReader, runs: impl Iterator<Item = &'a Run>, time: Time) -> Option<u64> {
    let mut outstanding = Outstanding::new(files.key);
    outstanding.read(files, runs.filter(|run| (time - REMEMBERED..time).contains(&run.time())));
    outstanding.memory.pack(time).summary.figures(None, time).ok().map(|figures| figures.outstanding)
}

pub(super) fn batches<T>(mut runs: &[T], failed: impl Fn(&T) -> u64) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut rows = 0;
        let fits = |run: &&T| {
            rows += failed(run);
            rows <= BATCH_ROWS
        };
        runs.split_off(..runs.iter().take(BATCH_RUNS).take_while(fits).count().max(1))
    })
}
