//! Finds changed blobs at a cost that does not grow with history.
//!
//! The service lists only by name, and run folders are named at random. So after the first full listing, each poll
//! takes just the next page of a listing that goes round and round, and adds the few folders where something new is
//! likely: today's diagnostic logs, and the session logs that those have named.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use super::{Container, key};
use crate::source::{Entry, Finder, Finding};
use crate::time::{HOUR, MINUTE, Time};

/// How many of the folders that activities have named are listed in one poll.
const MAX_EXPECTED: usize = 32;

pub struct BlobFinder {
    container: Arc<Container>,
    /// When the last poll was, if there has been a whole listing since the start.
    polled: Option<Time>,
    next_page: Option<String>,
    round: u32,
    /// What stands before `y=` in the paths of diagnostic logs: one for each factory.
    factories: BTreeSet<String>,
    /// Folders that should appear, and until when to look for them.
    expected: Vec<(String, Time)>,
    /// When the last poll failed, and how.
    failure: Option<(Time, crate::source::Outage, String)>,
}

impl BlobFinder {
    pub(super) fn new(container: Arc<Container>) -> Self {
        let (polled, next_page, round, factories, expected, failure) = Default::default();
        BlobFinder { container, polled, next_page, round, factories, expected, failure }
    }

    fn note(&mut self, entries: Vec<Entry>, reports_all: bool, found: &mut dyn FnMut(Finding)) {
        for entry in entries {
            if let Some(at) = entry.path.find("y=").filter(|_| crate::format::activity::is_diagnostic_log(&entry.path))
            {
                self.factories.insert(entry.path[..at].into());
            }
            self.expected.retain(|(folder, _)| !entry.path.starts_with(folder));
            let before = self.container.listed().insert(key(&entry.path), (entry.stat, self.round));
            if reports_all || before.is_none_or(|(stat, _)| stat != entry.stat) {
                found(Finding::File(entry));
            }
        }
    }

    /// Lists the next page, and says whether that has ended a round.
    fn turn_page(&mut self, found: &mut dyn FnMut(Finding)) -> io::Result<bool> {
        let (entries, next_page) = self.container.client.list("", self.next_page.clone())?;
        self.note(entries, self.polled.is_none(), found);
        self.next_page = next_page;
        if self.next_page.is_none() {
            self.container.listed().retain(|_, (_, round)| *round == self.round);
            self.round = self.round.wrapping_add(1);
        }
        Ok(self.next_page.is_none())
    }

    fn poll(&mut self, now: Time, found: &mut dyn FnMut(Finding)) -> io::Result<()> {
        if self.polled.is_none() {
            while !self.turn_page(found)? {}
            return Ok(());
        }
        let is_first_page = self.next_page.is_none();
        self.expected.retain(|(_, until)| *until > now);
        if self.turn_page(found)? && is_first_page {
            return Ok(());
        }
        // The blob of an hour can still grow during the next.
        let days: BTreeSet<_> =
            [now, now - 3 * HOUR].map(|time| time.utc().format("y=%Y/m=%m/d=%d/").to_string()).into();
        let mut folders: Vec<_> =
            self.factories.iter().flat_map(|factory| days.iter().map(move |day| format!("{factory}{day}"))).collect();
        folders.extend(self.expected.iter().take(MAX_EXPECTED).map(|(folder, _)| folder.clone()));
        for folder in folders {
            let (entries, _) = self.container.client.list(&folder, None)?;
            self.note(entries, false, found);
        }
        Ok(())
    }
}

impl Finder for BlobFinder {
    fn sweep(&mut self, now: Time, _: &[String], found: &mut dyn FnMut(Finding)) -> io::Result<()> {
        let is_due = |last: Time| now.distance(last) >= self.container.client.location.poll;
        match &self.failure {
            Some((when, outage, text)) if !is_due(*when) => return Err(outage.because(text.clone())),
            None if self.polled.is_some_and(|polled| !is_due(polled)) => return Ok(()),
            _ => {}
        }
        let result = self.poll(now, found);
        self.failure = result.as_ref().err().map(|error| (now, crate::source::Outage::of(error), error.to_string()));
        match result {
            Ok(()) => self.polled = Some(now),
            Err(_) => self.forget(),
        }
        result
    }

    fn forget(&mut self) {
        (self.polled, self.next_page) = (None, None);
    }

    fn expect(&mut self, folder: &str, now: Time) {
        let location = &self.container.client.location;
        let own = folder.strip_prefix(&format!("{}/{}", location.container, location.prefix));
        self.expected.extend(own.map(|own| (format!("{}/", own.trim_end_matches('/')), now + 10 * MINUTE)));
    }

    fn requests(&self) -> Vec<(&'static str, u64)> {
        self.container.client.requests()
    }
}
