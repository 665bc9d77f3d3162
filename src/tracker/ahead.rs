//! In a first catch-up, reads the next step's files while the last step is being judged and stored.

use foldhash::HashMap;

use super::Tracker;
use super::aside::Heard;
use super::catch_up::Steps;
use super::look::Looker;
use crate::format::activity::Activities;
use crate::run::Part;
use crate::source::Entry;

/// A larger result file would hold back the news of the step before it, and is shared among the cores anyway.
const SMALL: u64 = 1 << 20;

/// What has been read from files' starts, by their paths. A file that could not be read is left for its own step.
#[derive(Default)]
pub struct Ahead {
    pub parts: HashMap<String, Box<Part>>,
    pub logs: HashMap<String, Activities<Heard>>,
}

impl Ahead {
    pub fn read(looker: &Looker, entries: &[Entry]) -> Self {
        let (logs, mut others): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| looker.is_log(entry));
        others.retain(|entry| entry.stat.size <= SMALL);
        let log = |entry: &&Entry| Some((entry.path.clone(), looker.activities(entry, 0).ok()??));
        let logs = looker.read_all(&logs, |entry| entry.stat.size, log).into_iter().flatten().collect();
        let parts = looker.examine_all(&others).into_iter().flatten().filter(|part| part.reading.problem().is_none());
        Ahead { parts: parts.map(|part| (part.path.clone(), Box::new(part))).collect(), logs }
    }

    pub fn has(&self, entry: &Entry) -> bool {
        self.parts.contains_key(&entry.path) || self.logs.contains_key(&entry.path)
    }

    /// Drops what a step has had no use for, and takes in more.
    pub fn move_on(&mut self, step: &[Entry], more: Ahead) {
        for entry in step {
            self.logs.remove(&entry.path);
            self.parts.remove(&entry.path);
        }
        self.logs.extend(more.logs);
        self.parts.extend(more.parts);
    }
}

impl Tracker {
    /// The files of the step after this one, if they are likely to be new and have not been read yet.
    pub(super) fn worth_reading_ahead(&self, steps: &Steps, ahead: &Ahead) -> Vec<Entry> {
        let mut next = if self.desk.caught_up { Vec::new() } else { steps.peek() };
        next.retain(|entry| !ahead.has(entry));
        let is_new = |entry: &Entry| matches!(self.ledger.read(|tables| tables.file(self.id, &entry.path)), Ok(None));
        if next.first().is_some_and(is_new) { next } else { Vec::new() }
    }
}
