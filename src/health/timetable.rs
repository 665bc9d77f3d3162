//! When a sync's runs are due and when they are late: its schedule, less its pauses and days off. All deadlines and all
//! counts of expected runs come from here.
//!
//! A *turn* is a time at which the schedule calls for a run. Time off excuses only the turns and deadlines that fall
//! inside it. So a sync that was late before a pause is as late after it, and a short pause moves no other deadline.

use std::ops::Range;
use std::time::Duration;

use super::{EffectiveSchedule, Policy};
use crate::base::time::{MILLISECOND, Time};
use crate::schedule::{DAILY, Spans, TimeOff};

/// How many pauses and days off in a row may put a deadline off. Past that, no turn ever falls outside them, and they
/// excuse nothing: a sync must not be left without a deadline.
const MAX_EXCUSES: usize = 400;

/// A job runs in its windows if they would excuse so many of its turns in a row. It is more than a month has days.
const TURNS_IN_OWN_WINDOWS: usize = 32;

/// How many turns of one silence are looked at for missed runs.
const MAX_MISSED: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Timetable<'a> {
    pub(super) schedule: EffectiveSchedule<'a>,
    pub(super) policy: &'a Policy,
    pub(super) time_off: TimeOff<'a>,
    /// How long a run takes. An interval counts from one run's end to the next one's, which starts this much earlier.
    pub(super) run_length: Duration,
}

