//! The table: a row is one piece of work, what it took, and whether that meets its targets.

use std::fmt;
use std::time::Duration;

use crate::measure::Cost;

pub const MB: u64 = 1_000_000;

pub const HEADING: &str = "| Case | Work | loadwatch | Peak memory | Beside it | Ratio | Target | Met |\n\
                           |---|---|--:|--:|---|--:|---|---|";

#[derive(Default)]
pub struct Row {
    work: String,
    figure: String,
    cost: Cost,
    peers: Vec<(&'static str, Cost)>,
    targets: Vec<(String, bool)>,
}

impl Row {
    pub fn timed(work: impl Into<String>, cost: Cost) -> Self {
        Row { cost, ..Row::figure(work, show_time(cost.time)) }
    }

    /// A row for something other than a time.
    pub fn figure(work: impl Into<String>, figure: String) -> Self {
        Row { work: work.into(), figure, ..Row::default() }
    }

    pub fn beside(mut self, peer: &'static str, cost: Cost) -> Self {
        self.peers.push((peer, cost));
        self
    }

    pub fn target(mut self, target: impl Into<String>, met: bool) -> Self {
        self.targets.push((target.into(), met));
        self
    }

    /// The target of being this many times as fast as the fastest peer.
    pub fn faster(self, times: f64) -> Self {
        let met = self.ratio().is_some_and(|ratio| ratio >= times);
        self.target(format!("{times}x"), met)
    }

    pub fn within(self, limit: Duration) -> Self {
        let met = self.cost.time < limit;
        self.target(format!("under {limit:?}"), met)
    }

    pub fn under_memory(self, limit: u64) -> Self {
        let met = self.cost.memory.is_some_and(|memory| memory < limit);
        self.target(format!("under {}", show_size(limit)), met)
    }

    fn ratio(&self) -> Option<f64> {
        self.peers.iter().map(|(_, cost)| cost.time).min().map(|fastest| fastest.div_duration_f64(self.cost.time))
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let peer = |(name, cost): &(&str, Cost)| {
            let memory = cost.memory.map(|memory| format!(" ({})", show_size(memory))).unwrap_or_default();
            format!("{name} {}{memory}", show_time(cost.time))
        };
        let missed: Vec<_> = self.targets.iter().filter(|(_, met)| !met).map(|(target, _)| target.as_str()).collect();
        let cells = [
            self.work.replace('|', "\\|"),
            self.figure.clone(),
            self.cost.memory.map(show_size).unwrap_or_default(),
            self.peers.iter().map(peer).collect::<Vec<_>>().join(", "),
            self.ratio().map(|ratio| format!("{ratio:.2}x")).unwrap_or_default(),
            self.targets.iter().map(|(target, _)| target.as_str()).collect::<Vec<_>>().join(", "),
            match (self.targets.len(), missed.len()) {
                (0, _) => String::new(),
                (_, 0) => "yes".into(),
                _ => format!("**no**: {}", missed.join(", ")),
            },
        ];
        write!(f, "| {} |", cells.join(" | "))
    }
}

fn show_time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..0.1 => format!("{:.1} ms", seconds * 1000.0),
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1000.0),
        seconds => format!("{seconds:.2} s"),
    }
}

pub fn show_size(bytes: u64) -> String {
    format!("{:.*} MB", usize::from(bytes < 10 * MB), bytes as f64 / MB as f64)
}

/// `1,000,000`.
pub fn show_count(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", show_count(count / 1000), count % 1000) }
}
