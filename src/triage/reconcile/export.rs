//! The file that `reconcile --ids` is given: the IDs of the records that exist, for results that list no successes.

use std::path::Path;

use anyhow::Context;

use super::Source;
use crate::results::file::position;
use crate::results::keys::{KeyAt, Texts};
use crate::triage::table::Table;

/// The records of an export of the object that have one of the source's keys.
pub struct Export {
    ids: Texts,
    /// By the key's number: the place of its first record's ID.
    places: Vec<Option<u32>>,
    /// How many more records have one of those keys.
    pub doubled: u64,
}

impl Export {
    pub fn read(path: &Path, source: &Source) -> anyhow::Result<Self> {
        let columns = |header: &[String]| {
            let id = ["Id", "sf__Id"].iter().find_map(|name| position(header, name))?;
            // An export calls the key by its field's name. With only two columns, that needs no alias.
            let is_other_column = header.len() == 2 && matches!(source.key_at, KeyAt::Cell(_));
            Some((id, source.key.in_header(header).or(is_other_column.then(|| KeyAt::Cell(1 - id)))?))
        };
        let wanted = format!("the columns `Id` and `{}` (or a --key.alias)", source.key.names().join("`, `"));
        let table = Table::open(path, &wanted, |header| columns(header).is_some())?;
        let (id_column, key_at) = columns(&table.header).context("the header has no key")?;
        let mut export = Export { ids: Texts::default(), places: vec![None; source.keys.count()], doubled: 0 };
        let mut last = 0;
        table.each(|row| {
            let id = row.text(id_column).shown;
            let number =
                source.key.of_cell(&row.key(&source.key, &key_at), |key| source.keys.find_after(key, &mut last));
            if let Some(number) = number
                && !id.trim().is_empty()
            {
                let place = &mut export.places[number];
                let known = place.map(|known| export.ids.get(known as usize));
                export.doubled += u64::from(known.is_some_and(|known| known != id.trim()));
                place.get_or_insert_with(|| export.ids.push(id.trim()) as u32);
            }
            Ok(())
        })?;
        Ok(export)
    }

    pub fn id(&self, key: u32) -> Option<&str> {
        Some(self.ids.get((*self.places.get(key as usize)?)? as usize))
    }
}
