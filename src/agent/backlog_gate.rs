//! Lets only a few sources at a time work through a large backlog, since each holds the paths of all its unread files
//! in memory. They all write to one ledger, so more at once would be no faster.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::base::lock;
use crate::source::Heartbeat;

/// A source with fewer unread files than this does not wait.
pub const LARGE_BACKLOG: usize = 4_000;
/// With two, one slow share does not hold up all the others.
const AT_ONCE: usize = 2;
/// A source that is silent for this long no longer counts among them.
const STALLED: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct BacklogGate(Arc<Mutex<Vec<Weak<Permit>>>>);

/// The right to work through a large backlog, until it is dropped.
pub struct Permit(Arc<Heartbeat>);

impl Drop for Permit {
    fn drop(&mut self) {
        crate::platform::release_memory();
    }
}

impl BacklogGate {
    /// Waits for a permit. The source does not look hung meanwhile.
    pub fn enter(&self, heartbeat: &Arc<Heartbeat>) -> Arc<Permit> {
        crate::platform::keep_little_free_memory();
        loop {
            heartbeat.beat();
            if let Some(permit) = self.try_enter(heartbeat, STALLED) {
                return permit;
            }
            std::thread::sleep(POLL);
        }
    }

    fn try_enter(&self, heartbeat: &Arc<Heartbeat>, stalled: Duration) -> Option<Arc<Permit>> {
        let mut holders = lock(&self.0);
        holders.retain(|holder| holder.strong_count() > 0);
        let working = holders.iter().filter_map(Weak::upgrade).filter(|permit| permit.0.silence() < stalled);
        if working.count() >= AT_ONCE {
            return None;
        }
        let permit = Arc::new(Permit(heartbeat.clone()));
        holders.push(Arc::downgrade(&permit));
        Some(permit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_third_source_waits_until_one_is_done_or_has_stalled() {
        let (gate, heartbeat) = (BacklogGate::default(), Arc::default());
        let mut permits = vec![gate.enter(&heartbeat), gate.enter(&heartbeat)];
        assert!(gate.try_enter(&heartbeat, Duration::MAX).is_none());
        assert!(gate.try_enter(&heartbeat, Duration::ZERO).is_some());
        permits.pop();
        assert!(gate.try_enter(&heartbeat, Duration::MAX).is_some());
    }
}
