//! OTLP over gRPC, with the generated clients: `opentelemetry-otlp`'s exporter hides partial success and the delay
//! that a collector asks for.

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_client::MetricsServiceClient;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_client::TraceServiceClient;
use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;
use opentelemetry_proto::transform::trace::tonic::group_spans_by_resource_and_scope;
use opentelemetry_sdk::trace::SpanData;
use tonic::codec::CompressionEncoding::Gzip;
use tonic::metadata::MetadataMap;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use super::{Answer, Tls, USER_AGENT};
use crate::config::otlp::Compression;
use crate::otlp::Destination;

pub struct Grpc {
    traces: TraceServiceClient<Channel>,
    metrics: MetricsServiceClient<Channel>,
    headers: MetadataMap,
}

impl Grpc {
    pub(super) fn new(destination: &Destination, tls: Option<Tls>) -> anyhow::Result<Self> {
        let mut endpoint =
            Endpoint::from_shared(destination.url.origin().ascii_serialization())?.user_agent(USER_AGENT)?;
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
        let mut traces = TraceServiceClient::new(channel.clone()).accept_compressed(Gzip);
        let mut metrics = MetricsServiceClient::new(channel).accept_compressed(Gzip);
        if destination.compression == Compression::Gzip {
            (traces, metrics) = (traces.send_compressed(Gzip), metrics.send_compressed(Gzip));
        }
        Ok(Grpc { traces, metrics, headers: MetadataMap::from_headers(destination.headers.0.clone()) })
    }

    pub async fn send_spans(&self, spans: Vec<SpanData>, resource: &ResourceAttributesWithSchema) -> Answer {
        let message = ExportTraceServiceRequest { resource_spans: group_spans_by_resource_and_scope(spans, resource) };
        match self.traces.clone().export(self.request(message)).await.map(|response| response.into_inner()) {
            Ok(taken) => Answer::taken(taken.partial_success.map(|part| (part.rejected_spans, part.error_message))),
            Err(status) => Answer::of_grpc(&status),
        }
    }

    pub async fn send_metrics(&self, message: ExportMetricsServiceRequest) -> Answer {
        match self.metrics.clone().export(self.request(message)).await.map(|response| response.into_inner()) {
            Ok(taken) => {
                Answer::taken(taken.partial_success.map(|part| (part.rejected_data_points, part.error_message)))
            }
            Err(status) => Answer::of_grpc(&status),
        }
    }

    fn request<T>(&self, message: T) -> tonic::Request<T> {
        tonic::Request::from_parts(self.headers.clone(), tonic::Extensions::default(), message)
    }
}
