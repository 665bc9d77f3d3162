//! Finds a rhythm in the times of past runs, for `health`.
//!
//! A gap between runs is a rest, such as a night or a weekend, only if it recurs at the same time of the week, so an
//! outage is not learned. A rhythm is accepted only if it explains nearly all of the history that it came from.
//! A silence during a pause or a day off says nothing either way, and is left out.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Spans;
use super::by_hand::{at_usual_hours, daily_turns};
use super::rhythm::{ClockFit, DAILY, Rhythm, UTC};
use super::week::{Rests, SLOT, SLOTS_A_DAY, SLOTS_A_WEEK, pieces, slot, slot_start};
use crate::base::median;
use crate::base::time::{DAY, HOUR, MINUTE, SECOND, Time, Zone};

const WEEK: Duration = DAY.saturating_mul(7);
const MIN_RUNS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoRhythm {
    /// Under a week, which cannot show a weekend, or under six runs.
    TooLittleHistory,
    Irregular,
}

/// The part of a history (oldest first) that tells what is usual now: its last five weeks, or 13 entries if that is more.
pub fn lookback<T>(history: &[T], time: impl Fn(&T) -> Time) -> &[T] {
    let Some(newest) = history.last().map(&time) else { return history };
    let recent = history.partition_point(|entry| time(entry) < newest - 5 * WEEK);
    &history[recent.min(history.len().saturating_sub(13))..]
}

/// `times` is oldest first, and `off` has the sync's pauses and days off among them.
pub fn learn(times: &[Time], off: &Spans, zone: Zone) -> Result<Rhythm, NoRhythm> {
    if !is_enough(times) {
        return Err(NoRhythm::TooLittleHistory);
    }
    // One job may leave several runs in a burst, which count as one. The shortest burst that fits is taken, since it
    // gives the earliest warning.
    for burst in [SECOND, 2 * MINUTE, 10 * MINUTE, HOUR] {
        let later = times.windows(2).filter(|pair| pair[1].since(pair[0]) >= burst).map(|pair| pair[1]);
        let starts: Vec<_> = std::iter::once(times[0]).chain(later).collect();
        if !is_enough(&starts) {
            break;
        }
        let attempts = attempts(starts, off, zone);
        if !is_enough(&attempts[0].0) {
            return Err(NoRhythm::TooLittleHistory);
        }
        for (turns, intervals) in attempts.into_iter().filter(|(turns, _)| is_enough(turns)) {
            for interval in intervals.into_iter().filter(|interval| *interval >= 5 * burst) {
                let fits = fits(&turns, off, interval, zone);
                if !fits.is_empty() {
                    let last_turn = turns.last().copied().filter(|_| interval > DAILY);
                    let runs_a_day = runs_a_day(if interval > DAILY { &turns } else { times }, off, zone);
                    return Ok(Rhythm { interval, fits, runs_a_day, last_turn });
                }
            }
        }
    }
    Err(NoRhythm::Irregular)
}

/// Which runs to take for the scheduler's, each with the intervals to try on them. The likeliest come first.
///
/// A daily job is tried only without the runs at other hours, since runs by hand would eat into its rests. A frequent one
/// may have hours that are rare, so its likeliest interval is first tried on all runs. The other intervals come last: a
/// short one with many rests can be made to fit runs by hand too.
fn attempts(all: Vec<Time>, off: &Spans, zone: Zone) -> Vec<(Vec<Time>, Vec<Duration>)> {
    let with_intervals = |turns: Vec<Time>| {
        let intervals = likely_intervals(&turns, off);
        (turns, intervals)
    };
    let usual = at_usual_hours(&all, zone);
    if let Some(turns) = usual.as_deref().and_then(daily_turns) {
        return vec![with_intervals(turns)];
    }
    let usual = usual.filter(|usual| usual.len() < all.len()).map(with_intervals);
    let (all, mut likeliest) = with_intervals(all);
    let others = likeliest.split_off(1);
    [Some((all.clone(), likeliest)), usual, Some((all, others))].into_iter().flatten().collect()
}

