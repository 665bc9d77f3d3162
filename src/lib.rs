//! loadwatch reads the result files of Salesforce loaders and reports whether data is flowing.

pub mod cause;
pub mod demo;
pub mod health;
pub mod init;
mod label;
pub mod metrics;
pub mod run;
pub mod schedule;
pub mod source;
pub mod time;
