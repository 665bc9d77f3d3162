//! The agent's own health.

metrics! {
    BUILD_INFO: Gauge "loadwatch_build_info" ["version"] "Always 1.";
    LEDGER_UP: Gauge "loadwatch_ledger_up" [] "1 when the last write to the ledger succeeded, else 0.";
    LEDGER_SIZE: Gauge "loadwatch_ledger_size_bytes" [] "Size of the ledger.";
    RELOAD_OK: Gauge "loadwatch_config_last_reload_successful" []
        "0 while the configuration file is bad and the one before it is in use, else 1.";
    RELOAD_TIME: Gauge "loadwatch_config_last_reload_success_timestamp_seconds" []
        "When the configuration in use was read.";
    WEB_RELOAD_OK: Gauge "loadwatch_web_config_last_reload_successful" []
        "0 while the web settings file is bad and the one before it is in use, else 1. Absent without such a file.";
    CLOCK_STEPS: Counter "loadwatch_clock_steps_total" []
        "Times that the host's clock has jumped since the agent started.";
    PROCESS_START: Gauge "process_start_time_seconds" [] "When the agent started.";
    PROCESS_CPU: Counter "process_cpu_seconds_total" [] "Processor time that the agent has used.";
    PROCESS_MEMORY: Gauge "process_resident_memory_bytes" [] "The agent's resident memory.";
    PROCESS_HANDLES: Gauge "process_open_fds" [] "The agent's open descriptors, or on Windows its handles.";
}
