//! Mends the runs that a wrong pattern left with one file. Two such halves of one run become one, and a half whose
//! partner was never counted gets the key under which that will find it.

use std::collections::{BTreeSet, HashMap};

use crate::base::time::Time;
use crate::config::SourceConfig;
use crate::format::{Claim, Partner, Reader, Role};
use crate::ledger::{Ledger, Result, SourceId, Tables};
use crate::run::{Run, judge, pairing};
use crate::syncs::SyncState;

/// A stored run with one file, which has the claim that the present patterns give it.
struct Half {
    run: Run,
    has_changed: bool,
}

/// The runs to store again, each with the other half that it has taken in, if any.
pub fn find(ledger: &Ledger, source: SourceId, config: &SourceConfig, now: Time) -> Result<Vec<(Run, Option<Run>)>> {
    let (reader, mut halves) = (config.reader(Default::default()), HashMap::new());
    for ids in ledger.read(|tables| tables.one_sided_runs(source))?.chunks(super::BATCH) {
        let runs: Vec<_> = ledger.read_many(|tables| ids.iter().map(|id| tables.run(*id)).collect())?;
        let new = runs.into_iter().flatten().filter_map(|run| half(run, &reader));
        halves.extend(new.map(|half| ((half.run.parts[0].path.clone(), half.run.parts[0].time), half)));
    }
    let parts = halves.values().map(|half| half.run.parts[0].clone()).collect();
    let mut mended = Vec::new();
    for pair in pairing::pair(parts, now) {
        let own: Vec<_> = pair.parts.iter().filter_map(|part| halves.remove(&(part.path.clone(), part.time))).collect();
        if own.iter().any(|half| half.has_changed) {
            let mut own = own.into_iter().map(|half| half.run);
            mended.extend(own.next().and_then(|first| join(first, own.next(), config)));
        }
    }
    Ok(mended)
}

fn half(mut run: Run, reader: &Reader) -> Option<Half> {
    let [part] = &mut run.parts[..] else { return None };
    let claim = reader.claims(&part.path).ok()?.into_iter().find(|claim| claim.format == part.claim.format)?;
    // The role is what the file's header has shown.
    let claim = Claim { role: part.claim.role, ..claim };
    let is_half = claim.partner == Partner::Always && matches!(claim.role, Role::Success | Role::Error);
    let has_changed = claim.identity != part.claim.identity;
    part.claim = claim;
    is_half.then_some(Half { run, has_changed })
}

fn join(mut run: Run, other: Option<Run>, config: &SourceConfig) -> Option<(Run, Option<Run>)> {
    if let Some(other) = &other {
        run.add(other.parts[0].clone());
        run.reports.extend(other.reports.iter().cloned());
        run.counted.add(&other.counted);
        let history = run.verdict.as_ref().is_some_and(|verdict| verdict.history);
        (run.verdict, run.checksum) = (Some(judge::verdict(&run, config.zone(), history).ok()?), None);
    }
    Some((run, other))
}

pub fn store(tables: &Tables, source: SourceId, mended: &[(Run, Option<Run>)]) -> Result<()> {
    let mut syncs = BTreeSet::new();
    for (run, other) in mended {
        let id = tables.save_run(source, run)?;
        if let Some(other) = other {
            tables.merge_run(other.id.unwrap_or_default(), id)?;
            syncs.extend(run.sync.iter().chain(&other.sync));
        }
    }
    for name in syncs {
        let mut state: SyncState = tables.sync_state(name)?.unwrap_or_default();
        state.health.usual = Default::default();
        tables.save_sync_state(name, source, &state)?;
        tables.forget_rows(name)?;
    }
    Ok(())
}
