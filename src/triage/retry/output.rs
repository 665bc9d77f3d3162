//! The last step of `retry`: it counts what became of each failed row, and writes those that are left.

use std::io::Write;
use std::path::Path;

use super::failures::Failures;
use super::identifier::{self, KEYLESS};
use super::source_rows::SourceRows;
use super::{Counts, LeftOut};
use crate::results::keys::KeyText;
use crate::triage::load::Load;
use crate::triage::table::Table;
use crate::triage::values::ValueHasher;

/// One job's rows to send again.
pub struct RetryFile<'a> {
    failures: Failures<'a>,
    /// The numbers of the keys that are written, in the order in which they failed.
    written: Vec<usize>,
    /// The same rows in the file that was sent, if that was given.
    from_source: Option<SourceRows>,
}

impl<'a> RetryFile<'a> {
    pub(super) fn new(mut failures: Failures<'a>) -> anyhow::Result<Self> {
        let (request, loads) = (failures.request, &failures.history.loads);
        let gaps: Vec<_> = loads.iter().map(|load| failures.gap_after(load)).collect();
        let lacks_key: Vec<_> = loads.iter().map(|load| failures.may_be_resent_unseen(load)).collect();
        for row in &mut failures.rows {
            if lacks_key[row.at.load as usize] && !request.ignores_gaps {
                row.leave_out(LeftOut::NoKey);
            }
            if row.is_contested && request.job.is_none() {
                row.leave_out(LeftOut::Contested);
            }
            if let Some((gap, name)) = gaps[row.at.load as usize]
                && !request.ignores_gaps
            {
                row.leave_out(LeftOut::Gap(gap));
                if row.left_out == Some(LeftOut::Gap(gap)) {
                    failures.counts.give_example(LeftOut::Gap(gap), name);
                }
            }
        }
        let from_source = request.source.as_deref().map(|path| take_from_source(&mut failures, path)).transpose()?;
        if from_source.is_none() {
            leave_out_unconvertible(&mut failures);
        }
        let mut written = Vec::new();
        for (number, row) in failures.rows.iter().enumerate() {
            let counts = &mut failures.counts;
            if let Some(reason) = row.left_out {
                counts.leave_out(reason, 1);
                continue;
            }
            counts.written += 1;
            counts.keyless += u64::from(failures.keys.get(number).starts_with(KEYLESS) && request.key.has_columns());
            counts.contested += u64::from(row.is_contested);
            counts.past_gaps += u64::from(gaps[row.at.load as usize].is_some() || lacks_key[row.at.load as usize]);
            written.push(number);
        }
        written.sort_by_key(|&number| failures.rows[number].at);
        Ok(RetryFile { failures, written, from_source })
    }

    pub fn counts(&self) -> &Counts {
        &self.failures.counts
    }

    /// The newest of the job's runs.
    pub fn last(&self) -> &'a Load<'a> {
        self.failures.last
    }

    /// A run in which rows with different values have the same key.
    pub fn with_shared_keys(&self) -> Option<&'a Load<'a>> {
        self.failures.shares_keys.map(|n| &self.failures.history.loads[n as usize])
    }

    pub fn write(&self, out: &mut impl Write) -> anyhow::Result<()> {
        let rows = self.written.iter().map(|&number| &self.failures.rows[number]);
        match &self.from_source {
            Some(source) => source.write(out),
            None => Ok(self.failures.lines.write(rows.map(|row| (row.at.load, &row.line)), out)?),
        }
    }
}

fn leave_out_unconvertible(failures: &mut Failures) {
    let written = failures.rows.iter().filter(|row| row.left_out.is_none());
    let keeps_bytes = failures.lines.keeps_legacy_bytes(written.map(|row| (row.at.load, &row.line)));
    for row in failures.rows.iter_mut().filter(|row| row.line.needs_guess(keeps_bytes)) {
        row.leave_out(LeftOut::UnknownCharset);
    }
}

/// Finds the rows in the file that was sent, which has the cells that the loader wrote over. A row there is the one that
/// failed only if it has the same key and the same values in every other column.
fn take_from_source(failures: &mut Failures, path: &Path) -> anyhow::Result<SourceRows> {
    let key = &failures.request.key;
    let (table, at) = Table::open_with_key(path, key, &failures.compared)?;
    let hasher = ValueHasher::new(&table.header, &failures.compared);
    let (mut places, mut count) = (vec![None; failures.rows.len()], 0);
    table.each(|row| {
        let values = row.values(&hasher);
        let find = |key: KeyText| failures.keys.find(key);
        let number = key.of_cell(&row.key(key, &at), |key| identifier::or_by_values(key, || values, find));
        if let Some(number) = number.filter(|&number| failures.rows[number].values.matches(values)) {
            places[number] = Some(count);
        }
        count += 1;
        Ok(())
    })?;
    let mut is_written = vec![false; count];
    for (row, place) in failures.rows.iter_mut().zip(places) {
        if matches!(row.left_out, None | Some(LeftOut::Overwritten)) {
            row.left_out = place.is_none().then_some(LeftOut::NotInSource);
            place.into_iter().for_each(|place| is_written[place] = true);
        }
    }
    Ok(SourceRows { table, is_written })
}
