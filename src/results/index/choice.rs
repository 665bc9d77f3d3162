//! Chooses, by the index, which of a source's archived runs a command must read. Whatever is in doubt is read.

use foldhash::{HashMap, HashSet};

use super::filter::{self, Probes, value_hash};
use super::zip_index::{FailedKeys, IndexedRun};
use super::{FILTERS, Index, ZipId, ZipIndex};
use crate::base::parallel;
use crate::base::time::Time;
use crate::results::keys::Key;
use crate::results::outline::{Mark, Outline};
use crate::results::selection::{Need, Selection};

/// With more failed keys than this, looking for them in the filters would rule out few runs and take long.
const MAX_SOUGHT: usize = 50_000;

/// A zip that the index covers.
pub struct IndexedZip {
    pub id: ZipId,
    pub index: ZipIndex,
    /// The entries that need not be read, in order.
    pub closed: Vec<u32>,
}

impl IndexedZip {
    pub fn is_all_closed(&self) -> bool {
        self.closed.len() as u64 == self.index.group().files
    }
}

/// What the index says of the runs that stay closed.
#[derive(Default)]
pub struct Unread {
    /// The oldest first.
    pub outlines: Vec<Outline>,
    /// For [`Need::Values`]: how many files of the window are known to lack them.
    pub files: u64,
    /// The first marks of the failed runs whose keys none of the closed runs has a later result of.
    pub followed: HashSet<Mark>,
}

struct Chooser<'a> {
    index: &'a Index,
    selection: &'a Selection,
    too_old: Option<Time>,
    /// The marks that more than one file has. One of those files may be a copy, which only counting both can tell.
    shared: HashSet<Mark>,
}

/// A zip, and those of its runs that may so far stay closed.
type Candidates<'a> = (&'a IndexedZip, Vec<&'a IndexedRun>);

/// Fills in each zip's `closed`. `other_marks` are those of the files that the index does not cover. Files up to
/// `too_old` are not read in any case.
pub fn choose(
    index: &Index,
    selection: &Selection,
    zips: &mut [&mut IndexedZip],
    other_marks: impl Iterator<Item = Mark>,
    too_old: Option<Time>,
) -> Unread {
    if selection.more.counts_all || zips.is_empty() || matches!(selection.need, Need::Every) {
        return Unread::default();
    }
    let Some(runs) = Option::<Vec<_>>::from_iter(parallel::map(zips, |zip| zip.index.runs())) else {
        return Unread::default();
    };
    let stored_marks = zips.iter().flat_map(|zip| zip.index.other_marks.iter().copied().map(Mark));
    let shared = shared_marks(runs.iter().flatten(), other_marks.chain(stored_marks));
    let chooser = Chooser { index, selection, too_old, shared };
    let Some((closed, unread)) = chooser.choose(&Vec::from_iter(zips.iter().map(|zip| &**zip).zip(&runs))) else {
        return Unread::default();
    };
    zips.iter_mut().zip(closed).for_each(|(zip, closed)| zip.closed = closed);
    unread
}

