//! What the alerts judge: a sync's latest runs, its deadlines and its thresholds.

metrics! {
    LAST_RUN_OUTCOME: Gauge "loadwatch_last_run_outcome" ["sync", "outcome"]
        "1 for the newest finished run's outcome, else 0.";
    LAST_RUN_ROWS: Gauge "loadwatch_last_run_rows" ["sync", "result"] "Rows of the newest finished run.";
    LAST_RUN: Gauge "loadwatch_last_run_timestamp_seconds" ["sync"] "When the newest finished run ended.";
    LAST_RUN_DURATION: Gauge "loadwatch_last_run_duration_seconds" ["sync"] "How long the newest finished run took.";
    LAST_SUCCESS: Gauge "loadwatch_last_success_timestamp_seconds" ["sync"] "When the last good run ended; 0 if never.";
    SUCCESS_DEADLINE: Gauge "loadwatch_success_deadline_timestamp_seconds" ["sync"]
        "The sync is stalled once the time is past this. Absent when it has no schedule and none was learned.";
}
