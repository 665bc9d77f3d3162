//! A mail server, Alertmanager and Prometheus, with the shipped rules and routing and their waits cut to seconds.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::rules::{groups, read_yaml, repository, rules, shipped};
use crate::support::prometheus::Prometheus;
use crate::support::{Home, Server, free_port, http, until};

pub struct Mailbox {
    port: u16,
    pub smtp_port: u16,
    _server: Server,
}

impl Mailbox {
    pub fn start(home: &Home) -> Mailbox {
        let (port, smtp_port) = (free_port(), free_port());
        let mut command = Command::new("mailpit");
        command.args(["--listen", &format!("127.0.0.1:{port}"), "--smtp", &format!("127.0.0.1:{smtp_port}")]);
        command.args(["--disable-version-check", "--smtp-disable-rdns", "--database"]).arg(home.path("mail.db"));
        let server = Server::start(command, home.path("mailpit.log"));
        until("mailpit's readiness", true, || http::get(port, "/readyz").is_ok());
        Mailbox { port, smtp_port, _server: server }
    }

    fn api(&self, path: &str) -> Value {
        serde_json::from_slice(&http::get(self.port, &format!("/api/v1/{path}")).unwrap().body).unwrap()
    }

    /// Waits for mails with exactly these beginnings of subjects, and takes them out of the box in that order.
    #[track_caller]
    pub fn take<const N: usize>(&self, subjects: [&str; N]) -> [Value; N] {
        let list = || self.api("messages")["messages"].as_array().unwrap().clone();
        let subject = |mail: &Value| {
            let whole = mail["Subject"].as_str().unwrap();
            subjects.into_iter().find(|start| whole.starts_with(start)).unwrap_or(whole).to_owned()
        };
        let sorted = |mut subjects: Vec<String>| {
            subjects.sort();
            subjects
        };
        until("the mailbox", sorted(subjects.map(String::from).into()), || {
            sorted(list().iter().map(subject).collect())
        });
        let id = |wanted: &str| list().iter().find(|mail| subject(mail) == wanted).unwrap()["ID"].clone();
        let ids = subjects.map(id);
        let mails = ids.each_ref().map(|id| self.api(&format!("message/{}", id.as_str().unwrap())));
        let body = json!({"IDs": ids.as_slice()}).to_string();
        http::request(self.port, "DELETE", "/api/v1/messages", &[], body.as_bytes()).unwrap();
        mails
    }
}

/// For it, all day is the morning.
pub fn start_alertmanager(home: &Home, mailbox: &Mailbox) -> (Server, u16) {
    let port = free_port();
    (run_alertmanager(home, &write_routing(home, mailbox, ALL_DAY), port), port)
}

pub const ALL_DAY: Range<u32> = 0..24;

/// `morning` has the hours of UTC in which the digest is sent.
pub fn write_routing(home: &Home, mailbox: &Mailbox, morning: Range<u32>) -> PathBuf {
    fn hurry(route: &mut Value) {
        (route["group_wait"], route["group_interval"]) = (json!("8s"), json!("1s"));
        route.get_mut("routes").and_then(Value::as_array_mut).into_iter().flatten().for_each(hurry);
    }
    let mut config = read_yaml("alerts/alertmanager.yml");
    config["global"]["smtp_smarthost"] = json!(format!("127.0.0.1:{}", mailbox.smtp_port));
    config["global"]["smtp_require_tls"] = json!(false);
    config["templates"] = json!([repository("alerts/templates/*.tmpl")]);
    let is_local = |receiver: &Value| receiver["email_configs"].is_array() || receiver["name"] == "nobody";
    config["receivers"].as_array_mut().unwrap().retain(is_local);
    hurry(&mut config["route"]);
    let routes = config["route"]["routes"].as_array_mut().unwrap();
    let digest = routes.iter_mut().find(|route| route["receiver"] == "daily-mail").unwrap();
    digest["group_interval"] = json!("24h");
    let times =
        json!([{"start_time": format!("{:02}:00", morning.start), "end_time": format!("{:02}:00", morning.end)}]);
    config["time_intervals"][0]["time_intervals"] = json!([{"times": times}]);
    home.write("alertmanager.yml", config.to_string())
}

pub fn run_alertmanager(home: &Home, config: &Path, port: u16) -> Server {
    let mut command = Command::new("prometheus-alertmanager");
    command.arg("--config.file").arg(config);
    command.arg("--storage.path").arg(home.path("alertmanager"));
    command.args([&format!("--web.listen-address=127.0.0.1:{port}"), "--cluster.listen-address="]);
    let mut server = Server::start(command, home.path("alertmanager.log"));
    until("Alertmanager's readiness", true, || {
        server.assert_running();
        http::get(port, "/-/ready").is_ok_and(|reply| reply.status == 200)
    });
    server
}

pub fn start_prometheus(home: &Home, agent: u16, alertmanager: u16) -> Prometheus {
    let mut file = shipped();
    groups(&mut file).for_each(|group| group["interval"] = json!("1s"));
    for rule in rules(&mut file).filter(|rule| rule["for"].is_string()) {
        rule["for"] = json!(if rule["alert"] == "LoadwatchAgentDown" { "15s" } else { "2s" });
    }
    let more = json!({
        "rule_files": [home.write("rules.yml", file.to_string())],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [format!("127.0.0.1:{alertmanager}")]}]}]},
    });
    Prometheus::start(&home.path("prometheus"), &[agent], more)
}
