//! Incidents: the unbroken stretches in which a sync has a critical condition.
//!
//! They are found by replaying the sync's runs through [`Health::conditions`], so no rule is written twice, and the
//! result is the same whether an agent saw the runs as they came, caught up with them, or never ran. The past is judged
//! by the present settings and the present learned schedule.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Alert, Circumstances, Condition, Health, Observations, Policy, Severity, WINDOW};
use crate::base::time::{MINUTE, Time};
use crate::run::{Outcome, RunSummary};
use crate::schedule::Spans;

/// How many of a sync's newest runs are replayed to keep [`Health::last_incident`] current.
const RECENT_RUNS: usize = 12;

/// The `for` of `LoadwatchSourceDown`: a folder that is back sooner has caused no incident.
const SHORTEST_OUTAGE: std::time::Duration = MINUTE.saturating_mul(5);

/// The end of a span that has not ended.
const FOREVER: Time = Time(i64::MAX);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Incident {
    /// Its first condition.
    pub alert: Alert,
    pub start: Time,
    /// Absent while it lasts.
    pub end: Option<Time>,
    /// A stall or an outage may have none.
    pub first_bad_run: Option<RunSummary>,
}

impl Incident {
    pub fn span(&self) -> Range<Time> {
        self.start..self.end.unwrap_or(FOREVER)
    }
}

/// A warning in a sync's past.
pub struct Warning<'a> {
    pub alert: Alert,
    /// The first run after which it held,
    pub run: &'a RunSummary,
    /// and how many rows were usual for that run.
    pub usual_rows: Option<u64>,
}

/// What is known of a sync's past.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The oldest first. They reach to the nearest [good load](is_good_load) on each side of the time that is asked
    /// about, where there is one.
    pub runs: Vec<RunSummary>,
    /// The time in which no run can have gone unseen.
    pub watched: Range<Time>,
    /// When an ack covered every failing row.
    pub acknowledged: Spans,
    /// When the agent could not read the sync's folder.
    pub outages: Spans,
}

/// Whether the run sent rows, and enough of them loaded. No fault from before such a run outlasts it.
pub fn is_good_load(run: &RunSummary, policy: &Policy) -> bool {
    run.outcome != Outcome::Idle && run.is_success(policy.max_failed_ratio)
}

impl Health {
    /// The incidents that share some time with `range`, uncut, the oldest first.
    pub fn incidents(&self, policy: &Policy, history: &History, range: Range<Time>) -> Vec<Incident> {
        let History { runs, watched, acknowledged, outages } = history;
        let loads = runs.iter().filter(|run| is_good_load(run, policy)).map(|run| run.finished);
        let start = loads.clone().rfind(|time| *time < range.start).unwrap_or(watched.start);
        let end = loads.clone().find(|time| *time >= range.end).unwrap_or(watched.end);
        let mut incidents = self.replay(policy, runs, start..end.min(watched.end), acknowledged);
        incidents.extend(outages.iter().filter(|span| span.end.since(span.start) >= SHORTEST_OUTAGE).map(|span| {
            let end = (span.end != FOREVER).then_some(span.end);
            Incident { alert: Alert::SourceDown, start: span.start, end, first_bad_run: None }
        }));
        incidents.sort_by_key(|incident| incident.start);
        incidents.dedup_by(|later, earlier| {
            let is_joined = later.start <= earlier.span().end;
            if is_joined {
                earlier.end = earlier.end.zip(later.end).map(|(one, other)| one.max(other));
                earlier.first_bad_run = earlier.first_bad_run.take().or(later.first_bad_run.take());
            }
            is_joined
        });
        incidents.retain(|incident| incident.start < range.end && incident.span().end > range.start);
        incidents
    }

