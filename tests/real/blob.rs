//! The agent against Azurite, Microsoft's emulator of Blob Storage.

use std::process::Command;

use base64::prelude::*;
use loadwatch::demo::writer::data_factory::Activity;
use loadwatch::demo::writer::{Job, Results};

use crate::support::{Home, Server, free_port, http, until};

const KEY: &[u8] = b"a key that is only for this test";

struct Azurite {
    server: Server,
    port: u16,
    signature: String,
}

impl Azurite {
    fn start(home: &Home) -> Self {
        let port = free_port();
        let mut command = Command::new("azurite-blob");
        command.env("AZURITE_ACCOUNTS", format!("factory:{}", BASE64_STANDARD.encode(KEY)));
        command.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string(), "--inMemoryPersistence"]);
        command.args(["--disableTelemetry", "--skipApiVersionCheck", "--silent"]);
        let server = Server::start(command, home.path("azurite.log"));
        until("Azurite's readiness", true, || http::get(port, "/").is_ok());
        let azurite = Azurite { server, port, signature: signature(home, "2099-01-01T00:00:00Z") };
        ["logs", "insights"].iter().for_each(|container| azurite.put(container, "restype=container", &[], b""));
        azurite
    }

    fn put(&self, path: &str, query: &str, headers: &[&str], body: &[u8]) {
        let path = format!("/factory/{}?{query}&{}", path.replace(' ', "%20"), self.signature);
        let reply = http::request(self.port, "PUT", &path, headers, body).unwrap();
        assert_eq!(reply.status, 201, "{}", reply.text());
    }

    fn upload(&self, path: &str, body: &[u8]) {
        self.put(path, "", &["x-ms-blob-type: BlockBlob"], body);
    }

    fn signal(&self, signal: &str) {
        assert!(Command::new("kill").args([signal, &self.server.child.id().to_string()]).status().unwrap().success());
    }

    fn config(&self, home: &Home, credential: &str) -> &'static str {
        let account = format!("http://127.0.0.1:{}/factory", self.port);
        let sync =
            format!("[[sync]]\nname = \"leads\"\ndir = \"{account}/logs/adf\"\ndiagnostics = \"{account}/insights\"");
        home.write("blob.toml", format!("{sync}\nsettle = \"1s\"\n[azure.factory]\n{credential}\npoll = \"1s\""));
        "--config.file=blob.toml"
    }
}

/// An account signature, as Microsoft's "Create an account SAS" has it for version 2019-12-12.
fn signature(home: &Home, expiry: &str) -> String {
    let signed = home.write("signed", format!("factory\nrwlac\nb\nsco\n\n{expiry}\n\n\n2019-12-12\n"));
    let hmac = Command::new("openssl")
        .args(["dgst", "-sha256", "-binary", "-hmac", str::from_utf8(KEY).unwrap()])
        .arg(signed)
        .output();
    let hmac = BASE64_STANDARD.encode(hmac.unwrap().stdout);
    let pairs = [("sv", "2019-12-12"), ("ss", "b"), ("srt", "sco"), ("sp", "rwlac"), ("se", expiry), ("sig", &hmac)];
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// Writes a copy's logs to Azurite: the session log as a block blob, and its line at the end of the hour's append blob.
fn copy(azurite: &Azurite, home: &Home, number: u64, good: u64, bad: u64) {
    let staged = home.path(&format!("staged/{number}"));
    let activity = Activity::new(&Job::new(&staged), "Copy leads", number);
    let name = |file: &std::path::Path| file.strip_prefix(&staged).unwrap().display().to_string();
    let session = activity.session_log(&Results::new(good, bad)).unwrap();
    azurite.upload(&format!("logs/adf/{}", name(&session)), &std::fs::read(&session).unwrap());
    let log = activity.log_succeeded(good, bad).unwrap();
    let blob = format!("insights/{}", name(&log).split_once('/').unwrap().1);
    let exists = http::request(azurite.port, "HEAD", &format!("/factory/{blob}?{}", azurite.signature), &[], b"")
        .unwrap()
        .status
        == 200;
    if !exists {
        azurite.put(&blob, "", &["x-ms-blob-type: AppendBlob"], b"");
    }
    azurite.put(&blob, "comp=appendblock", &[], &std::fs::read(&log).unwrap());
}

#[test]
fn totals_are_exact_through_a_growing_log_several_pages_an_outage_and_a_kill() {
    let home = Home::new();
    let azurite = Azurite::start(&home);
    // A page has 5,000 names, and these sort before the logs.
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let azurite = &azurite;
            scope.spawn(move || (0..1260).for_each(|n| azurite.upload(&format!("logs/adf/a/{thread}-{n}.bin"), b"")));
        }
    });
    copy(&azurite, &home, 1, 100, 2);
    home.write("key", BASE64_STANDARD.encode(KEY) + "\n");
    let mut agent = home.agent(&[azurite.config(&home, "key_file = \"key\"")]);
    assert_eq!((agent.value("rows_succeeded_total"), agent.value("row_errors_total")), (Some(100.0), Some(2.0)));

    copy(&azurite, &home, 2, 10, 3);
    agent.expect("row_errors_total", 5.0);
    agent.expect("rows_succeeded_total", 110.0);
    let (reads, lists) = (
        agent.value("source_requests_total operation=read"),
        agent.value("source_requests_total operation=list").unwrap(),
    );
    until("more polls", true, || agent.value("source_requests_total operation=list").unwrap() > lists + 5.0);
    assert_eq!(agent.value("source_requests_total operation=read"), reads, "what has not changed is not read again");

    azurite.signal("-STOP");
    agent.expect("source_up", 0.0);
    azurite.signal("-CONT");
    copy(&azurite, &home, 3, 1, 4);
    agent.expect("rows_succeeded_total", 111.0);
    agent.server.kill();
    copy(&azurite, &home, 4, 1000, 5);
    agent.server.restart();
    agent.expect("row_errors_total", 14.0);
    agent.expect("rows_succeeded_total", 1111.0);
    assert_eq!((agent.value("runs_total"), agent.value("rows_failed_total")), (Some(4.0), Some(14.0)));
}

#[test]
fn an_expired_signature_is_an_outage_with_its_reason_until_it_is_renewed_and_is_never_shown() {
    let home = Home::new();
    let azurite = Azurite::start(&home);
    copy(&azurite, &home, 1, 7, 1);
    assert!(home.expect(2, &["scan", azurite.config(&home, "")]).stderr.contains("there is no credential"));
    home.write("sas", format!("?{}", signature(&home, "2020-01-01T00:00:00Z")));
    let mut agent = home.agent(&[azurite.config(&home, "sas_file = \"sas\"")]);
    agent.expect("source_error_info reason=credential", 1.0);
    home.write("sas", &azurite.signature);
    agent.expect("rows_succeeded_total", 7.0);
    assert!(agent.server.log().contains("wrong or has expired") && !agent.server.log().contains("sig="));
}
