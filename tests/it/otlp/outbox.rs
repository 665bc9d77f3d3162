//! What becomes of traces when the collector is away, slow or unwilling.

use std::time::Duration;

use opentelemetry_proto::tonic::collector::trace::v1::{ExportTracePartialSuccess, ExportTraceServiceResponse};
use prost::Message;

use super::collector::{Collector, Reply, attributes};
use crate::support::{Agent, Home, until};

/// An agent with `runs` traces waiting, each of two spans. Run `n` has loaded `n` rows.
fn backlog(runs: u64, more: &str) -> (Home, Collector, Agent) {
    let (home, collector) = (Home::new(), Collector::start());
    collector.answer(|_| Reply::Status(503));
    let (mut agent, job) = (collector.agent(&home, &format!("metrics.enabled = false\n{more}")), home.job());
    for n in 1..=runs {
        job.load(n, 1).unwrap();
        agent.expect("runs_total", n as f64);
    }
    agent.expect("otlp_up signal=traces", 0.0);
    (home, collector, agent)
}

fn loaded(collector: &Collector) -> Vec<u64> {
    collector
        .runs()
        .iter()
        .map(|run| attributes(&run.attributes)["loadwatch.rows.succeeded"].as_u64().unwrap())
        .collect()
}

#[test]
fn traces_outlast_an_outage_and_a_kill_and_a_resend_is_the_same_span() {
    let (_home, collector, mut agent) = backlog(3, "");
    agent.expect("outbox_traces", 3.0);
    assert!(agent.value("outbox_oldest_timestamp_seconds").is_some());
    let first_try = collector.requests("traces")[0].spans();
    agent.server.kill();
    collector.answer(|_| Reply::Status(200));
    agent.server.restart();
    agent.expect("spans_sent_total", 6.0);
    assert_eq!((loaded(&collector), &collector.spans()[..2]), (vec![1, 2, 3], &first_try[..2]));
    assert_eq!(agent.value("outbox_oldest_timestamp_seconds"), None);
    agent.server.restart();
    agent.expect("spans_sent_total", 6.0);
    agent.expect("spans_dropped_total", 0.0);
}

#[test]
fn a_collector_that_never_answers_holds_up_neither_counting_nor_a_stop() {
    let (home, collector) = (Home::new(), Collector::start());
    collector.answer(|_| Reply::Silence);
    let mut agent = collector.agent(&home, "timeout = '1h'");
    for n in 1..=3 {
        home.job().load(5, 1).unwrap();
        agent.expect("runs_total", n as f64);
        until("the requests that hang", 1, || collector.requests("traces").len());
    }
    #[cfg(unix)]
    {
        loadwatch::platform::ask_to_stop(agent.server.child.id());
        until("the exit code", Some(Some(0)), || agent.server.child.try_wait().unwrap().map(|status| status.code()));
    }
}

#[test]
fn a_lost_answer_is_tried_again_and_retry_after_is_honoured() {
    let (home, collector) = (Home::new(), Collector::start());
    let mut replies = [Reply::HangUp, Reply::Silence, Reply::Full(429, "Retry-After: 3\r\n", Vec::new())].into_iter();
    collector.answer(move |_| replies.next().unwrap_or(Reply::Status(200)));
    let _agent = collector.agent(&home, "metrics.enabled = false\ntimeout = '2s'");
    home.job().load(5, 1).unwrap();
    collector.expect_runs(1);
    let requests = collector.requests("traces");
    assert!(requests[3].at - requests[2].at >= Duration::from_secs(3));
}

#[test]
fn what_the_collector_refuses_for_good_is_counted_and_never_sent_again() {
    let partial_success = Some(ExportTracePartialSuccess { rejected_spans: 1, error_message: "too old".into() });
    let partly = Reply::Full(200, "", ExportTraceServiceResponse { partial_success }.encode_to_vec());
    let (home, collector) = (Home::new(), Collector::start());
    let mut replies = [Reply::Status(400), partly, Reply::Status(500), Reply::Status(413)].into_iter();
    collector.answer(move |_| replies.next().unwrap_or(Reply::Status(200)));
    let mut agent = collector.agent(&home, "metrics.enabled = false");
    agent.expect("spans_last_drop_timestamp_seconds", 0.0);
    for refused in [2.0, 3.0, 5.0, 7.0, 7.0] {
        home.job().load(5, 1).unwrap();
        agent.expect("spans_dropped_total reason=refused", refused);
    }
    agent.expect("spans_sent_total", 3.0);
    assert_eq!(collector.requests("traces").len(), 5);
    assert!(agent.value("spans_last_drop_timestamp_seconds") > Some(0.0) && agent.server.log().contains("too old"));
}

#[test]
fn a_wrong_credential_or_a_login_page_loses_nothing_and_is_not_sent_the_traces_again() {
    let page = || Reply::Full(200, "Content-Type: text/html\r\n", b"<html>Sign in</html>".into());
    for refusal in [|| Reply::Status(401), page] {
        let (home, collector) = (Home::new(), Collector::start());
        collector.answer(move |_| refusal());
        let mut agent = collector.agent(&home, "metrics.enabled = false");
        home.job().load(5, 1).unwrap();
        until("the tries", true, || collector.requests("traces").len() >= 2);
        assert!(collector.requests("traces")[1..].iter().all(|request| request.spans().is_empty()));
        collector.answer(|_| Reply::Status(200));
        agent.expect("spans_sent_total", 2.0);
    }
}

#[test]
fn a_trace_that_alone_is_forbidden_does_not_block_the_rest() {
    let (home, collector) = (Home::new(), Collector::start());
    collector.answer(|request| Reply::Status(if request.spans().len() == 2 { 403 } else { 200 }));
    let mut agent = collector.agent(&home, "");
    home.job().load(1, 1).unwrap();
    agent.expect("spans_dropped_total reason=refused", 2.0);
    home.job().load(2, 0).unwrap();
    agent.expect("spans_sent_total", 1.0);
}

#[test]
fn a_batch_that_is_too_large_is_sent_in_parts() {
    let (_home, collector, mut agent) = backlog(5, "");
    collector.answer(|request| Reply::Status(if request.spans().len() > 4 { 413 } else { 200 }));
    agent.expect("spans_sent_total", 10.0);
    assert_eq!(loaded(&collector), [1, 2, 3, 4, 5]);
}

#[test]
fn a_full_outbox_gives_up_its_oldest_traces_and_counts_them() {
    let (_home, collector, mut agent) = backlog(5, "outbox_traces = 3");
    agent.expect("spans_dropped_total reason=overflow", 4.0);
    collector.answer(|_| Reply::Status(200));
    agent.expect("outbox_traces", 0.0);
    assert_eq!(loaded(&collector), [3, 4, 5]);
}

#[test]
fn a_run_that_archive_counts_is_traced_by_the_next_agent_even_without_its_variables() {
    let (home, collector) = (Home::new(), Collector::start());
    let config = home.config("[archive]\nafter = '0s'");
    let mut command = home.command(&["run", config]);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url());
    let mut agent = Agent::start(command, home.path("agent.log"));
    agent.server.kill();
    let pair = home.job().load(4, 1).unwrap();
    until("the file's presence", false, || {
        home.expect(0, &["archive", config]);
        pair.error.exists()
    });
    agent.server.restart();
    agent.expect("spans_sent_total", 2.0);
    assert_eq!(loaded(&collector), [4]);
}
