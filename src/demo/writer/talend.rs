//! Talend's reject flow, saved as CSV: a file for the configurable format.

use std::io;
use std::path::PathBuf;

use super::table::{Quoting, Table};
use super::{Api, Job, Results};

/// The failed rows alone, each followed by its code, fields and message.
pub fn rejects(job: &Job, name: &str, results: &Results) -> io::Result<PathBuf> {
    let (mut table, mut rows) = (Table::create(job, name)?, job.rows());
    table.record(Quoting::AsNeeded, &[], &job.columns, &["errorCode", "errorFields", "errorMessage"])?;
    for (n, failure) in results.failures() {
        let why = [failure.code, failure.field, &failure.text(Api::Soap, n)];
        table.record(Quoting::AsNeeded, &[], rows.cells(n), &why)?;
    }
    table.close()
}
