//! Makes the ledger follow a configuration that has changed, so that a job keeps its history and is never counted
//! again: under another name, in another folder, or now configured where it was only found.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::desk::Desk;
use super::roster::{Found, Roster, SyncState, first_free_name};
use crate::config::{Config, SourceConfig, SyncConfig};
use crate::health::Origin;
use crate::ledger::{Ledger, Result, SourceId, Tables};
use crate::time::Time;

/// Only the process that counts may call this, before it opens its trackers. `retire` is given the sources that are
/// changed, while the ledger is still locked: their trackers must store nothing more.
pub fn follow_config(
    ledger: &Ledger,
    config: &Config,
    now: Time,
    retire: impl FnOnce(&BTreeSet<SourceId>),
) -> Result<()> {
    ledger.write(|tables| {
        let mut succession = Succession { tables, config, now, changed: BTreeSet::new() };
        config.syncs.iter().try_for_each(|sync| succession.follow_dir(sync))?;
        config.sources().into_iter().try_for_each(|source| succession.follow_claims(source))?;
        retire(&succession.changed);
        Ok(())
    })
}

type Named = (String, SyncState);

struct Succession<'a> {
    tables: &'a Tables<'a>,
    config: &'a Config,
    now: Time,
    changed: BTreeSet<SourceId>,
}

impl Succession<'_> {
    fn follow_dir(&mut self, sync: &SyncConfig) -> Result<()> {
        let (tables, location) = (self.tables, sync.location.to_string());
        let Some((from, before)) = tables.source_of(&sync.name)?.filter(|(_, before)| *before != location) else {
            return Ok(());
        };
        self.changed.insert(from);
        // A bare folder is only called after itself, so another folder of that name has nothing to do with it.
        if sync.policy.origin == Origin::Argument {
            return self.rename(from, &sync.name, &first_free_name(&sync.name, &|name| self.is_free(name))?);
        }
        let is_in_use = self.config.syncs.iter().any(|other| other.location.to_string() == before);
        if !is_in_use && tables.source_at(&location)?.is_none() {
            return tables.move_source(from, &location);
        }
        let to = tables.enter_source(&location)?;
        self.changed.insert(to);
        self.found_in(from, &sync.name)?.iter().try_for_each(|(name, _)| tables.move_sync(name, to))?;
        tables.move_sync(&sync.name, to)?;
        let mut desk: Desk = tables.source_state(to)?;
        desk.learn_from(tables.source_state(from)?);
        tables.save_source_state(to, &desk)
    }

    /// Gives each sync that is not configured to the configured one that now claims its runs.
    fn follow_claims(&mut self, config: SourceConfig) -> Result<()> {
        let (tables, source) = (self.tables, self.tables.enter_source(&config.location.to_string())?);
        // From here on, no found sync of any source can take their names.
        for sync in &config.syncs {
            if tables.source_of(&sync.name)?.is_none() {
                tables.save_sync_state(
                    &sync.name,
                    source,
                    &SyncState { first_seen: self.now, ..Default::default() },
                )?;
            }
        }
        let has_columns = config.syncs.iter().any(|sync| !sync.read.columns.is_empty());
        let (roster, mut heirs) = (Roster { config: Arc::new(config), states: BTreeMap::new() }, BTreeSet::new());
        for of_found in [false, true] {
            let mut others = self.unconfigured(source)?;
            others.retain(|(_, state)| state.found.is_some() == of_found && (!of_found || state.job.is_some()));
            others.sort_by_key(|(_, state)| Reverse(state.totals.runs.values().sum::<u64>()));
            for (name, _) in others {
                // An earlier one may have taken it along.
                let Some(state) = tables.sync_state::<SyncState>(&name)? else { continue };
                let claimant = self.claimant(&roster, source, &name, &state)?;
                let Some(heir) = claimant.filter(|heir| state.found != Some(Found::In(heir.clone()))) else { continue };
                let kept: SyncState = tables.sync_state(&heir)?.unwrap_or_default();
                let is_sure = of_found && !(has_columns && state.columns.is_empty());
                if kept.totals.runs.is_empty() && heirs.insert(heir.clone()) {
                    tables.save_sync_state(&name, source, &SyncState { found: None, ..state })?;
                    self.rename(source, &name, &heir)?;
                } else if state.job.is_some() && (is_sure || heirs.contains(&heir)) {
                    self.take_in(source, (name, state), (heir, kept))?;
                } else {
                    continue;
                }
                self.changed.insert(source);
            }
        }
        Ok(())
    }

    /// The configured sync that would now get another run like this one's last.
    fn claimant(&self, roster: &Roster, source: SourceId, name: &str, state: &SyncState) -> Result<Option<String>> {
        let (mut run, reader) =
            (self.tables.last_run_with_rows(name)?.unwrap_or_default(), roster.config.reader(Default::default()));
        for part in &mut run.parts {
            part.claim.sync = reader.likeliest(&part.path).ok().and_then(|claim| claim.sync);
            part.reading.columns = state.columns.clone();
        }
        let desk: Desk = self.tables.source_state(source)?;
        Ok(roster.claimant(&run, &desk.learned).map(Into::into))
    }

    /// Makes it a found sync of the heir; or part of the sync that has its job there, since only one gets the runs.
    fn take_in(&self, source: SourceId, (name, state): Named, heir: Named) -> Result<()> {
        let (found, others) = (Some(Found::In(heir.0.clone())), self.found_in(source, &heir.0)?);
        let Some((twin, mut kept)) = [heir].into_iter().chain(others).find(|(_, other)| other.job == state.job) else {
            return self.tables.save_sync_state(&name, source, &SyncState { found, first_seen: self.now, ..state });
        };
        kept.totals.add(&state.totals);
        self.tables.save_sync_state(&twin, source, &kept)?;
        self.tables.merge_sync(&name, &twin)
    }

    /// The syncs that were found in it, and are named after it, follow.
    fn rename(&self, source: SourceId, old: &str, new: &str) -> Result<()> {
        for (name, state) in self.found_in(source, old)? {
            self.tables.save_sync_state(&name, source, &SyncState { found: Some(Found::In(new.into())), ..state })?;
            if let Some(job) = name.strip_prefix(old).filter(|rest| rest.starts_with('-')) {
                self.rename(source, &name, &first_free_name(&format!("{new}{job}"), &|name| self.is_free(name))?)?;
            }
        }
        let mut desk: Desk = self.tables.source_state(source)?;
        desk.rename_sync(old, new);
        self.tables.save_source_state(source, &desk)?;
        self.tables.rename_sync(old, new)
    }

    fn is_free(&self, name: &str) -> Result<bool> {
        Ok(self.config.sync(name).is_none() && self.tables.source_of(name)?.is_none())
    }

    fn unconfigured(&self, source: SourceId) -> Result<Vec<Named>> {
        let mut syncs = self.tables.syncs_of(source)?;
        syncs.retain(|(name, _)| self.config.sync(name).is_none());
        Ok(syncs)
    }

    fn found_in(&self, source: SourceId, parent: &str) -> Result<Vec<Named>> {
        let mut syncs = self.unconfigured(source)?;
        syncs.retain(|(_, state)| state.found == Some(Found::In(parent.into())));
        Ok(syncs)
    }
}
