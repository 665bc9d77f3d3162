//! Tests against real servers and programs, which `.ci/run` installs. Each test starts its own, on loopback.

mod archive;
mod blob;
mod browser;
mod dashboards;
mod fleet;
mod kills;
mod otlp;
mod paging;
mod proxy;
mod replay;
mod rules;
mod scrape;
mod soak;
#[path = "../support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod terminal;
#[cfg(target_os = "linux")]
mod trouble;
#[cfg(target_os = "linux")]
mod tutorial;
