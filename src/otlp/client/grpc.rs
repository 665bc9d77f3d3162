//! OTLP over gRPC: `opentelemetry-otlp`'s exporter, on a channel that the metrics use too.
//!
//! The exporter returns only a status code. It gives the collector's message, the delay that it asks for and a partial
//! success to its own log alone, so [`Grpc::answer_to`] reads them there. The test in `tests/it/otlp/grpc.rs` needs all
//! three, and fails if a new version of the library renames those fields.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use opentelemetry_otlp::{RetryPolicy, SpanExporter, WithTonicConfig};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use opentelemetry_sdk::error::OTelSdkResult;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::metadata::MetadataMap;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Status};
use tracing::field::{Field, Visit};
use tracing::instrument::WithSubscriber;
use tracing::{Dispatch, Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::{Answer, Tls};
use crate::base::http::USER_AGENT;
use crate::base::lock;
use crate::config::otlp::Compression;
use crate::otlp::Destination;

pub struct Grpc {
    metrics: Box<MetricsServiceClient<Channel>>,
    headers: MetadataMap,
    log: ExporterLog,
    /// Sends the exporter's log to `log`, and not to the agent's, where it could show a credential.
    subscriber: Dispatch,
}

pub fn open(destination: &Destination, tls: Option<Tls>) -> anyhow::Result<(SpanExporter, Grpc)> {
    let mut endpoint = Endpoint::from_shared(destination.url.origin().ascii_serialization())?.user_agent(USER_AGENT)?;
    if let Some(Tls { roots, identity }) = tls {
        let mut config = match roots {
            Some(roots) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(roots)),
            None => ClientTlsConfig::new().with_native_roots(),
        };
        if let Some((certificate, key)) = identity {
            config = config.identity(Identity::from_pem(certificate, key));
        }
        endpoint = endpoint.tls_config(config)?;
    }
    let channel = endpoint.connect_lazy();
    let headers = MetadataMap::from_headers(destination.headers.0.clone());
    let own_headers = headers.clone();
    // The interceptor replaces the headers that the exporter takes from the environment by rules of its own.
    let mut spans = SpanExporter::builder()
        .with_tonic()
        .with_channel(channel.clone())
        .with_interceptor(move |_| Ok(Request::from_parts(own_headers.clone(), Default::default(), ())))
        .with_retry_policy(RetryPolicy::disabled());
    let mut metrics = MetricsServiceClient::new(channel).accept_compressed(Gzip);
    if destination.compression == Compression::Gzip {
        spans = spans.with_compression(opentelemetry_otlp::Compression::Gzip);
        metrics = metrics.send_compressed(Gzip);
    }
    let (log, only_exporter) = (ExporterLog::default(), Targets::new().with_target("opentelemetry-otlp", Level::DEBUG));
    let subscriber = tracing_subscriber::registry().with(log.clone()).with(only_exporter).into();
    Ok((spans.build()?, Grpc { metrics: metrics.into(), headers, log, subscriber }))
}

impl Grpc {
    /// Runs an export of spans, and gives the collector's answer to it.
    pub async fn answer_to(&self, export: impl Future<Output = OTelSdkResult>) -> Answer {
        let result = export.with_subscriber(self.subscriber.clone()).await;
        let mut fields = std::mem::take(&mut *lock(&self.log.0));
        let mut field = |name| fields.remove(name).unwrap_or_default();
        let Err(error) = result.map_err(|error| error.to_string()) else {
            return Answer::accepted(field("rejected_spans").parse().unwrap_or(0), &field("error_message"));
        };
        let name = field("grpc_code");
        let code = (1..=16).map(Code::from).find(|code| format!("{code:?}") == name);
        // The error's text goes on after the code only if the connection failed.
        match (code, error.split_once(&format!("code: {name}: "))) {
            (None, _) => Answer::retry(error),
            (_, Some((_, cause))) => Answer::unreachable(cause),
            (Some(code), None) => {
                let details: Vec<u8> = serde_json::from_str(&field("grpc_details")).unwrap_or_default();
                Answer::of_grpc(&Status::with_details(code, field("grpc_message"), details.into()))
            }
        }
    }

    pub async fn send_metrics(&self, message: ExportMetricsServiceRequest) -> Answer {
        match self.metrics.clone().export(Request::from_parts(self.headers.clone(), Default::default(), message)).await
        {
            Ok(response) => {
                let partial = response.into_inner().partial_success.unwrap_or_default();
                Answer::accepted(partial.rejected_data_points, &partial.error_message)
            }
            Err(status) => Answer::of_grpc(&status),
        }
    }
}

/// The fields of the events that the exporter has logged during one export.
#[derive(Clone, Default)]
struct ExporterLog(Arc<Mutex<HashMap<&'static str, String>>>);

impl<S: Subscriber> Layer<S> for ExporterLog {
    fn on_event(&self, event: &Event, _: Context<S>) {
        event.record(&mut self.clone());
    }
}

impl Visit for ExporterLog {
    fn record_str(&mut self, field: &Field, value: &str) {
        lock(&self.0).insert(field.name(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
