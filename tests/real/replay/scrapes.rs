//! Plays a host's stories through [`Health`] minute by minute, as its agent would, and keeps the scrapes that matter.
//!
//! Ninety days of scrapes would take the rules half an hour. So each change of state is kept with the minutes after it,
//! for longer than the `for` of any rule that it can start, and the rest of a steady stretch is left out.

use loadwatch::base::time::{DAY, MINUTE, Time};
use loadwatch::health::{Alert, ChainMember, Condition, Health, Mute, Observations, Side, WINDOW, follow_chains};
use loadwatch::metrics::catalogue::{agent, health, runs};
use loadwatch::metrics::{Sample, Samples};
use loadwatch::run::RunSummary;
use loadwatch::schedule::Spans;

use super::world::{DAYS, Host, Run, START, Story};

pub struct Scrape {
    pub time: Time,
    /// Empty while the agent is down.
    pub samples: Vec<Sample>,
    /// What the status page shows first, once that has been the same for long enough that the alerts must agree.
    pub settled: Option<Option<Alert>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Down,
    CatchingUp,
    Watching,
}

/// Whatever can start or end an alert.
type State = (Phase, Vec<(Alert, Option<Side>, Option<Mute>)>);

struct Sync<'a> {
    story: &'a Story,
    health: Health,
    pauses: Spans,
    finished: Vec<RunSummary>,
    open: Vec<&'a Run>,
    /// The next is the last.
    unseen: Vec<&'a Run>,
}

/// The scrapes of one sync that are kept.
#[derive(Default)]
struct Recording {
    scrapes: Vec<Scrape>,
    state: Option<State>,
    steady_for: u32,
}

/// Each story's scrapes.
pub fn play(host: &Host) -> Vec<Vec<Scrape>> {
    let mut syncs: Vec<_> = host.stories.iter().map(Sync::new).collect();
    let mut recordings: Vec<_> = syncs.iter().map(|_| Recording::default()).collect();
    let (downtimes, mut phase) = (Spans::from_iter(host.downtimes.iter().cloned()), Phase::Down);
    for minute in 0..DAYS * 1440 {
        let now = START + minute * MINUTE;
        // In most minutes nothing can change but an entry of the digest, and one in ten is enough for that.
        let is_quiet = || syncs.iter().all(|sync| sync.is_quiet(now)) && recordings.iter().all(Recording::is_at_rest);
        if minute % 10 != 0 && downtimes.at(now).is_none() && is_quiet() {
            continue;
        }
        phase = match phase {
            _ if downtimes.at(now).is_some() => Phase::Down,
            Phase::Down => {
                syncs.iter_mut().for_each(Sync::restart);
                Phase::CatchingUp
            }
            Phase::CatchingUp | Phase::Watching => {
                syncs.iter_mut().for_each(|sync| sync.look(now, phase == Phase::CatchingUp || minute % 360 == 0));
                Phase::Watching
            }
        };
        let mut members: Vec<_> = syncs.iter().enumerate().map(|(link, sync)| sync.judge(link, phase, now)).collect();
        follow_chains(&mut members, now);
        recordings.iter_mut().zip(&members).for_each(|(recording, member)| recording.add(member, phase, now));
    }
    recordings.into_iter().map(|recording| recording.scrapes).collect()
}

impl<'a> Sync<'a> {
    fn new(story: &'a Story) -> Self {
        let unseen = story.runs().into_iter().rev().collect();
        let pauses = story.policy.time_off(&Spans::default()).pauses(START..START + DAYS * DAY);
        Sync { story, health: Health::default(), pauses, finished: Vec::new(), open: Vec::new(), unseen }
    }

    fn restart(&mut self) {
        self.health = serde_json::from_str(&serde_json::to_string(&self.health).unwrap()).unwrap();
    }

    fn is_quiet(&self, now: Time) -> bool {
        self.open.is_empty()
            && self.unseen.last().is_none_or(|run| now < run.open.start)
            && self.health.deadline().is_none_or(|deadline| now <= deadline)
            && self.pauses.at(now).is_none()
    }

