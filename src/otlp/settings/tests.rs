use super::*;

/// A variable that does not start with `OTEL_` is short for one of `OTEL_EXPORTER_OTLP_`.
fn settings(signal: Signal, table: &str, variables: &[(&str, &str)]) -> anyhow::Result<Option<Settings>> {
    let environment = |wanted: &str| {
        let is_it = |name: &str| wanted == name || wanted.strip_prefix("OTEL_EXPORTER_OTLP_") == Some(name);
        variables.iter().find(|(name, _)| is_it(name)).map(|(_, value)| value.to_string())
    };
    Layers::new(signal, &toml::from_str(table).unwrap(), &environment).settings()
}

fn urls(table: &str, variables: &[(&str, &str)]) -> [String; 2] {
    let url = |signal| settings(signal, table, variables).unwrap().map(|settings| settings.destination.url.into());
    [Signal::Traces, Signal::Metrics].map(|signal| url(signal).unwrap_or("off".into()))
}

#[test]
fn a_signals_path_is_added_only_to_a_general_http_endpoint() {
    assert_eq!(urls("", &[("ENDPOINT", "http://a:4318")]), ["http://a:4318/v1/traces", "http://a:4318/v1/metrics"]);
    assert_eq!(
        urls("", &[("ENDPOINT", "https://a/x/"), ("METRICS_ENDPOINT", "http://b")]),
        ["https://a/x/v1/traces", "http://b/"]
    );
    assert_eq!(
        urls("endpoint = 'http://a/x?k=1'\ntraces.endpoint = 'http://b/t'", &[]),
        ["http://b/t", "http://a/x/v1/metrics?k=1"]
    );
    assert_eq!(
        urls("", &[("ENDPOINT", "http://a:4317"), ("TRACES_PROTOCOL", "GRPC")]),
        ["http://a:4317/", "http://a:4317/v1/metrics"]
    );
}

#[test]
fn a_bare_grpc_address_is_secure_unless_told_otherwise() {
    let bare = [("TRACES_ENDPOINT", "a:443"), ("PROTOCOL", "grpc"), ("INSECURE", "TRUE")];
    assert_eq!(urls("", &bare[..2])[0], "https://a/");
    assert_eq!(urls("", &bare)[0], "http://a:443/");
    assert_eq!(urls("", &[("TRACES_ENDPOINT", "https://a"), bare[1], bare[2]])[0], "https://a/");
    assert!(settings(Signal::Traces, "", &bare[..1]).is_err());
}

#[test]
fn nothing_is_exported_without_an_endpoint_or_when_switched_off() {
    let (table, metrics) = ("endpoint = 'http://a'\n", "http://a/v1/metrics");
    assert_eq!(urls("", &[("ENDPOINT", " "), ("PROTOCOL", "grpc")]), ["off", "off"]);
    assert_eq!(urls(table, &[("OTEL_SDK_DISABLED", "True")]), ["off", "off"]);
    assert_eq!(
        urls(table, &[("OTEL_TRACES_EXPORTER", "none"), ("OTEL_METRICS_EXPORTER", "console, otlp")]),
        ["off", metrics]
    );
    assert_eq!(urls(&format!("{table}traces.enabled = false"), &[]), ["off", metrics]);
}

#[test]
fn a_variable_comes_before_the_table_and_a_bad_word_is_only_warned_of() {
    let table = "endpoint = 'http://a'\ntimeout = '3s'\ncompression = 'gzip'\ninterval = '20s'\nmetrics.timeout = '4s'";
    let variables =
        [("METRICS_TIMEOUT", "soon"), ("TIMEOUT", "1500"), ("COMPRESSION", "none"), ("PROTOCOL", "http/json")];
    let Settings { destination, interval, warnings, .. } =
        settings(Signal::Metrics, table, &variables).unwrap().unwrap();
    assert_eq!((destination.timeout.as_millis(), interval), (1500, 20 * SECOND));
    assert_eq!((destination.compression, destination.protocol), (Compression::None, Protocol::Http));
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert_eq!(settings(Signal::Metrics, table, &[]).unwrap().unwrap().destination.timeout, 4 * SECOND);
}

#[test]
fn a_timeout_of_zero_is_no_limit_but_an_interval_of_zero_is_ignored() {
    let variables = [("ENDPOINT", "http://a"), ("TIMEOUT", "0"), ("OTEL_METRIC_EXPORT_INTERVAL", "0")];
    let settings = settings(Signal::Metrics, "", &variables).unwrap().unwrap();
    assert_eq!((settings.destination.timeout, settings.interval, settings.warnings.len()), (DAY, MINUTE, 1));
}

#[test]
fn a_password_in_the_endpoint_becomes_a_header_and_no_secret_is_shown() {
    let variables = [("ENDPOINT", "https://me:hush%40@a/?token=hush"), ("HEADERS", " x-key = a%2Chush=b ,")];
    let settings = settings(Signal::Traces, "headers = { other = 'hush' }", &variables).unwrap().unwrap();
    let headers = &settings.destination.headers.0;
    assert_eq!([&headers["authorization"], &headers["x-key"]], ["Basic bWU6aHVzaEA=", "a,hush=b"]);
    assert_eq!(settings.destination.to_string(), "https://a/v1/traces (http/protobuf)");
    assert!(!format!("{settings:?} {headers:?}").contains("hush"));
}
