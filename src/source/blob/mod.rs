//! A container in Azure Blob Storage. Blobs are only listed and read. Each request costs money, so a stat is
//! answered from the listings, and a blob is fetched in large blocks.

mod client;
mod finder;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::{Content, Finder, Pulse, Source, Stat, Writer};
use crate::config::azure::BlobLocation;
use client::Client;

const BLOCK: u64 = 2 << 20;

pub fn connect(location: &BlobLocation, pulse: Arc<Pulse>) -> (Arc<dyn Source>, Box<dyn Finder>) {
    let container = Arc::new(Container { client: Client::new(location.clone(), pulse), listed: Mutex::default() });
    (container.clone(), Box::new(finder::BlobFinder::new(container)))
}

struct Container {
    client: Client,
    /// By a hash of its path: each blob's stat, and the round of listings in which it was last seen.
    listed: Mutex<HashMap<u64, (Stat, u32)>>,
}

impl Container {
    fn listed(&self) -> MutexGuard<'_, HashMap<u64, (Stat, u32)>> {
        self.listed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(path: &str) -> u64 {
    xxh3_64(path.as_bytes())
}

impl Source for Container {
    fn stat(&self, path: &str) -> io::Result<Option<Stat>> {
        Ok(self.listed().get(&key(path)).map(|(stat, _)| *stat))
    }

    fn open(&self, path: &str) -> io::Result<Box<dyn Content + '_>> {
        Ok(Box::new(Blob { client: &self.client, path: path.into(), blocks: Mutex::default() }))
    }

    fn writer(&self, _: &str) -> Writer {
        Writer::Unknown
    }

    fn locate(&self, path: &str) -> String {
        format!("{}/{path}", self.client.location)
    }

    fn readers(&self) -> usize {
        8
    }
}

struct Blob<'a> {
    client: &'a Client,
    path: String,
    /// The first block that was fetched and the latest, each with its offset.
    blocks: Mutex<Vec<(u64, Bytes)>>,
}

impl Content for Blob<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        let rest = |(start, bytes): &(u64, Bytes)| {
            Some(bytes.slice(offset.checked_sub(*start).filter(|at| *at < bytes.len() as u64)? as usize..))
        };
        let bytes = match blocks.iter().find_map(rest) {
            Some(bytes) => bytes,
            None => {
                // A range that runs past the end is cut short by the service.
                let bytes = self.client.read(&self.path, offset..offset + BLOCK)?;
                blocks.truncate(1);
                blocks.push((offset, bytes.clone()));
                bytes
            }
        };
        io::Read::read(&mut &bytes[..], buffer)
    }

    fn is_seekable(&self) -> bool {
        false
    }
}
