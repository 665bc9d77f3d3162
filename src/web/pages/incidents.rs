//! A list of one sync's incidents, for its page and for the reports.

use maud::{Markup, html};

use super::frame::Frame;
use super::parts::{icon, prose};
use crate::base::time::Zone;
use crate::triage::report::IncidentReport;

/// Without a `frame` it has no links.
pub fn incidents<'a>(
    frame: Option<&Frame>,
    sync: &str,
    list: impl Iterator<Item = &'a IncidentReport>,
    zone: Zone,
) -> Markup {
    html! { ul.card.list.incidents { @for incident in list { li {
        span {
            (icon(if incident.paused { "paused" } else { "critical" })) (incident.words)
            span.detail {
                @match incident.end {
                    Some(end) => { (zone.show(incident.start)) " to " (zone.show(end)) " (" (incident.length()) ")" },
                    None => { "Since " (zone.show(incident.start)) " (" (incident.length()) "), and " strong { "not over" } },
                }
                @if incident.paused { ", in a pause" } "."
            }
            @if let Some(cause) = &incident.cause { span.detail { (prose(cause)) } }
        }
        @if let Some(frame) = frame { @match incident.first_bad_run {
            Some(id) => a href=(frame.run_link(id)) { "First bad run" },
            None => a href=(frame.list_link(sync, incident.start)) { "Runs from then" },
        } }
    } } } }
}
