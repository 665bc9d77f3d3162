//! Makes the index of one zip. The zip is counted and its keys are read by the same code that the commands use.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use foldhash::HashSet;

use super::values::ZipValues;
use super::zip_index::{FailedKeys, IndexedRun};
use super::{Index, ZipIndex};
use crate::base::time::Time;
use crate::config::{Config, SourceConfig};
use crate::results::outline::{Mark, Outline};
use crate::results::selection::FileGroup;
use crate::results::zips::FoundZip;
use crate::results::{Scan, ScannedRun, SourceListing};
use crate::run::Part;

/// Gives the index and the filters. It is an error if any of the zip cannot be read.
pub fn index_zip(
    index: &Index,
    all: &Config,
    source: &SourceConfig,
    zip: &FoundZip,
) -> anyhow::Result<(ZipIndex, Vec<u8>)> {
    let (listing, entries) = SourceListing::of_zip(by_files_alone(source), zip, all);
    if let Some((_, reason)) = listing.blocked.first() {
        bail!("{reason}");
    }
    let group = FileGroup::of(entries.all_entries().map(|(_, member)| member.stat));
    ensure!(group.newest <= Time::now(), "it has an entry from the future");
    // The agent's ledger says which job is which sync's, and so which key a run has.
    let (syncs, state_dir) = (listing.config.syncs.clone(), Some(index.state.path().into()));
    let config = Config { syncs, state_dir, objects: all.objects.clone(), ..Config::default() };
    let scan = Scan::take(&config, vec![listing], Time::now())?;

    let whole: Vec<_> = scan.runs.iter().filter(|run| stands_alone(run)).collect();
    let outlines: Vec<_> = whole.iter().map(|run| Outline::of(&run.run)).collect();
    let mut values = ZipValues::new(index, &whole);
    whole.iter().zip(&outlines).try_for_each(|(run, outline)| values.add_run(&scan, run, *outline))?;

    let (mut runs, mut failed_keys, mut mended_keys) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
    for ((ScannedRun { run, .. }, outline), (keys, failed)) in whole.into_iter().zip(outlines).zip(values.runs()) {
        let ends = [&run.parts[0], &run.parts[run.parts.len() - 1]];
        let entry = |part: &Part| u32::try_from(entries.entry(&part.path)?.member.index).ok();
        let mut written = ends.map(|part| part.stat.time());
        written.sort();
        if keys.failed == FailedKeys::Mended { &mut mended_keys } else { &mut failed_keys }.extend(failed);
        runs.push(IndexedRun {
            entries: entry(ends[0]).zip(entry(ends[1])).context("a run's file is no entry")?.into(),
            written,
            marks: ends.map(|part| Mark::of(&part.claim, part.stat)),
            files: run.parts.iter().filter(|part| part.reading.signature.is_some()).count() as u8,
            keys,
            outline,
        });
    }
    let in_runs: HashSet<_> = runs.iter().flat_map(|run| run.entries).map(|index| index as usize).collect();
    let others = entries.all_entries().filter(|(_, member)| !in_runs.contains(&member.index));
    let mut stored =
        ZipIndex::new(group, &runs, others.filter_map(|(path, member)| scan.places[0].mark(&path, member.stat)));
    stored.failed_keys.extend(failed_keys);
    stored.mended_keys.extend(mended_keys);
    stored.zip_filter_bytes = values.zip_filter_bytes.try_into()?;
    Ok((stored, values.filters))
}

/// The source without its logs and inputs, which change while a zip does not.
fn by_files_alone(source: &SourceConfig) -> SourceConfig {
    let mut source = SourceConfig { logged_codes: Default::default(), ..source.clone() };
    for sync in source.syncs.iter_mut().map(Arc::make_mut) {
        (sync.log, sync.finds_log, sync.input) = (None, false, None);
    }
    source
}

/// Whether a run is complete in one or two readable files.
fn stands_alone(run: &ScannedRun) -> bool {
    let is_readable =
        |part: &Part| part.reading.complaint().is_none() && (part.reading.signature.is_some() || part.stat.size == 0);
    run.outcome().is_some()
        && matches!(run.run.parts.len(), 1 | 2)
        && !run.run.is_lone()
        && run.run.parts.iter().all(is_readable)
}
