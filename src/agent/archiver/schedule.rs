//! When the next pass over one source is due, and the metrics of the last. The scheduler keeps one for each source.
//! Passes come a quarter of `after` apart, and sooner after a failure or when an old run turns up.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::job::{JobKind, SourceArchiveStatus};
use super::queue::ArchiveQueue;
use crate::archive::ArchiveErrorKind;
use crate::base::time::{DAY, MINUTE, SECOND};
use crate::metrics::Samples;
use crate::metrics::catalogue::archive as metric;
use crate::source::Heartbeat;
use crate::tracker::SyncView;

/// A pass that is silent this long no longer holds up other sources. After ten times as long it is shown as hung.
pub const STALLED: Duration = Duration::from_secs(30);
const MAX_PAUSE: Duration = MINUTE.saturating_mul(5);

pub struct PassSchedule {
    pub views: Vec<Arc<SyncView>>,
    /// The source can be read, and its old files have all been counted.
    pub is_ready: bool,
    pub running: Option<RunningJob>,
    pub next_pass: Instant,
    /// No full pass starts before this, even if an old run turns up.
    pub not_before: Instant,
    pub next_trim: Instant,
    /// How many passes in a row have failed.
    pub failures: u32,
    /// The result of the last pass, for each sync.
    pub status: SourceArchiveStatus,
}

pub struct RunningJob {
    pub kind: JobKind,
    pub began: Instant,
    pub heartbeat: Arc<Heartbeat>,
    pub status: mpsc::Receiver<SourceArchiveStatus>,
}

impl PassSchedule {
    pub fn new(now: Instant) -> Self {
        let status = SourceArchiveStatus::default();
        PassSchedule {
            views: Vec::new(),
            is_ready: false,
            running: None,
            next_pass: now,
            not_before: now,
            next_trim: now + MAX_PAUSE,
            failures: 0,
            status,
        }
    }

    /// The usual time between passes; `None` if no sync is archived.
    fn interval(&self) -> Option<Duration> {
        let after = self.views.iter().filter_map(|view| Some(view.config.archive.as_ref()?.after)).min()?;
        Some((after / 4).clamp(SECOND, MAX_PAUSE))
    }

    /// The job to start now, if any. With no free slot, only the copying of files with fixed names may start.
    pub fn due(&self, source: &str, queue: &ArchiveQueue, has_free_slot: bool) -> Option<JobKind> {
        let (now, may_go) = (Instant::now(), has_free_slot && self.is_ready);
        let pass = self.interval().and_then(|_| {
            queue.with(source, |pending| {
                let is_due = now >= self.not_before && (now >= self.next_pass || pending.has_old_run);
                let kind =
                    (may_go && is_due).then_some(JobKind::Archive).or(pending.has_new_copies.then_some(JobKind::Copy));
                pending.has_old_run &= kind != Some(JobKind::Archive);
                pending.has_new_copies = false;
                kind
            })
        });
        pass.or((may_go && now >= self.next_trim).then_some(JobKind::Trim))
    }

    /// Takes the result of a job that has ended, and sets the time of the next.
    pub fn collect(&mut self) {
        let Some(status) = self.running.as_ref().and_then(|running| running.status.try_recv().ok()) else { return };
        let Some(RunningJob { kind, began, .. }) = self.running.take() else { return };
        let (now, pause) = (Instant::now(), self.interval().unwrap_or(MAX_PAUSE));
        self.status = status;
        let soon = now + pause.min(SECOND * 2u32.pow(self.failures.min(9) + 1));
        match kind {
            JobKind::Trim => self.next_trim = now + DAY,
            JobKind::Copy if self.status.is_unfinished => self.next_pass = self.next_pass.min(soon),
            JobKind::Copy => {}
            JobKind::Archive => {
                self.failures = if self.status.is_unfinished { self.failures + 1 } else { 0 };
                self.next_pass = if self.status.is_unfinished { soon } else { now + pause };
                // However many old runs turn up, there is a rest between passes.
                self.not_before = now + (4 * began.elapsed()).clamp(SECOND, STALLED).min(pause);
            }
        }
    }

    pub fn measure(&self) -> Vec<crate::metrics::Sample> {
        let is_hung = self.running.as_ref().is_some_and(|running| running.heartbeat.silence() > 10 * STALLED);
        let measure = |view: &Arc<SyncView>| {
            let mut out = Samples::of_sync(&view.config.name);
            let sync_status = self.status.syncs.get(&*view.config.name);
            let failure =
                is_hung.then_some(ArchiveErrorKind::Hung).or(sync_status.and_then(|sync_status| sync_status.failure));
            out.set_known(&metric::ARCHIVE_UP, (is_hung || sync_status.is_some()).then_some(failure.is_none().into()));
            failure.inspect(|reason| out.with(&metric::ARCHIVE_ERROR, [reason.name().into()], 1.0));
            out.set_known(&metric::ARCHIVE_SIZE, sync_status.and_then(|sync_status| Some(sync_status.size? as f64)));
            if let Some(totals) = sync_status.and_then(|sync_status| sync_status.totals) {
                out.set(&metric::ARCHIVED_FILES, totals.files as f64);
                out.set(&metric::PRUNED_ARCHIVES, totals.pruned as f64);
                out.set_known(&metric::ARCHIVE_LAST_SUCCESS, totals.last_success.map(|time| time.seconds()));
            }
            out.list
        };
        self.views.iter().filter(|view| view.config.archive.is_some()).flat_map(measure).collect()
    }
}
