//! Makes one export to a collector, over HTTP or gRPC, and says what came of it. It never retries: its callers, the
//! agent's `Exporter` and `loadwatch check`, decide that.
//!
//! Spans go through `opentelemetry-otlp`'s `SpanExporter`. Metrics cannot go through its `MetricExporter`, which takes
//! only what the SDK has collected: the SDK starts every counter with the process, and cannot mark a series as ended.
//! The tests `the_instance_and_the_start_times_of_kept_counters_survive_a_restart` and
//! `a_series_that_has_gone_is_ended_even_across_an_outage` need both, so metrics are sent as `opentelemetry-proto`
//! messages.

mod answer;
mod grpc;
mod http;
mod tls;

use anyhow::Context;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::metrics::v1::{Metric, ResourceMetrics, ScopeMetrics};
use opentelemetry_proto::tonic::resource::v1 as proto;
use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{SpanData, SpanExporter};

use super::{Destination, Settings};
use crate::config::otlp::Protocol;
pub use answer::{Answer, Delivery};
use tls::Tls;

pub struct Client {
    spans: opentelemetry_otlp::SpanExporter,
    transport: Transport,
    destination: Destination,
    resource: Resource,
}

enum Transport {
    Http(http::Http),
    Grpc(grpc::Grpc),
}

impl Client {
    /// Reads the certificates, but does not connect yet. It needs a tokio runtime.
    pub fn new(settings: &Settings, resource: Resource) -> anyhow::Result<Self> {
        let destination = settings.destination.clone();
        let opened = Tls::read(&destination).and_then(|tls| match destination.protocol {
            Protocol::Http => http::open(&destination, tls).map(|(spans, http)| (spans, Transport::Http(http))),
            Protocol::Grpc => grpc::open(&destination, tls).map(|(spans, grpc)| (spans, Transport::Grpc(grpc))),
        });
        let (mut spans, transport) = opened.with_context(|| format!("cannot export to {destination}"))?;
        spans.set_resource(&resource);
        Ok(Client { spans, transport, destination, resource })
    }

    pub async fn send_spans(&self, spans: Vec<SpanData>) -> Answer {
        let export = self.spans.export(spans);
        match &self.transport {
            Transport::Http(http) => self.with_timeout(http.answer_to(export)).await,
            Transport::Grpc(grpc) => self.with_timeout(grpc.answer_to(export)).await,
        }
    }

    pub async fn send_metrics(&self, metrics: Vec<Metric>) -> Answer {
        let attributes = ResourceAttributesWithSchema::from(&self.resource).attributes.0;
        // A store may make a label of the scope's version, and then each upgrade would double every series for a while.
        let scope = Some(InstrumentationScope { name: "loadwatch".into(), ..Default::default() });
        let all = (!metrics.is_empty()).then(|| ResourceMetrics {
            resource: Some(proto::Resource { attributes, ..Default::default() }),
            scope_metrics: vec![ScopeMetrics { scope, metrics, ..Default::default() }],
            ..Default::default()
        });
        let request = ExportMetricsServiceRequest { resource_metrics: all.into_iter().collect() };
        match &self.transport {
            Transport::Http(http) => self.with_timeout(http.send_metrics(request)).await,
            Transport::Grpc(grpc) => self.with_timeout(grpc.send_metrics(request)).await,
        }
    }

    async fn with_timeout(&self, export: impl Future<Output = Answer>) -> Answer {
        let limit = self.destination.timeout;
        let late = |_| Answer::retry(format!("no answer came in {}", humantime::format_duration(limit)));
        tokio::time::timeout(limit, export).await.unwrap_or_else(late).redacted(&self.destination.secrets)
    }
}
