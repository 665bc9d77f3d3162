//! From a loader's files to a person's mailbox, through the agent, Prometheus, Alertmanager and a mail server.

mod servers;
mod setup;
mod words;

use std::fs;

use loadwatch::base::time::{HOUR, MINUTE, SECOND};
use loadwatch::demo::writer::Job;
use serde_json::Value;

use crate::support::{Home, ago, until};
use servers::{Mailbox, start_alertmanager, start_prometheus};

const SECRET: &str = "secret@customer.example";
const REFUSAL: &str = "DUPLICATE_VALUE:duplicate value found: secret@customer.example:Email --";

#[track_caller]
fn assert_says(mail: &Value, phrases: &[&str]) {
    for part in ["Text", "HTML"].map(|part| mail[part].as_str().unwrap()) {
        assert!(phrases.iter().all(|phrase| part.contains(phrase)), "{phrases:?} in {part}");
        assert!([SECRET, "no value", "error expanding"].iter().all(|bad| !part.contains(bad)), "{part}");
    }
}

#[test]
fn each_incident_is_one_mail_and_one_more_when_it_is_over() {
    let home = Home::new();
    let names = ["healthy", "stalled", "broken", "failing"];
    let job = |name: &str| Job::new(home.path(&format!("share/{name}")));
    let sync = |name| format!("[[sync]]\nname = '{name}'\ndir = 'share/{name}'\nevery = '1h'\ngroup = '{name}-team'\n");
    home.write("loadwatch.toml", names.map(sync).concat());
    for name in names {
        job(name).at(ago(3 * HOUR)).load(50, 0).unwrap();
    }
    job("healthy").at(ago(MINUTE)).load(50, 0).unwrap();
    job("broken").at(ago(20 * MINUTE)).die().unwrap();
    job("failing").failing_with(REFUSAL).at(ago(MINUTE)).load(30, 20).unwrap();

    let mailbox = Mailbox::start(&home);
    let (_alertmanager, port) = start_alertmanager(&home, &mailbox);
    let mut agent = home.agent(&["--config.file=loadwatch.toml", "--web.external-url=https://etl.example.org"]);
    let prometheus = start_prometheus(&home, agent.port, port);

    // All three are past their deadlines, yet only the one with no better explanation is called stalled.
    let [stalled, broken, failing] = mailbox.take([
        "[critical] stalled is stalled",
        "[critical] broken died before loading any row",
        "[critical] failing has too many rows failing",
    ]);
    assert_eq!(stalled["To"][0]["Address"], "on-call@example.org");
    assert_says(
        &stalled,
        &["The last good run ended", "Since", "stalled-team", "https://etl.example.org/syncs/stalled"],
    );
    assert_says(&broken, &["https://etl.example.org/runbooks/LoadwatchRunFatal", "localhost:3000/d/loadwatch-sync?"]);
    assert_says(
        &failing,
        &["limit of 5%", "20 failed, 30 loaded", "DUPLICATE_VALUE", "loadwatch errors --config.file"],
    );

    // A restart must send nothing: whatever it sent would be in the mailbox at the next step.
    let began = || prometheus.query(r#"ALERTS_FOR_STATE{severity="critical", sync!=""}"#);
    let before = began();
    agent.server.kill();
    until("agents that are down", 1, || prometheus.query("loadwatch:agent_up == 0").len());
    agent.server.restart();
    until("syncs that are ready", names.len(), || prometheus.query("loadwatch:sync_ready").len());
    let after = began();
    assert!(after.len() == before.len() && before.iter().all(|alert| after.contains(alert)), "{before:?} {after:?}");

    for name in &names[1..] {
        job(name).load(50, 0).unwrap();
    }
    let [resolved, _, of_rows, digest] = mailbox.take([
        "[resolved] stalled is stalled",
        "[resolved] broken died before loading any row",
        "[resolved] failing has too many rows failing",
        "[digest] ",
    ]);
    assert_says(&resolved, &["Resolved"]);
    assert_says(&of_rows, &["Rows that failed may still be missing"]);
    assert_says(&digest, &["broken broke down and ran again", "failing had rows refused"]);

    fs::rename(home.path("share"), home.path("unmounted")).unwrap();
    let [share] = mailbox.take(["[critical] broken cannot be watched (4 alerts)"]);
    assert_says(&share, &["healthy cannot be watched", "missing"]);

    agent.server.kill();
    let [down] = mailbox.take(["[critical] The agent on 127.0.0.1"]);
    assert_says(&down, &["None of its syncs is being watched", "/d/loadwatch-agent?"]);
}

#[test]
fn a_chain_of_four_is_one_mail_and_a_pause_resolves_nothing() {
    let home = Home::new();
    let job = |name: &str| Job::new(home.path(name));
    // Out of order, so that the order in the mail must come from `depends_on`.
    let chain =
        [("cases", "'contacts'"), ("accounts", ""), ("notes", "'cases', 'accounts'"), ("contacts", "'accounts'")];
    let sync = |(name, parents)| {
        format!(
            "[[sync]]\nname = '{name}'\ndir = '{name}'\nevery = '1d'\ngrace = '12s'\ndepends_on = [{parents}]\n\
             timezone = 'Asia/Tokyo'\nowner = '{name}-team'\nrunbook = 'https://wiki.example.org/{name}'\n"
        )
    };
    home.write("loadwatch.toml", chain.map(sync).concat());
    job("accounts").at(ago(25 * MINUTE)).die().unwrap();
    job("contacts").failing_with(REFUSAL).at(ago(20 * MINUTE)).load(0, 50).unwrap();
    job("cases").at(ago(15 * MINUTE)).die().unwrap();
    job("notes").failing_with(REFUSAL).at(ago(10 * MINUTE)).load(30, 20).unwrap();

    let mailbox = Mailbox::start(&home);
    let (_alertmanager, port) = start_alertmanager(&home, &mailbox);
    let agent = home.agent(&["--config.file=loadwatch.toml"]);
    let prometheus = start_prometheus(&home, agent.port, port);
    let [root] = mailbox.take(["[critical] accounts died before loading any row"]);
    assert_says(
        &root,
        &["accounts, contacts, cases, notes", "accounts-team", "https://wiki.example.org/accounts", " JST"],
    );

    // Whatever the pause or its end sent would be in the mailbox at the last step.
    let pause =
        |more: &[&str]| home.expect(0, &[&["pause", "accounts", "--config.file=loadwatch.toml"], more].concat());
    let paused = || prometheus.query(r#"ALERTS{alertname="LoadwatchSyncPaused"}"#).len();
    pause(&["--until=1h", "--reason=Release"]);
    until("paused syncs", 1, paused);
    std::thread::sleep(4 * SECOND);
    pause(&["--lift"]);
    until("paused syncs", 0, paused);
    std::thread::sleep(4 * SECOND);
    mailbox.take([]);

    // One job is forgotten, and speaks for itself a grace later.
    for name in ["accounts", "contacts", "cases"] {
        job(name).load(50, 0).unwrap();
    }
    mailbox.take(["[resolved] accounts died", "[digest] ", "[critical] notes has too many rows failing"]);
}
