//! What every page has around its content.

use std::sync::LazyLock;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::parts::{icon, prose};
use crate::base::time::{Time, Zone};
use crate::base::url::escaped;
use crate::health::Alert;
use crate::web::facts::SyncLine;
use crate::web::reply::Refusal;

pub const STYLE: &str = include_str!("style.css");
pub const ICON: &str = include_str!("icon.svg");
const SYMBOLS: &str = include_str!("symbols.svg");

/// Part of the assets' addresses, so that a browser may keep them until they change.
static ASSETS_HASH: LazyLock<u64> = LazyLock::new(|| xxhash_rust::xxh3::xxh3_64([STYLE, ICON].concat().as_bytes()));

/// What every page of one request needs.
#[derive(Clone)]
pub struct Frame {
    /// The relative link from this page to the root, with its last slash.
    pub root: String,
    pub now: Time,
    pub settings_are_bad: bool,
}

#[derive(Default)]
pub struct Page<'a> {
    pub title: &'a str,
    /// The sync that the breadcrumb links to.
    pub sync: Option<&'a str>,
    /// The zone of its times.
    pub zone: Zone,
    /// The path of the same facts as JSON, after `api/v1/`.
    pub json: Option<&'a str>,
    pub refreshes: bool,
}

impl Frame {
    pub fn sync_link(&self, name: &str) -> String {
        format!("{}{}", self.root, &crate::base::url::sync_path(name)[1..])
    }

    pub fn run_link(&self, id: i64) -> String {
        format!("{}runs/{id}", self.root)
    }

    /// Leads to the run that ended at that time, or else to the sync's runs from then on.
    pub fn time_link(&self, line: &SyncLine, time: Time) -> String {
        line.runs_at
            .get(&time)
            .map_or_else(|| self.list_link(&line.status.view.config.name, time), |id| self.run_link(*id))
    }

    pub fn list_link(&self, sync: &str, from: Time) -> String {
        format!("{}?from={from}#runs", self.sync_link(sync))
    }

    pub fn runbook_link(&self, alert: Alert, sync: Option<&str>) -> String {
        let sync = sync.map(|name| format!("?sync={}", escaped(name))).unwrap_or_default();
        format!("{}runbooks/{alert}{sync}", self.root)
    }

    pub(super) fn around(&self, page: Page, content: Markup) -> String {
        let root = &self.root;
        let head = html! {
            @if page.refreshes { meta http-equiv="refresh" content="30"; }
            link rel="stylesheet" href={ (root) "assets/style.css?" (*ASSETS_HASH) };
            link rel="icon" type="image/svg+xml" href={ (root) "assets/icon.svg?" (*ASSETS_HASH) };
        };
        let body = html! {
            header { nav aria-label="Breadcrumb" {
                a.brand href=(root) { (icon("brand")) "loadwatch" }
                @if let Some(sync) = page.sync {
                    span.faint aria-hidden="true" { "/" }
                    a href=(self.sync_link(sync)) { (sync) }
                }
                a.end href={ (root) "report" } { "Report" }
            } }
            main {
                @if self.settings_are_bad {
                    p.card.notice.warning {
                        (icon("warning"))
                        "The web settings file is bad or needs a restart, so the earlier settings stay in use "
                        "and no rows are shown. The agent's log says why."
                    }
                }
                (content)
            }
            footer {
                span { "As of " (page.zone.show(self.now)) " " (page.zone.name_at(self.now)) }
                @if let Some(json) = page.json { a href={ (root) "api/v1/" (json) } { "JSON" } }
                a href={ (root) "metrics" } { "Metrics" }
                span { "loadwatch " (env!("CARGO_PKG_VERSION")) }
            }
        };
        document(page.title, head, body)
    }
}

pub(super) fn document(title: &str, head: Markup, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · loadwatch" }
                (head)
            }
            body { (PreEscaped(SYMBOLS)) (body) }
        }
    };
    page.into_string()
}

pub fn refusal(frame: &Frame, refusal: &Refusal) -> String {
    let title = refusal.status.canonical_reason().unwrap_or_default();
    let content = html! {
        h1 { (title) }
        p { (prose(&refusal.text)) }
        p { a href=(frame.root) { "See all syncs" } }
    };
    frame.around(Page { title, ..Page::default() }, content)
}
