//! loadwatch reads the result files of Salesforce loaders and reports whether data is flowing.
//!
//! `docs/architecture.md` says what each module is for.

pub mod agent;
pub mod alerting;
pub mod archive;
pub mod base;
pub mod cause;
pub mod cli;
pub mod config;
pub mod demo;
pub mod evidence;
pub mod format;
pub mod health;
pub mod init;
pub mod ledger;
pub mod metrics;
pub mod otlp;
pub mod output;
pub mod platform;
pub mod results;
pub mod row_memory;
pub mod run;
pub mod schedule;
pub mod source;
pub mod status;
pub mod syncs;
pub mod tracker;
pub mod triage;
pub mod web;
