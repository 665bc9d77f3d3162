//! A sync's rows over time, summed into buckets that begin on the hours and days of its own zone.

use std::time::Duration;

use chrono::{DateTime, TimeDelta};

use crate::base::label::labels;
use crate::base::time::{DAY, HOUR, Time};
use crate::config::SyncConfig;
use crate::ledger::{self, Tables};
use crate::run::RunSummary;

labels! {
    pub enum PlotRange {
        Day = "1d",
        Week = "7d",
        Month = "30d",
        Quarter = "90d",
    }
}

impl PlotRange {
    /// The width of a bucket, and how many there are.
    fn buckets(self) -> (Duration, u32) {
        match self {
            PlotRange::Day => (HOUR, 24),
            PlotRange::Week => (3 * HOUR, 56),
            PlotRange::Month => (DAY, 30),
            PlotRange::Quarter => (DAY, 90),
        }
    }

    pub fn length(self) -> Duration {
        self.buckets().0 * self.buckets().1
    }

    /// The shortest range that reaches back to the oldest of these runs.
    pub fn fitting(runs: &[RunSummary], now: Time) -> PlotRange {
        let age = runs.first().map_or(Duration::ZERO, |run| now.since(run.finished));
        let reaches = |range: &PlotRange| range.buckets().0 * (range.buckets().1 - 1) >= age;
        PlotRange::ALL.iter().copied().find(reaches).unwrap_or(PlotRange::Quarter)
    }
}

#[derive(Default)]
pub struct Bucket {
    pub start: Time,
    pub runs: u64,
    /// Runs that died or stopped early.
    pub breakdowns: u64,
    /// Absent where no run in it says.
    pub succeeded: Option<u64>,
    pub failed: u64,
}

pub struct Timeline {
    pub range: PlotRange,
    /// The oldest first. The last holds the present.
    pub buckets: Vec<Bucket>,
    /// The newest of its runs with failed rows.
    pub last_rejection: Option<i64>,
}

impl Timeline {
    pub fn gather(tables: &Tables, sync: &SyncConfig, range: PlotRange, now: Time) -> ledger::Result<Self> {
        let (zone, (width, count)) = (sync.policy.zone, range.buckets());
        let (wall, width) = (zone.wall(now).and_utc().timestamp(), width.as_secs() as i64);
        let newest = DateTime::UNIX_EPOCH.naive_utc() + TimeDelta::seconds(wall - wall.rem_euclid(width));
        let start = |back| zone.instant(newest - TimeDelta::seconds(width * i64::from(back)));
        let mut buckets: Vec<_> =
            (0..count).rev().map(|back| Bucket { start: start(back), ..Bucket::default() }).collect();

        let (mut index, mut last_rejection) = (0, None);
        tables.each_point(&sync.name, buckets[0].start, |run| {
            while buckets.get(index + 1).is_some_and(|next| next.start <= run.finished) {
                index += 1;
            }
            let bucket = &mut buckets[index];
            bucket.runs += 1;
            bucket.breakdowns += u64::from(run.broke_down);
            bucket.failed += run.failed;
            if let Some(rows) = run.succeeded {
                *bucket.succeeded.get_or_insert(0) += rows;
            }
            if run.failed > 0 {
                last_rejection = Some(run.id);
            }
        })?;
        Ok(Timeline { range, buckets, last_rejection })
    }
}
