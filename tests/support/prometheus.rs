//! A real Prometheus.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::{Server, free_port, http, until};

pub struct Prometheus {
    pub server: Server,
    pub port: u16,
}

impl Prometheus {
    /// Scrapes the agents on these ports each second. `more` adds top-level settings, such as `rule_files`.
    pub fn start(folder: &Path, agents: &[u16], more: Value) -> Self {
        let targets: Vec<_> = agents.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        let mut config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [{"job_name": "loadwatch", "static_configs": [{"targets": targets}]}],
        });
        config.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("prometheus.yml"), config.to_string()).unwrap();
        Self::start_in(folder)
    }

    /// With the `prometheus.yml` that is in this folder.
    pub fn start_in(folder: &Path) -> Self {
        let port = free_port();
        let mut command = Command::new("prometheus");
        command.current_dir(folder).args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]);
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        let mut server = Server::start(command, folder.join("prometheus.log"));
        until("Prometheus's readiness", true, || {
            server.assert_running();
            http::get(port, "/-/ready").is_ok_and(|reply| reply.status == 200)
        });
        Prometheus { server, port }
    }

    /// The `data` of an API call, such as `alerts`.
    #[track_caller]
    pub fn api(&self, call: &str) -> Value {
        let reply = http::get(self.port, &format!("/api/v1/{call}")).unwrap();
        assert_eq!(reply.status, 200, "{call}: {}", reply.text());
        serde_json::from_slice::<Value>(&reply.body).unwrap()["data"].take()
    }

    /// The labels and value of each series of an instant query.
    #[track_caller]
    pub fn query(&self, expression: &str) -> Vec<(Value, f64)> {
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("query", expression).finish();
        let series = |series: &Value| (series["metric"].clone(), series["value"][1].as_str().unwrap().parse().unwrap());
        self.api(&format!("query?{query}"))["result"].as_array().unwrap().iter().map(series).collect()
    }
}