    /// The warnings that held after the runs in `range`, each once for as long as it lasted. What is usual is learned as
    /// it would have been then, so `runs` should have the [`WINDOW`] before.
    pub fn warnings<'a>(&self, policy: &Policy, runs: &'a [RunSummary], range: Range<Time>) -> Vec<Warning<'a>> {
        let circumstances = Circumstances { pauses: self.circumstances.pauses.clone(), ..Default::default() };
        let mut past = Health { circumstances, ..Health::default() };
        let (mut warnings, mut told) = (Vec::new(), Vec::new());
        for (place, run) in runs.iter().enumerate().filter(|(_, run)| range.contains(&run.finished)) {
            let known = &runs[(place + 1).saturating_sub(WINDOW)..=place];
            past.update_conditions(policy, self.first_seen, known, run.finished);
            let observed = Observations { pause: past.time_off(policy).pause_at(run.finished), ..Default::default() };
            let conditions = past.conditions(policy, &observed, run.finished);
            told.retain(|told| conditions.iter().any(|condition| (condition.alert, condition.side) == *told));
            for Condition { alert, severity, side, muted, .. } in conditions {
                if severity == Severity::Warning && muted.is_none() && !told.contains(&(alert, side)) {
                    told.push((alert, side));
                    warnings.push(Warning { alert, run, usual_rows: past.volume.expected });
                }
            }
        }
        warnings
    }

    /// The newest incident, open or ended. Only the last few runs are replayed, and the earlier result fills in the rest.
    pub(super) fn find_last_incident(&self, policy: &Policy, runs: &[RunSummary], now: Time) -> Option<Incident> {
        let known = self.last_incident.as_ref();
        let start = match runs.len().checked_sub(RECENT_RUNS) {
            Some(place) => runs[place].finished,
            None => runs.iter().map(|run| run.finished).fold(self.first_seen, Time::min),
        };
        let end = runs.last().map_or(now, |run| run.finished.max(now));
        // An ack in force is what ended the last incident, or ends it now.
        let acknowledged_since = known.map_or(start, |incident| incident.end.unwrap_or(end));
        let acknowledged = self.circumstances.acknowledged.then_some(acknowledged_since..FOREVER);
        // A schedule that has been learned since may put a stall's start later, but people were told of it then.
        let goes_on = |known: &Incident, found: &Incident| {
            let is_mended = |run: &RunSummary| {
                run.is_success(policy.max_failed_ratio) && (known.start..found.start).contains(&run.finished)
            };
            known.span().contains(&found.start) && (found.start == start || !runs.iter().any(is_mended))
        };
        match (self.replay(policy, runs, start..end, &acknowledged.into_iter().collect()).pop(), known) {
            (Some(found), Some(known)) if goes_on(known, &found) => Some(Incident { end: found.end, ..known.clone() }),
            (None, Some(known)) if known.end.is_some() => Some(known.clone()),
            (found, _) => found,
        }
    }

    /// Steps through `span`, from one run or change of ack to the next. In between, a stall may begin or a fault expire.
    fn replay(&self, policy: &Policy, runs: &[RunSummary], span: Range<Time>, acknowledged: &Spans) -> Vec<Incident> {
        let mut past = Replay::new(self, policy, runs);
        let mut now = span.start;
        while now <= span.end {
            let next_run = past.take_runs_until(now);
            let ack = acknowledged.overlapping(now..FOREVER).next();
            let is_acknowledged = ack.as_ref().is_some_and(|ack| ack.start <= now);
            let ack_change = ack.map(|ack| if is_acknowledged { ack.end } else { ack.start });
            let until = next_run.map(|run| run.finished).into_iter().chain(ack_change).fold(span.end, Time::min);

            let circumstances = &mut past.health.circumstances;
            circumstances.acknowledged = is_acknowledged;
            circumstances.open_since = next_run.map_or(self.circumstances.open_since, |run| Some(run.began()));
            past.step(now..until);
            if now == span.end {
                break;
            }
            now = until;
        }
        past.ended.into_iter().chain(past.open).collect()
    }
}

