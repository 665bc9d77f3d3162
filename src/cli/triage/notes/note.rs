//! What `loadwatch ack` and `loadwatch pause` share: their flags, the syncs that they name, and the list of notes. Both
//! write to the ledger, where a running agent sees it.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use serde_json::json;

use crate::base::time::{DAY, Time, show_span};
use crate::cli::flags::ConfigFlags;
use crate::cli::output::{self, Output};
use crate::config::{Config, SyncConfig};
use crate::ledger::{self, Ledger, StateDir, Tables};
use crate::row_memory::standing::{Note, NoteKind};
use crate::triage::known_syncs::KnownSyncs;
use crate::triage::when::When;

/// A slip of the finger must not silence a sync for good.
const MAX_DAYS: u32 = 366;
const MAX_REASON: usize = 500;

#[derive(clap::Args)]
pub struct Args {
    /// Syncs or groups. Without any, the notes are listed
    #[arg(value_name = "NAME")]
    names: Vec<String>,

    /// When it ends: 2h, 7d, 2026-03-09 (that day's end) or "2026-03-09 06:00", in the sync's time zone
    #[arg(long, value_name = "TIME", requires_all = ["names", "reason"])]
    until: Option<When>,

    /// Why. It is shown on the status page and in reports, so leave customer data out
    #[arg(long, value_name = "TEXT", requires = "until")]
    reason: Option<String>,

    /// End it now
    #[arg(long, requires = "names", conflicts_with_all = ["until", "reason", "list"])]
    lift: bool,

    /// List those that have not ended
    #[arg(long, conflicts_with_all = ["until", "reason"])]
    list: bool,

    /// How to write the list
    #[arg(long, value_enum, default_value_t, conflicts_with_all = ["until", "lift"])]
    output: Output,

    #[command(flatten)]
    config: ConfigFlags,
}

pub enum Action {
    Add { until: When, reason: String },
    Lift,
    List(Output),
}

/// A sync that the command names, by itself or through its group.
pub struct Target {
    pub sync: Arc<SyncConfig>,
    pub group: Option<String>,
}

/// The syncs that a command is about, and their ledger.
pub struct Subject {
    kind: NoteKind,
    pub config: Config,
    /// An empty one in memory while there is none on disk, so that a refused command leaves nothing behind.
    ledger: Arc<Ledger>,
    is_new: bool,
    /// Each sync once.
    pub targets: Vec<Target>,
    pub now: Time,
}

impl Args {
    pub fn open(self, kind: NoteKind) -> anyhow::Result<(Subject, Action)> {
        let (config, now) = (self.config.load()?, Time::now());
        let state = StateDir::new(config.state_dir()?);
        let existing = state.existing_ledger()?;
        let is_new = existing.is_none();
        let ledger = Arc::new(existing.map_or_else(Ledger::temporary, Ok)?);
        let known = KnownSyncs::load(&config, &ledger, now).map_err(ledger::explain)?;
        ensure!(!known.0.is_empty(), "{}", super::no_syncs(&state));
        let targets = targets(&known, &self.names)?;
        let action = match self.until.zip(self.reason) {
            Some((until, reason)) => Action::Add { until, reason: checked_reason(kind, &reason)? },
            None if self.lift => Action::Lift,
            None if self.list || self.names.is_empty() => Action::List(self.output),
            None => {
                bail!("say how long the {kind} lasts, and why, with --until and --reason; or give --lift or --list")
            }
        };
        Ok((Subject { kind, config, ledger, is_new, targets, now }, action))
    }
}

/// All syncs if there are no names. A sync that is named by itself and through its group counts as the group's.
fn targets(known: &KnownSyncs, names: &[String]) -> anyhow::Result<Vec<Target>> {
    if names.is_empty() {
        return Ok(known.0.iter().map(|member| Target { sync: member.config.clone(), group: None }).collect());
    }
    let mut targets: Vec<Target> = Vec::new();
    for name in names {
        for sync in known.configs_named(name)? {
            let group = (*sync.name != **name).then(|| name.clone());
            match targets.iter_mut().find(|target| target.sync.name == sync.name) {
                Some(target) => target.group = target.group.take().or(group),
                None => targets.push(Target { sync, group }),
            }
        }
    }
    Ok(targets)
}

fn checked_reason(kind: NoteKind, reason: &str) -> anyhow::Result<String> {
    let reason = output::printable(reason).trim().to_owned();
    ensure!(!reason.is_empty(), "--reason is empty: say why, for whoever sees the {kind} next");
    ensure!(reason.chars().count() <= MAX_REASON, "--reason is longer than the limit of {MAX_REASON} characters");
    Ok(reason)
}

impl Subject {
    pub fn read<T>(&self, query: impl FnOnce(&Tables) -> ledger::Result<T>) -> anyhow::Result<T> {
        self.ledger.read(query).map_err(ledger::explain)
    }

    pub fn write<T>(&self, change: impl FnOnce(&Tables) -> ledger::Result<T>) -> anyhow::Result<T> {
        self.ledger.write(change).context("cannot write to the ledger")
    }

    /// The note for one sync, if it ends in time to come and within the limit.
    pub fn note(&self, target: &Target, since: Time, until: Time, reason: &str) -> anyhow::Result<Note> {
        let shown = self.show(&target.sync, until);
        ensure!(until > self.now, "--until {shown} has passed: give a time to come, such as 2h or 7d");
        ensure!(until <= self.now + DAY * MAX_DAYS, "--until {shown} is past the limit of {MAX_DAYS} days from now");
        Ok(Note { since, until, reason: reason.into(), group: target.group.clone() })
    }

    /// Stores all of the notes or none.
    pub fn add(&mut self, notes: &[(Arc<SyncConfig>, Note)]) -> anyhow::Result<()> {
        if self.is_new {
            let state = StateDir::new(self.config.state_dir()?);
            self.ledger = Arc::new(state.ledger()?);
            let dir = state.path().display();
            eprintln!("No agent has used {dir} yet. If yours keeps its state elsewhere, give that with --state.dir.");
        }
        self.write(|tables| notes.iter().try_for_each(|(sync, note)| tables.add_note(&sync.name, self.kind, note)))
    }

    pub fn list(&self, notes: &[(&SyncConfig, Note)], form: Output) -> anyhow::Result<()> {
        if form == Output::Json {
            let entry = |(sync, note): &(&SyncConfig, Note)| {
                let (since, until) = (note.since.to_string(), note.until.to_string());
                json!({"sync": *sync.name, "group": note.group, "since": since, "until": until, "reason": note.reason})
            };
            return output::json(&Vec::from_iter(notes.iter().map(entry)));
        }
        if notes.is_empty() {
            return say(&[format!("No {} is in force.", self.kind)]);
        }
        let row = |(sync, note): &(&SyncConfig, Note)| {
            let (since, until) = (sync.policy.zone.show(note.since), self.show(sync, note.until));
            vec![sync.name.to_string(), since, until, note.reason.clone()]
        };
        say(&[output::table(&["SYNC", "SINCE", "UNTIL", "REASON"], notes.iter().map(row))])
    }

    /// Such as `2026-03-09 06:00:00 Europe/Berlin (in 2h)`.
    pub fn show(&self, sync: &SyncConfig, time: Time) -> String {
        let zone = sync.policy.zone;
        let wait = if time > self.now { format!(" (in {})", show_span(time.since(self.now))) } else { String::new() };
        format!("{} {}{wait}", zone.show(time), zone.name_at(time))
    }
}

pub fn say(lines: &[String]) -> anyhow::Result<()> {
    Ok(writeln!(output::stdout(), "{}", lines.join("\n"))?)
}
