use super::*;

/// Syncs named by their places, each with the places of those that it depends on. All loaded at the start.
struct Chain(Vec<(Sync, Vec<usize>, Observations)>);

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

impl Chain {
    fn new(parents: &[&[usize]]) -> Chain {
        let member = |parents: &&[usize]| {
            let mut sync = Sync::new(Schedule::Every(DAY));
            sync.load(day(0));
            (sync, parents.to_vec(), Observations::default())
        };
        Chain(parents.iter().map(member).collect())
    }

    fn die(&mut self, place: usize, minute: u32) {
        self.0[place].0.run(at(minute), Fatal, 0, 0);
    }

    fn members(&self, now: Time) -> Vec<ChainMember<'_>> {
        let members = self.0.iter().zip(NAMES).map(|((Sync { policy, health, .. }, parents, observed), name)| {
            let conditions = health.conditions(policy, observed, now);
            ChainMember { name, parents: parents.clone(), policy, health, observed: observed.clone(), conditions }
        });
        let mut members: Vec<_> = members.collect();
        follow_chains(&mut members, now);
        members
    }

    /// For each sync: `-` if it is well, and else its upstream or `!` for none, and why it is muted.
    fn state(&self, minute: u32) -> String {
        let describe =
            |member: &ChainMember| match member.conditions.iter().find(|one| one.severity == Severity::Critical) {
                Some(one) => [one.upstream.as_deref().unwrap_or("!"), one.muted.map_or("", Mute::name)].join(":"),
                None => "-".into(),
            };
        self.members(at(minute)).iter().map(describe).collect::<Vec<_>>().join(" ")
    }
}

fn at(minute: u32) -> Time {
    day(0) + HOUR + minute * MINUTE
}

#[test]
fn later_faults_name_the_root_until_a_grace_after_it_is_well() {
    let mut chain = Chain::new(&[&[], &[0], &[1], &[2]]);
    (0..4).for_each(|place| chain.die(place, place as u32));
    assert_eq!(chain.state(5), "!: a:upstream a:upstream a:upstream");
    chain.0[0].0.load(at(20));
    assert_eq!(chain.state(30), "- a:upstream a:upstream a:upstream");
    assert_eq!(chain.state(31), "- !: b:upstream b:upstream");
}

#[test]
fn a_fault_from_before_or_after_the_incident_is_the_syncs_own() {
    let mut chain = Chain::new(&[&[], &[0], &[0]]);
    chain.die(1, 0);
    chain.die(0, 1);
    chain.0[0].0.load(at(2));
    chain.die(2, 3);
    assert_eq!(chain.state(4), "- !: !:");
}

#[test]
fn an_incident_passes_through_a_sync_only_until_that_has_a_good_run() {
    let mut chain = Chain::new(&[&[], &[0], &[1]]);
    chain.die(0, 0);
    chain.die(2, 2);
    assert_eq!(chain.state(3), "!: - a:upstream");
    chain.0[1].0.load(at(1));
    assert_eq!(chain.state(3), "!: - !:");
}

#[test]
fn a_scheduler_that_stops_is_one_stall_and_a_late_run_ends_it() {
    let mut chain = Chain::new(&[&[], &[0]]);
    assert_eq!(chain.state(1500), "!: a:upstream");
    chain.0[0].0.load(at(1500));
    assert_eq!([1510, 1511].map(|minute| chain.state(minute)), ["- a:upstream", "- !:"]);
}

#[test]
fn a_root_whose_deadline_is_later_moved_still_explains_the_stall_after_it() {
    let mut chain = Chain::new(&[&[], &[0]]);
    chain.0[0].0.update(at(1450));
    chain.0[0].0.policy.grace += 30 * MINUTE;
    chain.0[0].0.load(at(1500));
    assert_eq!(chain.state(1505), "- a:upstream");
}

#[test]
fn a_fault_waits_for_the_verdict_upstream_but_not_for_ever() {
    let mut chain = Chain::new(&[&[], &[0]]);
    chain.0[0].0.health.circumstances.open_since = Some(at(0));
    chain.die(1, 1);
    assert_eq!([2, 12].map(|minute| chain.state(minute)), ["- !:unsure", "- !:"]);
    chain.0[0].2.blind_since = Some(START);
    assert_eq!(chain.state(12), "- !:unsure");
}

#[test]
fn an_incident_that_began_in_a_pause_has_told_nobody_and_mutes_nothing() {
    let mut chain = Chain::new(&[&[], &[0]]);
    chain.die(0, 1);
    chain.die(1, 2);
    for (paused_from, wanted) in [(0, "!:paused a:"), (3, "!:paused a:upstream")] {
        chain.0[0].2.pause = Some(at(paused_from)..at(60));
        assert_eq!(chain.state(5), wanted);
    }
}

#[test]
fn a_paused_root_does_not_mute_a_sync_that_has_loaded_well_without_it() {
    let mut chain = Chain::new(&[&[], &[0], &[0]]);
    chain.die(0, 0);
    chain.0[1].0.load(at(5));
    [1, 2].into_iter().for_each(|place| chain.die(place, 10));
    assert_eq!(chain.state(15), "!: a:upstream a:upstream");
    chain.0[0].2.pause = Some(at(2)..at(60));
    assert_eq!(chain.state(15), "!:paused a: a:upstream");
}

#[test]
fn a_root_does_not_mute_a_sync_that_has_loaded_well_a_day_into_its_incident() {
    let mut chain = Chain::new(&[&[], &[0], &[0]]);
    chain.die(0, 0);
    chain.0[1].0.load(at(1441));
    chain.0[2].0.load(at(1439));
    [1, 2].into_iter().for_each(|place| chain.die(place, 1500));
    assert_eq!(chain.state(1505), "!: a: a:upstream");
}

#[test]
fn each_job_to_run_again_comes_once_after_all_that_it_needs() {
    let chain = Chain::new(&[&[3, 2], &[], &[1], &[1, 2]]);
    let members = chain.members(at(0));
    let order = running_order(&members);
    assert_eq!(run_again(&members, &order, 1), ["b", "c", "d", "a"]);
    assert_eq!(run_again(&members, &order, 3), ["d", "a"]);
}
