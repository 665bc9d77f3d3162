//! Finds the changes in a folder tree at little cost: it lists a folder only when the folder's own mtime has moved,
//! looks at a known file only when hinted or in a rare full sweep, and remembers two hashes a file.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::known_files::{KnownFile, KnownFiles};
use super::{Finder, Finding, Folder, Source};
use crate::base::file::{Entry, Stat, split_path};
use crate::base::parallel;
use crate::base::time::{MINUTE, SECOND, Time};

/// How many folders deep the walk goes.
pub const MAX_DEPTH: usize = 64;

const MAX_RELISTINGS: usize = 3;
/// How many files of a listing are stat-ed together, on several threads.
const STATS_AT_ONCE: usize = 1024;

#[derive(Default)]
struct FolderListing {
    /// The folder's stat when it was listed. It is trusted only after two listings have seen the same, because a
    /// second change within the mtime's resolution does not move it.
    stat: Option<Stat>,
    trusted: bool,
    blocked: bool,
    files: KnownFiles,
}

pub struct FolderFinder {
    folder: Folder,
    /// Archive folders, and the state directory.
    excluded: Vec<PathBuf>,
    /// By path, each with its last `/`; the root's is empty.
    listings: BTreeMap<String, FolderListing>,
    checked_root: Time,
    checked_folders: Time,
    checked_files: Time,
}

impl FolderFinder {
    pub fn new(folder: Folder, excluded: Vec<PathBuf>) -> Self {
        let never = Time::default();
        let listings = BTreeMap::new();
        FolderFinder { folder, excluded, listings, checked_root: never, checked_folders: never, checked_files: never }
    }

    fn is_excluded(&self, folder: &str) -> bool {
        folder.split('/').any(|name| name.eq_ignore_ascii_case("Archive"))
            || self.excluded.iter().any(|excluded| self.folder.path(folder).starts_with(excluded))
    }

    /// Checks one folder, and the folders in it that are new. It fails only if the root cannot be listed.
    fn check(&mut self, path: &str, all_files: bool, found: &mut dyn FnMut(Finding)) -> io::Result<()> {
        let mut pending = vec![path.to_owned()];
        while let Some(path) = pending.pop() {
            let mut listing = self.listings.remove(&path).unwrap_or_default();
            let mut result = self.list(&path, &mut listing, all_files, &mut pending, found);
            // A listing shows only some of the files that are made while it runs, which could leave one run's
            // success file to be paired with the next run's error file.
            for _ in 0..MAX_RELISTINGS {
                let has_moved = |now: fs::Metadata| listing.stat != Some(Stat::from(&now));
                if result.is_err()
                    || listing.trusted && !all_files
                    || !self.folder.path(&path).metadata().is_ok_and(has_moved)
                {
                    break;
                }
                result = self.list(&path, &mut listing, false, &mut pending, found);
            }
            let was_blocked = std::mem::take(&mut listing.blocked);
            let gone = matches!(&result, Err(error) if error.kind() == io::ErrorKind::NotFound);
            match result {
                Err(error) if path.is_empty() => return Err(error),
                Err(error) if !gone => {
                    (listing.blocked, listing.trusted) = (true, false);
                    if !was_blocked {
                        found(Finding::Blocked { path: path.clone(), reason: format!("cannot be listed: {error}") });
                    }
                }
                _ if was_blocked => found(Finding::Cleared(path.clone())),
                _ => {}
            }
            if !gone {
                self.listings.insert(path, listing);
            }
        }
        Ok(())
    }

