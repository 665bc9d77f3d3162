//! The list of cases.

mod archive;
mod blob;
mod catch_up;
mod crowd;
mod history;
mod scan;
mod serving;
mod triage;

use anyhow::{Result, ensure};

use crate::Bench;
use crate::report::Row;

pub struct Case {
    pub name: &'static str,
    pub run: fn(&Bench) -> Result<Vec<Row>>,
}

const fn case(name: &'static str, run: fn(&Bench) -> Result<Vec<Row>>) -> Case {
    Case { name, run }
}

static USUAL: &[Case] = &[
    case("scan-data-loader", scan::data_loader),
    case("scan-soap", scan::soap),
    case("scan-wide-rows", scan::wide_rows),
    case("scan-huge-cells", scan::huge_cells),
    case("scan-all-different", scan::all_different),
    case("scan-bulk1", scan::bulk1),
    case("scan-bulk2", scan::bulk2),
    case("scan-sfdmu", scan::sfdmu),
    case("scan-workbench", scan::workbench),
    case("scan-configured", scan::configured),
    case("scan-session-log", scan::session_log),
    case("scan-diagnostic-log", scan::diagnostic_log),
    case("scan-run-folders", scan::run_folders),
    case("scan-downloads", scan::downloads),
    case("latency", serving::latency),
    case("scrape", serving::scrape),
    case("pages", serving::pages),
    case("files", crowd::files),
    case("row-memory", catch_up::row_memory),
    case("export", catch_up::export),
    case("archive-large", archive::large),
    case("archive-small", archive::small),
    case("find", triage::find),
    case("retry", triage::retry),
    case("reconcile", triage::reconcile),
];

/// These take minutes each, and run only when named.
static SLOW: &[Case] = &[
    case("blob-run-folders", blob::run_folders),
    case("history-year", history::commands_on_a_year),
    case("history-encrypted", history::encrypted),
    case("history-catch-up", history::catch_up),
    case("million-files", crowd::million_files),
    case("year-of-pages", serving::year_of_pages),
];

pub fn choose(names: &[String]) -> Result<Vec<&'static Case>> {
    if names.is_empty() {
        return Ok(USUAL.iter().collect());
    }
    let mut chosen = Vec::new();
    for name in names {
        let before = chosen.len();
        chosen.extend(USUAL.iter().chain(SLOW).filter(|case| case.name.starts_with(name)));
        ensure!(chosen.len() > before, "no case is named `{name}`\n\n{}", list());
    }
    Ok(chosen)
}

pub fn list() -> String {
    let names = |cases: &[Case]| cases.iter().map(|case| case.name).collect::<Vec<_>>().join(", ");
    format!("Cases: {}\n\nSlow cases: {}", names(USUAL), names(SLOW))
}

/// The table of a sync that is named after its folder.
fn sync(folder: &str, settings: &str) -> String {
    format!("[[sync]]\nname = \"{folder}\"\ndir = \"{folder}\"\n{settings}\n")
}
