//! Plants incidents in a simulated history, each of which must alert exactly once.

use std::ops::Range;
use std::time::Duration;

use chrono::Datelike;
use fastrand::Rng;
use loadwatch::base::time::{DAY, HOUR, MINUTE, Time};
use loadwatch::cause::Reason;
use loadwatch::health::Alert;
use loadwatch::run::{Checksum, Outcome};
use loadwatch::schedule::Schedule;

use super::jobs::Habit;
use super::world::{START, Story, Turn, ordinary_run};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Stall,
    Fatal,
    Interrupted,
    Failed,
    Partial,
    Hang,
    Dry,
    /// From 10 to 1,000 times the rows, or so many times fewer.
    Spike,
    Drop,
    Stale,
    /// `exec --guard` holds the loader back.
    Refused,
}
use Kind::*;

#[derive(Debug)]
pub struct Incident {
    pub kind: Kind,
    /// It is the effect of an incident upstream, and must not alert.
    pub is_knock_on: bool,
    /// The due times of the runs that it has spoilt.
    pub turns: Range<Time>,
    /// From when its first run was due until a good run had ended.
    pub span: Range<Time>,
}

impl Kind {
    /// Exactly one of these must fire.
    pub fn alerts(self) -> &'static [Alert] {
        match self {
            Stall => &[Alert::SyncStalled],
            Fatal | Refused => &[Alert::RunFatal],
            Interrupted => &[Alert::RunInterrupted],
            Failed => &[Alert::RunFailed],
            Partial => &[Alert::RowsFailing],
            Hang => &[Alert::RunStuck],
            Dry => &[Alert::UnusualVolume, Alert::NoRowsFlowing],
            Spike | Drop => &[Alert::UnusualVolume],
            Stale => &[Alert::SameRowsAgain],
        }
    }
}

/// `stories` is one sync, or a chain. In a chain each incident has its root at any link, and spoils all that follow.
pub fn plant(stories: &mut [Story], rng: &mut Rng) {
    let mut kinds = match stories.len() {
        1 => vec![Stall, Stall, Fatal, Interrupted, Failed, Partial, Hang, Dry, Spike, Drop, Stale],
        _ => [Stall, Fatal, Interrupted, Failed, Partial].repeat(3),
    };
    rng.shuffle(&mut kinds);
    // Learning takes a week, or six runs.
    let mut free_from = START + 12 * DAY;
    for kind in kinds {
        let root = rng.usize(..stories.len().max(2) - 1);
        let Some(turns) = stories[root].find_turns(kind, free_from + rng.u32(..3 * 1440) * MINUTE, rng) else {
            continue;
        };
        let (begins, count) = (stories[root].turns[turns.start].due, turns.len());
        let effect = if kind == Stall { Stall } else { [Failed, Refused][rng.usize(..2)] };
        for (link, story) in stories.iter_mut().enumerate().skip(root) {
            let first = story.turns.partition_point(|turn| turn.due < begins);
            let incident = story.spoil(first..first + count, if link == root { kind } else { effect }, rng);
            free_from = incident.span.end + 2 * DAY;
            story.incidents.push(Incident { is_knock_on: link > root, ..incident });
        }
    }
}

impl Story {
    /// The first turns from `begins` on in which such an incident is one that can be told.
    fn find_turns(&self, kind: Kind, begins: Time, rng: &mut Rng) -> Option<Range<usize>> {
        let (job, turns, more) = (self.job, &self.turns, rng.usize(..2));
        if kind == Drop && (job.has(Habit::OftenIdle) || job.rows < 100) {
            return None;
        }
        let length = |first: usize| {
            let runs_in =
                |span: Duration| turns[first..].partition_point(|turn| turn.due.since(turns[first].due) < span);
            match kind {
                // The shortest stalls that matter: one run of an infrequent job, an hour or four runs of a frequent one.
                Stall if job.minutes_apart <= 60 => (60 / job.minutes_apart as usize).max(4),
                Stall => 1,
                Hang => runs_in(20 * HOUR),
                Dry => runs_in(10 * DAY).max(5),
                Stale => 2 + more + runs_in(20 * MINUTE),
                _ => more + runs_in(10 * MINUTE),
            }
        };
        let fits = |span: &Range<usize>| {
            let (first, day) = (&turns[span.start], self.policy.zone.wall(turns[span.start].due).day());
            let is_at_work = |turns: &[Turn]| turns.iter().all(|turn| !turn.is_off && turn.run.is_some());
            let is_clear = |time: Time| self.policy.time_off(&Default::default()).pause_at(time).is_none();
            match kind {
                Dry => true,
                // Its alert may be muted by a window later on, but must have begun by then.
                Fatal | Interrupted | Failed | Partial => {
                    !first.is_off && !turns[span.end].is_off && is_clear(first.due) && is_clear(first.due + HOUR)
                }
                _ if !is_at_work(&turns[span.start - 1..=span.end]) => false,
                _ if !turns[span.start - 1..=span.end].iter().all(|turn| is_clear(turn.due)) => false,
                Stall => !self.is_like_other_clock(span) && !self.is_like_a_rest(first),
                Stale => span.start > 12 && first.expected > 0,
                // Until there are two of each weekday, the hours are not told apart. A month-end peak may be this large.
                Spike | Drop => {
                    let is_month_end = self.has_month_ends && !(5..23).contains(&day);
                    // The first rows after a holiday may be its backlog.
                    let mut without_rows = turns[..span.start].iter().rev().take_while(|turn| turn.rows == 0);
                    let is_backlog = kind == Spike && without_rows.any(|turn| turn.is_off);
                    first.due.since(turns[0].due) > 14 * DAY && first.expected > 0 && !is_month_end && !is_backlog
                }
                _ => true,
            }
        };
        let spans =
            (turns.partition_point(|turn| turn.due < begins)..turns.len()).map(|first| first..first + length(first));
        spans.take_while(|span| span.end + 1 < turns.len()).find(fits)
    }