impl Chooser<'_> {
    /// Each zip's closed entries. `None` if the index can rule out no run.
    fn choose(&self, zips: &[(&IndexedZip, &Vec<IndexedRun>)]) -> Option<(Vec<Vec<u32>>, Unread)> {
        let candidates = zips.iter().map(|(zip, runs)| (*zip, runs.iter().filter(|run| self.may_close(run)).collect()));
        let (mut candidates, mut unread): (Vec<Candidates>, _) = (candidates.collect(), Unread::default());
        if let Need::Values(values) = &self.selection.need {
            self.search(&mut candidates, values);
            let in_window = each(&candidates).filter(|run| self.selection.has_begun(run.written[0]));
            unread.files = in_window.map(|run| u64::from(run.files)).sum();
        } else {
            let samples = samples(each(&candidates).filter_map(|run| run.outline.as_ref()));
            candidates.iter_mut().for_each(|(_, runs)| runs.retain(|run| !samples.contains(&run.marks[0])));
            if self.selection.need.follows_failures() {
                unread.followed = self.follow_failures(&mut candidates, zips)?;
            }
            unread.outlines = Vec::with_capacity(each(&candidates).count());
            unread.outlines.extend(each(&candidates).filter_map(|run| run.outline));
            unread.outlines.sort_by_key(|outline| outline.finished);
        }
        let entries = |(_, runs): Candidates| {
            let mut entries: Vec<_> = runs.iter().flat_map(|run| run.entries).collect();
            entries.sort_unstable();
            entries.dedup();
            entries
        };
        Some((candidates.into_iter().map(entries).collect(), unread))
    }

    /// Whether a run may stay closed, as far as that does not depend on its keys or on other runs.
    fn may_close(&self, run: &IndexedRun) -> bool {
        let (selection, [oldest, newest]) = (self.selection, run.written);
        let is_needed = match (&selection.need, &run.outline) {
            (Need::Values(_), _) => false,
            (_, None) => true,
            (_, Some(outline)) if run.keys.failed == FailedKeys::Mended && selection.skips_mended() => {
                selection.more.has(outline)
            }
            (_, Some(outline)) => selection.needs(outline),
        };
        !is_needed
            && (run.keys.has_key || !selection.need.is_by_key())
            && Some(oldest) > self.too_old
            && selection.has_begun(oldest) == selection.has_begun(newest)
            && !self.is_shared(run)
    }

    fn is_shared(&self, run: &IndexedRun) -> bool {
        run.marks.iter().any(|mark| self.shared.contains(mark))
    }

    /// Opens the runs that may have all the values of any one of these lists.
    fn search(&self, candidates: &mut [Candidates], lists: &[Vec<String>]) {
        // No filter has a blank value.
        let is_indexed = |value: &&String| !Key::new(&[]).normal(value).is_empty();
        let probes = |value: &String| Probes::of(value_hash(self.index.secret, value));
        let lists: Vec<Vec<_>> =
            lists.iter().map(|list| list.iter().filter(is_indexed).map(probes).collect()).collect();
        self.sift(candidates, |_, filters, runs| {
            for list in lists.iter().filter(|list| list.iter().all(|value| filter::ZIP.may_have(filters.zip, value))) {
                runs.retain(|run| !list.iter().all(|value| filters.may_have(run, value)));
            }
        });
    }

    /// Opens each run that may have a result of a key that failed in a run that is read, and gives the first marks of the
    /// failed runs for which that is so.
    fn follow_failures(
        &self,
        candidates: &mut [Candidates],
        zips: &[(&IndexedZip, &Vec<IndexedRun>)],
    ) -> Option<HashSet<Mark>> {
        let mut failed: HashSet<u64> = zips.iter().flat_map(|(zip, _)| &zip.index.failed_keys).copied().collect();
        if !self.selection.skips_mended() {
            failed.extend(zips.iter().flat_map(|(zip, _)| &zip.index.mended_keys));
        }
        if failed.len() > MAX_SOUGHT {
            return None;
        }
        let failed: Vec<_> = failed.into_iter().map(Probes::of).collect();
        let is_mended =
            |run: &IndexedRun| run.keys.failed == FailedKeys::Mended && run.outline.is_some_and(|run| run.failed > 0);
        self.sift(candidates, |n, filters, runs| {
            let sought: Vec<_> = failed.iter().filter(|value| filter::ZIP.may_have(filters.zip, value)).collect();
            runs.retain(|run| !sought.iter().any(|value| filters.may_have(run, value)));
            // A mended run that is read for some other reason needs the runs that mended it.
            let (zip, all) = zips[n];
            if runs.iter().filter(|run| is_mended(run)).count() < all.iter().filter(|run| is_mended(run)).count() {
                let mended: Vec<_> = zip.index.mended_keys.iter().copied().map(Probes::of).collect();
                runs.retain(|run| !mended.iter().any(|value| filters.may_have(run, value)));
            }
        });
        let is_followed = |run: &&IndexedRun| {
            run.has_failures() && run.keys.failed != FailedKeys::Unlisted && run.keys.has_key && !self.is_shared(run)
        };
        Some(zips.iter().flat_map(|(_, runs)| runs.iter()).filter(is_followed).map(|run| run.marks[0]).collect())
    }

    /// Has `keep_closed` look at each zip's candidates, given the zip's place and its filters. Without those all are opened.
    fn sift(&self, candidates: &mut [Candidates], keep_closed: impl Fn(usize, &Filters, &mut Vec<&IndexedRun>) + Sync) {
        let kept = parallel::map(&Vec::from_iter(0..candidates.len()), |&n| {
            let (zip, mut runs) = candidates[n].clone();
            let all = self.index.read(zip.id, FILTERS)?;
            keep_closed(n, &Filters { zip: all.get(..zip.index.zip_filter_bytes as usize)?, all: &all }, &mut runs);
            Some(runs)
        });
        candidates.iter_mut().zip(kept).for_each(|((_, runs), kept)| *runs = kept.unwrap_or_default());
    }
}

struct Filters<'a> {
    zip: &'a [u8],
    all: &'a [u8],
}

impl Filters<'_> {
    fn may_have(&self, run: &IndexedRun, value: &Probes) -> bool {
        let range = run.keys.filter.start as usize..run.keys.filter.end as usize;
        self.all.get(range).is_none_or(|filter| filter::RUN.may_have(filter, value))
    }
}

fn each<'a>(candidates: &[Candidates<'a>]) -> impl Iterator<Item = &'a IndexedRun> {
    candidates.iter().flat_map(|(_, runs)| runs.iter().copied())
}

fn shared_marks<'a>(runs: impl Iterator<Item = &'a IndexedRun>, others: impl Iterator<Item = Mark>) -> HashSet<Mark> {
    let mut marks: Vec<_> = others.collect();
    runs.for_each(|run| marks.extend(&run.marks[..if run.entries[0] == run.entries[1] { 1 } else { 2 }]));
    marks.sort_unstable();
    marks.array_windows().filter(|[one, other]| one == other).map(|[mark, _]| *mark).collect()
}

/// The first marks of the runs that are read for their kind's sake. The oldest and the newest show when the job had
/// that form, and the longest how long its files may stay empty.
fn samples<'a>(outlines: impl Iterator<Item = &'a Outline>) -> HashSet<Mark> {
    let mut of_kinds: HashMap<u64, [&Outline; 3]> = HashMap::default();
    for run in outlines {
        let [oldest, newest, longest] = of_kinds.entry(run.kind).or_insert([run; 3]);
        *oldest = std::cmp::min_by_key(*oldest, run, |run| run.finished);
        *newest = std::cmp::max_by_key(*newest, run, |run| run.finished);
        *longest = std::cmp::max_by_key(*longest, run, |run| run.finished.0 - run.started.0);
    }
    of_kinds.into_values().flatten().map(|run| run.marks[0]).collect()
}