    fn list(
        &self,
        path: &str,
        listing: &mut FolderListing,
        all_files: bool,
        new_folders: &mut Vec<String>,
        found: &mut dyn FnMut(Finding),
    ) -> io::Result<()> {
        self.folder.heartbeat.beat();
        let full_path = self.folder.path(path);
        let own = if path.is_empty() {
            full_path.metadata()
        } else {
            self.folder.path(path.trim_end_matches('/')).symlink_metadata()
        }?;
        if own.is_symlink() {
            return Err(io::Error::other("it is a link, and links are not followed. Give it as the `dir` of a sync"));
        }
        let stat = Some(Stat::from(&own));
        if path.matches('/').count() > MAX_DEPTH {
            return Err(io::Error::other(format!("it is more than {MAX_DEPTH} folders deep")));
        }
        let unchanged = listing.stat == stat;
        if unchanged && listing.trusted && !all_files {
            // Losing the right to list a folder does not move its mtime.
            return if path.is_empty() { fs::read_dir(full_path).map(drop) } else { Ok(()) };
        }
        let mut files = Vec::with_capacity(listing.files.len());
        let (mut items, mut unseen) = (fs::read_dir(full_path)?.peekable(), Vec::new());
        while let Some(item) = items.next() {
            self.folder.heartbeat.beat();
            let item = item?;
            let (name, kind) = (item.file_name(), item.file_type()?);
            if kind.is_dir() || kind.is_symlink() && self.leads_to_other_folder(item.path()) {
                let child = [path, &name.to_string_lossy(), "/"].concat();
                if !self.listings.contains_key(&child) && !self.is_excluded(&child) {
                    new_folders.push(child);
                }
            } else if kind.is_file() {
                match listing.files.get(name.as_encoded_bytes()) {
                    Some(known) if !all_files => files.push(known),
                    _ => unseen.push((item, name)),
                }
            }
            if unseen.len() < STATS_AT_ONCE && items.peek().is_some() {
                continue;
            }
            let threads = self.folder.readers().min(1 + unseen.len() / 256);
            let stats = parallel::map_on(threads, &unseen, |(item, ..)| self.stat(item));
            for ((_, name), stat) in unseen.drain(..).zip(stats) {
                let Some(stat) = stat? else { continue };
                let file = KnownFile::new(name.as_encoded_bytes(), stat);
                files.push(file);
                if !listing.files.contains(file) {
                    let path = [path, &name.to_string_lossy()].concat();
                    found(match name.to_str() {
                        Some(_) => Finding::File(Entry { path, stat }),
                        None => Finding::Blocked { path, reason: "its name is not Unicode: rename it".into() },
                    });
                }
            }
        }
        *listing = FolderListing { stat, trusted: unchanged, blocked: listing.blocked, files: files.into() };
        Ok(())
    }

    /// Whether a link leads to a folder whose files are not seen anyway.
    fn leads_to_other_folder(&self, link: PathBuf) -> bool {
        let (Ok(target), Ok(root)) = (link.canonicalize(), self.folder.path("").canonicalize()) else { return false };
        target.is_dir() && !target.starts_with(root)
    }

    /// `None` if it has gone since it was listed.
    fn stat(&self, item: &fs::DirEntry) -> io::Result<Option<Stat>> {
        self.folder.heartbeat.beat();
        match item.metadata() {
            Ok(metadata) => Ok(Some(Stat::from(&metadata))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn follow_hint(&mut self, path: &str, found: &mut dyn FnMut(Finding)) -> io::Result<()> {
        let (folder, name) = split_path(path);
        if self.is_excluded(folder) {
            return Ok(());
        }
        match (self.listings.get_mut(folder), self.folder.stat(path)) {
            (Some(listing), Ok(Some(stat))) => {
                let file = KnownFile::new(name.as_bytes(), stat);
                if !listing.files.contains(file) {
                    listing.files.insert(file);
                    found(Finding::File(Entry { path: path.into(), stat }));
                }
            }
            (Some(listing), _) => {
                listing.files.remove(name.as_bytes());
                let folder = format!("{path}/");
                let is_folder = self.folder.path(path).symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
                if is_folder && !name.is_empty() && !self.is_excluded(&folder) {
                    self.check(&folder, false, found)?;
                }
            }
            (None, _) if folder.is_empty() => {}
            (None, _) => self.follow_hint(&folder[..folder.len() - 1], found)?,
        }
        Ok(())
    }

    fn sweep_due(&mut self, now: Time, found: &mut dyn FnMut(Finding)) -> io::Result<()> {
        let due = |last: &mut Time, pause: Duration| {
            let is_due = now.distance(*last) >= pause;
            if is_due {
                *last = now;
            }
            is_due
        };
        // The pauses grow with the tree, which keeps an idle agent's share of a core flat.
        let files: usize = self.listings.values().map(|listing| listing.files.len()).sum();
        let all_files = due(&mut self.checked_files, (Duration::from_millis(5) * files as u32).max(MINUTE));
        let pause = (Duration::from_millis(1) * self.listings.len() as u32).clamp(SECOND, MINUTE);
        let all_folders = due(&mut self.checked_folders, pause) || all_files;
        let known: Vec<_> = if all_folders { self.listings.keys().skip(1).cloned().collect() } else { Vec::new() };
        self.check("", all_files, found)?;
        known.iter().try_for_each(|path| self.check(path, all_files, found))
    }
}

impl Finder for FolderFinder {
    fn sweep(&mut self, now: Time, hints: &[String], found: &mut dyn FnMut(Finding)) -> io::Result<()> {
        let mut result = hints.iter().try_for_each(|path| self.follow_hint(path, found));
        // Listing a big folder is slow, so it is put off for up to 5 s while hints are arriving.
        let pause = if hints.is_empty() { SECOND } else { 5 * SECOND };
        if result.is_ok() && (self.listings.is_empty() || now.distance(self.checked_root) >= pause) {
            self.checked_root = now;
            result = self.sweep_due(now, found);
        }
        result.inspect_err(|_| self.forget())
    }

    fn forget(&mut self) {
        self.listings.clear();
    }
}
