//! The signs that a spreadsheet has saved a result file again, and so may have changed its keys.

use crate::format::ResultRow;
use crate::format::csv::Cell;

/// Whether a spreadsheet has written this cell: it lacks the quotes that the loader gives every cell, or it is a long
/// number cut down to the form `1.23457E+15`.
#[inline(always)]
pub fn is_from_spreadsheet(row: &ResultRow, cell: Cell) -> bool {
    !matches!(cell.0, [] | [b'"', ..]) && (is_all_quoted(row) || is_rounded(cell.0))
}

fn is_all_quoted(row: &ResultRow) -> bool {
    // The rows of a Bulk API 2.0 file, which are ragged, are Salesforce's and not the loader's.
    row.layout.format.format().quotes_every_cell() && !row.layout.columns.ragged
}

fn is_rounded(cell: &[u8]) -> bool {
    let [b'1'..=b'9', digits @ .., b'E', b'+', b'1'..=b'9', b'0'..=b'9'] = cell else { return false };
    digits.iter().all(|byte| byte.is_ascii_digit() || matches!(byte, b'.' | b','))
}
