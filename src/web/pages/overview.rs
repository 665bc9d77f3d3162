//! `/`: every sync, the worst first.

use maud::{Markup, html};

use super::frame::{Frame, Page};
use super::parts::{
    agent_faults, count, deadline, icon, last_success, outcome, relative, rounded_span, rows_of, strip, sync_name,
};
use crate::run::Outcome;
use crate::web::facts::{Level, Overview, SyncLine};
use crate::web::route::Query;

pub fn overview(frame: &Frame, facts: &Overview, query: &Query) -> String {
    let at = |level| facts.syncs.iter().filter(|sync| sync.worst().level == level).count() as u64;
    let (all, sick) = (facts.syncs.len() as u64, at(Level::Critical) + at(Level::Warning));
    let title = match (sick, at(Level::Unknown)) {
        _ if all == 0 => "No syncs yet".into(),
        (0, 0) if facts.agent.is_empty() => "Nothing needs attention".into(),
        (0, 0) => "The agent needs attention".into(),
        (0, unknown) => format!("{} cannot be judged yet", count(unknown, "sync")),
        (sick, _) => format!("{sick} of {} {} attention", count(all, "sync"), if sick == 1 { "needs" } else { "need" }),
    };
    let content = html! {
        h1 { (title) }
        p.bar {
            @for level in Level::ALL.iter().copied().filter(|level| at(*level) > 0) {
                span { (icon(level.name())) (at(level)) " " (level) }
            }
            @if query.refreshes {
                a.end href=(frame.root) { "Stop refreshing" }
            } @else {
                a.end href="?refresh" { "Refresh every 30 s" }
            }
        }
        (agent_faults(frame, &facts.agent))
        div.card { table.syncs {
            thead { tr { @for heading in ["Sync", "State", "Last run", "Last success", "Deadline", "Recent runs"] {
                th scope="col" { (heading) }
            } } }
            tbody { @for sync in &facts.syncs { (row(frame, sync)) } }
        } }
        p.bar.legend {
            @for name in Outcome::ALL.iter().map(|outcome| outcome.name()).chain(["running", "overdue"]) {
                (outcome(name))
            }
        }
    };
    frame.around(Page { title: &title, json: Some("syncs"), refreshes: query.refreshes, ..Page::default() }, content)
}

fn row(frame: &Frame, line: &SyncLine) -> Markup {
    let (view, worst) = (&line.status.view, line.worst());
    let (config, health) = (&view.config, &view.state.health);
    let (zone, now) = (config.policy.zone, frame.now);
    let format = view.state.format.or(config.read.format).map(|format| format.name());
    let about: Vec<_> = config.group.as_deref().into_iter().chain(format).collect();
    html! { tr.(worst.level) {
        th scope="row" {
            a href=(frame.sync_link(&config.name)) { (sync_name(&config.name)) }
            span.detail { (about.join(" · ")) }
        }
        td.state {
            (icon(worst.level.name())) span.unseen { (worst.level) ": " } span.words { (worst.words) }
            @if let Some(pause) = &line.standing.pause {
                span.detail { "Ends " (relative(pause.until, zone, now)) ": " (pause.reason) }
            } @else if let Some(since) = worst.since {
                span.detail {
                    a href=(frame.time_link(line, since)) { "For " (rounded_span(since, now)) }
                    @if let Some(root) = &worst.upstream { ", after " a href=(frame.sync_link(root)) { (root) } }
                }
            }
            @for other in &line.conditions[1..] { span.detail {
                (other.words)
                @if let Some(since) = other.since { ", " a href=(frame.time_link(line, since)) { "for " (rounded_span(since, now)) } }
            } }
            @if let Some(ack) = &line.standing.ack {
                span.detail { "The ack ends " (relative(ack.until, zone, now)) ": " (ack.reason) }
            }
            @if let Some(rows) = line.standing.rows.filter(|rows| rows.outstanding > 0) {
                span.detail { (count(rows.outstanding, "row")) " outstanding" }
            }
        }
        td data-label="Last run" { @match health.last_run() {
            Some(run) => {
                a.plain href=(frame.run_link(run.id)) { (outcome(run.outcome.name())) }
                span.detail { (rows_of(run)) }
            },
            None => span.faint { "none" },
        } }
        td data-label="Last success" { (last_success(frame, line)) }
        td data-label="Deadline" { (deadline(health.deadline(), zone, now)) }
        td.recent { @if !line.recent.is_empty() || !view.open.is_empty() { (strip(frame, line)) } }
    } }
}
