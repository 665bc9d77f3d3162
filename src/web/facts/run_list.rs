//! One page of the list of a sync's runs.

use super::summary_of;
use crate::base::time::Time;
use crate::config::SyncConfig;
use crate::run::RunSummary;
use crate::status::Shared;
use crate::triage::when::When;
use crate::web::reply::Refusal;
use crate::web::route::Query;

/// How many runs a page has.
const LISTED: usize = 25;

/// Where a page begins. It goes back in time from the newest run or from before one, and otherwise forwards.
#[derive(Clone, Copy, Debug, Default)]
pub enum ListStart {
    #[default]
    Newest,
    Before(i64),
    After(i64),
    From(When),
}

pub struct RunList {
    pub runs: Vec<RunSummary>,
    pub is_oldest_first: bool,
    /// The time that was jumped to. If no run has ended since, the list has the newest runs.
    pub from: Option<Time>,
    /// The oldest run of the page if there are older ones, and the newest if there are newer ones.
    pub older_before: Option<i64>,
    pub newer_after: Option<i64>,
}

impl RunList {
    pub fn gather(shared: &Shared, sync: &SyncConfig, query: &Query, now: Time) -> Result<Self, Refusal> {
        let place = |run: &RunSummary| (run.finished, run.id);
        let beyond = |place, forwards, most| {
            shared.ledger.read(|tables| tables.runs_beyond(&sync.name, place, forwards, query.only_faults, most))
        };
        let newest = (Time(i64::MAX), 0);
        let (start, mut is_oldest_first) = match query.list_start {
            ListStart::Newest => (newest, false),
            ListStart::Before(id) => (place(&summary_of(shared, id)?.1), false),
            ListStart::After(id) => (place(&summary_of(shared, id)?.1), true),
            ListStart::From(when) => ((when.since(now, sync.policy.zone), i64::MIN), true),
        };
        let mut runs = beyond(start, is_oldest_first, LISTED)?;
        if runs.is_empty() && is_oldest_first {
            (runs, is_oldest_first) = (beyond(newest, false, LISTED)?, false);
        }
        let if_more = |edge: Option<(Time, i64)>, forwards| match edge {
            Some(edge) => beyond(edge, forwards, 1).map(|more| (!more.is_empty()).then_some(edge.1)),
            None => Ok(None),
        };
        Ok(RunList {
            older_before: if_more(runs.iter().map(place).min(), false)?,
            newer_after: if_more(runs.iter().map(place).max(), true)?,
            from: matches!(query.list_start, ListStart::From(_)).then_some(start.0),
            is_oldest_first,
            runs,
        })
    }
}
