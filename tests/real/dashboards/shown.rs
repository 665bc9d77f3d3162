//! The words and figures that the panels show, once Grafana's own code has transformed, mapped and formatted the answers
//! of a real Prometheus. `dashboards/check/show.ts` does that part.

use std::process::{Command, Stdio};

use loadwatch::base::time::{DAY, HOUR};
use loadwatch::demo::writer::{Failure, Job};
use serde_json::{Value, json};

use super::{overview_panel, prometheus, states};
use crate::support::prometheus::Prometheus;
use crate::support::{Home, ago, process, until};

const SYNCS: &str = "key = 'EXT_ID'\nschedule = 'manual'\nmax_rows = 1500\n\
    [[sync]]\nname = 'accounts'\ndir = 'accounts'\nevery = '1h'\n\
    [[sync]]\nname = 'orders'\ndir = 'orders'\nevery = '1h'\ndepends_on = ['accounts']";

/// The overview, the agents' dashboard, and those of the syncs `contacts` and `accounts`, each by its panels' titles.
fn dashboards(prometheus: &Prometheus) -> [Value; 4] {
    let view = |uid: &str, sync: &str| {
        let variables = json!({"instance": "east", "sync": sync, "group": ".*", "__range": "1h", "__interval": "2s"});
        json!({"uid": format!("loadwatch-{uid}"), "variables": variables})
    };
    let views = json!([view("overview", ""), view("agent", ""), view("sync", "contacts"), view("sync", "accounts")]);
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/dashboards/check/build/show.js"))
        .args([format!("http://127.0.0.1:{}", prometheus.port), views.to_string()])
        .env("LC_ALL", "en_US.UTF-8");
    let output = process::spawn(node.stdout(Stdio::piped()).stderr(Stdio::piped())).wait_with_output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "has `npm ci && npx tsc` been run in dashboards/check? {errors}");
    let dashboards: [Value; 4] = serde_json::from_slice(&output.stdout).unwrap();
    for (title, shown) in dashboards.iter().flat_map(|dashboard| dashboard.as_object().unwrap()) {
        let text = shown.to_string();
        assert!(!["\"\"", "NaN", "Value #", " K\""].iter().any(|bad| text.contains(bad)), "{title} shows {text}");
    }
    dashboards
}

/// Some columns of each row of a table, joined by ` | `, in alphabetical order.
fn columns(table: &Value, headings: &[&str]) -> Vec<String> {
    let cell =
        |row: &Value, heading: &str| row[heading].as_str().unwrap_or_else(|| panic!("{heading}: {row}")).to_owned();
    let line = |row: &Value| Vec::from_iter(headings.iter().map(|heading| cell(row, heading))).join(" | ");
    let mut lines = Vec::from_iter(table.as_array().unwrap_or_else(|| panic!("{table}")).iter().map(line));
    lines.sort();
    lines
}

fn stats<const N: usize>(dashboard: &Value, titles: [&str; N]) -> [String; N] {
    titles.map(|title| dashboard[title].as_str().unwrap().to_owned())
}

#[test]
fn the_panels_show_what_is_known_and_claim_nothing_more_while_the_agent_is_down() {
    let home = Home::new();
    for (sync, hours) in [("accounts", 5), ("orders", 4)] {
        std::fs::create_dir(home.path(sync)).unwrap();
        Job::new(home.path(sync)).at(ago(hours * HOUR)).load(10, 0).unwrap();
    }
    (1..=14).for_each(|days| _ = home.job().at(ago(days * DAY)).load(1200 + u64::from(days), 0).unwrap());
    let mut agent = home.agent(&[home.config(SYNCS)]);
    let prometheus = prometheus(&home, &[("east", agent.port)]);
    until("the overdue sync", Some("Stalled".into()), || states(&prometheus, "east").remove("accounts"));
    home.job().failing_with(Failure::LOCKED).load(1499, 221).unwrap();
    until("the failing sync", Some("Rows failing".into()), || states(&prometheus, "east").remove("contacts"));
    until("the rows that still fail", 1, || prometheus.query("loadwatch_rows_outstanding == 221").len());

    let present = ["State", "Last run", "Schedule", "To the deadline", "Still failing"];
    let assert_past = |overview: &Value, contacts: &Value| {
        assert_eq!(stats(overview, ["Rows loaded", "Rows failed"]), ["1,499", "221"]);
        assert_eq!(
            columns(&overview["Top causes"], &["Sync", "Code", "Rows"]),
            ["contacts | UNABLE_TO_LOCK_ROW | 221"]
        );
        assert_eq!(columns(&contacts["Causes"], &["What to do", "In the time range", "In all"]), ["Retry | 221 | 221"]);
        let held = contacts["Conditions over time"].as_array().unwrap();
        assert!(held.contains(&json!("critical")) && held.contains(&json!("warning")), "{held:?}");
        // The last run, `max_rows`, the usual rows, and those of open runs.
        assert_eq!(contacts["Volume"], json!(["1,720", "1,500", "1,214", "0"]));
    };
    // The plots have a point every two seconds.
    let volume = "loadwatch_condition_rows{condition='UnusualVolume'} offset 2s";
    until("the unusual run", 1, || prometheus.query(volume).len());
    let [overview, agents, contacts, accounts] = dashboards(&prometheus);
    assert_past(&overview, &contacts);
    assert_eq!(stats(&contacts, present), ["Rows failing", "partial", "manual", "No deadline", "221"]);
    assert_eq!(stats(&accounts, ["State", "Still failing"]), ["Stalled", "Not tracked"]);
    assert!(accounts["To the deadline"].as_str().unwrap().starts_with("-3."), "{}", accounts["To the deadline"]);
    let syncs = columns(&overview["Syncs, worst first"], &["Sync", "State", "Last run loaded"]);
    assert_eq!(syncs, ["accounts | Stalled | 10", "contacts | Rows failing | 1,499", "orders | Stalled | 10"]);
    assert!(columns(&overview["Syncs, worst first"], &["Sync", "To the deadline"]).contains(&"contacts | None".into()));
    let conditions = columns(&overview["Conditions"], &["Sync", "Condition", "Upstream"]);
    for condition in ["accounts | SyncStalled | –", "contacts | RowsFailing | –", "orders | SyncStalled | accounts"]
    {
        assert!(conditions.contains(&condition.into()), "{conditions:?}");
    }
    assert!(columns(&contacts["Conditions"], &["Severity", "Condition"]).contains(&"warning | UnusualVolume".into()));
    assert!(columns(&overview["Syncs, worst first"], &["Sync", "Usually loads"]).contains(&"contacts | 1,214".into()));
    assert_eq!(stats(&agents, ["Agents up", "Agents down"]), ["1", "0"]);

    agent.server.kill();
    let (_, unknown) = overview_panel("Unknown");
    until("the syncs of which nothing is known", vec![(json!({}), 3.0)], || prometheus.query(&unknown));
    until("the overdue sync", Some("Unknown".into()), || states(&prometheus, "east").remove("orders"));
    let [overview, agents, contacts, accounts] = dashboards(&prometheus);
    assert_past(&overview, &contacts);
    for sync in [&contacts, &accounts] {
        assert_eq!(stats(sync, present)[1..], ["Unknown"; 4]);
    }
    let syncs = overview["Syncs, worst first"].as_array().unwrap();
    assert!(syncs.len() == 3 && syncs.iter().all(|sync| sync["To the deadline"] != "None"), "{syncs:?}");
    assert_eq!(contacts["Conditions"], "None is reported now");
    assert_eq!(stats(&agents, ["Agents up", "Agents down"]), ["0", "1"]);
}
