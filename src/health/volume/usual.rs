//! Works out how many rows are usual for a run, from its peers and from the same time on other days.

use super::peers::{RowHistory, WEEKS};
use super::side::Side;
use crate::base::median;
use crate::base::time::DAY;
use crate::schedule::lookback;

/// A number of rows is near another if they differ by less than this factor.
const NEAR: f64 = 1.5;
/// A history of at most this many runs is too short to judge by, even for a weekly job.
const MIN_RUNS: usize = 5;

/// The rows that are usual for a run.
#[derive(Clone, Copy, Default)]
pub struct Usual {
    pub low: u64,
    pub median: u64,
    pub high: u64,
}

impl RowHistory<'_> {
    /// What the run's peers had, or else the recent runs.
    pub fn usual(self, n: usize) -> Option<Usual> {
        self.usual_among_peers(n, 2).or_else(|| self.usual_among_recent(n))
    }

    /// The middle of the peers, so that earlier peaks and gaps hide no new one.
    pub fn usual_among_peers(self, n: usize, min_peers: usize) -> Option<Usual> {
        // Backlogs and month ends make large outliers more common than small ones.
        let middle = |peers: &Vec<usize>| self.usual_of(self.rows_of(peers), |others| [others / 3, others / 2]);
        let is_enough = |peers: &&Vec<usize>| peers.len() >= min_peers && self.runs.len() > MIN_RUNS;
        self.by_shown_clock(self.peers(n)).iter().filter(is_enough).map(middle).reduce(Usual::join)
    }

    /// For a run with too few peers: what its time of day has brought, or else the recent runs, as for one that was started
    /// by hand.
    pub fn usual_among_recent(self, n: usize) -> Option<Usual> {
        let recent = lookback(&self.runs[..n], |run| run.finished);
        if recent.len() < 10 || self.runs[n].finished.since(recent[0].finished) < 7 * DAY {
            return None;
        }
        let rows = self.rows_of(&Vec::from_iter((n - recent.len()..n).filter(|other| self.is_typical(*other))));
        let at_any_time = (rows.len() > MIN_RUNS).then(|| Usual::without_rare_peaks(rows))?;
        let daily = self.rows_of(&self.at_same_time(n, -7 * i64::from(WEEKS)..0, 1).concat());
        // One peer shows whether its weekday is like no other, so the other days' outliers need not stand for it.
        let of_peer = self.rows_of(&self.peers(n).concat());
        let outliers = if of_peer.is_empty() { 0 } else { daily.len() / 4 };
        let usual = if daily.len() > MIN_RUNS { self.usual_of(daily, |_| [outliers; 2]) } else { at_any_time };
        let usual = of_peer.into_iter().map(|rows| self.usual_of(vec![rows], |_| [0; 2])).fold(usual, Usual::join);
        // So short a history cannot show at which times the sync is never idle.
        Some(if at_any_time.low == 0 { Usual { low: 0, ..usual } } else { usual })
    }

    /// The range of those `rows` that are not zero. `outliers` is given how many could be left out, and tells how many of
    /// the smallest and of the largest are.
    fn usual_of(self, mut rows: Vec<u64>, outliers: impl Fn(usize) -> [usize; 2]) -> Usual {
        let count = rows.len();
        rows.retain(|rows| *rows > 0);
        let (idle, others) = (count - rows.len(), rows.len().saturating_sub(1));
        let left_out = outliers(others).map(|count| count.min(others / 2));
        let mut usual = if rows.is_empty() { Usual::default() } else { Usual::of(rows, left_out) };
        // Where the sync is sometimes idle, few runs show how large one can be, so the median of all with rows stands in.
        if idle > 0 {
            usual.high = usual.high.max(self.baseline.rows().unwrap_or(0));
        }
        if 2 * idle > count {
            (usual.low, usual.median) = (0, 0);
        }
        usual
    }

    /// Peers are few and weeks old, so an `edge` of the usual range is drawn towards what this time of day has brought in
    /// the last week: all the way if half of the peers come near that or pass it, and part of the way if one does.
    pub fn drawn_to_last_week(self, n: usize, edge: u64) -> u64 {
        let loads =
            |runs: [Vec<usize>; 2]| Vec::from_iter(self.rows_of(&runs.concat()).into_iter().filter(|rows| *rows > 0));
        let days = Some(loads(self.at_same_time(n, -7..0, 1))).filter(|days| days.len() >= 3);
        let Some(daily) = days.and_then(median) else { return edge };
        let (peers, side) = (loads(self.peers(n)), if edge > daily { Side::Above } else { Side::Below });
        match peers.iter().filter(|rows| side.ratio(**rows, daily) < NEAR).count() {
            0 => edge,
            near if 2 * near >= peers.len() => daily,
            _ => daily.clamp(edge / 2, edge.saturating_mul(2)),
        }
    }
}

impl Usual {
    /// So many of the smallest and of the largest `rows` are left out, but never all.
    fn of(mut rows: Vec<u64>, [smallest, largest]: [usize; 2]) -> Self {
        let (count, mut ranked) = (rows.len(), |rank: usize| *rows.select_nth_unstable(rank).1);
        Usual { low: ranked(smallest), median: ranked(count / 2), high: ranked(count - 1 - largest) }
    }

    /// From the smallest to the largest, but for peaks that lie farther above the upper sixth than that does above the median.
    fn without_rare_peaks(mut rows: Vec<u64>) -> Self {
        let all = Usual::of(rows.clone(), [0, 0]);
        rows.retain(|rows| *rows > 0);
        if rows.is_empty() {
            return all;
        }
        let sixth = rows.len() / 6;
        let Usual { median, high, .. } = Usual::of(rows, [0, sixth]);
        Usual { high: all.high.min((high as f64 * Side::Above.ratio(high, median)) as u64), ..all }
    }

    /// The range that holds both.
    fn join(self, other: Usual) -> Usual {
        Usual { low: self.low.min(other.low), high: self.high.max(other.high), ..self }
    }
}