/// The intervals to try, the likeliest first.
fn likely_intervals(starts: &[Time], off: &Spans) -> Vec<Duration> {
    let sorted = |mut lengths: Vec<Duration>| {
        lengths.sort_unstable();
        lengths
    };
    let lower_median = |lengths: &[Duration]| lengths.get(lengths.len().saturating_sub(1) / 2).copied();
    let all = sorted(gaps(starts).map(|gap| length(&gap)).collect());
    // Runs at uneven hours, such as 6, 7 and 22, fit as the shortest interval with a rest after most runs.
    let shortest = (all.len() >= 12).then(|| all[all.len() / 8]);
    // In a short history, holidays can lengthen half of the gaps.
    let working = gaps(starts).filter(|gap| off.overlapping(gap.clone()).next().is_none());
    let working = sorted(working.map(|gap| length(&gap)).collect());
    let without_time_off = if working.len() < all.len() { lower_median(&working) } else { None };
    [lower_median(&all), shortest, without_time_off].into_iter().flatten().collect()
}

fn is_enough(times: &[Time]) -> bool {
    times.len() >= MIN_RUNS && length(&extent(times)) >= WEEK - HOUR
}

fn extent(times: &[Time]) -> Range<Time> {
    times[0]..times[times.len() - 1]
}

fn gaps(times: &[Time]) -> impl Iterator<Item = Range<Time>> {
    times.windows(2).map(|pair| pair[0]..pair[1])
}

fn length(span: &Range<Time>) -> Duration {
    span.end.since(span.start)
}

/// The fits that explain the history, on the sync's clock and on UTC. One that a clock change has made clearly worse
/// than the other is left out.
fn fits(times: &[Time], off: &Spans, interval: Duration, zone: Zone) -> Vec<ClockFit> {
    let local = fit(times, off, interval, zone, false);
    // Time off goes by the sync's clock, so a job that rests only then gives no reason to try another.
    let rests_only_when_off = |(fit, _): &(ClockFit, _)| {
        let mut resting = pieces(extent(times)).filter(|piece| fit.rests.working_time(piece.clone(), zone).is_zero());
        resting.all(|piece| off.overlapping(piece.start - interval - SLOT..piece.end).next().is_some())
    };
    let utc =
        (zone != UTC && !local.as_ref().is_some_and(rests_only_when_off)).then(|| fit(times, off, interval, UTC, true));
    let utc = utc.flatten();
    let misfits: Vec<_> = local.iter().chain(&utc).map(|(_, misfit)| *misfit).collect();
    let close = local.into_iter().chain(utc).filter(|(_, own)| !misfits.iter().any(|other| own.is_worse_than(*other)));
    close.map(|(fit, _)| fit).collect()
}

/// What a fit fails to explain.
#[derive(Clone, Copy)]
struct Misfit {
    /// By how much runs came late, in all.
    lateness: Duration,
    /// How long the sync worked during rests.
    in_rests: Duration,
}

impl Misfit {
    /// Lateness alone rules no clock out, since an outage on the morning after a clock change looks just the same.
    fn is_worse_than(self, other: Misfit) -> bool {
        self.in_rests > other.in_rests && self.lateness + self.in_rests >= other.lateness + other.in_rests + 90 * MINUTE
    }
}

