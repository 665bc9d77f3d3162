//! Not built yet.

use std::sync::Arc;

use crate::agent::Shared;
use crate::tracker::Listener;

/// Called once as the agent starts, on its tokio runtime and before any source is read.
pub fn start(_shared: &Arc<Shared>) -> anyhow::Result<Option<Arc<dyn Listener>>> {
    Ok(None)
}

/// The listener for a command that counts runs while no agent is running.
pub fn offline_listener() -> Option<Arc<dyn Listener>> {
    None
}
