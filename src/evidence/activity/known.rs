//! Decides whether an activity loads Salesforce where its log names no destination: it does if another run has shown that.
//! The tracker passes every report through here, and stores what has been seen with its checkpoint.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::run::Report;

const MAX_KNOWN: usize = 2000;
/// The newest reports that wait for their activity to show its sink. They do not outlast a restart.
const MAX_UNDECIDED: usize = 2000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KnownActivities {
    /// Each is `pipeline/activity` in lower case.
    salesforce: BTreeSet<String>,
    #[serde(skip)]
    undecided: Vec<Report>,
}

impl KnownActivities {
    pub fn is_empty(&self) -> bool {
        self.salesforce.is_empty()
    }

    /// The reports that can be acted on, now that this one has come: logs are not read in the order of their times.
    /// `is_configured` says that a sync names its activity.
    pub fn admit(&mut self, report: Report, is_configured: bool) -> Vec<Report> {
        let name = name_of(&report);
        if report.is_debug || report.is_foreign || is_configured || self.salesforce.contains(&name) {
            return vec![report];
        }
        if report.is_sink_hidden {
            self.undecided.insert(self.undecided.partition_point(|other| other.ended > report.ended), report);
            self.undecided.truncate(MAX_UNDECIDED);
            return Vec::new();
        }
        let mut reports: Vec<_> = self.undecided.extract_if(.., |other| name_of(other) == name).collect();
        if self.salesforce.len() < MAX_KNOWN {
            self.salesforce.insert(name);
        }
        reports.push(report);
        reports
    }
}

fn name_of(report: &Report) -> String {
    format!("{}/{}", report.pipeline.as_deref().unwrap_or_default(), report.job.as_deref().unwrap_or_default())
        .to_lowercase()
}
