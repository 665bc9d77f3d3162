//! The codes that Data Loader's log has stated for messages whose text reveals no code. Over SOAP the error file has only
//! the message, so a validation rule's or a translated message would otherwise be `UNKNOWN`. The tracker fills the
//! table, and every diagnosis of a row consults it. A message is kept only as a fingerprint under a secret key.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use xxhash_rust::xxh3::Xxh3;

use super::Secret;
use crate::base::lock;

/// How many of the most recent messages are stored in the ledger.
const STORED: usize = 500;

/// A handle to one source's table. Its clones share the table, so all readers of the source agree.
#[derive(Clone, Debug, Default)]
pub struct LoggedCodes(Arc<Mutex<Arc<CodeTable>>>);

/// Always equal, so that learning a code does not count as a change of the configuration.
impl PartialEq for LoggedCodes {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Default)]
pub struct CodeTable {
    secret: Option<Secret>,
    /// By fingerprint: the code, and the value of `statements` when it was last stated.
    codes: HashMap<u64, (Box<str>, u64)>,
    statements: u64,
}

impl std::fmt::Debug for CodeTable {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} logged codes", self.codes.len())
    }
}

impl LoggedCodes {
    /// How many messages are remembered in memory.
    pub const CAPACITY: usize = 10_000;

    /// The hash by which a message is handed to [`Self::learn`]. It needs no key, since `exec` may have none.
    pub fn hash(message: &str) -> u64 {
        let mut hasher = Xxh3::new();
        message.trim_ascii().lines().for_each(|line| hasher.update(line.as_bytes()));
        hasher.digest()
    }

    /// Starts from what a ledger has stored under its secret. Only the first call has an effect.
    pub fn restore(&self, secret: Secret, stored: &[(u64, String)]) {
        let mut table = lock(&self.0);
        if table.secret.is_none() {
            let codes = stored.iter().zip(0..).map(|((key, code), n)| (*key, (code.as_str().into(), n))).collect();
            *table = Arc::new(CodeTable { secret: Some(secret), codes, statements: stored.len() as u64 });
        }
    }

    /// Takes codes by their messages' hashes, and tells whether any was news.
    pub fn learn(&self, stated: impl IntoIterator<Item = (u64, String)>) -> bool {
        let (mut shared, mut is_news) = (lock(&self.0), false);
        for (hash, code) in stated {
            let table = Arc::make_mut(&mut shared);
            table.statements += 1;
            let before = table.codes.insert(table.fingerprint(hash), (code.as_str().into(), table.statements));
            is_news |= before.is_none_or(|(known, _)| *known != *code);
            if table.codes.len() > 2 * Self::CAPACITY {
                table.codes.retain(|_, (_, stated)| table.statements - *stated < Self::CAPACITY as u64);
            }
        }
        is_news
    }

    /// What [`Self::restore`] takes, the oldest first.
    pub fn stored(&self) -> Vec<(u64, String)> {
        let table = self.table();
        let mut codes: Vec<_> = table.codes.iter().collect();
        codes.sort_unstable_by_key(|(_, (_, stated))| *stated);
        codes[codes.len().saturating_sub(STORED)..].iter().map(|(key, (code, _))| (**key, code.to_string())).collect()
    }

    /// The table as it is now, for reading one file.
    pub(super) fn table(&self) -> Arc<CodeTable> {
        lock(&self.0).clone()
    }
}

impl CodeTable {
    pub(super) fn code_of(&self, message: &str) -> Option<&str> {
        if self.codes.is_empty() {
            return None;
        }
        self.codes.get(&self.fingerprint(LoggedCodes::hash(message))).map(|(code, _)| &**code)
    }

    fn fingerprint(&self, hash: u64) -> u64 {
        self.secret.unwrap_or_default().fingerprint(&hash.to_le_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_recent_messages_outlast_a_restart_under_the_same_secret() {
        let (codes, secret) = (LoggedCodes::default(), Secret([7; 16]));
        codes.restore(secret, &[]);
        let stated = |n| (LoggedCodes::hash(&format!("Rule {n}\r\nfailed\r\n")), format!("CODE_{n}"));
        assert!(codes.learn((0..30_000).map(stated)) && !codes.learn([stated(29_000)]));
        assert!(codes.table().codes.len() <= 2 * LoggedCodes::CAPACITY);
        let restored = LoggedCodes::default();
        restored.restore(secret, &codes.stored());
        let code_of = |n: u32| restored.table().code_of(&format!("Rule {n}\nfailed")).map(String::from);
        assert_eq!([29_000, 29_001, 29_999].map(code_of), [Some("CODE_29000".into()), None, Some("CODE_29999".into())]);
    }
}
