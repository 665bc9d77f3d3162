//! Row memory: which rows of a sync with a `key` are failing now, and since when. The ledger holds a keyed hash of
//! each failing row's key, and nothing of the rows that loaded.
//!
//! That is only right if runs are read in the order of their times. A run that comes in order is read as it finishes,
//! and stored in its own transaction (`listener`). Any other leaves a mark in that transaction, and the runs from the
//! earliest mark on are read again in order (`replay`). Reading a run twice changes nothing.

mod failing;
mod gauges;
mod keeper;
mod keys;
mod listener;
mod news;
mod replay;
mod store;
mod summary;

use std::sync::Arc;

use crate::agent::Shared;
use crate::tracker::Listener;
use gauges::Gauges;
pub use keys::Files;
use listener::RunListener;
pub use news::NewRows;
pub use replay::{catch_up, outstanding_after};
pub use store::is_behind;
pub use summary::{Figures, Gap, Summary};

/// Called once as the agent starts, on its tokio runtime and before any source is read.
pub fn start(shared: &Arc<Shared>) -> anyhow::Result<Option<Arc<dyn Listener>>> {
    let gauges = Arc::new(Gauges::new(shared.clone()));
    keeper::start(shared, gauges.clone())?;
    Ok(Some(Arc::new(RunListener::new(Some(gauges)))))
}

/// The listener for a command that counts runs while no agent is running. It leaves their files for [`catch_up`].
pub fn offline_listener() -> Option<Arc<dyn Listener>> {
    Some(Arc::new(RunListener::new(None)))
}
