//! The lines that say how a sync or the agent stands: each condition that `health` has judged, and a few notes that
//! raise no alert. What is not known is never shown as fine.

use crate::base::label::labels;
use crate::base::time::Time;
use crate::health::{Alert, Condition, Health, Mute};
use crate::row_memory::standing::Standing;
use crate::source::Outage;
use crate::status::{JudgedSync, Shared, SyncStatus};

labels! {
    /// The worst first. `critical`, `warning` and `info` are the severities of the alerts.
    pub enum Level {
        Critical = "critical",
        Warning = "warning",
        Unknown = "unknown",
        Info = "info",
        Paused = "paused",
        Fine = "fine",
    }
}

pub struct StatusLine {
    pub level: Level,
    pub words: &'static str,
    /// Absent for a note.
    pub alert: Option<Alert>,
    pub since: Option<Time>,
    pub upstream: Option<String>,
    pub muted: Option<Mute>,
}

impl StatusLine {
    fn of(condition: &Condition, health: &Health, outage: Option<Outage>) -> Self {
        let Condition { alert, since, muted, .. } = *condition;
        let level = Level::from_name(condition.severity.name()).unwrap_or(Level::Paused);
        let words = match outage {
            Some(outage) if alert == Alert::SourceDown => outage_words(outage),
            _ => health.summary(alert),
        };
        StatusLine { level, words, alert: Some(alert), since: Some(since), upstream: condition.upstream.clone(), muted }
    }

    fn note(level: Level, words: &'static str) -> Self {
        StatusLine { level, words, alert: None, since: None, upstream: None, muted: None }
    }
}

pub fn of_agent(shared: &Shared) -> Vec<StatusLine> {
    let faults = [
        (!shared.ledger.is_up(), Level::Critical, "The ledger cannot be written, so new runs are not counted"),
        (
            shared.registry.has_reload_failed(),
            Level::Warning,
            "The configuration file is bad, so the one before it is in use",
        ),
    ];
    let line = |(_, level, words)| StatusLine { alert: Some(Alert::AgentUnhealthy), ..StatusLine::note(level, words) };
    faults.into_iter().filter(|(holds, ..)| *holds).map(line).collect()
}

/// At least one line. A pause comes first, since it speaks for the sync, and then the worst.
pub fn of_sync(sync: &JudgedSync, standing: &Standing, now: Time) -> Vec<StatusLine> {
    let SyncStatus { view, source } = &sync.status;
    let health = &view.state.health;
    let mut list: Vec<_> =
        sync.conditions.iter().map(|condition| StatusLine::of(condition, health, source.outage)).collect();
    if sync.is_blind && source.outage.is_none() {
        let words = if source.catching_up { "Catching up with its files" } else { "New runs are not being counted" };
        list.push(StatusLine::note(Level::Unknown, words));
    } else if !sync.is_blind && health.last_run().is_none() {
        list.push(StatusLine::note(Level::Unknown, "No run has finished yet"));
    }
    if standing.ack.is_some() {
        list.push(StatusLine::note(Level::Info, "Its bad rows are acknowledged"));
    }
    list.sort_by_key(|line| (line.level != Level::Paused, line.level));
    if list.is_empty() {
        let went_well = health.last_run().is_some_and(|run| !run.outcome.has_fault());
        list.push(match (went_well, health.deadline()) {
            (false, _) => StatusLine::note(Level::Info, "Its last run had a fault"),
            (true, Some(deadline)) if now > deadline => StatusLine::note(Level::Info, "Late, but a run is under way"),
            (true, Some(_)) => StatusLine::note(Level::Fine, "On time"),
            (true, None) => StatusLine::note(Level::Fine, "Its last run went well"),
        });
    }
    list
}

pub fn outage_words(outage: Outage) -> &'static str {
    match outage {
        Outage::Missing => "Cannot be watched: its folder is not there",
        Outage::Denied => "Cannot be watched: the agent may not read its folder",
        Outage::Credential => "Cannot be watched: its credential is wrong or has expired",
        Outage::Throttled => "Cannot be watched: its storage refuses more requests",
        Outage::Hung => "Cannot be watched: its folder does not answer",
        Outage::Other => "Cannot be watched: its folder gives an error",
    }
}
