//! A sync's incidents as its page and the reports show them, and the part of the ledger from which `health` finds them.

use std::ops::Range;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::base::time::{DAY, Time, Zone, show_span};
use crate::cause::{MessageRules, Reason};
use crate::config::SyncConfig;
use crate::health::{Alert, Health, History, Incident, is_good_load, reason_words};
use crate::ledger::triage::{KEPT, Phase};
use crate::ledger::{self, Ledger};
use crate::run::RunSummary;
use crate::status::SyncStatus;

#[derive(Debug, Serialize)]
pub struct IncidentReport {
    /// Its first condition.
    pub alert: Alert,
    pub words: &'static str,
    #[serde(serialize_with = "rfc_3339")]
    pub start: Time,
    /// Absent while it lasts.
    #[serde(serialize_with = "rfc_3339")]
    pub end: Option<Time>,
    /// How long it lasted, or has so far.
    pub seconds: u64,
    /// What went wrong in its first bad run.
    pub cause: Option<String>,
    /// That run's number, if the ledger has it.
    pub first_bad_run: Option<i64>,
    /// All of it fell in a pause.
    pub paused: bool,
}

pub(super) fn rfc_3339<S: Serializer>(time: &(impl Into<Option<Time>> + Copy), out: S) -> Result<S::Ok, S::Error> {
    (*time).into().map(|time| time.to_string()).serialize(out)
}

impl IncidentReport {
    pub fn new(incident: &Incident, sync: &SyncConfig, health: &Health, messages: &MessageRules, now: Time) -> Self {
        let Incident { alert, start, end, first_bad_run: run } = incident;
        let span = *start..end.unwrap_or(now);
        let cause = run.as_ref().map(|run| match (run.reason, &run.top_code) {
            (None, Some(code)) => format!("{code}: {}", messages.explain(code).meaning),
            (reason, _) => reason_words(reason.unwrap_or(Reason::Unknown)).0.into(),
        });
        IncidentReport {
            alert: *alert,
            words: alert.summary_for(run.as_ref().and_then(|run| run.reason)),
            start: *start,
            end: *end,
            seconds: span.end.since(span.start).as_secs(),
            cause,
            first_bad_run: run.as_ref().map(|run| run.id).filter(|id| *id != RunSummary::NOT_STORED),
            paused: health.time_off(&sync.policy).pause_at(span.start).is_some_and(|pause| pause.end >= span.end),
        }
    }

    pub fn length(&self) -> String {
        show_span(Duration::from_secs(self.seconds))
    }

    pub fn sentence(&self, zone: Zone) -> String {
        let (start, length) = (zone.show(self.start), self.length());
        let when = self.end.map_or(format!("since {start}"), |end| format!("from {start} until {}", zone.show(end)));
        let pause = if self.paused { ", in a pause" } else { "" };
        let cause = self.cause.as_ref().map(|cause| format!(" {cause}")).unwrap_or_default();
        format!("{}, {when} ({length}{pause}).{cause}", self.words)
    }
}

/// What the ledger knows of a sync around `range`. With no `seen_until`, nothing is known to watch the sync, so the
/// ledger counts as whole only up to its last run. The ledger is let go after each query, so that counting does not wait.
pub fn read_history(
    ledger: &Ledger,
    sync: &SyncConfig,
    first_seen: Time,
    range: Range<Time>,
    seen_until: Option<Time>,
) -> ledger::Result<History> {
    let name = &*sync.name;
    let summaries = |span: Range<Time>, most| ledger.read(|tables| tables.summaries(name, span.start, span.end, most));
    let last_run = summaries(Time(i64::MIN)..Time(i64::MAX), 1)?.pop().map(|run| run.finished);
    let phases = |phase| ledger.read(|tables| tables.phases(name, phase));
    let (acknowledged, outages) = (phases(Phase::Acknowledged)?, phases(Phase::Outage)?);
    let end = seen_until.unwrap_or(last_run.map_or(first_seen, |last| last.max(first_seen)));
    let end = outages.at(end).map_or(end, |outage| outage.start);
    let first_run = ledger.read(|tables| tables.first_run_time(name))?;
    // The runs of a sync that has been watched for longer have been forgotten, which is no stall.
    let start = first_run.map_or(first_seen, |run| if first_seen < end - KEPT { run } else { run.min(first_seen) });

    // The runs on each side are read in ever longer spans, until one has a good load.
    let has_good_load = |runs: &[_]| runs.iter().any(|run| is_good_load(run, &sync.policy));
    let (mut runs, mut read, mut step) = (summaries(range.clone(), usize::MAX)?, range, DAY / 4);
    let (mut needs_earlier, mut needs_later) = (true, true);
    while needs_earlier || needs_later {
        if needs_earlier {
            let earlier = summaries(read.start - step..read.start, usize::MAX)?;
            read.start = read.start - step;
            needs_earlier = !has_good_load(&earlier) && read.start > start;
            runs.splice(..0, earlier);
        }
        if needs_later {
            let later = summaries(read.end..read.end + step, usize::MAX)?;
            read.end = read.end + step;
            needs_later = !has_good_load(&later) && Some(read.end) <= last_run;
            runs.extend(later);
        }
        step *= 2;
    }
    Ok(History { runs, watched: start..end, acknowledged, outages })
}

/// Records when each sync's folder is unreadable, and when an ack covers its rows: its runs show neither. The agent calls
/// this all the time, and it writes only where a phase has begun or ended.
pub fn record_phases(ledger: &Ledger, syncs: &[SyncStatus], now: Time) -> ledger::Result<()> {
    for &phase in Phase::ALL {
        let recorded = ledger.read(|tables| tables.syncs_in_phase(phase))?;
        for SyncStatus { view, source } in syncs {
            let name = &*view.config.name;
            let was_in = recorded.iter().any(|other| other == name);
            let is_in = match phase {
                Phase::Acknowledged => view.state.health.circumstances.acknowledged,
                // After a restart, an outage lasts until the folder has been read.
                Phase::Outage => source.outage.is_some() || was_in && source.catching_up,
            };
            match (was_in, is_in) {
                (false, true) => ledger.write(|tables| tables.begin_phase(name, phase, now))?,
                (true, false) => ledger.write(|tables| tables.end_phase(name, phase, now))?,
                _ => {}
            }
        }
    }
    Ok(())
}
