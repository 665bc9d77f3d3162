//! Refusals over gRPC, from a scripted server.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper_util::rt::{TokioExecutor, TokioIo};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use tonic::codegen::Service;
use tonic::{Code, Request, Response, Status};

use crate::support::{Home, free_port};

type Reply = Result<Option<ExportTracePartialSuccess>, Status>;

/// Gives its replies in turn, and notes when each request came and how many spans it had.
struct Scripted {
    replies: Mutex<std::vec::IntoIter<Reply>>,
    seen: Mutex<Vec<(Instant, usize)>>,
}

#[tonic::async_trait]
impl TraceService for Scripted {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        assert_eq!(request.metadata().get("x-key").unwrap(), "secret");
        let scopes = request.get_ref().resource_spans.iter().flat_map(|resource| &resource.scope_spans);
        let (mut replies, mut seen) = (self.replies.lock().unwrap(), self.seen.lock().unwrap());
        seen.push((Instant::now(), scopes.map(|scope| scope.spans.len()).sum()));
        replies
            .next()
            .unwrap_or(Ok(None))
            .map(|partial_success| Response::new(ExportTraceServiceResponse { partial_success }))
    }
}

fn serve(runtime: &tokio::runtime::Runtime, script: Arc<Scripted>) -> u16 {
    let port = free_port();
    let listener = runtime.block_on(tokio::net::TcpListener::bind(("127.0.0.1", port))).unwrap();
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let server = TraceServiceServer::from_arc(script.clone());
            let service = hyper::service::service_fn(move |request| server.clone().call(request));
            let builder = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
            tokio::spawn(builder.serve_connection(TokioIo::new(stream), service));
        }
    });
    port
}

#[test]
fn over_grpc_too_a_delay_is_honoured_a_bad_credential_loses_nothing_and_rejected_spans_are_counted() {
    // A google.rpc.Status whose RetryInfo says 2 seconds.
    let details = b"\x1a\x30\x0a\x28type.googleapis.com/google.rpc.RetryInfo\x12\x04\x0a\x02\x08\x02";
    let replies = vec![
        Err(Status::with_details(Code::ResourceExhausted, "busy", details[..].into())),
        Err(Status::unauthenticated("who is secret?")),
        Ok(None),
        Ok(Some(ExportTracePartialSuccess { rejected_spans: 1, error_message: "too old".into() })),
        Err(Status::invalid_argument("bad")),
    ];
    let script = Arc::new(Scripted { replies: replies.into_iter().into(), seen: Mutex::default() });
    let (home, runtime) = (Home::new(), tokio::runtime::Runtime::new().unwrap());
    let endpoint = format!("endpoint = 'http://127.0.0.1:{}'", serve(&runtime, script.clone()));
    let mut agent =
        home.agent(&[home.config(&format!("[otlp.traces]\n{endpoint}\nprotocol = 'grpc'\nheaders.X-Key = 'secret'"))]);
    for refused in [1.0, 4.0] {
        home.job().load(5, 2).unwrap();
        agent.expect("spans_dropped_total reason=refused", refused);
    }
    agent.expect("spans_sent_total", 2.0);
    let (times, spans): (Vec<_>, Vec<_>) = script.seen.lock().unwrap().iter().copied().unzip();
    assert_eq!(spans, [3, 3, 0, 3, 3]);
    assert!(times[1] - times[0] >= Duration::from_secs(2));
    assert!(agent.server.log().contains("who is ***?"));
}