/// A sync as it stood at some time in its past.
struct Replay<'a> {
    policy: &'a Policy,
    runs: &'a [RunSummary],
    /// How many of `runs` have ended by now.
    taken: usize,
    /// The few of those that decide the conditions, so that a step takes no longer in a long streak.
    deciding: Vec<RunSummary>,
    last_good_load: Option<Time>,
    health: Health,
    ended: Vec<Incident>,
    open: Option<Incident>,
}

impl<'a> Replay<'a> {
    fn new(present: &Health, policy: &'a Policy, runs: &'a [RunSummary]) -> Self {
        let Health { circumstances, first_seen, last_run, usual, .. } = present;
        let (circumstances, last_run, usual) = (circumstances.clone(), last_run.clone(), usual.clone());
        let health = Health { circumstances, first_seen: *first_seen, last_run, usual, ..Health::default() };
        let last_good_load = runs.iter().rfind(|run| is_good_load(run, policy)).map(|run| run.finished);
        Replay { policy, runs, taken: 0, deciding: Vec::new(), last_good_load, health, ended: Vec::new(), open: None }
    }

    /// Takes in the runs that have ended by `now`, and gives the next one. Of those since the last good load, it keeps
    /// the newest two of each kind: no critical condition takes more than two runs in a row.
    fn take_runs_until(&mut self, now: Time) -> Option<&'a RunSummary> {
        let ended = self.runs.partition_point(|run| run.finished <= now);
        let (mut kept, mut counts) = (Vec::new(), [[0; 2]; 2]);
        for run in self.deciding.iter().chain(&self.runs[self.taken..ended]).rev() {
            let is_success = run.is_success(self.policy.max_failed_ratio);
            let count = &mut counts[usize::from(is_success)][usize::from(run.outcome.is_breakdown())];
            *count += 1;
            let is_last = is_good_load(run, self.policy);
            if *count <= 2 || is_last {
                // An old fault that the agent found raises no alert. If it was mended later, it lasted until then.
                let history = run.history && Some(run.finished) > self.last_good_load;
                kept.push(RunSummary { history, ..run.clone() });
            }
            if is_last {
                break;
            }
        }
        kept.reverse();
        (self.deciding, self.taken) = (kept, ended);
        self.runs.get(ended)
    }

    /// Judges the first and the last moment of a span in which no run ends.
    fn step(&mut self, span: Range<Time>) {
        let is_clean = self.deciding.iter().all(|run| run.is_success(self.policy.max_failed_ratio));
        // No deadline comes sooner than a grace after a good run, and deadlines take long to work out.
        let is_in_grace = self.deciding.last().is_some_and(|run| span.end <= run.finished + self.policy.grace);
        if is_clean && is_in_grace && self.open.is_none() {
            return;
        }
        self.health.judge_runs(self.policy, &self.deciding, span.start);
        for now in [span.start, span.end] {
            let conditions = self.health.conditions(self.policy, &Observations::default(), now);
            let first = conditions.iter().find(|condition| condition.severity == Severity::Critical);
            let first_bad_run = |since: Time| {
                let mut runs = self.deciding.iter();
                runs.find(|run| run.finished >= since && !run.is_success(self.policy.max_failed_ratio)).cloned()
            };
            match (first, self.open.take()) {
                (Some(&Condition { alert, since, .. }), None) => {
                    let start = since.max(span.start);
                    self.open = Some(Incident { alert, start, end: None, first_bad_run: first_bad_run(since) });
                }
                (Some(_), Some(open)) => {
                    let first_bad_run = open.first_bad_run.or_else(|| first_bad_run(open.start));
                    self.open = Some(Incident { first_bad_run, ..open });
                }
                (None, Some(open)) => {
                    let end = self.health.expiry(self.policy).map_or(now, |expiry| expiry.clamp(span.start, now));
                    self.ended.push(Incident { end: Some(end), ..open });
                }
                (None, None) => {}
            }
        }
    }
}
