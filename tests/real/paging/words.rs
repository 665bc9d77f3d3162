//! What the mails say to someone who has only the mail to go by, and when the digest comes.

use std::process::{Command, Stdio};

use chrono::Timelike;
use loadwatch::base::time::{DAY, HOUR, SECOND, Time};
use loadwatch::demo::writer::{Job, Results};
use serde_json::{Value, json};

use super::servers::{ALL_DAY, Mailbox, run_alertmanager, start_prometheus, write_routing};
use super::{REFUSAL, assert_says};
use crate::rules::read_yaml;
use crate::support::{Home, ago, free_port, http, process};

/// Runs the mail's first command in another folder, and gives what it prints.
fn paste_command(mail: &Value) -> String {
    let command = mail["Text"].as_str().unwrap().split('`').find_map(|text| text.strip_prefix("loadwatch ")).unwrap();
    let (mut shell, elsewhere) = (Command::new("sh"), Home::new());
    shell.arg("-c").arg(format!("'{}' {command}", env!("CARGO_BIN_EXE_loadwatch"))).current_dir(elsewhere.path(""));
    String::from_utf8(process::spawn(shell.stdout(Stdio::piped())).wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn each_mail_can_be_acted_on_alone_and_the_digest_waits_for_the_morning() {
    let home = Home::new();
    let job = |name: &str| Job::new(home.path(name)).failing_with(REFUSAL);
    let with_key = "key = 'EXT_ID'";
    let syncs =
        [("east", ""), ("west", ""), ("new", with_key), ("mended", with_key), ("few", ""), ("mass", ""), ("stale", "")];
    let sync = |(name, more)| format!("[[sync]]\nname = '{name}'\ndir = '{name}'\nschedule = 'manual'\n{more}\n");
    home.write("loadwatch.toml", syncs.map(sync).concat());
    for name in ["east", "west"] {
        job(name).at(ago(HOUR)).load(0, 50).unwrap();
    }
    job("new").at(ago(3 * HOUR)).load(100, 0).unwrap();
    for name in ["mended", "few"] {
        job(name).at(ago(2 * HOUR)).load(100, 2).unwrap();
    }
    job("mended").at(ago(HOUR)).load(102, 0).unwrap();
    for days in 0..15 {
        let (time, first) = (ago(days * DAY + HOUR), u64::from(days.max(2)));
        job("mass").at(time).load(if days == 0 { 5000 } else { 90 }, 0).unwrap();
        job("stale").at(time).load_all(&Results::default().succeed(first..first + 90)).unwrap();
    }

    let (mailbox, port, hour) = (Mailbox::start(&home), free_port(), (Time::now().utc().hour() + 12) % 24);
    let _alertmanager = run_alertmanager(&home, &write_routing(&home, &mailbox, hour..hour + 1), port);
    let agent = home.agent(&["--config.file=loadwatch.toml", "--web.external-url=https://etl.example.org"]);
    job("new").load(100, 2).unwrap();
    let _prometheus = start_prometheus(&home, agent.port, port);
    let [failed, new, mass, stale] = mailbox.take([
        "[critical] east had every row of a run refused (2 alerts)",
        "[warning] new has rows that newly fail",
        "[warning] mass had an unusual number of rows",
        "[warning] stale sends the same rows again",
    ]);
    let runbook = "https://etl.example.org/runbooks/LoadwatchRunFailed?sync=east";
    assert_says(&failed, &["DUPLICATE_VALUE (Email): ", runbook]);
    assert_says(&mass, &["5000 in that run, where about 90 are usual", "Far more rows than is usual"]);
    assert_says(&stale, &["Its input is probably stale", "Check that the step"]);
    assert!(paste_command(&new).contains("DUPLICATE_VALUE") && paste_command(&failed).contains("DUPLICATE_VALUE"));

    job("west").load(50, 0).unwrap();
    let [update] = mailbox.take(["[critical] east had every row of a run refused. Recovered: west"]);
    assert_says(&update, &["west had every row of a run refused (on "]);
    std::thread::sleep(2 * SECOND);
    mailbox.take([]);

    write_routing(&home, &mailbox, ALL_DAY);
    assert_eq!(http::request(port, "POST", "/-/reload", &[], b"").unwrap().status, 200);
    let [digest] = mailbox.take(["[digest] "]);
    assert_says(&digest, &["few had rows refused", "DUPLICATE_VALUE (Email): ", "https://etl.example.org/report"]);
    let text = digest["Text"].as_str().unwrap();
    assert!(!text.contains("new had rows") && !text.contains("mended had rows"), "{text}");
    assert_eq!(text.matches("/report").count(), 1, "{text}");
}

/// The test above moves the morning. As shipped, exactly one look at the digest falls in it each day.
#[test]
fn the_shipped_morning_is_as_long_as_the_digests_interval() {
    let config = read_yaml("alerts/alertmanager.yml");
    let digest = config["route"]["routes"].as_array().unwrap().iter().find(|route| route["receiver"] == "daily-mail");
    let [interval, repeat] = ["group_interval", "repeat_interval"].map(|name| &digest.unwrap()[name]);
    let times = &config["time_intervals"][0]["time_intervals"][0]["times"];
    assert_eq!(json!([times, interval, repeat]), json!([[{"start_time": "08:00", "end_time": "08:10"}], "10m", "12h"]));
}
