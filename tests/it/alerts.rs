//! The table of alerts, held against the rules, their cases, the runbooks and the manual.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use loadwatch::health::Alert;
use serde_json::Value;

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap().replace("\r\n", "\n")
}

fn files(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(repository(folder)).unwrap().map(|entry| entry.unwrap().path())
}

fn groups() -> Vec<Value> {
    let file: Value = serde_saphyr::from_str(&read(repository("alerts/loadwatch.rules.yml"))).unwrap();
    file["groups"].as_array().unwrap().clone()
}

fn alerting_rules() -> Vec<Value> {
    let rules = groups().into_iter().flat_map(|group| group["rules"].as_array().unwrap().clone());
    rules.filter(|rule| rule["alert"].is_string()).collect()
}

fn table() -> BTreeSet<String> {
    Alert::ALL.iter().map(Alert::to_string).collect()
}

/// The words in `text` that look like an alert's name.
fn named_in(text: &str) -> BTreeSet<String> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.filter(|word| word.starts_with("Loadwatch") && *word != "Loadwatch").map(String::from).collect()
}

#[test]
fn an_alert_is_named_after_its_condition() {
    for alert in Alert::ALL {
        assert_eq!(alert.to_string(), format!("Loadwatch{}", alert.condition_name()));
    }
}

#[test]
fn the_rules_have_the_tables_alerts_and_severities_and_say_what_to_do() {
    let rules = alerting_rules();
    let of_rules: BTreeSet<_> = rules
        .iter()
        .map(|rule| (rule["alert"].as_str().unwrap(), rule["labels"]["severity"].as_str().unwrap()))
        .collect();
    let of_table: BTreeSet<_> = Alert::ALL
        .iter()
        .flat_map(|alert| alert.severities().iter().map(|severity| (alert.name(), severity.name())))
        .collect();
    let in_only_one: Vec<_> = of_rules.symmetric_difference(&of_table).collect();
    assert!(in_only_one.is_empty(), "the rules and src/health/alert.rs differ in {in_only_one:?}");
    for rule in &rules {
        for annotation in ["summary", "description", "next_step", "dashboard"] {
            assert!(rule["annotations"][annotation].is_string(), "{annotation} of {rule}");
        }
    }
}

/// That is the default limit of Mimir's ruler.
#[test]
fn no_group_has_over_twenty_rules() {
    assert!(groups().iter().all(|group| group["rules"].as_array().unwrap().len() <= 20));
}

#[test]
fn each_alert_has_a_runbook_and_a_case() {
    let runbooks = files("docs/runbooks").map(|file| file.file_stem().unwrap().to_str().unwrap().to_owned());
    assert_eq!(runbooks.collect::<BTreeSet<_>>(), table());
    assert!(Alert::ALL.iter().all(|alert| alert.runbook().lines().next() == Some(&format!("# {alert}"))));
    assert_eq!(named_in(&files("alerts/tests").map(read).collect::<String>()), table());
}

#[test]
fn what_generate_writes_and_the_manual_name_no_other_alert() {
    let shipped = ["alerts", "alerts/templates", "dashboards", "docs", "docs/runbooks"].into_iter().flat_map(files);
    for file in shipped.filter(|file| file.is_file() && file.extension().is_some_and(|ending| ending != "png")) {
        assert_eq!(&named_in(&read(file.clone())) - &table(), BTreeSet::new(), "{file:?}");
    }
}

/// `UPDATE_DOCS=1 cargo test` rewrites the manual's table.
#[test]
fn the_manual_lists_the_table() {
    const HEAD: &str = "| Alert | Severity | When |\n|---|---|---|\n";
    let page = read(repository("docs/alerts.md"));
    let (before, rest) = page.split_once(HEAD).unwrap();
    let row = |alert: &Alert| {
        let severities: Vec<_> = alert.severities().iter().map(|severity| severity.name()).collect();
        format!("| [{alert}](runbooks/{alert}.md) | {} | {} |\n", severities.join(" or "), alert.fires_when())
    };
    let rows: String = Alert::ALL.iter().map(row).collect();
    let wanted = format!("{before}{HEAD}{rows}\n{}", rest.split_once("\n\n").unwrap().1);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(repository("docs/alerts.md"), wanted).unwrap();
    } else {
        assert!(page == wanted, "docs/alerts.md is out of date: run UPDATE_DOCS=1 cargo test");
    }
}
