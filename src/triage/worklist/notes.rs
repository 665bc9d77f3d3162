//! What a sync's worklist may lack, or have too much of.

use std::collections::BTreeMap;

use crate::base::words::count;
use crate::results::keys::RowSample;
use crate::row_memory::{Corrections, Gap};

#[derive(Default)]
pub struct Notes {
    /// The key's columns. If there are none, nothing of the sync is listed.
    pub key: Vec<String>,
    /// The files of its newest run with rows have the key's columns.
    pub has_key_now: bool,
    /// Rows to propose a key from, if it has none now, or if different rows of one run share it.
    pub sample: Option<RowSample>,
    /// How many runs could not be read in full, for each reason.
    pub(super) gaps: BTreeMap<Gap, u64>,
    /// The names of the files of its failed rows that a spreadsheet has saved again, the oldest first.
    pub(super) resaved: Vec<String>,
    pub(super) corrections: Corrections,
    /// Its files list only failures, so some of its records may have loaded since.
    pub(super) is_unconfirmed: bool,
}

impl Notes {
    /// They hold no customer data.
    pub fn sentences(&self) -> Vec<String> {
        let (key, mut sentences) = (self.key.join(", "), Vec::new());
        if self.key.is_empty() {
            return vec!["It has failed rows and no `key`, so its records cannot be listed.".into()];
        }
        for (gap, &runs) in &self.gaps {
            let why = match gap {
                Gap::NoKeyColumn => format!("the files do not have the key ({key})"),
                Gap::TooMany => "more than 1,000,000 rows were failing, which is the limit".into(),
                Gap::Unreadable | Gap::Reading => "some rows are in no file that can be read".into(),
            };
            sentences.push(format!("The list may be wrong: in {}, {why}.", count(runs, "run")));
        }
        if let [others @ .., newest] = &self.resaved[..] {
            let files = match others.len() {
                0 => format!("{newest} has"),
                more => format!("{newest} and {} have", count(more as u64, "older file")),
            };
            sentences.push(format!(
                "The list may be wrong: {files} been saved again, as from Excel, which can turn a key such as 007 into 7. \
                 Put the original back, or check those records at their source."
            ));
        }
        if self.is_unconfirmed {
            sentences.push("Its files list only failures, so some of these records may have loaded since.".into());
        }
        let Corrections { loaded, unlisted } = self.corrections;
        if unlisted > 0 {
            let records = count(unlisted, "more record");
            sentences.push(format!(
                "The agent saw {records} fail, in files that are gone, overwritten, edited or not asked for."
            ));
        }
        if loaded > 0 {
            sentences.push(format!(
                "Left out: {} that the agent does not count as failing. It read files that are now gone or changed.",
                count(loaded, "record")
            ));
        }
        if self.has_key_now && self.sample.is_some() {
            sentences.push(format!(
                "The key ({key}) is not unique: different rows share it, so some that fail may not be listed."
            ));
        }
        sentences
    }
}
