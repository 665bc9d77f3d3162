//! A sync's conditions, which the alerts show, and its latest runs, its deadlines and its thresholds.

metrics! {
    CONDITION_SINCE: Gauge "loadwatch_condition_since_timestamp_seconds"
        ["sync", "condition", "severity", "group", "owner", "upstream", "muted", "side"]
        "When a condition began. Present while it holds. No alert begins while muted is paused, upstream or unsure. \
         The side of an unusual volume is above or below.";
    CONDITION_INFO: Gauge "loadwatch_condition_info"
        ["sync", "condition", "since", "cause", "next_step", "run_again", "runbook"]
        "Always 1. The words of the condition's notification.";
    CONDITION_ROWS: Gauge "loadwatch_condition_rows" ["sync", "condition"]
        "The rows that NewRowsFailing, RowsUnresolved, RowsRejected or UnusualVolume is about.";
    LAST_RUN_OUTCOME: Gauge "loadwatch_last_run_outcome" ["sync", "outcome"]
        "1 for the newest finished run's outcome, else 0.";
    LAST_RUN_ROWS: Gauge "loadwatch_last_run_rows" ["sync", "result"] "Rows of the newest finished run.";
    LAST_RUN: Gauge "loadwatch_last_run_timestamp_seconds" ["sync"] "When the newest finished run ended.";
    LAST_RUN_DURATION: Gauge "loadwatch_last_run_duration_seconds" ["sync"] "How long the newest finished run took.";
    LAST_SUCCESS: Gauge "loadwatch_last_success_timestamp_seconds" ["sync"] "When the last good run ended; 0 if never.";
    SUCCESS_DEADLINE: Gauge "loadwatch_success_deadline_timestamp_seconds" ["sync"]
        "The sync is stalled once the time is past this. Absent when it has no schedule and none was learned.";
    FIRST_SEEN: Gauge "loadwatch_first_seen_timestamp_seconds" ["sync"] "When the ledger first saw the sync.";
    SCHEDULE: Gauge "loadwatch_schedule_info" ["sync", "kind"]
        "Always 1. kind is every, cron or learned; with no deadline, manual, too_little_history, irregular, \
         failures_only or retired.";
    LAST_ROWS: Gauge "loadwatch_last_rows_timestamp_seconds" ["sync"] "When the last run that loaded any rows ended.";
    USUAL_ROWS: Gauge "loadwatch_usual_run_rows" ["sync"]
        "The median of the recent runs that loaded rows. Absent until there is a week of them.";
    EXPECTED_ROWS: Gauge "loadwatch_expected_run_rows" ["sync"]
        "The usual rows at the weekday and time of the newest run. Absent until there is a week of runs.";
    ROW_BOUND: Gauge "loadwatch_run_rows_limit" ["sync", "bound"] "The min_rows and max_rows settings. bound is min or max.";
    LAST_BREAKDOWN: Gauge "loadwatch_last_breakdown_timestamp_seconds" ["sync"]
        "When the newest fatal or interrupted run ended. Present while it alerts, and for 26 hours.";
    BREAKDOWN_REASON: Gauge "loadwatch_last_breakdown_info" ["sync", "reason"]
        "Why that run broke down: login, mapping, input, limit, network, host, setup, cancelled or unknown; \
         from exec --guard also upstream, missing_input, too_many_rows, too_few_rows or stale_input.";
    LAST_REJECTION: Gauge "loadwatch_last_rejection_timestamp_seconds" ["sync"]
        "When the newest run with failed rows ended. Present while it alerts, and for 26 hours.";
    LAST_REJECTION_ROWS: Gauge "loadwatch_last_rejection_rows" ["sync", "result"] "Rows of that run.";
    TOP_CAUSE: Gauge "loadwatch_last_rejection_info" ["sync", "code"] "The most common code in that run.";
    RECENT_FAILED_ROWS: Gauge "loadwatch_recent_failed_rows" ["sync"] "Rows that failed in the last 26 hours.";
    MAX_FAILED_RATIO: Gauge "loadwatch_max_failed_ratio" ["sync"] "The largest failed share that a good run may have.";
    STUCK_AFTER: Gauge "loadwatch_open_run_limit_seconds" ["sync"] "A run that is open for longer than this is stuck.";
    PATIENCE: Gauge "loadwatch_open_run_patience_seconds" ["sync"] "How long an open run may put off a stall.";
}
