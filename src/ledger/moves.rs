//! Renames a sync, merges it into another, or moves it to another source, in every table that names it. These run in
//! the one transaction that follows a change of the configuration, or that of a recount.

use rusqlite::params;

use super::{Result, SourceId, Tables};

/// The files that were taken for no results, and those of runs that told nothing. Kind 0 is `FileKind::Other`.
const PASSED_OVER: &str =
    "source = ?1 AND (kind = 0 OR run IN (SELECT id FROM runs WHERE source = ?1 AND outcome IS NULL))";

impl Tables<'_> {
    pub fn move_source(&self, source: SourceId, location: &str) -> Result<()> {
        self.execute("UPDATE sources SET location = ? WHERE id = ?", params![location, source]).map(drop)
    }

    /// Its files are then known in both sources, since they may have been moved or left behind.
    pub fn move_sync(&self, name: &str, to: SourceId) -> Result<()> {
        let files = "INSERT OR IGNORE INTO files
                     SELECT ?2, path, size, modified, kind, run, NULL, 0, NULL FROM files
                     WHERE run IN (SELECT id FROM runs WHERE sync = ?1) ORDER BY modified DESC";
        let statements =
            [files, "UPDATE runs SET source = ?2 WHERE sync = ?1", "UPDATE syncs SET source = ?2 WHERE name = ?1"];
        statements.into_iter().try_for_each(|sql| self.execute(sql, params![name, to]).map(drop))
    }

    /// Drops a sync, and gives its runs to another, whose row memory then reads all of them again.
    pub fn merge_sync(&self, name: &str, into: &str) -> Result<()> {
        self.execute("UPDATE runs SET sync = ?2 WHERE sync = ?1", [name, into])?;
        self.execute("INSERT INTO row_backlog SELECT NULL, sync, 0 FROM row_summaries WHERE sync = ?", [into])?;
        self.drop_sync(name)
    }

    /// It must have no runs.
    pub fn drop_sync(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM syncs WHERE name = ?", [name])?;
        self.forget_rows(name)
    }

    pub fn move_run(&self, id: i64, to: &str) -> Result<()> {
        self.execute("UPDATE runs SET sync = ? WHERE id = ?", params![to, id]).map(drop)
    }

    /// The counted runs that lack good rows or failed ones, as a run with one file does.
    pub fn one_sided_runs(&self, source: SourceId) -> Result<Vec<i64>> {
        let sql = "SELECT id FROM runs WHERE source = ? AND outcome IS NOT NULL AND (failed = 0 OR succeeded IS NULL)";
        self.all(sql, [source], |row| row.get(0))
    }

    /// Drops a run whose files have become another's.
    pub fn merge_run(&self, id: i64, into: i64) -> Result<()> {
        self.execute("UPDATE files SET run = ?2 WHERE run = ?1", [id, into])?;
        let drop_from = |table| self.execute(&format!("DELETE FROM {table} WHERE id = ?"), [id]).map(drop);
        ["runs", "run_details", "archived_runs"].into_iter().try_for_each(drop_from)
    }

    /// How many files were read and are part of no counted run.
    pub fn passed_over_files(&self, source: SourceId) -> Result<u64> {
        let sql = format!("SELECT count(*) FROM files WHERE {PASSED_OVER}");
        Ok(self.first(&sql, [source], |row| row.get(0))?.unwrap_or_default())
    }

    /// Those files then count as new.
    pub fn forget_passed_over_files(&self, source: SourceId) -> Result<()> {
        let statements = [
            &format!("DELETE FROM files WHERE {PASSED_OVER}"),
            "DELETE FROM run_details WHERE id IN (SELECT id FROM runs WHERE source = ? AND outcome IS NULL)",
            "DELETE FROM runs WHERE source = ? AND outcome IS NULL",
        ];
        statements.into_iter().try_for_each(|sql| self.execute(sql, [source]).map(drop))
    }

    /// It replaces any sync that has the `new` name, which must have no runs.
    pub fn rename_sync(&self, old: &str, new: &str) -> Result<()> {
        // The row memory of a sync with no runs says that nothing fails, and would stay if the old one had no `key`.
        self.forget_rows(new)?;
        self.execute("UPDATE OR REPLACE syncs SET name = ?2 WHERE name = ?1", [old, new])?;
        self.execute("UPDATE files SET sync = ?2 WHERE sync = ?1 AND problem IS NOT NULL", [old, new])?;
        let rename =
            |table| self.execute(&format!("UPDATE OR REPLACE {table} SET sync = ?2 WHERE sync = ?1"), [old, new]);
        let tables = ["runs", "archive_totals", "notes", "row_summaries", "row_hashes", "row_backlog", "row_levels"];
        tables.into_iter().try_for_each(|table| rename(table).map(drop))
    }
}
