//! An OTLP/HTTP receiver that keeps what it takes and answers as a test tells it to. Both test binaries use it.

#![allow(dead_code, reason = "each test binary uses its own part")]

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{Metric, NumberDataPoint, ResourceMetrics, metric, number_data_point};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};

use crate::support::{Agent, Home, free_port, until};

#[derive(Clone)]
pub struct Request {
    pub path: String,
    /// The header lines, in lower case.
    pub head: String,
    pub body: Vec<u8>,
    pub at: Instant,
    pub status: u16,
}

impl Request {
    pub fn spans(&self) -> Vec<Span> {
        let body = if self.path.ends_with("/traces") { &self.body[..] } else { &[] };
        let resources = ExportTraceServiceRequest::decode(body).unwrap().resource_spans.into_iter();
        resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
    }
}

pub enum Reply {
    Status(u16),
    /// With header lines, each ending in CRLF, and a body.
    Full(u16, &'static str, Vec<u8>),
    HangUp,
    /// Keeps the connection open, and says nothing.
    Silence,
}

type Script = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Clone)]
pub struct Collector {
    pub port: u16,
    state: Arc<Mutex<(Script, Vec<Request>)>>,
}

impl Collector {
    pub fn start() -> Self {
        let script: Script = Box::new(|_| Reply::Status(200));
        let collector = Collector { port: free_port(), state: Arc::new(Mutex::new((script, Vec::new()))) };
        let (listener, serving) = (TcpListener::bind(("127.0.0.1", collector.port)).unwrap(), collector.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serving = serving.clone();
                std::thread::spawn(move || serving.serve(&stream));
            }
        });
        collector
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// An agent that sends traces here. `more` goes on from `[otlp]`.
    pub fn agent(&self, home: &Home, more: &str) -> Agent {
        home.agent(&[self.config(home, more), "--log.level=debug"])
    }

    pub fn config(&self, home: &Home, more: &str) -> &'static str {
        home.config(&format!("key = 'EXT_ID'\nsettle = '1s'\n[otlp]\nendpoint = '{}'\n{more}", self.url()))
    }

    pub fn answer(&self, script: impl FnMut(&Request) -> Reply + Send + 'static) {
        self.state.lock().unwrap().0 = Box::new(script);
    }

    pub fn requests(&self, signal: &str) -> Vec<Request> {
        self.state.lock().unwrap().1.iter().filter(|request| request.path.ends_with(signal)).cloned().collect()
    }

    /// The spans that it took, in the order of their arrival. One that came again must be the same, and counts once.
    pub fn spans(&self) -> Vec<Span> {
        let taken = self.requests("traces").into_iter().filter(|request| request.status == 200);
        let mut seen = BTreeMap::new();
        let mut is_new = |span: &Span| {
            seen.insert(span.span_id.clone(), span.clone()).inspect(|before| assert_eq!(before, span)).is_none()
        };
        taken.flat_map(|request| request.spans()).filter(|span| is_new(span)).collect()
    }

    pub fn runs(&self) -> Vec<Span> {
        self.spans().into_iter().filter(|span| span.name.starts_with("load ")).collect()
    }

    #[track_caller]
    pub fn expect_runs(&self, how_many: usize) -> Vec<Span> {
        until("the number of runs traced", how_many, || self.runs().len());
        self.runs()
    }

    pub fn samples_of(&self, run: &Span) -> Vec<Value> {
        let is_child = |span: &&Span| span.parent_span_id == run.span_id && span.trace_id == run.trace_id;
        self.spans().iter().filter(is_child).map(|span| attributes(&span.attributes)).collect()
    }

    pub fn pushes(&self) -> Vec<ResourceMetrics> {
        let taken = self.requests("metrics").into_iter().filter(|request| request.status == 200);
        taken
            .flat_map(|request| ExportMetricsServiceRequest::decode(&request.body[..]).unwrap().resource_metrics)
            .collect()
    }

    /// Waits for a push that was made after this call.
    pub fn next_push(&self) -> ResourceMetrics {
        let before = self.requests("metrics").len();
        until("another push", true, || self.requests("metrics").len() > before + 1);
        self.pushes().pop().unwrap()
    }

    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        loop {
            let mut request = read_request(&mut reader)?;
            let mut state = self.state.lock().unwrap();
            let reply = match state.0(&request) {
                Reply::Status(status) => Reply::Full(status, "Content-Type: application/x-protobuf\r\n", Vec::new()),
                other => other,
            };
            if let Reply::Full(status, lines, _) = reply {
                request.status = if lines.contains("html") { 0 } else { status };
            }
            state.1.push(request);
            drop(state);
            match reply {
                Reply::Full(status, lines, body) => {
                    let head = format!("HTTP/1.1 {status} \r\nContent-Length: {}\r\n{lines}\r\n", body.len());
                    stream.write_all(&[head.as_bytes(), &body].concat())?;
                }
                Reply::Silence => {}
                _ => return Ok(()),
            }
        }
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Request> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 || !head.starts_with("POST ") {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let (path, head) = (head.split([' ', '?']).nth(1).unwrap().to_owned(), head.to_lowercase());
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut body)?;
    if head.contains("content-encoding: gzip") {
        flate2::read::GzDecoder::new(&std::mem::take(&mut body)[..]).read_to_end(&mut body)?;
    }
    Ok(Request { path, head, body, at: Instant::now(), status: 0 })
}

pub fn attributes(list: &[KeyValue]) -> Value {
    fn plain(value: &AnyValue) -> Value {
        match value.value.as_ref().unwrap() {
            any_value::Value::StringValue(text) => json!(text),
            any_value::Value::IntValue(number) => json!(number),
            any_value::Value::BoolValue(flag) => json!(flag),
            any_value::Value::ArrayValue(array) => array.values.iter().map(plain).collect(),
            other => panic!("an attribute is {other:?}"),
        }
    }
    list.iter().map(|pair| (pair.key.clone(), plain(pair.value.as_ref().unwrap()))).collect()
}

/// Each point of a push, with its metric.
pub fn points(push: &ResourceMetrics) -> impl Iterator<Item = (&Metric, &NumberDataPoint)> {
    push.scope_metrics.iter().flat_map(|scope| &scope.metrics).flat_map(|metric| {
        let points = match metric.data.as_ref().unwrap() {
            metric::Data::Gauge(gauge) => &gauge.data_points,
            metric::Data::Sum(sum) => &sum.data_points,
            other => panic!("{} is {other:?}", metric.name),
        };
        points.iter().map(move |point| (metric, point))
    })
}

pub fn value(point: &NumberDataPoint) -> f64 {
    let Some(number_data_point::Value::AsDouble(value)) = point.value else { panic!("{point:?} has no value") };
    value
}
