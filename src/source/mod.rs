pub mod loader_log;
