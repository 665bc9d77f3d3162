//! For results that hold none of the input's cells: the rows are taken from the file that was sent, by their order.

use std::io::Write;
use std::path::Path;

use super::Counts;
use crate::triage::errors::CauseFilter;
use crate::triage::job::{self, Load};
use crate::triage::table::Table;
use crate::triage::when::Window;

pub struct InOrder {
    pub counts: Counts,
    source: Table,
    is_written: Vec<bool>,
}

impl InOrder {
    pub fn read(loads: &[Load], source: &Path, window: Window, filter: &CauseFilter) -> anyhow::Result<Self> {
        // The API takes no title above the header, so the file that it was sent has none.
        let (source, mut rows) = (Table::open(source, "any column", |header| !header.is_empty())?, 0);
        source.each(|_| {
            rows += 1;
            Ok(())
        })?;
        let file = job::in_order(&loads.iter().collect::<Vec<_>>(), &source.name, rows)?;
        let (mut counts, mut is_written) = (Counts::default(), vec![false; rows]);
        if window.contains(file.run.time) {
            file.each(|row| {
                let Some(failure) = row.failure() else { return };
                let is_admitted = row.diagnose(failure, |diagnosis, _| filter.admits(&diagnosis));
                *(if is_admitted { &mut counts.rows } else { &mut counts.filtered }) += 1;
                is_written.get_mut(row.number as usize - 1).into_iter().for_each(|flag| *flag = is_admitted);
            })?;
        }
        Ok(InOrder { counts, source, is_written })
    }

    pub fn write(&self, out: &mut impl Write) -> anyhow::Result<()> {
        let mut is_written = self.is_written.iter();
        self.source.copy(out, || is_written.next() == Some(&true))
    }
}