/// How `interval` explains the history on one clock, if it does.
fn fit(times: &[Time], off: &Spans, interval: Duration, zone: Zone, is_utc: bool) -> Option<(ClockFit, Misfit)> {
    let rests = find_rests(times, off, interval, zone)?;
    let count = times.len() - 1;
    // A few runs by hand can look regular by chance, so a short history has to be exact.
    let tolerance = interval.mul_f64(match count {
        0..12 => 0.1,
        12..30 => 0.2,
        30..100 => 0.4,
        _ => 0.75,
    });
    let (mut regular, mut rested, mut excused) = (0, 0, 0);
    let mut waits = Vec::with_capacity(count);
    for gap in gaps(times) {
        let whole = length(&gap);
        if whole.abs_diff(interval) <= tolerance {
            regular += 1;
            waits.push(whole);
        } else {
            let (worked, turn) = (rests.working_time(gap.clone(), zone), rests.due(gap.start, interval, zone));
            // The turn after a rest is at its end, which the run may come a little before.
            let wait = if gap.end > turn {
                interval + rests.working_time(turn..gap.end, zone)
            } else {
                worked.max(interval.saturating_sub(turn.since(gap.end)))
            };
            let has_rested = worked < whole && whole > interval;
            // Rests are made of whole slots, so the tolerance grows by two of them. It is capped, so that a wait which
            // lies wholly in a rest does not pass as regular.
            let is_regular = has_rested && wait.abs_diff(interval) <= (tolerance + 2 * SLOT).min(interval * 2 / 5);
            let is_excused = wait > interval && off.overlapping(turn - tolerance..turn + tolerance).next().is_some();
            if !is_regular && is_excused {
                excused += 1;
                continue;
            }
            regular += usize::from(is_regular);
            rested += usize::from(is_regular);
            waits.push(wait);
        }
    }
    // A window that comes every night must not excuse most of a history that has no rhythm.
    if excused * 2 > count {
        return None;
    }
    let count = count - excused;
    // A frequent sync may miss one run without an alert. Where most runs are followed by a rest, waiting for a second
    // one would delay the alert by half a day, so the margin is smaller.
    let turn = if rested * 3 > count { interval / 6 } else { interval };
    let allowance = allowance(&mut waits, interval, turn.min(HOUR).max(interval / 12));
    let lateness = waits.iter().map(|wait| wait.saturating_sub(interval + tolerance.min(SLOT))).sum::<Duration>();
    let in_rests = times.iter().filter(|time| rests.working_time(**time..**time + 2 * SLOT, zone).is_zero()).count();
    let misfit = Misfit { lateness, in_rests: in_rests as u32 * interval.min(2 * SLOT) };
    let late = waits.iter().filter(|wait| **wait > allowance).count() as u64;
    let days = length(&extent(times)).as_secs() / DAY.as_secs();
    let needed = if count < 8 { count } else { (count * 4).div_ceil(5) };
    (regular >= needed && late <= 2 + days / 3).then_some((ClockFit { is_utc, rests, allowance }, misfit))
}

/// The longest ordinary wait and a margin, which grows if the waits vary much.
fn allowance(waits: &mut [Duration], interval: Duration, margin: Duration) -> Duration {
    let ordinary = waits.iter().copied().filter(|wait| *wait < interval.mul_f64(1.4)).max().unwrap_or(interval);
    // A frequent job that often overruns skips runs, so long waits are normal for it, but for the few longest.
    let habitual = match waits.len() {
        count @ 200.. => (*waits.select_nth_unstable(count - (count / 200).max(8)).1).min(4 * interval),
        _ => Duration::ZERO,
    };
    let longest = ordinary.max(habitual).max(interval);
    longest + margin.max(longest - interval)
}

/// What the history shows of one slot of the week.
#[derive(Clone, Copy, Default)]
struct SlotHistory {
    seen: u32,
    silent: u32,
    in_weekend: bool,
    /// It was silent the first two times that it was seen.
    began_silent: bool,
    /// Once at least, its silence was more than one skipped run of a frequent job.
    in_long_silence: bool,
    /// How often it was worked only as the wait after a run that came out of turn and was followed by a silence.
    strays: u32,
    /// It was silent because of time off, which `seen` and `silent` leave out.
    silent_when_off: bool,
}

impl SlotHistory {
    fn is_mostly_silent(self) -> bool {
        self.silent >= 2 && self.silent * 5 >= self.seen * 3
    }
}

