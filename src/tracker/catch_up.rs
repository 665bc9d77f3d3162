//! Takes a large backlog in steps, the newest files first, so that memory stays small and the last-run gauges are
//! right early. The files of one run stay together.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::format::{Identity, Reader, Stamp, activity};
use crate::source::Entry;
use crate::time::Time;

/// How many files make a step.
const STEP: usize = 1000;

/// Later than any file.
const ACTIVITIES: Time = Time(i64::MAX / 2);

/// Where a file stands in the order: its run's stamp or newest mtime, and a hash of its run's key.
type Place = (Time, u64);

pub struct Steps {
    /// The oldest first.
    entries: Vec<(Place, Entry)>,
}

impl Steps {
    pub fn new(entries: Vec<Entry>, reader: &Reader) -> Self {
        let mut newest: HashMap<u64, Time> = HashMap::default();
        let mut place = |entry: &Entry| match reader.likeliest(&entry.path).ok() {
            Some(crate::format::Claim { identity: Identity::Stamped { stamp, .. }, .. }) => (Time(stamp.0), 0),
            // What Data Factory says of its runs comes first, so that each is counted once with its true outcome.
            None => (ACTIVITIES + entry.stat.time().since(Time(0)), 0),
            Some(claim) => {
                let key = xxh3_64(claim.identity.key().as_bytes());
                let time = newest.entry(key).or_default();
                *time = entry.stat.time().max(*time);
                (Time::default(), key)
            }
        };
        let mut entries: Vec<_> = entries.into_iter().map(|entry| (place(&entry), entry)).collect();
        entries.iter_mut().for_each(|((time, key), _)| *time = newest.get(key).copied().unwrap_or(*time));
        // A file that was found twice keeps its later stat.
        entries.sort_unstable_by(|(place, entry), (other_place, other)| {
            (place, &entry.path, other.stat.modified).cmp(&(other_place, &other.path, entry.stat.modified))
        });
        entries.dedup_by(|(_, entry), (_, other)| entry.path == other.path);
        Steps { entries }
    }

    pub fn next_step(&mut self) -> Vec<Entry> {
        let mut bytes = 0;
        let has_room = |((time, _), entry): &&(Place, Entry)| {
            let before = bytes;
            bytes += if *time >= ACTIVITIES { entry.stat.size } else { 0 };
            before < activity::SLICE
        };
        let first = self.entries.iter().rev().take(STEP).take_while(has_room).last().map(|(place, _)| *place);
        let cut = self.entries.partition_point(|(place, _)| Some(*place) < first);
        self.entries.drain(cut..).map(|(_, entry)| entry).collect()
    }

    /// Makes logs that have been read only in part the next step.
    pub fn put_back(&mut self, entries: Vec<Entry>) {
        self.entries.extend(entries.into_iter().map(|entry| ((Time(i64::MAX / 4 * 3), 0), entry)));
    }

    /// While steps are left: the latest stamp whose partner may be in one of them.
    pub fn horizon(&self) -> Option<Stamp> {
        self.entries.last().map(|((time, _), _)| Stamp(time.0).farthest_partner())
    }

    pub fn rest(self) -> impl Iterator<Item = Entry> {
        self.entries.into_iter().map(|(_, entry)| entry)
    }
}
