//! Calls the HTTP API of Prometheus or Alertmanager. No message holds the password that an address may have in it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use reqwest::{Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::http::{client_for, is_loopback, root_cause};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ANSWER_MIB: usize = 64;

/// A server's address, up to the path under which its API begins.
#[derive(Clone)]
pub struct Server(Url);

pub(super) fn web_address(text: &str) -> Result<Url, String> {
    let whole = if text.contains("://") { text.into() } else { format!("http://{text}") };
    let url = Url::parse(&whole).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "write a web address, such as http://localhost:9090".into())
}

impl FromStr for Server {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        web_address(text).map(Server)
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.0.origin().ascii_serialization(), self.0.path().trim_end_matches('/'))
    }
}

impl Server {
    /// The Alertmanager to which this Prometheus posts at `url`. What Prometheus calls localhost is its own host.
    pub(super) fn alertmanager_at(&self, url: &str) -> Option<Server> {
        let mut url = Url::parse(url.rsplit_once("/api/")?.0).ok()?;
        if is_loopback(&url) && !is_loopback(&self.0) {
            url.set_host(self.0.host_str()).ok()?;
        }
        Some(Server(url))
    }

    /// The address without one of Prometheus's own pages at its end, as it has when it is copied from a browser.
    pub(super) fn without_page(&self) -> Option<Server> {
        let pages = ["/classic/graph", "/graph", "/query", "/alerts", "/targets", "/rules", "/status", "/config"];
        let mut url = self.0.clone();
        url.set_path(pages.iter().find_map(|page| self.0.path().strip_suffix(page))?);
        Some(Server(url))
    }

    /// Whether its own metrics say that it has refused its configuration file. Both servers then keep the one before.
    pub(super) fn has_refused_reload(&self) -> bool {
        let is_refusal = |line: &str| line.ends_with("_config_last_reload_successful 0");
        self.text("metrics").is_ok_and(|metrics| metrics.lines().any(is_refusal))
    }

    pub(super) fn text(&self, path: &str) -> anyhow::Result<String> {
        Ok(String::from_utf8_lossy(&self.call(Method::GET, path, None)?).into())
    }

    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        let answer = self.call(Method::GET, path, None)?;
        serde_json::from_slice(&answer).map_err(|_| anyhow!("{self} answers like another program, or a login page"))
    }

    pub(super) fn post(&self, path: &str, body: &Value) -> anyhow::Result<()> {
        self.call(Method::POST, path, Some(body)).map(drop)
    }

    /// `path` may have a query.
    fn call(&self, method: Method, path: &str, body: Option<&Value>) -> anyhow::Result<Vec<u8>> {
        let (mut url, (path, query)) = (self.0.clone(), path.split_once('?').unwrap_or((path, "")));
        url.set_path(&format!("{}/{path}", self.0.path().trim_end_matches('/')));
        url.set_query((!query.is_empty()).then_some(query));
        let unanswered =
            |error: reqwest::Error| anyhow!("{self} does not answer ({})", root_cause(&error.without_url()));
        let call = async {
            let mut request = client_for(&url).timeout(TIMEOUT).build()?.request(method, url);
            if let Some(body) = body {
                request = request.header(reqwest::header::CONTENT_TYPE, "application/json").body(body.to_string());
            }
            let mut reply = request.send().await.map_err(unanswered)?;
            match reply.status() {
                StatusCode::UNAUTHORIZED => {
                    bail!("{self} wants a login: write its address as https://USER:PASSWORD@HOST")
                }
                status => ensure!(status.is_success(), "{self} answers {status} for /{path}"),
            }
            let mut answer = Vec::new();
            while let Some(chunk) = reply.chunk().await.map_err(unanswered)? {
                answer.extend(chunk);
                ensure!(answer.len() <= MAX_ANSWER_MIB << 20, "{self} answers with over {MAX_ANSWER_MIB} MiB");
            }
            Ok(answer)
        };
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(call)
    }
}
