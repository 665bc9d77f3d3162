//! A scenario is one sync of the demo: its settings, its loader's schedule, and what happens in each of its runs.

mod plans;
mod syncs;

use std::fmt::Write;
use std::time::Duration;

pub(super) use self::syncs::ALL;
use super::folder::RESULTS;
use super::writer::{Job, Results};
use crate::base::time::Time;

#[derive(Debug)]
pub(super) struct Scenario {
    pub name: &'static str,
    /// A comment above its table in the configuration.
    about: &'static str,
    /// The rest of that table.
    settings: &'static [&'static str],
    pub folder: &'static str,
    pub tool: Tool,
    pub job: fn(Job) -> Job,
    /// It starts `offset` after each multiple of `every`, counted from midnight UTC.
    pub every: Duration,
    offset: Duration,
    /// How long its slowest runs take.
    pub lasting: Duration,
    /// A quicker schedule for while the demo runs, so that there is something to watch.
    pub live: Option<LiveSchedule>,
    pub plan: fn(&mut RunContext) -> Plan,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LiveSchedule {
    pub every: Duration,
    pub lasting: Duration,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Tool {
    DataLoader,
    /// With the name of the copy activity.
    DataFactory(&'static str),
    /// With the name of the file that lists the downloads.
    DataStage(&'static str),
    /// `sf data bulk results`.
    BulkCli,
    /// With the object, which is in the file's name.
    Sfdmu(&'static str),
}

/// The circumstances of one run.
pub(super) struct RunContext {
    pub start: Time,
    /// How long before the demo began it starts: zero for a live run.
    pub age: Duration,
    pub number: u64,
    pub rng: fastrand::Rng,
}

/// What happens in one run.
pub(super) enum Plan {
    /// The loader is not started.
    Nothing,
    /// Data Loader cannot log in, and so dies before it opens its files.
    LockedOut,
    /// Data Loader is killed after these rows.
    Killed(Results<'static>),
    Load(Results<'static>),
}

impl Scenario {
    /// The first start after `time` on the scenario's own schedule.
    pub fn due_after(&self, time: Time) -> Time {
        let since_due = (time - self.offset).0.rem_euclid(self.every.as_millis() as i64);
        Time(time.0 - since_due) + self.every
    }
}

/// The text of the demo's `loadwatch.toml`.
pub(super) fn configuration() -> String {
    let mut text = String::from(
        "# Written by `loadwatch demo`. The agent reloads it when it changes, so try your own settings.\n\n\
         [archive]\nafter = \"10m\"\nkeep = \"15d\"\n",
    );
    for Scenario { name, about, folder, settings, .. } in ALL {
        let settings = settings.join("\n");
        write!(text, "\n# {about}\n[[sync]]\nname = \"{name}\"\ndir = \"{RESULTS}/{folder}\"\n{settings}\n")
            .expect("writing to a string cannot fail");
    }
    text
}
