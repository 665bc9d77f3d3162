//! The export through a real receiver, `rotel`. It takes malformed data too, so the tests look at what it passes on.

#[path = "../../it/otlp/collector.rs"]
pub mod collector;
mod tls;

use std::net::TcpStream;
use std::process::Command;

use loadwatch::demo::writer::Failure;

use crate::support::{Home, Server, free_port, until};
use collector::{Collector, attributes, points, value};

struct Rotel {
    server: Server,
    /// Each protocol and its port.
    ports: [(&'static str, u16); 2],
    sink: Collector,
}

impl Rotel {
    fn start(home: &Home) -> Self {
        let (ports, sink) = ([("http/protobuf", free_port()), ("grpc", free_port())], Collector::start());
        let [http, grpc] = ports.map(|(_, port)| format!("127.0.0.1:{port}"));
        let mut command = Command::new("rotel-agent");
        command.args(["start", "--otlp-http-endpoint", &http, "--otlp-grpc-endpoint", &grpc, "--exporter", "otlp"]);
        command.args(["--otlp-exporter-protocol", "http", "--otlp-exporter-endpoint", &sink.url()]);
        let mut server = Server::start(command, home.path("rotel.log"));
        until("rotel's readiness", true, || {
            server.assert_running();
            [&http, &grpc].iter().all(|address| TcpStream::connect(address).is_ok())
        });
        Rotel { server, ports, sink }
    }
}

#[test]
fn both_protocols_bring_traces_and_metrics_through_a_receiver_that_was_down() {
    for (protocol, compression) in [(0, "none"), (0, "gzip"), (1, "none"), (1, "gzip")] {
        let home = Home::new();
        let Rotel { mut server, ports, sink } = Rotel::start(&home);
        let (protocol, port) = ports[protocol];
        let config = home.config(&format!(
            "[otlp]\nendpoint = 'http://127.0.0.1:{port}'\nprotocol = '{protocol}'\ncompression = '{compression}'\n\
             interval = '500ms'\nresource = {{ 'service.instance.id' = 'etl-1' }}"
        ));
        home.expect(0, &["check", config, "--otlp.test"]);
        let mut agent = home.agent(&[config]);
        home.job().load(1, 0).unwrap();
        sink.expect_runs(1);

        server.kill();
        let mut run = home.job().start().unwrap();
        run.succeed(0..7).unwrap().fail(7..107, Failure::LOCKED).unwrap().fail([107], Failure::BAD_EMAIL).unwrap();
        run.close().unwrap();
        agent.expect("otlp_up signal=traces", 0.0);
        server.restart();

        let run = &sink.expect_runs(2)[1];
        assert_eq!((run.trace_id.len(), run.span_id.len(), run.status.as_ref().unwrap().code), (16, 8, 2));
        assert_eq!(attributes(&run.attributes)["loadwatch.rows.failed"], 101);
        until("the samples", 20, || sink.samples_of(run).len());
        assert!(sink.samples_of(run).iter().any(|sample| sample["error.type"] == "INVALID_EMAIL_ADDRESS"));
        until("the pushed failures", Some(101.0), || {
            let push = sink.pushes().pop()?;
            assert_eq!(attributes(&push.resource.as_ref()?.attributes)["service.instance.id"], "etl-1");
            points(&push)
                .find(|(metric, _)| metric.name == "loadwatch_rows_failed_total")
                .map(|(_, point)| value(point))
        });
        agent.expect("spans_dropped_total", 0.0);
    }
}

#[test]
fn the_wrong_protocol_for_a_port_is_explained_and_loses_nothing() {
    let home = Home::new();
    let rotel = Rotel::start(&home);
    let [(http, http_port), (grpc, grpc_port)] = rotel.ports;
    let config =
        |protocol, port| home.config(&format!("[otlp]\nendpoint = 'http://127.0.0.1:{port}'\nprotocol = '{protocol}'"));
    for (n, (protocol, wrong, right)) in
        [(http, grpc_port, http_port), (grpc, http_port, grpc_port)].into_iter().enumerate()
    {
        let shown = home.expect(2, &["check", config(protocol, wrong), "--otlp.test"]).stdout;
        assert!(shown.contains("grpc on 4317"), "{shown}");
        let mut agent = home.agent(&[config(protocol, wrong)]);
        home.job().load(n as u64 + 1, 0).unwrap();
        agent.expect("otlp_up signal=traces", 0.0);
        config(protocol, right);
        rotel.sink.expect_runs(n + 1);
        agent.expect("outbox_traces", 0.0);
    }
}