impl Timetable<'_> {
    /// Leaves out the windows if they would excuse every turn after a run at `time`, as for a nightly job that runs during
    /// a nightly backup. They still mute its alerts.
    pub(super) fn without_own_windows(self, time: Time) -> Self {
        if self.time_off.windows.is_empty() {
            return self;
        }
        let time_off = TimeOff { typed: &Spans::default(), calendar: None, ..self.time_off };
        let by_windows = Timetable { time_off, ..self };
        let excused = |from: &Time| {
            let end = by_windows.end_of_excuse(*from)?;
            if self.keeps_its_hour(*from) { self.turn(*from).map(|[_, turn]| turn) } else { Some(end) }
        };
        let is_always_excused = std::iter::successors(Some(time), excused).nth(TURNS_IN_OWN_WINDOWS).is_some();
        let windows = if is_always_excused { &[] } else { self.time_off.windows };
        Timetable { time_off: TimeOff { windows, ..self.time_off }, ..self }
    }

    /// When the run after one that ended at `time` is late.
    ///
    /// A run at an unusual hour may show that the job has moved, or may have been started by hand. In that case time off
    /// excuses the turn at the usual hour, so the later of the two deadlines holds.
    pub fn deadline(self, time: Time) -> Option<Time> {
        let after = |time| self.schedule.deadline(self.counts_from(time), self.policy);
        let EffectiveSchedule::Learned(rhythm) = self.schedule else { return after(time) };
        after(time).max(rhythm.turn_before(time, self.policy.zone).and_then(after))
    }

    /// When the run after one that ended at `time` is due.
    pub fn next(self, time: Time) -> Option<Time> {
        self.schedule.next(self.counts_from(time), self.policy.zone)
    }

    /// The turns after a run at the start of `range`, even those in time off.
    pub(super) fn turns(self, range: Range<Time>) -> impl Iterator<Item = Time> {
        let next = move |turn: &Time| self.schedule.next(*turn, self.policy.zone);
        std::iter::successors(next(&range.start), next).take_while(move |turn| *turn < range.end)
    }

    /// How early a run may end: a little before its interval is over, but never before the time of a cron expression.
    pub(super) fn early_slack(self, time: Time) -> Duration {
        match self.schedule {
            EffectiveSchedule::Cron(_) => Duration::ZERO,
            schedule => schedule.cycle(time, self.policy.zone).unwrap_or_default() / 2,
        }
    }

    /// The turns for which no run came, and which were due or became late in `pause`. `from` is when the last run before it
    /// ended, and `ends` has the ends of the runs in it and of the first one after it.
    pub fn missed_turns(self, pause: Range<Time>, from: Time, ends: &[Time]) -> Vec<Time> {
        let slack = self.early_slack(from);
        let leeway =
            self.turn(from).zip(self.schedule.deadline(from, self.policy)).map(|([_, turn], late)| late.since(turn));
        let pause = pause.start - leeway.unwrap_or_default()..pause.end;
        let from =
            if let EffectiveSchedule::Cron(_) = self.schedule { from.max(self.just_before(pause.start)) } else { from };
        let mut missed = Vec::new();
        let starts = std::iter::once(from).chain(ends.iter().copied());
        for (start, end) in starts.zip(ends.iter().copied().map(Some).chain([None])) {
            let turns = self.turns(start..end.map_or(pause.end, |end| end + slack + MILLISECOND));
            let mut turns = turns.filter(|turn| !self.time_off.is_day_off(*turn)).take(MAX_MISSED).peekable();
            while let Some(turn) = turns.next_if(|turn| *turn < pause.end) {
                // The run that ends a silence stands for the last turn in it.
                if turn >= pause.start && (end.is_none() || turns.peek().is_some()) {
                    missed.push(turn);
                }
            }
        }
        missed
    }

    /// How many runs are due in `range`, if that can be told.
    pub fn expected_runs(self, range: Range<Time>) -> Option<u64> {
        let due = |span: Range<Time>| self.schedule.expected_runs(span.start, span.end, self.policy.zone);
        let working = self.time_off.spans(range.clone()).gaps(range.clone());
        due(range.start..range.start).and(working.into_iter().map(due).sum())
    }

    /// The time from which the wait for the next run counts: `time`, unless time off excuses that run.
    ///
    /// After time off, a job may start again at any point of its interval, or it may keep its usual hours. Only the
    /// runs will show which, so the later of the two holds.
    fn counts_from(self, time: Time) -> Time {
        let follow = |excuse: &dyn Fn(&Time) -> Option<Time>| {
            let steps = std::iter::successors(Some(time), excuse).take(MAX_EXCUSES + 1).enumerate();
            steps.last().filter(|(count, _)| *count < MAX_EXCUSES).map_or(time, |(_, from)| from)
        };
        let from_the_end = follow(&|from| self.end_of_excuse(*from));
        if from_the_end == time || matches!(self.schedule, EffectiveSchedule::Cron(_)) {
            return from_the_end;
        }
        from_the_end.max(follow(&|from| self.skipped_turn(*from)))
    }

    /// When the run after one that ended at `from` should start, and when it should end.
    fn turn(self, from: Time) -> Option<[Time; 2]> {
        let [earliest, latest] = match self.schedule {
            EffectiveSchedule::Cron(cron) => return cron.next(from, self.policy.zone).map(|turn| [turn, turn]),
            EffectiveSchedule::Learned(rhythm) => rhythm.turn(from, self.policy.zone),
            _ => [self.schedule.next(from, self.policy.zone)?; 2],
        };
        Some([earliest - self.run_length, latest])
    }

    /// The turn after `from`, if it falls in time off.
    fn skipped_turn(self, from: Time) -> Option<Time> {
        let [start, end] = self.turn(from)?;
        (!self.time_off.spans(start..end + MILLISECOND).is_empty()).then_some(end)
    }

    /// If time off excuses the run after one at `from`, the later time from which the wait counts instead.
    fn end_of_excuse(self, from: Time) -> Option<Time> {
        let (zone, deadline) = (self.policy.zone, self.schedule.deadline(from, self.policy)?);
        let [start, turn] = self.turn(from)?;
        let during_run = self.time_off.pauses(start..turn + MILLISECOND);
        let pauses = during_run.iter().chain(self.time_off.pause_at(deadline));
        let after_pause = pauses.map(|pause| self.just_before(pause.end)).max();

        // A grace that is long enough for a second turn allows the first to be skipped.
        let allows_second = self.schedule.next(turn, zone).is_some_and(|second| second <= deadline);
        // Where a learned rest ends is a guess, so the run that follows it may be due as late as the deadline.
        let has_rested = matches!(self.schedule, EffectiveSchedule::Learned(rhythm) if turn > from + rhythm.interval());
        let days = [start, turn].into_iter().chain((allows_second || has_rested).then_some(deadline));
        let day_end = days.filter_map(|time| self.time_off.day_off_at(time)).map(|day| day.end).max();
        let after_day_off = day_end.filter(|end| *end > from).map(|end| match self.schedule {
            EffectiveSchedule::Cron(_) => self.just_before(end),
            _ if self.keeps_its_hour(from) => turn,
            _ => end,
        });
        after_pause.max(after_day_off).filter(|later| *later > from)
    }

    /// Whether it is a daily or weekly job with an interval, which runs at its usual hour after time off too.
    fn keeps_its_hour(self, time: Time) -> bool {
        !matches!(self.schedule, EffectiveSchedule::Cron(_))
            && self.schedule.cycle(time, self.policy.zone) > Some(DAILY)
    }

    /// The time to count from so that a cron expression's turn at exactly `time` is the next one.
    pub(super) fn just_before(self, time: Time) -> Time {
        if let EffectiveSchedule::Cron(_) = self.schedule { time - MILLISECOND } else { time }
    }
}
