//! Evaluates the shipped rules over scrapes with `promtool`, and reads back when each alert fired.
//!
//! Each sync is an agent of its own, and its n-th scrape is minute n of promtool's clock, with every timestamp in it
//! moved to match.

use std::collections::BTreeMap;
use std::ops::Range;
use std::process::Command;

use serde_json::{Value, json};

use super::scrapes::Scrape;

#[derive(Debug)]
pub struct Firing {
    pub alert: String,
    pub severity: String,
    /// Indexes of its sync's scrapes.
    pub scrapes: Range<usize>,
}

/// Each sync's alerts, in the order of `syncs`.
pub fn evaluate(syncs: &[Vec<Scrape>]) -> Vec<Vec<Firing>> {
    let minutes = syncs.iter().map(Vec::len).max().unwrap();
    let firing = r#"ALERTS{alertstate="firing", severity!="none", instance!=""}"#;
    let edges = format!("({firing} unless {firing} offset 1m) or ({firing} offset 1m unless {firing})");
    let edges =
        format!(r#"count_values by (instance, alertname, severity, side) ("minute", 0 * ({edges}) + time() / 60)"#);
    let recorder = json!({"groups": [{"name": "replay", "rules": [{"record": "replay:edge", "expr": edges}]}]});
    let rules = rules_without_words().to_string();
    let series: Vec<_> =
        syncs.iter().enumerate().flat_map(|(instance, scrapes)| series(instance, scrapes, &rules)).collect();
    // promtool prints a result only when it is not the expected one, so this expects nothing.
    let query =
        json!({"expr": format!("last_over_time(replay:edge[{}m])", minutes + 1), "eval_time": format!("{minutes}m")});
    let test = json!({
        "rule_files": ["rules.yml", "recorder.yml"],
        "group_eval_order": ["loadwatch", "loadwatch-syncs", "loadwatch-digest", "loadwatch-agents", "replay"],
        "evaluation_interval": "1m",
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": [query]}],
    });
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("rules.yml"), rules).unwrap();
    std::fs::write(dir.path().join("recorder.yml"), recorder.to_string()).unwrap();
    std::fs::write(dir.path().join("test.yml"), serde_json::to_string_pretty(&test).unwrap()).unwrap();
    let output =
        Command::new("promtool").args(["test", "rules", "test.yml"]).current_dir(&dir).output().expect("promtool");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    read_edges(text.split_once("got: ").unwrap_or_else(|| panic!("promtool said: {text}")).1, syncs)
}

/// Expanding the annotations at every evaluation would take most of the time.
fn rules_without_words() -> Value {
    let mut file = crate::rules::shipped();
    for rule in crate::rules::rules(&mut file) {
        rule.as_object_mut().unwrap().remove("annotations");
    }
    file
}

fn series(instance: usize, scrapes: &[Scrape], rules: &str) -> Vec<Value> {
    let mut columns: BTreeMap<String, Vec<Option<f64>>> = BTreeMap::new();
    for (minute, scrape) in scrapes.iter().enumerate() {
        for sample in scrape.samples.iter().filter(|sample| rules.contains(sample.metric.name)) {
            let labels: String = sample.labels().map(|(name, value)| format!(",{name}={value:?}")).collect();
            let is_time = sample.metric.name.ends_with("_timestamp_seconds") && sample.value != 0.0;
            let shift = if is_time { 60.0 * minute as f64 - scrape.time.seconds() } else { 0.0 };
            let column = columns.entry(format!("{}{{instance=\"{instance}\"{labels}}}", sample.metric.name));
            column.or_insert_with(|| vec![None; scrapes.len()])[minute] = Some(sample.value + shift);
        }
    }
    let notation = |same: &[Option<f64>]| match (same[0], same.len() - 1) {
        (Some(value), more) => format!("{value}+0x{more}"),
        (None, 0) => "stale".into(),
        (None, more) => format!("stale _x{more}"),
    };
    let values = |column: &[Option<f64>]| column.chunk_by(|a, b| a == b).map(notation).collect::<Vec<_>>().join(" ");
    columns.iter().map(|(series, column)| json!({"series": series, "values": values(column)})).collect()
}

/// An alert's edges are, in turn, its beginnings and its ends.
fn read_edges(samples: &str, syncs: &[Vec<Scrape>]) -> Vec<Vec<Firing>> {
    let mut edges: BTreeMap<(usize, &str, &str, bool), Vec<usize>> = BTreeMap::new();
    for sample in samples.split('{').skip(1) {
        let label = |name: &str| sample.split_once(&format!("{name}=\"")).unwrap().1.split('"').next().unwrap();
        let key = (
            label("instance").parse().unwrap(),
            label("alertname"),
            label("severity"),
            sample.contains(r#"side="above""#),
        );
        edges.entry(key).or_default().push(label("minute").parse().unwrap());
    }
    let mut alerts: Vec<_> = syncs.iter().map(|_| Vec::new()).collect();
    for ((instance, alert, severity, _), mut minutes) in edges {
        let end = syncs[instance].len();
        minutes.retain(|minute| *minute < end);
        minutes.sort_unstable();
        alerts[instance].extend(minutes.chunks(2).map(|pair| Firing {
            alert: alert.into(),
            severity: severity.into(),
            scrapes: pair[0]..pair.get(1).copied().unwrap_or(end),
        }));
    }
    alerts
}
