//! loadwatch reads the result files of Salesforce loaders and reports whether data is flowing.
//!
//! `docs/architecture.md` says what each module is for.

pub mod agent;
pub mod archive;
pub mod cause;
pub mod cli;
pub mod config;
pub mod demo;
pub mod format;
pub mod health;
pub mod init;
mod label;
pub mod ledger;
pub mod metrics;
pub mod otlp;
mod parallel;
pub mod platform;
pub mod run;
pub mod schedule;
pub mod source;
pub mod survey;
pub mod time;
pub mod tracker;
pub mod triage;
pub mod web;
mod words;