fn find_rests(times: &[Time], off: &Spans, interval: Duration, zone: Zone) -> Option<Rests> {
    if interval > 5 * DAY {
        return Some(Rests::default());
    }
    let slots = |span| pieces(span).map(|piece| slot(piece.start, zone));
    let mut week = [SlotHistory::default(); SLOTS_A_WEEK];
    // A slot that has any part in a silence is not counted as worked too.
    let mut worked_from = slot_start(times[0]) + SLOT;
    for (n, gap) in gaps(times).enumerate().filter(|(_, gap)| length(gap) > interval + SLOT.max(interval / 4)) {
        let due = gap.start + interval;
        let worked = std::mem::replace(&mut worked_from, slot_start(gap.end) + SLOT)..slot_start(due);
        slots(worked).for_each(|slot| week[slot].seen += 1);
        if n > 0 && gap.start.since(times[n - 1]).abs_diff(interval) > (interval / 8).max(SLOT.min(interval)) {
            slots(gap.start..slot_start(due)).for_each(|slot| week[slot].strays += 1);
        }
        if length(&gap) > WEEK {
            // No weekly rest is this long, so it is an outage, and its slots are left out of the history.
            continue;
        }
        let noons = [5, 6].map(|day| day * SLOTS_A_DAY + SLOTS_A_DAY / 2);
        // From where a silence meets time off until the next run, it says nothing of a working week.
        let excused = off.overlapping(due - interval / 8..gap.end).next().map_or(gap.end, |off| off.start.max(due));
        slots(excused..gap.end).for_each(|slot| week[slot].silent_when_off = true);
        let is_weekend = length(&gap) >= DAY
            && off.time_outside(gap.clone()) < 3 * DAY + 6 * HOUR
            && slots(gap.clone()).any(|slot| noons.contains(&slot));
        let is_long = interval > 2 * SLOT || length(&gap) > interval * 5 / 2;
        for slot in slots(due..excused) {
            week[slot].in_long_silence |= is_long;
            week[slot].began_silent |= (week[slot].seen, week[slot].silent) == (1, 1);
            week[slot].seen += 1;
            week[slot].silent += 1;
            week[slot].in_weekend |= is_weekend;
        }
    }
    slots(worked_from..slot_start(extent(times).end)).for_each(|slot| week[slot].seen += 1);

    Rests::new(|slot| {
        let own = week[slot];
        let on_all_days = week.iter().skip(slot % SLOTS_A_DAY).step_by(SLOTS_A_DAY);
        let daily = on_all_days.fold(SlotHistory::default(), |sum, day| SlotHistory {
            seen: sum.seen + day.seen,
            silent: sum.silent + day.silent,
            strays: sum.strays + day.strays,
            ..sum
        });
        // Where time off hides some weeks and the others were silent too, it is a rest until a run shows otherwise.
        if own.silent >= own.seen && own.silent_when_off {
            return true;
        }
        // A slot that was seen only once is judged by the other days, or by being part of a weekend. A stray run, such
        // as one by hand or one that hung, does not count against that.
        // One that comes at that time on most days is no stray run.
        let stray_runs = u32::from(own.strays > 0 && own.silent > 0 && daily.strays * 2 < daily.seen);
        // A job that skips a run now and then does so at the same time in two weeks by chance.
        // Two outages may fall on the same time too, so it takes three silences to outweigh a run before them.
        let outweighs_runs = own.began_silent || own.silent + stray_runs >= own.seen || own.silent >= 3;
        let recurs = own.is_mostly_silent() && (own.in_long_silence && outweighs_runs || daily.is_mostly_silent());
        recurs || (own.silent + stray_runs >= own.seen && (own.in_weekend || daily.is_mostly_silent()))
    })
}

fn runs_a_day(times: &[Time], off: &Spans, zone: Zone) -> [u32; 7] {
    let mut counts: [Vec<u32>; 7] = Default::default();
    let midnight = |day: chrono::NaiveDate| zone.instant(day.into());
    let runs_before = |time: Time| times.partition_point(|run| *run < time);
    let whole = extent(times);
    let days = zone.wall(whole.start).date().iter_days().take_while(|day| midnight(*day) <= whole.end);
    let edges: Vec<_> = days.map(midnight).collect();
    for day in gaps(&edges).filter(|day| off.time_outside(day.clone()) > DAY / 2) {
        counts[slot(day.start, zone) / SLOTS_A_DAY].push((runs_before(day.end) - runs_before(day.start)) as u32);
    }
    counts.map(|counts| median(counts).unwrap_or(0))
}
