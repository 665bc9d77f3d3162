//! Makes one export to a collector, by either protocol, and says what came of it. It never tries again by itself.

mod answer;
mod grpc;
mod http;

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::metrics::v1::{Metric, ResourceMetrics, ScopeMetrics};
use opentelemetry_proto::tonic::resource::v1 as proto;
use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SpanData;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::{Destination, Settings};
use crate::config::otlp::Protocol;
pub use answer::{Answer, Outcome};

const USER_AGENT: &str = concat!("loadwatch/", env!("CARGO_PKG_VERSION"));

pub struct Client {
    transport: Transport,
    destination: Destination,
    resource: Resource,
}

enum Transport {
    Http(Box<http::Http>),
    Grpc(Box<grpc::Grpc>),
}

impl Client {
    /// Reads the certificates, but does not connect yet. It needs a tokio runtime.
    pub fn new(settings: &Settings, resource: Resource) -> anyhow::Result<Self> {
        let destination = settings.destination.clone();
        let transport = Tls::read(&destination).and_then(|tls| match destination.protocol {
            Protocol::Http => Ok(Transport::Http(http::Http::new(&destination, tls, &resource)?.into())),
            Protocol::Grpc => Ok(Transport::Grpc(grpc::Grpc::new(&destination, tls)?.into())),
        });
        Ok(Client {
            transport: transport.with_context(|| format!("cannot export to {destination}"))?,
            destination,
            resource,
        })
    }

    pub async fn send_spans(&self, spans: Vec<SpanData>) -> Answer {
        match &self.transport {
            Transport::Http(http) => self.in_time(http.send_spans(spans)).await,
            Transport::Grpc(grpc) => self.in_time(grpc.send_spans(spans, &(&self.resource).into())).await,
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
            Transport::Http(http) => self.in_time(http.send_metrics(request)).await,
            Transport::Grpc(grpc) => self.in_time(grpc.send_metrics(request)).await,
        }
    }

    async fn in_time(&self, export: impl Future<Output = Answer>) -> Answer {
        let limit = self.destination.timeout;
        let late =
            |_| Answer::new(Outcome::Later(None), format!("no answer came in {}", humantime::format_duration(limit)));
        tokio::time::timeout(limit, export).await.unwrap_or_else(late).without(&self.destination.secrets)
    }
}

/// What a secure connection needs, in PEM.
struct Tls {
    /// These take the place of the system's.
    roots: Option<Vec<u8>>,
    /// The client's certificate and key.
    identity: Option<(Vec<u8>, Vec<u8>)>,
}

impl Tls {
    /// `None` for a plain connection.
    fn read(destination: &Destination) -> anyhow::Result<Option<Self>> {
        if destination.url.scheme() != "https" {
            return Ok(None);
        }
        let read = |path: &Path| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let certificates = |path: &Path| {
            let pem = read(path)?;
            let is_pem = CertificateDer::from_pem_slice(&pem).is_ok();
            ensure!(is_pem, "{} holds no certificate in PEM form (-----BEGIN CERTIFICATE-----)", path.display());
            Ok(pem)
        };
        let key = |path: &Path| {
            let pem = read(path)?;
            let unfit = |_| anyhow!("{} holds no private key in PEM form without a password", path.display());
            PrivateKeyDer::from_pem_slice(&pem).map_err(unfit).map(|_| pem)
        };
        let identity =
            destination.identity.as_ref().map(|(own, its_key)| anyhow::Ok((certificates(own)?, key(its_key)?)));
        Ok(Some(Tls {
            roots: destination.certificate.as_deref().map(certificates).transpose()?,
            identity: identity.transpose()?,
        }))
    }
}
