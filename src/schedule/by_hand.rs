//! Tells the runs that a scheduler has started from those that a person has, by their times alone, so that learning can leave
//! out the latter.

use std::time::Duration;

use super::rhythm::DAILY;
use super::week::{SLOTS_A_DAY, slot};
use crate::base::time::{DAY, Time, Zone};

/// Runs that are up to so many slots apart come at the same hour. It takes in a clock change.
const NEAR: usize = 5;
/// A day's only run is the scheduler's if it ends up to so many slots before the usual hour, or so many after it.
const EARLY: usize = 12;
const LATE: usize = 32;

/// Leaves out the runs at hours that are used on under half as many days as the most usual one. It gives nothing unless
/// that hour is used on four of five days with runs, as a scheduler's is, and most runs are kept.
pub fn at_usual_hours(times: &[Time], zone: Zone) -> Option<Vec<Time>> {
    let slots: Vec<_> = times.iter().map(|time| slot(*time, zone) % SLOTS_A_DAY).collect();
    // For each slot of the day: on how many days a run came near it, and when one last did.
    let mut days = [(0, None); SLOTS_A_DAY];
    for (&time, slot) in times.iter().zip(&slots) {
        for near in slot + SLOTS_A_DAY - NEAR..=slot + SLOTS_A_DAY + NEAR {
            let (count, last) = &mut days[near % SLOTS_A_DAY];
            if last.is_none_or(|last| time.since(last) > DAY / 2) {
                (*count, *last) = (*count + 1, Some(time));
            }
        }
    }
    let (best, &(most, _)) = days.iter().enumerate().max_by_key(|(_, (count, _))| *count)?;
    let runs = || times.iter().copied().zip(slots.iter().copied());
    let usual: Vec<_> = runs().filter(|(_, slot)| 2 * days[*slot].0 >= most).map(|(time, _)| time).collect();
    let is_kept = |&(time, slot): &(Time, usize)| {
        let next = usual.partition_point(|other| *other < time - DAY / 2);
        let is_alone = usual.get(next).is_none_or(|other| *other > time + DAY / 2);
        2 * days[slot].0 >= most || is_alone && (slot + SLOTS_A_DAY + EARLY - best) % SLOTS_A_DAY <= EARLY + LATE
    };
    let kept: Vec<_> = runs().filter(is_kept).map(|(time, _)| time).collect();
    let is_scheduled = 5 * most >= 4 * first_of_each(DAILY, times).len() && 2 * kept.len() > times.len();
    is_scheduled.then_some(kept)
}

/// The first run of each day, if two of three gaps between runs are a day or more.
pub fn daily_turns(times: &[Time]) -> Option<Vec<Time>> {
    let long_gaps = times.windows(2).filter(|pair| pair[1].since(pair[0]) > DAILY).count();
    (3 * long_gaps >= 2 * (times.len() - 1)).then(|| first_of_each(DAY / 2, times))
}

/// Leaves out the runs that come within `span` of one that is kept.
fn first_of_each(span: Duration, times: &[Time]) -> Vec<Time> {
    let mut firsts = times.to_vec();
    firsts.dedup_by(|later, first| later.since(*first) < span);
    firsts
}
