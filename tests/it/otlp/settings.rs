//! How the export is switched on, set and checked.

use super::collector::{Collector, Reply, attributes};
use crate::support::{Agent, Home, free_port, until};

#[test]
fn the_standard_variables_are_enough() {
    let (home, traces, metrics) = (Home::new(), Collector::start(), Collector::start());
    let mut command = home.command(&["run", "status"]);
    command.envs([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("{}/base", traces.url())[..]),
        ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", &format!("{}/own/metrics", metrics.url())),
        ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20YQ==,x-org=1"),
        ("OTEL_EXPORTER_OTLP_METRICS_HEADERS", "x-org=2"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "100"),
        ("OTEL_SERVICE_NAME", "loads"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=other,service.instance.id=etl%201"),
    ]);
    let _agent = Agent::start(command, home.path("agent.log"));
    home.job().load(1, 0).unwrap();
    traces.expect_runs(1);
    let resource = attributes(&metrics.next_push().resource.unwrap().attributes);
    assert_eq!([&resource["service.name"], &resource["service.instance.id"]], ["loads", "etl 1"]);
    let (of_traces, of_metrics) = (&traces.requests("")[0], &metrics.requests("")[0]);
    assert_eq!([&of_traces.path, &of_metrics.path], ["/base/v1/traces", "/own/metrics"]);
    for line in ["authorization: basic yq==", "x-org: 1", "content-encoding: gzip", "type: application/x-protobuf"] {
        assert_eq!(of_traces.head.matches(line).count(), 1, "{line}");
    }
    assert!(
        of_metrics.head.contains("x-org: 2") && of_metrics.head.contains("gzip") && !of_metrics.head.contains("basic")
    );
}

#[test]
fn a_reload_switches_the_export_on_and_off_and_runs_in_between_are_not_kept() {
    let (home, collector) = (Home::new(), Collector::start());
    let mut agent = home.agent(&[home.config("")]);
    home.job().load(1, 0).unwrap();
    agent.expect("runs_total", 1.0);
    assert_eq!(agent.value("outbox_traces"), None);
    collector.config(&home, "");
    agent.expect("outbox_traces", 0.0);
    home.job().load(2, 0).unwrap();
    assert_eq!(attributes(&collector.expect_runs(1)[0].attributes)["loadwatch.rows.succeeded"], 2);
    collector.config(&home, "enabled = false");
    until("the export's gauges", [None, None], || [agent.value("outbox_traces"), agent.value("otlp_up")]);
}

#[test]
fn check_sends_a_test_span_only_when_asked_and_explains_a_refusal() {
    let (home, collector) = (Home::new(), Collector::start());
    let config = collector.config(&home, "allow.key = true");
    let shown = home.expect(0, &["check", config]).stdout;
    assert!(
        shown.contains(&format!("{}/v1/traces (http/protobuf)", collector.url())) && shown.contains("each sync's key")
    );
    assert!(collector.requests("").is_empty());

    let shown = home.expect(0, &["check", config, "--otlp.test"]).stdout;
    let trace: String = collector.spans()[0].trace_id.iter().map(|byte| format!("{byte:02x}")).collect();
    assert!(shown.contains(&trace) && collector.pushes().is_empty(), "{shown}");

    let explains = |advice: &str| {
        let shown = home.expect(2, &["check", config, "--otlp.test"]).stdout;
        assert!(shown.contains(advice), "{shown}");
    };
    for (status, advice) in [(403, "credential"), (404, "path"), (302, "redirects")] {
        collector.answer(move |_| Reply::Status(status));
        explains(advice);
    }
    collector.config(&home, "protocol = 'grpc'");
    explains("grpc on 4317");
    home.config(&format!("[otlp]\nendpoint = 'http://127.0.0.1:{}'", free_port()));
    explains("cannot be reached");
}

#[test]
fn a_setting_that_cannot_work_is_refused_with_its_remedy() {
    let home = Home::new();
    home.write("not.pem", "words");
    let secure = format!("endpoint = 'https://127.0.0.1:{}'", free_port());
    let cases = [
        ("endpont = 'x'".into(), "loadwatch.toml:5: unknown setting `endpont`"),
        ("endpoint = 'localhost:4318'".into(), "starts with https://"),
        ("protocol = 'http/json'".into(), "use http/protobuf or grpc"),
        ("interval = '0s'".into(), "at least 100ms"),
        ("metrics.timeout = '0s'".into(), "at least 100ms"),
        ("metrics.interval = '9s'".into(), "put it in [otlp] itself"),
        ("allow.column = ['a']".into(), "`columns`"),
        (format!("{secure}\ncertificate = 'absent.pem'"), "absent.pem"),
        (format!("{secure}\ncertificate = 'not.pem'"), "no certificate in PEM form"),
        (format!("{secure}\nclient_key = 'not.pem'"), "set both"),
    ];
    for (table, remedy) in cases {
        let config = home.config(&format!("[otlp]\n{table}"));
        for command in ["check", "run"] {
            let error = home.expect(2, &[command, config]).stderr;
            assert!(error.contains(remedy), "{table}: {error}");
        }
    }
}
