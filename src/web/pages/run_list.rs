//! The part of a sync's page that lists its runs, with the means to jump to a date.

use maud::{Markup, html};

use super::frame::Frame;
use super::parts::{known, number, outcome, scrolling, tab};
use super::plot::bar_words;
use crate::base::time::{Zone, show_span};
use crate::web::facts::{RunList, SyncFacts};
use crate::web::route::Query;

pub fn run_list(frame: &Frame, facts: &SyncFacts, query: &Query) -> Markup {
    let (list, range, zone) = (&facts.runs, facts.timeline.range, facts.line.status.view.config.policy.zone);
    let link = |only_faults: bool, start: &str| {
        format!("?range={range}{}{start}#runs", if only_faults { "&runs=faults" } else { "" })
    };
    let same_start = list.from.map(|from| format!("&from={from}")).unwrap_or_default();
    // A finger cannot hover, so a bar that was pressed tells its figures here.
    let bar = facts.timeline.buckets.iter().find(|bucket| Some(bucket.start) == list.from);
    html! {
        div.heading #runs {
            h2 { "Runs" }
            form.end action="#runs" {
                input type="hidden" name="range" value=(range);
                @if query.only_faults { input type="hidden" name="runs" value="faults"; }
                label.faint for="from" { "From" }
                input #from type="date" name="from" value=[list.from.map(|from| zone.wall(from).date())];
                button { "Go" }
            }
            nav.tabs aria-label="Which runs" {
                (tab("All", &link(false, &same_start), !query.only_faults))
                (tab("With faults", &link(true, &same_start), query.only_faults))
            }
        }
        @if let Some(bar) = bar { p { strong { (bar_words(bar, range, zone)) } } }
        @match (list.from, list.is_oldest_first) {
            (Some(from), true) => p.faint { "From " (zone.show(from)) ", the oldest first." },
            (Some(from), false) => p.faint {
                "No run " @if query.only_faults { "with a fault " } "has ended since " (zone.show(from)) "."
                @if !list.runs.is_empty() { " These are the last ones before." }
            },
            (None, true) => p.faint { "The oldest first." },
            (None, false) => {},
        }
        @if list.runs.is_empty() {
            p.card.padded.faint { "There are none." }
        } @else {
            (scrolling("Runs", table(frame, list, zone)))
        }
        p.bar {
            @if let Some(id) = list.newer_after {
                a href=(link(query.only_faults, "")) { "Newest runs" }
                a href=(link(query.only_faults, &format!("&after={id}"))) { "Newer runs" }
            }
            @if let Some(id) = list.older_before {
                a.end href=(link(query.only_faults, &format!("&before={id}"))) { "Older runs" }
            }
        }
    }
}

fn table(frame: &Frame, list: &RunList, zone: Zone) -> Markup {
    html! { table {
        thead { tr {
            th scope="col" { "Ended" } th scope="col" { "Outcome" }
            th.number scope="col" { "Loaded" } th.number scope="col" { "Failed" }
            th.number.wide scope="col" { "Took" } th.wide scope="col" { "Main cause" }
        } }
        tbody { @for run in &list.runs { tr {
            th scope="row" { a href=(frame.run_link(run.id)) { (zone.show(run.finished)) } }
            td { (outcome(run.outcome.name())) }
            td.number { (known(run.succeeded)) }
            td.number.faint[run.failed == 0] { (number(run.failed)) }
            td.number.wide { @if let Some(start) = run.started { (show_span(run.finished.since(start))) } }
            td.code.wide { (run.reason.map(|reason| reason.name()).or(run.top_code.as_deref()).unwrap_or_default()) }
        } } }
    } }
}
