//! The agent's HTTP server. It reads the board, and never a loader's folder.

use std::convert::Infallible;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::agent::Shared;
use crate::metrics;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "web")]
#[command(next_help_heading = "Web")]
pub struct Options {
    /// Where to serve the metrics and the status page
    #[arg(long = "web.listen-address", value_name = "HOST:PORT", default_value = "127.0.0.1:19733")]
    pub listen_address: String,

    /// The address under which people reach the agent, for the links in alerts
    #[arg(long = "web.external-url", value_name = "URL")]
    pub external_url: Option<String>,
}

/// The path of a sync's page.
pub fn sync_path(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    format!("/syncs/{}", utf8_percent_encode(name, ESCAPED))
}

/// Binds the address and serves on the present tokio runtime.
pub fn start(shared: &Arc<Shared>, options: &Options) -> anyhow::Result<()> {
    let address = &options.listen_address;
    let listener = std::net::TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address} (choose another with --web.listen-address)"))?;
    listener.set_nonblocking(true)?;
    tracing::info!("serving http://{}/metrics", listener.local_addr()?);
    let (listener, shared) = (tokio::net::TcpListener::from_std(listener)?, shared.clone());
    tokio::spawn(async move {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let shared = shared.clone();
            let service = hyper::service::service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(answer(&shared, &request)))
            });
            let mut server = hyper::server::conn::http1::Builder::new();
            tokio::spawn(server.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service));
        }
    });
    Ok(())
}

fn answer<B>(shared: &Shared, request: &Request<B>) -> Response<Full<Bytes>> {
    let text = |status, text: &'static str| {
        let mut response = Response::new(Full::from(text));
        *response.status_mut() = status;
        response
    };
    match request.uri().path() {
        "/metrics" => scrape(shared, request).unwrap_or_else(|_| text(StatusCode::INTERNAL_SERVER_ERROR, "failed\n")),
        "/-/healthy" => text(StatusCode::OK, "healthy\n"),
        "/-/ready" => text(StatusCode::OK, "ready\n"),
        _ => text(StatusCode::NOT_FOUND, "not found\n"),
    }
}

fn scrape<B>(shared: &Shared, request: &Request<B>) -> anyhow::Result<Response<Full<Bytes>>> {
    let text = metrics::expose(&shared.board.samples())?;
    let response = Response::builder().header(CONTENT_TYPE, metrics::CONTENT_TYPE);
    let accepted = request.headers().get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    if !accepted.is_some_and(|accepted| accepted.contains("gzip")) {
        return Ok(response.body(text.into())?);
    }
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(text.as_bytes())?;
    Ok(response.header(CONTENT_ENCODING, "gzip").body(zipped.finish()?.into())?)
}
