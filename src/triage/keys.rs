//! The column that identifies a row, and a compact set of its values.

use std::borrow::Cow;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::file::{ResultFile, position};
use crate::cause::id;
use crate::format::ResultRow;

/// A key's column, by each name that files give it.
#[derive(Clone, Debug)]
pub struct Key {
    names: Vec<String>,
    is_id: bool,
}

/// Where a result file has the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyAt {
    Cell(usize),
    /// The key is the record's ID, which the loader wrote only in its own column.
    Id,
}

impl Key {
    pub fn new(name: &str, aliases: &[String]) -> Self {
        let names: Vec<_> = [name.to_owned()].into_iter().chain(aliases.iter().cloned()).collect();
        Key { is_id: names.iter().any(|name| name.trim().eq_ignore_ascii_case("id")), names }
    }

    pub fn name(&self) -> &str {
        &self.names[0]
    }

    pub fn position(&self, header: &[String]) -> Option<usize> {
        self.names.iter().find_map(|name| position(header, name))
    }

    pub fn find(&self, file: &ResultFile) -> Option<KeyAt> {
        let own = file.own();
        let cell = self.position(&file.names[own.clone()]).map(|n| KeyAt::Cell(own.start + n));
        cell.or((self.is_id && file.layout.columns.id.is_some()).then_some(KeyAt::Id))
    }

    /// The form in which keys are compared: without spaces around them, and an ID at its full length.
    #[inline]
    pub fn normal<'a>(&self, text: &'a str) -> Cow<'a, str> {
        // To the Bulk API and to SFDMU this is a null.
        let text = Some(trim(text)).filter(|text| *text != "#N/A").unwrap_or_default();
        self.is_id.then(|| id::long_form(text)).flatten().map_or(text.into(), Cow::Owned)
    }

    /// Calls `with` on a row's key, in its normal form.
    #[inline]
    pub fn of<T>(&self, row: &ResultRow, at: KeyAt, with: impl FnOnce(&str) -> T) -> T {
        let text = match at {
            KeyAt::Cell(n) => row.cell(n),
            KeyAt::Id => String::from_utf8_lossy(row.id_bytes()),
        };
        with(&self.normal(&text))
    }
}

/// Nearly every key starts and ends with a letter or a digit, which is quicker to see than that it has no white space.
#[inline]
fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
        _ => text.trim(),
    }
}

/// What tells rows apart where their key does not: a hash of these of their cells.
pub fn likeness(cells: &[Cow<str>], columns: impl IntoIterator<Item = usize>) -> u128 {
    let mut hash = Xxh3::new();
    for cell in columns.into_iter().map(|column| cells.get(column).map_or("", |cell| cell.trim())) {
        hash.update(cell.as_bytes());
        hash.update(&[0xFF]);
    }
    hash.digest128()
}

/// Whether a column has the same value in the input and in each result file. Data Loader writes over these two.
pub fn is_kept(column: &str) -> bool {
    !["status", "error"].iter().any(|name| column.eq_ignore_ascii_case(name))
}

/// Many texts in one allocation, numbered from 0.
#[derive(Default)]
pub struct Texts {
    all: String,
    ends: Vec<usize>,
}

impl Texts {
    #[inline]
    pub fn push(&mut self, text: &str) -> usize {
        self.all.push_str(text);
        self.ends.push(self.all.len());
        self.ends.len() - 1
    }

    #[inline]
    pub fn get(&self, n: usize) -> &str {
        &self.all[n.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[n]]
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }
}

/// Distinct keys, numbered from 0 as they are added. A map of strings would take thrice the memory and the time.
#[derive(Default)]
pub struct Keys {
    texts: Texts,
    /// An open table, at most half full. A slot has a key's hash above its number plus one, or is 0.
    slots: Vec<u64>,
}

impl Keys {
    pub fn count(&self) -> usize {
        self.texts.count()
    }

    #[inline]
    pub fn get(&self, number: usize) -> &str {
        self.texts.get(number)
    }

    /// A key's number, and whether it is new.
    #[inline]
    pub fn add(&mut self, key: &str) -> (usize, bool) {
        if self.count() * 2 >= self.slots.len() {
            self.grow();
        }
        let hash = hash(key);
        match self.probe(key, hash) {
            Ok(number) => (number, false),
            Err(free) => {
                let number = self.texts.push(key);
                self.slots[free] = hash << 32 | (number as u64 + 1);
                (number, true)
            }
        }
    }

    #[inline]
    pub fn find(&self, key: &str) -> Option<usize> {
        if self.slots.is_empty() { None } else { self.probe(key, hash(key)).ok() }
    }

    /// The same, for keys that mostly come in the order in which they were added, which spares a miss of the cache.
    #[inline]
    pub fn find_after(&self, key: &str, last: &mut usize) -> Option<usize> {
        let next = Some(*last + 1).filter(|&next| next < self.count() && self.get(next) == key);
        next.or_else(|| self.find(key)).inspect(|&number| *last = number)
    }

    /// The key's number, or else the free slot where it belongs.
    #[inline]
    fn probe(&self, key: &str, hash: u64) -> Result<usize, usize> {
        let mut at = home(hash, self.slots.len());
        loop {
            let number = match self.slots[at] {
                0 => return Err(at),
                slot => (slot >> 32 == hash).then(|| slot as u32 as usize - 1),
            };
            if let Some(number) = number.filter(|&number| self.get(number) == key) {
                return Ok(number);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    #[cold]
    fn grow(&mut self) {
        let mut slots = vec![0; (self.slots.len() * 2).max(64)];
        for &slot in self.slots.iter().filter(|slot| **slot != 0) {
            let mut at = home(slot >> 32, slots.len());
            while slots[at] != 0 {
                at = (at + 1) & (slots.len() - 1);
            }
            slots[at] = slot;
        }
        self.slots = slots;
    }
}

#[inline]
fn hash(key: &str) -> u64 {
    xxh3_64(key.as_bytes()) >> 32
}

/// By the hash's high bits, so that growing writes the new table from one end to the other.
#[inline]
fn home(hash: u64, slots: usize) -> usize {
    ((hash * slots as u64) >> 32) as usize
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn keys_are_numbered_as_a_map_would_number_them() {
        let (mut dice, mut keys, mut map, mut last) = (fastrand::Rng::with_seed(7), Keys::default(), HashMap::new(), 0);
        for _ in 0..20_000 {
            let (key, next) = (dice.u32(..9000).to_string(), map.len());
            assert_eq!(keys.find_after(&key, &mut last), map.get(&key).copied());
            let number = *map.entry(key.clone()).or_insert(next);
            assert_eq!(keys.add(&key), (number, number == next));
        }
    }

    #[test]
    fn only_a_key_that_is_the_records_id_is_the_same_at_both_lengths() {
        assert_eq!(Key::new("Id", &[]).normal(" 006x0000001YZ8Y "), "006x0000001YZ8YAAW");
        assert_eq!(Key::new("Ext", &[]).normal(" 006x0000001YZ8Y "), "006x0000001YZ8Y");
    }
}
