//! Archives result files into a zip for each day, prunes the old zips, and reads what is in them.

mod entry;
mod names;
mod unpacked;
mod zip_file;

use std::sync::Arc;

use crate::agent::Shared;
use crate::tracker::Listener;
pub use entry::write_zip;
pub use names::{DayName, DayZip, day_zips, generation, split_generation};
pub use zip_file::{Member, Zip};

/// Called once as the agent starts, on its tokio runtime and before any source is read.
pub fn start(_shared: &Arc<Shared>) -> anyhow::Result<Option<Arc<dyn Listener>>> {
    Ok(None)
}
