//! How the commands write their results: as a table, JSON, CSV or a workbook, to standard output or to a file.

mod destination;
mod rows;
mod split;
mod table;

use std::io::{self, BufWriter, Write};

pub use crate::base::words::{count, number};
pub use destination::Destination;
pub use rows::{Form, RowFlags};
pub use split::Split;
pub use table::{printable, table};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    #[default]
    Table,
    Json,
}

pub fn stdout() -> impl Write {
    BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut out = stdout();
    serde_json::to_writer(&mut out, value)?;
    writeln!(out)?;
    Ok(out.flush()?)
}
