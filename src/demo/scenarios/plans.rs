//! What happens in the runs of each scenario. The sick ones were healthy until a few hours before the demo began.

use std::ops::Range;

use chrono::Timelike;

use super::{Plan, RunContext};
use crate::base::time::{DAY, HOUR, Zone};
use crate::demo::writer::{Failure, Results};

/// Each run has this many row numbers to itself. The last of them are for the rows that fail.
const ROWS_PER_RUN: u64 = 2000;

impl RunContext {
    /// About `usual` rows of this run's own: more by day, fewer by night.
    fn rows(&mut self, usual: u64) -> Range<u64> {
        let usual = if self.is_night() { usual / 2 } else { usual };
        let first = first_row(self.number);
        first..first + self.rng.u64(usual * 3 / 4..=usual * 5 / 4)
    }

    fn all_load(&mut self, usual: u64) -> Results<'static> {
        Results::default().succeed(self.rows(usual))
    }

    /// Never true of a live run, so that the demo looks the same at any hour.
    fn is_night(&self) -> bool {
        !self.age.is_zero() && !(6..21).contains(&Zone::Local.wall(self.start).hour())
    }
}

fn first_row(run: u64) -> u64 {
    run % 4000 * ROWS_PER_RUN + 100
}

pub fn steady(context: &mut RunContext) -> Plan {
    Plan::Load(context.all_load(30))
}

pub fn large(context: &mut RunContext) -> Plan {
    Plan::Load(context.all_load(900))
}

/// Under fixed names only the last run leaves a trace, so the earlier ones are not written.
pub fn overwritten(context: &mut RunContext) -> Plan {
    if context.age < 2 * HOUR { steady(context) } else { Plan::Nothing }
}

pub fn stalled(context: &mut RunContext) -> Plan {
    if context.age > 7 * HOUR { steady(context) } else { Plan::Nothing }
}

pub fn locked_out(context: &mut RunContext) -> Plan {
    if context.age > 4 * HOUR { steady(context) } else { Plan::LockedOut }
}

pub fn once_killed(context: &mut RunContext) -> Plan {
    if (3 * DAY..3 * DAY + 3 * HOUR).contains(&context.age) {
        Plan::Killed(context.all_load(1200))
    } else {
        steady(context)
    }
}

/// Now and then a row is locked, and the next run loads it.
pub fn contacts(context: &mut RunContext) -> Plan {
    const LOCKS_EVERY: u64 = 61;
    let locked = |run| first_row(run) + ROWS_PER_RUN - 1..first_row(run) + ROWS_PER_RUN;
    Plan::Load(match context.number % LOCKS_EVERY {
        0 if context.age > 2 * DAY => context.all_load(50).fail(locked(context.number), Failure::LOCKED),
        1 => context.all_load(25).succeed(locked(context.number - 1)),
        _ if context.is_night() && context.rng.bool() => Results::default(),
        _ => context.all_load(25),
    })
}

/// The same rows fail in every run, since nobody has fixed them at the source. Now and then one more joins them.
pub fn leads(context: &mut RunContext) -> Plan {
    let results = context.all_load(50);
    if context.age > 6 * HOUR {
        return Plan::Load(results);
    }
    let newly_bad = if context.age.is_zero() { context.rng.u64(0..3) } else { 0 };
    Plan::Load(
        results
            .fail(0..9, Failure::BAD_PICKLIST)
            .fail(10..14 + newly_bad, Failure::BAD_EMAIL)
            .fail(20..23, Failure::RULE)
            .fail(30..31, Failure::LOCKED),
    )
}

/// Too few to page anyone.
pub fn a_few_rejected(context: &mut RunContext) -> Plan {
    let rejected = context.rng.u64(0..3);
    Plan::Load(context.all_load(400).fail(0..rejected, Failure::MISSING_NAME))
}
