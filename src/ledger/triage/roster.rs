//! What the commands need that work from the ledger alone.

use crate::ledger::{Result, Tables};

impl Tables<'_> {
    /// The name of each sync that has ever been counted, and the location of its source.
    pub fn counted_syncs(&self) -> Result<Vec<(String, String)>> {
        let sql = "SELECT name, location FROM syncs JOIN sources ON id = source ORDER BY name";
        self.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}
