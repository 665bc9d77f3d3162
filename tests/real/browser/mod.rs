//! The status pages in real Chromium, and TLS against curl and Prometheus.

mod driver;
mod finding;
mod tls;

use std::fs;
use std::io::{Read, Write};
use std::path::PathBuf;

use loadwatch::base::time::{HOUR, MINUTE};
use loadwatch::demo::writer::Failure;
use serde_json::json;

use crate::support::prometheus::Prometheus;
use crate::support::{Home, PATIENCE, Server, ago, free_port, http, until};
use driver::Browser;

const MARKUP: &str = "<img src=x onerror=\"document.title='run'\"><b>bold</b>";

/// Waits for the browser to save a file whose name ends so.
fn download(home: &Home, ending: &str) -> PathBuf {
    let saved = || {
        let mut paths = fs::read_dir(home.path("downloads")).ok()?.filter_map(|file| Some(file.ok()?.path()));
        paths.find(|path| path.to_string_lossy().ends_with(ending))
    };
    until("whether the download is saved", true, || saved().is_some());
    saved().unwrap()
}

#[test]
fn a_person_follows_an_alert_reads_the_cause_logs_in_and_downloads_the_rows() {
    let home = Home::new();
    home.job().at(ago(HOUR)).load(50, 0).unwrap();
    let mut run = home.job().at(ago(MINUTE)).start().unwrap();
    run.succeed(0..10).unwrap().fail_row(&["K-X", MARKUP, "not an address", "=1+1"], Failure::BAD_EMAIL).unwrap();
    run.fail(10..29, Failure::BAD_EMAIL).unwrap();
    run.close().unwrap();
    home.write("web.yml", "");
    let port = free_port();
    let mut command =
        home.command(&["run", home.config("every = \"1h\"\nkey = \"EXT_ID\""), "--web.config.file=web.yml"]);
    command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
    command.arg(format!("--web.external-url=http://127.0.0.1:{port}/loadwatch"));
    let _agent = Server::start(command, home.path("agent.log"));
    let rules = concat!(env!("CARGO_MANIFEST_DIR"), "/alerts/loadwatch.rules.yml");
    let prometheus = Prometheus::start(&home.path("prometheus"), &[port], json!({"rule_files": [rules]}));
    let browser = Browser::start(&home);

    let link = |name: &str| {
        let alerts = prometheus.api("alerts")["alerts"].take();
        let alert = alerts.as_array()?.iter().find(|alert| alert["labels"]["alertname"] == "LoadwatchRowsFailing")?;
        alert["annotations"][name].as_str().filter(|link| link.contains("/loadwatch/")).map(String::from)
    };
    until("whether the alert has its link", true, || link("status_url").is_some());
    browser.go(&link("runbook_url").unwrap());
    browser.expect_text("Mitigation");
    browser.expect_text("Back to contacts");
    browser.go(&link("status_url").unwrap());
    browser.expect_text("Too many rows are failing");
    browser.expect_text("An email address is not well formed.");
    browser.click("See the failed rows");
    browser.expect_text("so they take a login");
    assert!(!browser.text().contains("example.test"));

    let made = home.expect(0, &["password", "ops"]);
    home.write("web.yml", made.stdout);
    until("the status with no login", 401, || http::get(port, "/").unwrap().status);
    // This fills in what the browser's own dialog would ask for.
    let password = made.stderr.split_whitespace().last().unwrap();
    browser.go(&format!("http://ops:{password}@127.0.0.1:{port}/loadwatch/"));
    browser.go(&format!("http://127.0.0.1:{port}/loadwatch/"));
    browser.expect_to_fit_a_phone_in_light_and_dark();
    browser.follow_by_keyboard("contacts");
    browser.expect_text("Why rows failed");
    browser.expect_to_fit_a_phone_in_light_and_dark();
    browser.click("See the failed rows");
    browser.expect_text(MARKUP);
    assert_eq!(browser.evaluate("document.querySelectorAll('img, b, script').length"), 0);
    browser.expect_to_fit_a_phone_in_light_and_dark();

    browser.follow_by_keyboard("Download CSV");
    let saved = download(&home, "-failed-INVALID_EMAIL_ADDRESS.csv");
    let rows: Vec<_> = csv::Reader::from_path(saved).unwrap().into_records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 20);
    assert_eq!(rows[0].iter().skip(5).collect::<Vec<_>>(), ["K-X", MARKUP, "not an address", "'=1+1"]);

    browser.click("contacts");
    browser.expect_text("20 records.");
    browser.click("Download Excel");
    let book = fs::File::open(download(&home, "-INVALID_EMAIL_ADDRESS.xlsx")).unwrap();
    let sheet =
        std::io::read_to_string(zip::ZipArchive::new(book).unwrap().by_name("xl/worksheets/sheet1.xml").unwrap());
    let sheet = sheet.unwrap();
    assert!(sheet.contains("<t>failing_since</t>") && sheet.contains("<t>K-X</t>"), "{sheet}");
    assert_eq!(sheet.matches("<row ").count(), 1 + 20);
    browser.submit("key", "k-x");
    browser.expect_text("1 result, the newest first.");
    browser.expect_text(MARKUP);
    browser.expect_to_fit_a_phone_in_light_and_dark();
    assert_eq!(browser.complaints(), Vec::<String>::new());
}

/// It takes ten seconds, which is why it is not among the quick tests.
#[test]
fn a_request_that_never_ends_is_closed() {
    let home = Home::new();
    let agent = home.agent(&["status"]);
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", agent.port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE / 2)).unwrap();
    stream.write_all(b"GET / HTTP/1.1\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).expect("the agent closes the connection");
    assert!(!reply.contains("200"), "{reply}");
}
