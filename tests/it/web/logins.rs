//! `--web.config.file`, apart from TLS, which needs certificates and is tested with the real programs.

use std::io::Write;
use std::process::Stdio;

use loadwatch::base::time::HOUR;

use super::{Site, assert_has, basic, users};
use crate::support::{Home, ago, process, until};

#[test]
fn with_users_every_path_takes_a_password() {
    let home = Home::new();
    let site = Site::logged_in(&home, &["status"]);
    let wrong = [basic("ops", "wrong"), basic("other", "right"), basic("", ""), "Authorization: Bearer right".into()];
    for path in ["/", "/metrics", "/-/healthy", "/api/v1/syncs", "/runbooks/LoadwatchRunFatal"] {
        assert_eq!(site.get(path).status, 200, "{path}");
        assert_has(&site.send("GET", path, &[]).head, &[" 401 ", "www-authenticate: basic"]);
        wrong.iter().for_each(|login| assert_eq!(site.send("GET", path, &[login]).status, 401, "{path}: {login}"));
    }
}

#[test]
fn a_changed_password_holds_without_a_restart() {
    let home = Home::new();
    let site = Site::logged_in(&home, &["status"]);
    home.write("web.yml", users("ops", "a new: öne"));
    until("the status with the old password", 401, || site.get("/").status);
    assert_eq!(site.send("GET", "/", &[&basic("ops", "a new: öne")]).status, 200);
}

#[test]
fn while_the_file_is_bad_scrapes_go_on_and_no_rows_are_shown() {
    let home = Home::new();
    home.job().at(ago(HOUR)).load(5, 3).unwrap();
    let site = Site::logged_in(&home, &[home.config("")]);
    let download = format!("{}/failed.csv", site.last_run());
    let is_good = || process::sum(&site.page("/metrics"), "web_config_last_reload_successful");
    assert_eq!(is_good(), Some(1.0));
    home.write("web.yml", "basic_auth_user:\n");
    until("the metric", Some(0.0), is_good);
    until("the download's status", 403, || site.get(&download).status);
    assert_eq!((site.get("/metrics").status, site.send("GET", "/metrics", &[]).status), (200, 401));
    assert_has(&site.page("/"), &["The web settings file is bad"]);
    assert_has(&site.agent.server.log(), &["web.yml is bad", "basic_auth_user"]);
    home.write("web.yml", users("ops", "right"));
    until("the download's status", 200, || site.get(&download).status);
    until("the metric", Some(1.0), is_good);
}

#[test]
fn configured_headers_are_sent_and_cannot_loosen_the_policy() {
    let home = Home::new();
    let settings = "\u{feff}tls_server_config:\r\nbasic_auth_users:\r\nhttp_server_config:\r\n  http2: false\r\n  \
        headers:\r\n    X-Frame-Options: deny\r\n    X-XSS-Protection: 0\r\n    Content-Security-Policy: default-src *\r\n";
    let head = Site::with_settings(&home, settings, &["status"]).get("/").head;
    assert_has(
        &head,
        &["x-frame-options: deny", "x-xss-protection: 0", "policy: default-src *", "policy: default-src 'none'"],
    );
}

#[test]
fn an_empty_file_is_no_settings() {
    for settings in ["", "# nothing yet\n"] {
        assert_eq!(Site::with_settings(&Home::new(), settings, &["status"]).send("GET", "/", &[]).status, 200);
    }
}

