//! OTLP over HTTP: `opentelemetry-otlp`'s exporter, on a `reqwest` client that also keeps the collector's answer.
//!
//! The exporter reports a 400 like a 503, and a login page or a partial success as a success. The tests of the outbox
//! need these told apart, since they decide whether traces are sent again, kept or counted as dropped.

use std::io::Write;
use std::sync::{Arc, Mutex};

use flate2::write::GzEncoder;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{Protocol, RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use prost::Message;
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use reqwest::{Certificate, Identity, Url, redirect};

use super::{Answer, Delivery, Tls};
use crate::base::http::{client_for, root_cause};
use crate::base::lock;
use crate::base::time::Time;
use crate::config::otlp::Compression;
use crate::otlp::Destination;

const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Http {
    client: reqwest::Client,
    destination: Arc<Destination>,
    last_answer: Arc<Mutex<Option<Answer>>>,
}

pub fn open(destination: &Destination, tls: Option<Tls>) -> anyhow::Result<(SpanExporter, Http)> {
    let client = client(&destination.url, tls)?;
    let http = Http { client, destination: destination.clone().into(), last_answer: Arc::default() };
    // The exporter quotes its endpoint in errors, so it is not given the query, which may hold a token.
    let mut exporter = SpanExporter::builder()
        .with_http()
        .with_protocol(Protocol::HttpBinary)
        .with_endpoint(destination.url.origin().ascii_serialization())
        .with_retry_policy(RetryPolicy::disabled())
        .with_http_client(http.clone());
    if destination.compression == Compression::Gzip {
        exporter = exporter.with_compression(opentelemetry_otlp::Compression::Gzip);
    }
    Ok((exporter.build()?, http))
}

fn client(url: &Url, tls: Option<Tls>) -> reqwest::Result<reqwest::Client> {
    let origin = url.origin();
    // Other redirects would turn the export into a GET, or hand the headers to another host.
    let redirects = redirect::Policy::custom(move |attempt| {
        let is_harmless = matches!(attempt.status().as_u16(), 307 | 308) && attempt.url().origin() == origin;
        if is_harmless && attempt.previous().len() < 5 { attempt.follow() } else { attempt.stop() }
    });
    let mut client = client_for(url).redirect(redirects);
    let Some(Tls { roots, identity }) = tls else { return client.build() };
    if let Some(roots) = roots {
        client = client.tls_certs_only(Certificate::from_pem_bundle(&roots)?);
    }
    if let Some((certificate, key)) = identity {
        client = client.identity(Identity::from_pem(&[certificate, key].join(&b'\n'))?);
    }
    client.build()
}

impl Http {
    /// Runs an export that goes through this client, and gives the collector's answer to it.
    pub async fn answer_to(&self, export: impl Future<Output: std::fmt::Debug>) -> Answer {
        let result = export.await;
        let unsent = || Answer::new(Delivery::Invalid, format!("the data cannot be encoded: {result:?}"));
        lock(&self.last_answer).take().unwrap_or_else(unsent)
    }

    pub async fn send_metrics(&self, metrics: ExportMetricsServiceRequest) -> Answer {
        self.answer_to(async {
            let mut request = Request::builder().header(CONTENT_TYPE, "application/x-protobuf");
            let mut body = metrics.encode_to_vec();
            if self.destination.compression == Compression::Gzip {
                let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(&body)?;
                (request, body) = (request.header(CONTENT_ENCODING, "gzip"), encoder.finish()?);
            }
            self.send_bytes(request.body(body.into())?).await
        })
        .await
    }

    async fn post(&self, request: Request<Bytes>) -> reqwest::Result<Response<Bytes>> {
        let (head, body) = request.into_parts();
        // hyper gives an empty body no length, and some servers insist on one.
        let request = self.client.post(self.destination.url.clone()).header(CONTENT_LENGTH, body.len());
        let mut reply =
            request.headers(head.headers).headers(self.destination.headers.0.clone()).body(body).send().await?;
        let mut body = Vec::new();
        while body.len() < MAX_ANSWER_BYTES
            && let Some(chunk) = reply.chunk().await?
        {
            body.extend(chunk);
        }
        Ok(Response::from(reply).map(|_| body.into()))
    }
}

#[tonic::async_trait]
impl HttpClient for Http {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let response = self.post(request).await.map_err(reqwest::Error::without_url);
        *lock(&self.last_answer) = Some(match &response {
            Ok(response) => Answer::of_http(response.status(), response.headers(), response.body(), Time::now()),
            Err(error) => Answer::unreachable(&root_cause(error)),
        });
        Ok(response?)
    }
}
