//! Headless Chromium, driven over WebDriver.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Home, PATIENCE, Server, free_port, until};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --no-proxy-server --window-size=1280,900";
const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";

pub struct Browser {
    _driver: Server,
    port: u16,
    session: String,
}

/// chromedriver takes only HTTP/1.1, and keeps the connection open.
fn call(port: u16, method: &str, path: &str, body: &Value) -> io::Result<Value> {
    let (mut stream, body) = (TcpStream::connect(("127.0.0.1", port))?, body.to_string());
    stream.set_read_timeout(Some(PATIENCE))?;
    let head = format!("{method} {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Length: {}\r\n\r\n", body.len());
    stream.write_all((head + &body).as_bytes())?;
    let mut reply = BufReader::new(stream);
    let head: Vec<_> = reply.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    Ok(serde_json::from_reader::<_, Value>(reply.take(length.unwrap_or(0)))?["value"].take())
}

impl Browser {
    /// It saves downloads in the home's `downloads/`.
    pub fn start(home: &Home) -> Self {
        let (port, mut command) = (free_port(), Command::new("chromedriver"));
        command.arg(format!("--port={port}"));
        let driver = Server::start(command, home.path("chromedriver.log"));
        until("chromedriver's readiness", true, || call(port, "GET", "/status", &json!({})).is_ok());
        let mut flags: Vec<_> = FLAGS.split_whitespace().map(String::from).collect();
        flags.push(format!("--user-data-dir={}", home.path("chromium").display()));
        // Chromium refuses to start as root with its sandbox on.
        if Command::new("id").arg("-u").output().unwrap().stdout == b"0\n" {
            flags.push("--no-sandbox".into());
        }
        let options = json!({"args": flags, "prefs": {"download.default_directory": home.path("downloads")}});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "WARNING"}});
        let reply = call(port, "POST", "/session", &json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        let id = reply["sessionId"].as_str().unwrap_or_else(|| panic!("Chromium did not start: {reply}"));
        Browser { _driver: driver, port, session: format!("/session/{id}") }
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let reply = call(self.port, "POST", &format!("{}/{path}", self.session), &body).unwrap();
        assert!(reply.get("error").is_none(), "{path} {body}: {reply}");
        reply
    }

    pub fn go(&self, url: &str) {
        self.post("url", json!({"url": url}));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    pub fn text(&self) -> String {
        self.evaluate("document.body.innerText").as_str().unwrap().into()
    }

    #[track_caller]
    pub fn expect_text(&self, wanted: &str) {
        until("the text", wanted.to_owned(), || {
            Some(self.text()).filter(|text| !text.contains(wanted)).unwrap_or(wanted.into())
        });
    }

    /// The path of the first element that is found.
    fn find(&self, using: &str, value: &str) -> String {
        let found = self.post("element", json!({"using": using, "value": value}));
        format!("element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    pub fn click(&self, link: &str) {
        self.post(&format!("{}/click", self.find("link text", link)), json!({}));
    }

    pub fn click_on(&self, selector: &str) {
        self.post(&format!("{}/click", self.find("css selector", selector)), json!({}));
    }

    /// Types into a form's field, and presses Enter.
    pub fn submit(&self, field: &str, text: &str) {
        let field = self.find("css selector", &format!("input[name={field}]"));
        self.post(&format!("{field}/value"), json!({"text": format!("{text}{ENTER}")}));
    }

    /// Presses Tab until the link has the focus, and then Enter.
    pub fn follow_by_keyboard(&self, link: &str) {
        let press = |key| {
            let actions = ["keyDown", "keyUp"].map(|action| json!({"type": action, "value": key}));
            self.post("actions", json!({"actions": [{"type": "key", "id": "keys", "actions": actions}]}));
        };
        let is_reached = (0..30).any(|_| {
            press(TAB);
            self.evaluate("document.activeElement.textContent") == link
        });
        assert!(is_reached, "a few presses of Tab do not reach {link}");
        press(ENTER);
    }

    #[track_caller]
    pub fn expect_to_fit_a_phone_in_light_and_dark(&self) {
        let emulate =
            |what, how| self.post("goog/cdp/execute", json!({"cmd": format!("Emulation.{what}"), "params": how}));
        emulate(
            "setDeviceMetricsOverride",
            json!({"width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": true}),
        );
        let [light, dark] = ["light", "dark"].map(|scheme| {
            emulate("setEmulatedMedia", json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}));
            self.evaluate("getComputedStyle(document.body).backgroundColor")
        });
        assert_ne!(light, dark);
        assert_eq!(self.evaluate("document.documentElement.scrollWidth"), 320, "the page scrolls sideways");
        let targets = "[...document.querySelectorAll('a, button, input:not([type=hidden])')]";
        let small =
            format!("{targets}.filter(one => one.getBoundingClientRect().height < 43.9).map(one => one.outerHTML)");
        assert_eq!(self.evaluate(&small), json!([]), "these are too small for a finger");
        emulate("clearDeviceMetricsOverride", json!({}));
    }

    /// What the console has, such as a file that did not load or a breach of the policy.
    pub fn complaints(&self) -> Vec<String> {
        self.post("se/log", json!({"type": "browser"})).as_array().unwrap().iter().map(Value::to_string).collect()
    }
}

impl Drop for Browser {
    /// Chromium would outlive its driver.
    fn drop(&mut self) {
        let _ = call(self.port, "DELETE", &self.session, &json!({}));
    }
}
