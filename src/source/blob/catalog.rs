//! What the listings of one place in Blob Storage have shown. Listings are numbered, and each blob remembers the one in
//! which it last changed, so any number of finders can each ask what is new to them. The poller fills it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use super::client::Page;
use crate::base::file::{Entry, Stat, split_path};
use crate::evidence::activity::is_diagnostic_log;
use crate::format::{is_guid, stem};

#[derive(Default)]
pub struct Catalog {
    blobs: BTreeMap<Box<str>, KnownBlob>,
    /// The blobs that cannot be addressed, each with the listing that last showed it.
    odd: BTreeMap<String, u64>,
    listing: u64,
    /// The listing in which a blob was last new or changed.
    last_change: u64,
    /// What stands before `y=` in the paths of diagnostic logs: one for each factory.
    pub factories: BTreeSet<String>,
    /// The folders that hold run folders, each with its newest run folder and that one's mtime.
    pub activity_folders: BTreeMap<String, (i64, String)>,
}

struct KnownBlob {
    stat: Stat,
    changed_in: u64,
    seen_in: u64,
}

/// The folder above a folder, and that folder's own name.
pub fn split_folder(folder: &str) -> (&str, &str) {
    split_path(folder.trim_end_matches('/'))
}

/// Whether a folder is named after the ID of an activity's run, as that of a session log is.
pub fn is_run_folder(folder: &str) -> bool {
    is_guid(split_folder(folder).1)
}

fn is_session_log(path: &str) -> bool {
    is_run_folder(split_path(path).0) && stem(path, &["txt", "csv"]).is_some_and(is_guid)
}

impl Catalog {
    pub fn len(&self) -> usize {
        self.blobs.len()
    }

    pub fn stat(&self, path: &str) -> Option<Stat> {
        self.blobs.get(path).map(|blob| blob.stat)
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        self.paths_under(folder).next().is_some()
    }

    /// How many blobs are not session logs.
    pub fn other_blobs(&self) -> usize {
        self.blobs.keys().filter(|path| !is_session_log(path)).count()
    }

    /// How many session logs an activity's folder has. `None` for any other folder, or one with other blobs too.
    pub fn session_logs_in(&self, folder: &str) -> Option<usize> {
        self.activity_folders.get(folder)?;
        self.paths_under(folder).try_fold(0, |count, path| is_session_log(path).then_some(count + 1))
    }

    pub fn odd_names(&self) -> impl Iterator<Item = &String> {
        self.odd.keys()
    }

    /// Calls `report` for each blob that has changed after the listing `since`, and gives the number to pass next time.
    pub fn changes(&self, since: u64, mut report: impl FnMut(Entry)) -> u64 {
        if self.last_change > since {
            let changed = self.blobs.iter().filter(|(_, blob)| blob.changed_in > since);
            changed.for_each(|(path, blob)| report(Entry { path: path.to_string(), stat: blob.stat }));
        }
        self.listing
    }

    pub fn begin_listing(&mut self) {
        self.listing += 1;
    }

    /// Takes in a page of the present listing.
    pub fn add(&mut self, page: &Page) {
        self.odd.extend(page.odd.iter().map(|path| (path.clone(), self.listing)));
        for Entry { path, stat } in &page.entries {
            match self.blobs.get_mut(&path[..]) {
                Some(blob) if blob.stat == *stat => blob.seen_in = self.listing,
                _ => self.add_changed(path, *stat),
            }
        }
    }

    /// Ends a listing of all blobs under a folder: those that it has not shown are gone. Says whether any is new or changed.
    pub fn end_listing(&mut self, folder: &str) -> bool {
        let is_gone = |path: &&str| self.blobs[*path].seen_in != self.listing;
        let gone: Vec<String> = self.paths_under(folder).filter(is_gone).map(Into::into).collect();
        gone.iter().for_each(|path| _ = self.blobs.remove(&path[..]));
        self.odd.retain(|path, seen_in| *seen_in == self.listing || !path.starts_with(folder));
        self.last_change == self.listing
    }

    fn add_changed(&mut self, path: &str, stat: Stat) {
        self.blobs.insert(path.into(), KnownBlob { stat, changed_in: self.listing, seen_in: self.listing });
        self.last_change = self.listing;
        let folder = split_path(path).0;
        if is_run_folder(folder) {
            let newest = self.activity_folders.entry(split_folder(folder).0.into()).or_default();
            if stat.modified >= newest.0 {
                *newest = (stat.modified, folder.into());
            }
        } else if is_diagnostic_log(path) {
            let year = folder.rfind("/y=").map(|at| at + 1).or(folder.starts_with("y=").then_some(0));
            self.factories.extend(year.map(|at| folder[..at].into()));
        }
    }

    fn paths_under<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = &'a str> {
        let from_folder = self.blobs.range::<str, _>((Bound::Included(folder), Bound::Unbounded));
        from_folder.map(|(path, _)| &**path).take_while(move |path| path.starts_with(folder))
    }
}
