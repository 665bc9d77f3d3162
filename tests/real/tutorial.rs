//! Runs the commands of docs/tutorial.md as they are written, in a shell with a network of its own, where the usual ports
//! are free. Only the mail server's name is changed, and the servers' waits are cut to seconds.

use std::path::Path;
use std::process::Command;

use crate::support::Home;

/// What the reader is asked to have, and a way to read their mail. An exit code of 1 is a finding, and no failure.
const PRELUDE: &str = r#"
exec 2>&1
trap '[ $? = 1 ] || exit 2' ERR
ip link set lo up
mailpit --disable-version-check --smtp-disable-rdns --database mail.db >mailpit.log 2>&1 &
alertmanager() { exec prometheus-alertmanager "$@"; }
read_mail() {
  until curl -s localhost:8025/api/v1/messages | grep -qF "$1"; do sleep 0.2; done
  curl -s localhost:8025/api/v1/messages | python3 -c '
import json, sys, urllib.request
for mail in json.load(sys.stdin)["messages"]:
    print("MAIL:", mail["Subject"])
    print(json.load(urllib.request.urlopen("http://localhost:8025/api/v1/message/" + mail["ID"]))["Text"])'
}
"#;

/// Alerts wait until Prometheus has found Alertmanager, since one that is lost is sent again only after a minute.
const HURRY: &str = r"
sed -i -E 's/(_interval: 15s|interval: 30s)$/&@/; s/[0-9]+s@/1s/; s/group_wait: 45s/group_wait: 2s/' monitoring/alerts/*.yml
sed -i -E 's/^( *)expr: (vector\(1\)|loadwatch:sync_alert.alertname=.LoadwatchRowsFailing..)$/&\n\1for: 8s/' monitoring/alerts/*.rules.yml
";

/// The time that the reader spends looking at the status page.
const AWAIT_SERVERS: &str =
    "for port in 19733 9093 9090; do until curl -sf localhost:$port/-/ready; do sleep 0.2; done; done\n";

/// A text's words without its dates and times, which differ from day to day.
fn words(text: &str) -> String {
    let is_time = |word: &&str| word.split(['-', ':']).flat_map(str::parse::<u16>).count() == 3;
    text.split_whitespace().filter(|word| !is_time(word)).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_tutorial_leads_from_fifteen_jobs_to_a_mail() {
    let page = include_str!("../../docs/tutorial.md");
    let blocks: Vec<_> = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect();
    let (mut script, mut shown) = (PRELUDE.to_owned(), Vec::new());
    for &(kind, text) in &blocks {
        match kind {
            "sh" | "bash" => script += &text.replace("smtp.example.org:25", "localhost:1025"),
            // The one command in which the systems differ by more than their shells.
            "powershell" if text.starts_with("loadwatch init") => {
                script += &text.replace("loadwatch.toml", "windows.toml")
            }
            "powershell" => {}
            "toml" => script += "cat loadwatch.toml\n",
            "mail" => script += &format!("read_mail '{}'\n", text.lines().next().unwrap()),
            _ => assert_eq!(kind, "text"),
        }
        if text.starts_with("loadwatch generate") {
            script += HURRY;
        } else if text.starts_with("loadwatch run") {
            script += AWAIT_SERVERS;
        }
        shown.extend(text.lines().filter(|line| ["toml", "mail", "text"].contains(&kind) && *line != "..."));
    }

    let home = Home::new();
    std::os::unix::fs::symlink(Path::new(env!("CARGO_BIN_EXE_loadwatch")), home.path("loadwatch")).unwrap();
    let mut shell = Command::new("unshare");
    shell.args([
        "--map-root-user",
        "--net",
        "--pid",
        "--fork",
        "--kill-child",
        "timeout",
        "120",
        "bash",
        "-c",
        &script,
    ]);
    let done = shell.current_dir(home.path("")).output().unwrap();
    let printed = String::from_utf8_lossy(&done.stdout) + String::from_utf8_lossy(&done.stderr);
    println!("{printed}");
    assert!(done.status.success());

    let mut rest = &words(&printed)[..];
    for line in shown {
        rest = rest.split_once(&words(line)).unwrap_or_else(|| panic!("this was not printed: {line}")).1;
    }
    assert_eq!(printed.matches("MAIL: [critical]").count(), 2, "the trial, and one mail for the chain");
    let settings = |file| {
        let text = std::fs::read_to_string(home.path("sample").join(file)).unwrap();
        text.lines().filter(|line| !line.starts_with('#')).map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(settings("windows.toml"), settings("loadwatch.toml"));
}
