//! An OTLP/HTTP receiver on loopback that takes everything, so that the benchmark times the agent and not a collector.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result};
use http_body_util::{BodyExt, Empty};
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::runtime::{self, Runtime};

pub struct Collector {
    pub address: SocketAddr,
    traces: Receiver<()>,
    /// Dropping it stops the receiver.
    _runtime: Runtime,
}

impl Collector {
    pub fn start() -> Result<Self> {
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build()?;
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let (address, (sender, traces)) = (listener.local_addr()?, mpsc::channel());
        let take = move |request: Request<Incoming>| {
            let sender = sender.clone();
            async move {
                if request.uri().path() == "/v1/traces" && request.into_body().collect().await.is_ok() {
                    // Nobody is listening once the case is over.
                    let _ = sender.send(());
                }
                let mut response = Response::new(Empty::<Bytes>::new());
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/x-protobuf"));
                Ok::<_, Infallible>(response)
            }
        };
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(take.clone())));
            }
        });
        Ok(Collector { address, traces, _runtime: runtime })
    }

    pub fn await_trace(&self, patience: Duration) -> Result<()> {
        self.traces.recv_timeout(patience).context("the agent exported no trace")
    }
}
