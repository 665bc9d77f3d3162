//! What each format must say of its files, and the defaults for all that it need not. A format answers from a path, a
//! header or a record alone. The reader asks it how to read, and the other folders ask it how its loader behaves.

use std::time::Duration;

use super::csv::{self, Dialect, Record};
use super::{Claim, Columns, FormatId, Layout, ReadSettings, Role, Row, Stage};

/// How a loader's files show that its run is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It flushes only whole blocks until it closes a file, so files that end otherwise are closed.
    Blocks,
    /// Its files appear whole, one after another: the run is over when none has come or changed for this long.
    Pause(Duration),
}

/// One loader's way of writing results. Code outside `format/` asks these methods, and never which format it has.
pub trait Format: Sync {
    /// What the path alone says of a file. A format that goes by contents claims any with [`Strength::Contents`].
    fn claim(&self, path: &str) -> Option<Claim>;

    /// The separators and quoting rules to try, the likeliest first.
    fn dialects(&self, _settings: &ReadSettings) -> Vec<Dialect> {
        csv::SEPARATORS.map(Dialect::plain).into()
    }

    /// Where things are in each row, if `first` is this format's header (or, where it has none, one of its rows).
    fn columns(&self, claim: &Claim, first: &[String], settings: &ReadSettings) -> Option<Columns>;

    /// What the start of such a file should look like, for a message.
    fn expected(&self, role: Role) -> &'static str;

    /// Whether a header is looked for below other lines. It cannot be where any line would pass for one.
    fn may_have_titles(&self) -> bool {
        true
    }

    fn row<'a>(&self, layout: &Layout, record: Record<'a>) -> Row<'a>;

    /// Whether good rows are identical apart from the ID in their first cell, so that [`Self::row`] can be cached.
    #[inline(always)]
    fn good_rows_repeat(&self, _layout: &Layout) -> bool {
        false
    }

    /// Whether the loader may have run two rows together in one record.
    #[inline(always)]
    fn may_join_rows(&self, _layout: &Layout) -> bool {
        false
    }

    /// The offset at which the second row begins, in a record that holds two.
    fn joined_at(&self, _layout: &Layout, _record: Record) -> Option<usize> {
        None
    }

    /// A defect of a record that does not stop the reading. `is_row` says whether the record was counted or skipped.
    #[inline(always)]
    fn flaw(&self, _layout: &Layout, _record: Record, _is_row: bool) -> Option<&'static str> {
        None
    }

    /// For a file with this format's name but another header: why it is ignored, rather than reported as unreadable.
    fn other_use(&self, _path: &str, _head: &[u8]) -> Option<&'static str> {
        None
    }

    /// For a file with this format's name and no header: what it is, if the loader is known to leave such a file.
    fn stage_without_header(&self, _head: &[u8]) -> Option<Stage> {
        None
    }

    fn ending(&self) -> Ending {
        Ending::Pause(Duration::from_secs(2))
    }

    /// For a run that is one file: how long after its last write more rows may be added to it. A file that is
    /// longer after that, however it begins, has been written again by the next run.
    fn appends_within(&self) -> Duration {
        Duration::MAX
    }

    /// Whether it leaves a file with nothing in it when it has no rows, and not only when it dies.
    fn idles_with_empty_file(&self) -> bool {
        false
    }

    /// Whether its own files say how many rows succeeded.
    fn counts_successes(&self, _settings: &ReadSettings) -> bool {
        true
    }

    /// Whether a job that is found with no configuration gets a sync named after the job, rather than after its folder.
    fn names_syncs(&self) -> bool {
        false
    }

    /// Whether its files may be moved into archives. That must be false for the business's own data.
    fn may_be_archived(&self) -> bool {
        true
    }

    /// Whether each run writes a success file and an error file, both with the input's columns even if there are no rows.
    fn writes_file_pairs(&self) -> bool {
        false
    }

    /// Whether its rows are files that it has downloaded from Salesforce, rather than records that it has sent there.
    #[inline(always)]
    fn downloads_files(&self) -> bool {
        false
    }

    /// Whether an activity log, read by `evidence::activity`, reports the end and the counts of each run.
    fn has_activity_log(&self) -> bool {
        false
    }

    /// Whether Data Loader writes it, so that `sdl.log` speaks of its runs.
    fn has_loader_log(&self) -> bool {
        false
    }

    /// Whether the loader quotes every cell that it writes.
    fn quotes_every_cell(&self) -> bool {
        false
    }

    /// The separator that the loader's input must have, if not the one that its result file has.
    fn input_separator(&self) -> Option<u8> {
        None
    }

    /// The name of an input column that the loader writes its own message over, so that it never holds input.
    fn overwritten_column(&self) -> Option<&'static str> {
        None
    }

    /// What is wrong with the settings of a sync that has this format.
    fn check_settings(&self, _settings: &ReadSettings) -> Result<(), &'static str> {
        Ok(())
    }

    /// The format whose loader writes these files too, so that a sync with that `format` reads both.
    fn accompanies(&self) -> Option<FormatId> {
        None
    }

    /// Whether its columns are those of the rows that were sent, so that the `key` of a load applies to it.
    fn has_input_columns(&self) -> bool {
        true
    }

    /// Whether a job's files have the same columns from run to run, so that other columns mean another job.
    fn has_steady_columns(&self) -> bool {
        true
    }

    /// For a file that has been written again with these input columns: whether that can be a later pass of the same run.
    fn may_be_later_pass(&self, _claim: &Claim, _columns: &[String]) -> bool {
        false
    }

    /// The path of a file whose presence shows that this one holds exported rows, and no results.
    fn sign_of_export(&self, _path: &str) -> Option<String> {
        None
    }

    /// For a file that lists a row more than once: a hash of what makes it the same row. Only its first record counts.
    #[inline(always)]
    fn row_identity(&self, _layout: &Layout, _record: Record) -> Option<u64> {
        None
    }

    /// Whether SFDMU writes it, so that the log that `evidence::sfdmu_log` reads speaks of its jobs.
    fn has_sfdmu_log(&self) -> bool {
        false
    }
}
