//! TLS, with certificates made by `openssl`. rotel's receivers have none, so a relay in front of them ends it.

use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use super::Rotel;
use crate::support::{Home, free_port};

/// Writes `NAME.pem` and `NAME.key`: an authority's, or with `by`, those of a host that it vouches for.
fn certify(home: &Home, name: &str, by: Option<&str>) {
    let mut line = format!("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}");
    line += &format!(" -out {name}.pem -keyout {name}.key");
    if let Some(by) = by {
        line += &format!(
            " -CA {by}.pem -CAkey {by}.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        );
    }
    let done = Command::new("openssl").args(line.split(' ')).current_dir(home.path("")).output().expect("openssl runs");
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}

/// Passes on to `inner` the connections of clients that have a certificate from `ca`. Gives its port.
fn relay(home: &Home, runtime: &tokio::runtime::Runtime, inner: u16, protocol: &str) -> u16 {
    let certificate = |name| CertificateDer::from_pem_file(home.path(name)).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate("ca.pem")).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build().unwrap())
        .with_single_cert(
            vec![certificate("server.pem")],
            PrivateKeyDer::from_pem_file(home.path("server.key")).unwrap(),
        )
        .unwrap();
    config.alpn_protocols = vec![if protocol == "grpc" { "h2" } else { "http/1.1" }.into()];
    let (acceptor, port) = (tokio_rustls::TlsAcceptor::from(Arc::new(config)), free_port());
    let listener = runtime.block_on(tokio::net::TcpListener::bind(("127.0.0.1", port))).unwrap();
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let handshake = acceptor.accept(stream);
            tokio::spawn(async move {
                let mut inside = tokio::net::TcpStream::connect(("127.0.0.1", inner)).await?;
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut inside).await
            });
        }
    });
    port
}

#[test]
fn both_protocols_check_the_collectors_certificate_and_show_their_own() {
    let (home, runtime) = (Home::new(), tokio::runtime::Runtime::new().unwrap());
    for (name, by) in [("ca", None), ("stranger", None), ("server", Some("ca")), ("client", Some("ca"))] {
        certify(&home, name, by);
    }
    let rotel = Rotel::start(&home);
    for (n, (protocol, inner)) in rotel.ports.into_iter().enumerate() {
        let port = relay(&home, &runtime, inner, protocol);
        let config = |more: &str| {
            home.config(&format!("[otlp]\nendpoint = 'https://127.0.0.1:{port}'\nprotocol = '{protocol}'\n{more}"))
        };
        let identity = "client_certificate = 'client.pem'\nclient_key = 'client.key'";
        for trusted in ["", "certificate = 'stranger.pem'"] {
            let shown = home.expect(2, &["check", config(&format!("{identity}\n{trusted}")), "--otlp.test"]).stdout;
            assert!(shown.contains("Set `certificate`"), "{shown}");
        }
        home.expect(2, &["check", config("certificate = 'ca.pem'"), "--otlp.test"]);

        let mut command = home.command(&["run", config(identity)]);
        command.env("OTEL_EXPORTER_OTLP_CERTIFICATE", home.path("ca.pem"));
        let mut agent = crate::support::Agent::start(command, home.path("agent.log"));
        home.job().load(n as u64 + 1, 0).unwrap();
        rotel.sink.expect_runs(n + 1);
        agent.expect("otlp_up", 2.0);
    }
}