#[test]
fn what_is_wrong_or_not_supported_is_refused_by_name_and_no_secret_is_printed() {
    let home = Home::new();
    for (settings, wanted) in [
        ("basic_auth_users: {ops: hunter2}", "loadwatch password ops"),
        ("basic_auth_users: {ops: hunter2}\ntls_config: {}", "tls_config"),
        ("basic_auth_users: hunter2", "line 1"),
        ("rate_limit: {interval: 1s, burst: 5}", "rate_limit is not supported"),
        ("http_server_config: {http2: true}", "HTTP/2 is not supported"),
        ("http_server_config: {headers: {Server: x}}", "Server cannot be set"),
        ("http_server_config: {headers: {X-Frame-Options: all}}", "deny or sameorigin"),
        ("tls_server_config: {cert_file: absent.pem}", "absent.pem"),
        ("tls_server_config: {key: hunter2}", "cert_file or cert is missing"),
        ("tls_server_config: {cert: x, key: hunter2}", "PEM form"),
        ("tls_server_config: {cert: x, cert_file: y}", "not both"),
        ("tls_server_config: {min_version: TLS11}", "TLS11 is not supported"),
        ("tls_server_config: {min_version: TLS13, max_version: TLS12}", "above max_version"),
        ("tls_server_config: {cipher_suites: [TLS_RSA_WITH_RC4_128_SHA]}", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"),
        ("tls_server_config: {curve_preferences: [CurveP521]}", "CurveP521 is not supported"),
        ("tls_server_config: {client_auth_type: RequireAnyClientCert}", "RequireAnyClientCert is not supported"),
        ("tls_server_config: {client_auth_type: RequireAndVerifyClientCert}", "client_ca is missing"),
        ("tls_server_config: {client_ca: x}", "no effect without"),
        ("tls_server_config: {client_allowed_sans: [a]}", "needs RequireAndVerifyClientCert"),
    ] {
        home.write("web.yml", settings);
        let done = home.expect(2, &["run", "status", "--web.config.file=web.yml", "--web.listen-address=127.0.0.1:0"]);
        assert_has(&done.stderr, &["web.yml", wanted]);
        assert!(!done.stderr.contains("hunter2"), "{}", done.stderr);
    }
    assert_has(&home.expect(2, &["run", "status", "--web.external-url=host:19733"]).stderr, &["https://host"]);
}

#[test]
fn the_password_command_writes_settings_that_let_its_user_in() {
    let home = Home::new();
    let mut piped = process::spawn(home.command(&["password", "ops"]).stdin(Stdio::piped()).stdout(Stdio::piped()));
    piped.stdin.take().unwrap().write_all(b"right\r\n").unwrap();
    let chosen = String::from_utf8(piped.wait_with_output().unwrap().stdout).unwrap();
    let made = home.expect(0, &["password", "yes"]);
    let site = Site::with_settings(&home, &(chosen + made.stdout.lines().last().unwrap()), &["status"]);
    let password = made.stderr.split_whitespace().last().unwrap();
    assert_eq!(site.send("GET", "/", &[&basic("yes", password)]).status, 200);
}

#[test]
fn removing_the_last_user_opens_nothing_until_a_restart() {
    for emptied in ["", "basic_auth_users:\n"] {
        let home = Home::new();
        let mut site = Site::logged_in(&home, &["status"]);
        home.write("web.yml", emptied);
        until("the complaint", true, || site.agent.server.log().contains("removing the last user"));
        until("the notice", true, || site.page("/").contains("needs a restart"));
        assert_eq!(site.send("GET", "/", &[]).status, 401);
        site.agent.server.restart();
        site.agent.expect("web_config_last_reload_successful", 1.0);
    }
}

#[test]
fn wrong_logins_are_logged_a_few_a_minute_and_never_with_what_was_typed() {
    let home = Home::new();
    let site = Site::logged_in(&home, &["status"]);
    site.send("GET", "/", &[]);
    assert!(!site.agent.server.log().contains("wrong login"), "a browser's first request has no password");
    for user in ["ops", "hunter2"].repeat(10) {
        site.send("GET", "/", &[&basic(user, "hunter2")]);
    }
    let log = site.agent.server.log();
    assert_has(&log, &["client=127.0.0.1", "user=\"ops\"", "no such user", "only counted"]);
    assert_eq!((log.matches("client=").count(), log.contains("hunter2")), (5, false), "{log}");
}

#[test]
fn the_password_command_adds_a_user_to_a_file_that_powershell_wrote() {
    let home = Home::new();
    let first = home.expect(0, &["password", "ann"]).stdout;
    let utf16: Vec<_> = format!("\u{feff}{first}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = home.write("web.yml", utf16);
    home.expect(0, &["password", "bob", "--web.config.file=web.yml"]);
    let text = std::fs::read_to_string(file).unwrap();
    assert!(text.lines().count() == 3 && first.lines().all(|line| text.contains(line)), "{text}");
}
