//! The entries that are slow to unpack again: encrypted ones, whose keys are slow to derive by design, and those that are
//! scattered over many zips. A command reads a file up to three times: to count it, for its header, and for its rows.
//! Nothing here is written to disk.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use foldhash::HashMap;

use crate::base::file::Content;

/// For all the entries that are kept, of one source.
const MAX_BYTES: usize = 16 << 20;
/// What keeping an entry takes besides its bytes.
const OVERHEAD: usize = 128;

/// The number of an entry's zip, and its index there.
type EntryId = (u32, usize);

#[derive(Clone)]
pub struct Unpacked(Arc<Vec<u8>>);

impl Content for Unpacked {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }
}

#[derive(Default)]
pub struct UnpackedCache {
    entries: HashMap<EntryId, Unpacked>,
    /// The oldest first.
    order: VecDeque<EntryId>,
    bytes: usize,
}

impl UnpackedCache {
    pub fn get(&self, id: EntryId) -> Option<Unpacked> {
        self.entries.get(&id).cloned()
    }

    pub fn insert(&mut self, id: EntryId, bytes: Vec<u8>) -> Unpacked {
        let unpacked = Unpacked(Arc::new(bytes));
        if self.entries.insert(id, unpacked.clone()).is_none() {
            self.order.push_back(id);
            self.bytes += unpacked.0.len() + OVERHEAD;
        }
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.order.pop_front().and_then(|id| self.entries.remove(&id))
        {
            self.bytes -= oldest.0.len() + OVERHEAD;
        }
        unpacked
    }
}
