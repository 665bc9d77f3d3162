//! Chains of syncs (`depends_on`): which faults are explained by an incident upstream, and which jobs must run again.
//! The status registry applies it to the conditions of all syncs at once.
//!
//! A fault that begins during an incident upstream is muted until a `grace` after its end, so that a chain sends one
//! notification.

use std::time::Duration;

use super::{Condition, Health, Mute, Observations, Policy, Severity};
use crate::base::time::{DAY, MINUTE, Time};
use crate::cause::Reason;

/// `exec --guard` looks for itself, so its refusal may be known this long before the fault upstream that caused it.
const REFUSAL_LEAD: Duration = MINUTE;

/// One sync of the graph.
pub struct ChainMember<'a> {
    pub name: &'a str,
    /// The places, in the same list, of the syncs that it depends on. They form no cycle.
    pub parents: Vec<usize>,
    pub policy: &'a Policy,
    pub health: &'a Health,
    pub observed: Observations,
    pub conditions: Vec<Condition>,
}

/// An incident as the syncs downstream of it see it.
#[derive(Clone, Copy)]
struct ChainIncident {
    root: usize,
    start: Time,
    end: Option<Time>,
    /// It began in a pause of its root, so nobody has been notified of it.
    is_silent: bool,
    /// Its root is paused, so nobody is being reminded of it.
    is_paused: bool,
}

impl ChainIncident {
    /// Whether a sync has loaded well in spite of it, so that a fault of its own must not wait for the root. The effects
    /// of an incident may take a day to show, but nobody is at work on a root that is paused.
    fn is_outlived(&self, last_success: Option<Time>) -> bool {
        last_success > Some(if self.is_paused { self.start } else { self.start + DAY })
    }

    fn explains(&self, since: Time, grace: Duration, now: Time) -> bool {
        self.start <= since && self.end.is_none_or(|end| since <= end && now <= end + grace)
    }
}

/// Gives each fault its `upstream`, and mutes it.
pub fn follow_chains(members: &mut [ChainMember], now: Time) {
    if members.iter().all(|member| member.parents.is_empty()) {
        return;
    }
    // What each sync passes on: an incident, and since when the verdict of one at or above it has been awaited.
    let mut passed: Vec<(Option<ChainIncident>, Option<Time>)> = vec![(None, None); members.len()];
    for place in running_order(members) {
        let (grace, parents) = (members[place].policy.grace, &members[place].parents);
        let mut incidents: Vec<_> = parents.iter().filter_map(|parent| passed[*parent].0).collect();
        let last_success = members[place].health.last_success;
        incidents.iter_mut().for_each(|one| one.is_silent |= one.is_outlived(last_success));
        incidents.sort_by_key(|incident| (incident.is_silent, incident.start));
        let awaited = parents.iter().filter_map(|parent| passed[*parent].1).min();
        let cause = |since| incidents.iter().find(|incident| incident.explains(since, grace, now));

        let was_refused = matches!(members[place].health.faults.last_breakdown, Some((_, Reason::Upstream)));
        let mut conditions = std::mem::take(&mut members[place].conditions);
        for condition in conditions.iter_mut().filter(|condition| condition.alert.follows_upstream()) {
            let cause = cause(condition.since);
            condition.upstream = cause.map(|incident| members[incident.root].name.into());
            let is_awaited = awaited.is_some_and(|start| start <= condition.since && now <= condition.since + grace);
            let is_early = was_refused && cause.is_none() && now <= condition.since + REFUSAL_LEAD;
            if cause.is_some_and(|incident| !incident.is_silent) {
                condition.muted.get_or_insert(Mute::Upstream);
            } else if is_awaited || is_early || awaited == Some(CATCHING_UP) {
                condition.muted.get_or_insert(Mute::Unsure);
            }
        }
        let member = &mut members[place];
        member.conditions = conditions;
        let own = member.incident(place, now).map(|own| match cause(own.start) {
            Some(cause) if !cause.is_silent => {
                ChainIncident { root: cause.root, is_silent: false, is_paused: cause.is_paused, ..own }
            }
            _ => own,
        });
        // A sync that has had no good run since an incident above it began hands that incident down.
        let inherited = incidents.iter().copied().find(|incident| member.health.last_success < Some(incident.start));
        let incident =
            own.filter(|own| own.end.is_none()).or(inherited.filter(|one| one.end.is_none())).or(own).or(inherited);
        passed[place] = (incident, member.awaited_since().into_iter().chain(awaited).min());
    }
}

/// Takes the place of an open run's start while a sync is catching up, since any of its runs may be uncounted.
const CATCHING_UP: Time = Time(i64::MIN);

impl ChainMember<'_> {
    /// Its incident: the one that it has now, or else its last.
    fn incident(&self, place: usize, now: Time) -> Option<ChainIncident> {
        let critical = self.conditions.iter().filter(|condition| condition.severity == Severity::Critical);
        let last = self.health.last_incident.as_ref();
        let Some(since) = critical.map(|condition| condition.since).min() else {
            return Some(ChainIncident {
                root: place,
                start: last?.start,
                end: Some(last?.end?.min(now)),
                is_silent: false,
                is_paused: false,
            });
        };
        let is_silent = self.observed.pause.as_ref().is_some_and(|pause| pause.start <= since);
        // One fault may have given way to another since the incident began.
        let start = last.filter(|last| last.end.is_none()).map_or(since, |last| last.start.min(since));
        Some(ChainIncident { root: place, start, end: None, is_silent, is_paused: self.observed.pause.is_some() })
    }

    /// When the run began whose verdict could still start an incident. Empty files take minutes to be judged, so the
    /// next job's failure may be known first.
    fn awaited_since(&self) -> Option<Time> {
        let is_catching_up = self.observed.blind_since.is_some() && self.observed.source_down_since.is_none();
        if is_catching_up { Some(CATCHING_UP) } else { self.health.circumstances.open_since }
    }
}

/// The jobs to run again after an incident of `root`: it and all that depend on it, each after those that it needs.
pub fn run_again<'a>(members: &[ChainMember<'a>], order: &[usize], root: usize) -> Vec<&'a str> {
    let mut is_listed = vec![false; members.len()];
    let mut names = Vec::new();
    for &place in order {
        if place == root || members[place].parents.iter().any(|parent| is_listed[*parent]) {
            is_listed[place] = true;
            names.push(members[place].name);
        }
    }
    names
}

/// The places of all syncs, each after those that it depends on.
pub fn running_order(members: &[ChainMember]) -> Vec<usize> {
    fn visit(members: &[ChainMember], place: usize, is_seen: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut is_seen[place], true) {
            members[place].parents.iter().for_each(|parent| visit(members, *parent, is_seen, order));
            order.push(place);
        }
    }
    let (mut is_seen, mut order) = (vec![false; members.len()], Vec::new());
    (0..members.len()).for_each(|place| visit(members, place, &mut is_seen, &mut order));
    order
}
