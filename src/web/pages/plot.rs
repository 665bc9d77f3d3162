//! Rows over time. Loaded and failed rows have a panel and a scale each, since a few failures would vanish beside
//! many successes. Positions are percentages, so the plot fits any width while its text keeps its size.

use chrono::{Datelike, Timelike};
use maud::{Markup, html};

use super::parts::{count, known, number};
use crate::base::time::Zone;
use crate::web::facts::{Bucket, PlotRange, Timeline};

/// The room above the bars for the scale's top, in pixels.
const HEAD: f64 = 16.0;

pub fn plot(timeline: &Timeline, zone: Zone) -> Markup {
    let buckets = &timeline.buckets;
    let sum = |of: fn(&Bucket) -> u64| buckets.iter().map(of).sum::<u64>();
    let (runs, breakdowns) = (sum(|bucket| bucket.runs), sum(|bucket| bucket.breakdowns));
    let plot = Plot { timeline, zone, width: 100.0 / buckets.len() as f64 };
    html! { figure.card.padded.plot {
        @if runs == 0 { p.faint { "No run finished in this time." } } @else {
            @if buckets.iter().any(|bucket| bucket.succeeded.is_some()) {
                (plot.panel("loaded", 96.0, |bucket| bucket.succeeded.unwrap_or(0)))
            }
            (plot.panel("failed", 56.0, |bucket| bucket.failed))
            @if breakdowns > 0 {
                p { strong { (count(breakdowns, "run")) } " died or stopped early" }
                (plot.breakdowns())
            }
            figcaption.faint { (count(runs, "run")) ". Each bar is " (bar_span(timeline.range)) ", and leads to its runs." }
        }
    } }
}

/// A bar's time and counts.
pub fn bar_words(bucket: &Bucket, range: PlotRange, zone: Zone) -> String {
    let form = match range {
        PlotRange::Day => "%a %Y-%m-%d, the hour from %H:%M",
        PlotRange::Week => "%a %Y-%m-%d, three hours from %H:%M",
        PlotRange::Month | PlotRange::Quarter => "%a %Y-%m-%d",
    };
    let (runs, loaded, failed) = (count(bucket.runs, "run"), known(bucket.succeeded), number(bucket.failed));
    format!("{}: {runs}, {loaded} loaded, {failed} failed.", zone.wall(bucket.start).format(form))
}

fn bar_span(range: PlotRange) -> &'static str {
    match range {
        PlotRange::Day => "an hour",
        PlotRange::Week => "three hours",
        PlotRange::Month | PlotRange::Quarter => "a day",
    }
}

struct Plot<'a> {
    timeline: &'a Timeline,
    zone: Zone,
    /// The width of one bucket, in percent.
    width: f64,
}

impl Plot<'_> {
    fn percent(&self, buckets: f64) -> String {
        format!("{:.2}%", buckets * self.width)
    }

    fn panel(&self, result: &str, height: f64, rows: fn(&Bucket) -> u64) -> Markup {
        let buckets = &self.timeline.buckets;
        let (most, total) = (buckets.iter().map(rows).max().unwrap_or(0), buckets.iter().map(rows).sum());
        let top = round_up(most);
        let label = format!("Rows {result}: at most {} in {}", number(most), bar_span(self.timeline.range));
        html! {
            p { strong { (count(total, "row")) } " " (result) }
            @if most > 0 { (self.over_axis(&label, HEAD + height, html! {
                text x="0" y=(HEAD - 4.0) { (number(top)) }
                line.grid x2="100%" y1=(HEAD + 0.5) y2=(HEAD + 0.5) {}
                @for (place, bucket) in buckets.iter().enumerate().filter(|(_, bucket)| rows(bucket) > 0) {
                    @let tall = (height * rows(bucket) as f64 / top as f64).round().max(2.0);
                    (self.bar(result, place, HEAD + height, tall))
                }
            })) }
        }
    }

    fn breakdowns(&self) -> Markup {
        let places = self.timeline.buckets.iter().enumerate().filter(|(_, bucket)| bucket.breakdowns > 0);
        let bars = html! { @for (place, _) in places { (self.bar("failed", place, 26.0, 12.0)) } };
        self.over_axis("When runs died or stopped early", 26.0, bars)
    }

    fn bar(&self, class: &str, place: usize, base: f64, tall: f64) -> Markup {
        let (bucket, x) = (&self.timeline.buckets[place], self.percent(place as f64 + 0.12));
        let faults = if class == "failed" { "&runs=faults" } else { "" };
        // The list's date field leads to the same runs by keyboard.
        html! { a href={ "?range=" (self.timeline.range) (faults) "&from=" (bucket.start) "#runs" } tabindex="-1" {
            title { (bar_words(bucket, self.timeline.range, self.zone)) }
            rect.target x=(self.percent(place as f64)) width=(self.percent(1.0)) height="100%" {}
            rect.(class) x=(x) width=(self.percent(0.76)) y=(base - tall) height=(tall) rx="1" {}
        } }
    }

    /// A drawing with the time axis under it, at `base`.
    fn over_axis(&self, label: &str, base: f64, drawing: Markup) -> Markup {
        let tick = |bucket: &Bucket| {
            let wall = self.zone.wall(bucket.start);
            let (is_marked, form) = match self.timeline.range {
                PlotRange::Day => (wall.hour().is_multiple_of(6), "%H:%M"),
                PlotRange::Week => (wall.hour() == 0, "%a %-d"),
                PlotRange::Month => (wall.weekday() == chrono::Weekday::Mon, "%b %-d"),
                PlotRange::Quarter => ([1, 16].contains(&wall.day()), "%b %-d"),
            };
            is_marked.then(|| wall.format(form))
        };
        html! { svg height=(base + 20.0) role="img" aria-label=(label) {
            (drawing)
            line x2="100%" y1=(base + 0.5) y2=(base + 0.5) {}
            @for (place, bucket) in self.timeline.buckets.iter().enumerate() { @if let Some(tick) = tick(bucket) {
                @let x = self.percent(place as f64);
                line x1=(x) x2=(x) y1=(base) y2=(base + 5.0) {}
                text x=(x) y=(base + 17.0) text-anchor=(if place == 0 { "start" } else { "middle" }) { (tick) }
            } }
        } }
    }
}

/// The top of a scale: the next number with one leading digit, or a half of one.
fn round_up(most: u64) -> u64 {
    let step = (10u64.pow(most.max(1).ilog10()) / 2).max(1);
    most.max(1).div_ceil(step) * step
}
