//! The export to an OpenTelemetry collector. These exist only while it is on.

metrics! {
    OTLP_UP: Gauge "loadwatch_otlp_up" ["signal"] "1 when the collector took the last export of traces or metrics.";
    OUTBOX_TRACES: Gauge "loadwatch_outbox_traces" [] "Traces that wait to be sent.";
    OUTBOX_OLDEST: Gauge "loadwatch_outbox_oldest_timestamp_seconds" []
        "When the oldest waiting trace was made. Absent when none waits.";
    SPANS_SENT: Counter "loadwatch_spans_sent_total" [] "Spans that the collector took.";
    SPANS_DROPPED: Counter "loadwatch_spans_dropped_total" ["reason"]
        "Spans given up: overflow (the outbox was full) or refused (by the collector, for good).";
    LAST_DROP: Gauge "loadwatch_spans_last_drop_timestamp_seconds" [] "When spans were last given up; 0 if never.";
}