    /// Whether the loss of these turns is just what a scheduler on another clock would show: they are the first hour
    /// after a rest in which the clocks changed, and nobody has said which clock the job goes by.
    fn is_like_other_clock(&self, span: &Range<usize>) -> bool {
        let [before, first, next] = [span.start - 1, span.start, span.end].map(|n| self.turns[n].due);
        let offset = |time: Time| self.policy.zone.wall(time).and_utc().timestamp_millis() - time.0;
        self.policy.schedule == Schedule::Learned && offset(before) != offset(first) && next.since(first) <= HOUR
    }

    /// Whether nothing has shown that the job runs at this time of the week: its schedule is learned, and in all its
    /// earlier weeks this turn fell on a holiday.
    fn is_like_a_rest(&self, turn: &Turn) -> bool {
        let is_weeks_before = |other: &&Turn| {
            other.due < turn.due && (turn.due.since(other.due) + HOUR).as_secs() % (7 * DAY).as_secs() <= 7200
        };
        self.policy.schedule == Schedule::Learned && self.turns.iter().filter(is_weeks_before).all(|other| other.is_off)
    }

    fn spoil(&mut self, span: Range<usize>, kind: Kind, rng: &mut Rng) -> Incident {
        let (job, factor) = (self.job, 10f64.powf(1.0 + 2.0 * rng.f64()));
        let (first, stale_rows) = (self.turns[span.start].due, self.turns[span.start].expected);
        // The turn that ends it has rows, whatever the hour.
        let mending = (span.end..self.turns.len()).find(|n| !self.turns[*n].is_off).unwrap_or(span.end);
        let turn = &mut self.turns[mending];
        let good = ordinary_run(job, turn.due, if turn.rows == 0 { job.rows } else { turn.rows }, rng);
        let (next_due, end) = (turn.due, good.open.end + 6 * MINUTE);
        turn.run = Some(good);

        for turn in self.turns[span.start..mending].iter_mut().filter(|turn| turn.run.is_some() || !turn.is_off) {
            let (mut run, rows) = (ordinary_run(job, turn.due, turn.rows, rng), turn.rows.max(40));
            match kind {
                Hang if turn.due == first => {
                    run.summary.finished = (run.open.start + 20 * HOUR).min(next_due);
                    run.open.end = run.summary.finished;
                }
                Stall | Hang => {
                    turn.run = None;
                    continue;
                }
                Fatal | Refused => {
                    run.set(Outcome::Fatal, 0, 0);
                    // Empty files are judged only once they have settled.
                    let wait = if kind == Fatal { 5 * MINUTE } else { Duration::ZERO };
                    (run.summary.finished, run.open.end) = (run.open.start, run.open.start + wait);
                    run.summary.reason = (kind == Refused).then_some(Reason::Upstream);
                }
                Interrupted => run.set(Outcome::Interrupted, rows / 2, 0),
                Failed => run.set(Outcome::Failed, 0, rows),
                Partial => run.set(Outcome::Partial, rows - rows / 4, rows / 4),
                Dry => run.set(Outcome::Idle, 0, 0),
                Spike => run.set(Outcome::Succeeded, (turn.expected.max(job.rows / 3) as f64 * factor) as u64, 0),
                Drop => run.set(Outcome::Succeeded, (turn.expected as f64 / factor).max(1.0) as u64, 0),
                Stale => {
                    run.set(Outcome::Succeeded, stale_rows, 0);
                    run.summary.checksum = Some(Checksum(first.0));
                }
            }
            turn.run = Some(run);
        }
        Incident { kind, is_knock_on: false, turns: first..next_due, span: first..end }
    }
}