    fn look(&mut self, now: Time, mut must_update: bool) {
        while let Some(run) = self.unseen.pop_if(|run| run.open.start <= now) {
            self.open.push(run);
        }
        for run in self.open.extract_if(.., |run| run.open.end <= now) {
            let place = self.finished.iter().rposition(|other| other.finished <= run.summary.finished);
            self.finished.insert(place.map_or(0, |before| before + 1), run.summary.clone());
            must_update = true;
        }
        self.health.circumstances.open_since = self.open.first().map(|run| run.open.start);
        if must_update {
            let window = &self.finished[self.finished.len().saturating_sub(WINDOW)..];
            self.health.update(&self.story.policy, START, window, now);
        }
    }

    fn judge(&self, link: usize, phase: Phase, now: Time) -> ChainMember<'_> {
        let Sync { story: Story { name, policy, .. }, health, .. } = self;
        let blind_since = (phase != Phase::Watching).then_some(START);
        let observed = Observations { pause: self.pauses.at(now), blind_since, ..Default::default() };
        let conditions = health.conditions(policy, &observed, now);
        ChainMember { name, parents: link.checked_sub(1).into_iter().collect(), policy, health, observed, conditions }
    }
}

impl Recording {
    /// The last change has been recorded in full, and nothing is muted.
    fn is_at_rest(&self) -> bool {
        let is_plain = |(alert, _, muted): &(Alert, _, Option<Mute>)| *alert != Alert::SyncPaused && muted.is_none();
        self.steady_for > 11
            && self.state.as_ref().is_some_and(|(phase, all)| *phase == Phase::Watching && all.iter().all(is_plain))
    }

    fn add(&mut self, ChainMember { name, conditions, .. }: &ChainMember, phase: Phase, now: Time) {
        let state = (phase, conditions.iter().map(|one| (one.alert, one.side, one.muted)).collect());
        self.steady_for = if self.state.as_ref() == Some(&state) { self.steady_for + 1 } else { 0 };
        self.state = Some(state);
        let has = |alert| conditions.iter().any(|one| one.alert == alert);
        let longest_for = match phase {
            Phase::Down => 5,
            _ if has(Alert::NoRowsFlowing) => 10,
            _ => 2,
        };
        if self.steady_for <= longest_for + 1 {
            // What is muted, or has been mended in a pause, may or may not be firing.
            let is_plain = !has(Alert::SyncPaused) && conditions.iter().all(|one| one.muted.is_none());
            let is_settled = phase == Phase::Watching && self.steady_for > longest_for && is_plain;
            let settled = is_settled.then(|| conditions.first().map(|one| one.alert));
            self.scrapes.push(Scrape { time: now, samples: samples(name, conditions, phase), settled });
        }
    }
}

fn samples(name: &str, conditions: &[Condition], phase: Phase) -> Vec<Sample> {
    if phase == Phase::Down {
        return Vec::new();
    }
    let mut own = Samples::default();
    own.with(&agent::BUILD_INFO, ["1".into()], 1.0);
    let mut sync = Samples::of_sync(name);
    sync.with(&runs::SYNC_INFO, ["".into(), "data-loader".into(), "configured".into(), "".into()], 1.0);
    sync.set(&runs::SOURCE_UP, 1.0);
    sync.set(&runs::CATCHING_UP, f64::from(phase == Phase::CatchingUp));
    for one in conditions {
        let (upstream, muted) = (one.upstream.clone().unwrap_or_default(), one.muted.map_or("", Mute::name));
        let (name, severity) = (one.alert.condition_name(), one.severity.name());
        let side = one.side.map_or("", Side::name);
        let labels = [name.into(), severity.into(), "".into(), "".into(), upstream.into(), muted.into(), side.into()];
        sync.with(&health::CONDITION_SINCE, labels, one.since.seconds());
    }
    own.list.into_iter().chain(sync.list).collect()
}
