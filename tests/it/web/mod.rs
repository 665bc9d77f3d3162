//! The agent's HTTP server, as its clients meet it.

mod history;
mod logins;
mod pages;
mod records;
mod rows;
mod server;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::support::http::{self, Reply};
use crate::support::{Agent, Home, Server, free_port, process, until};

/// An agent, and a client of it that may be logged in.
struct Site {
    agent: Agent,
    login: Option<String>,
}

fn basic(user: &str, password: &str) -> String {
    format!("Authorization: Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn users(user: &str, password: &str) -> String {
    format!("basic_auth_users:\n  {user}: {}\n", bcrypt::hash(password, 4).unwrap())
}

impl Site {
    fn open(home: &Home, args: &[&str]) -> Self {
        Site { agent: home.agent(args), login: None }
    }

    /// With these web settings, whose user `ops` has the password `right`.
    fn with_settings(home: &Home, settings: &str, args: &[&str]) -> Self {
        home.write("web.yml", settings);
        let port = free_port();
        let mut command = home.command(&[&["run", "--web.config.file=web.yml"], args].concat());
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        let server = Server::start(command, home.path("agent.log"));
        let mut site = Site { agent: Agent { server, port }, login: Some(basic("ops", "right")) };
        until("catching up", Some(0.0), || {
            site.agent.server.assert_running();
            process::sum(&site.request("/metrics").ok()?.text(), "catching_up")
        });
        site
    }

    fn logged_in(home: &Home, args: &[&str]) -> Self {
        Site::with_settings(home, &users("ops", "right"), args)
    }

    fn request(&self, path: &str) -> std::io::Result<Reply> {
        http::request(self.agent.port, "GET", path, self.login.as_deref().as_slice(), b"")
    }

    fn get(&self, path: &str) -> Reply {
        self.request(path).unwrap()
    }

    fn send(&self, method: &str, path: &str, headers: &[&str]) -> Reply {
        http::request(self.agent.port, method, path, headers, b"").unwrap()
    }

    #[track_caller]
    fn page(&self, path: &str) -> String {
        let reply = self.get(path);
        assert_eq!(reply.status, 200, "{path}: {}", reply.text());
        reply.text()
    }

    #[track_caller]
    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.page(&format!("/api/v1{path}"))).unwrap()
    }

    /// The path of the newest run of `contacts`.
    fn last_run(&self) -> String {
        format!("/runs/{}", self.json("/syncs/contacts")["last_run"]["id"])
    }
}

#[track_caller]
fn assert_has(text: &str, wanted: &[&str]) {
    wanted.iter().for_each(|wanted| assert!(text.contains(wanted), "{wanted} is not in:\n{text}"));
}

/// One key of each item of a list.
fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[key].clone()).collect()
}
