//! Black-box tests of the program. They need nothing but Rust.

mod agent;
mod alerts;
mod archive;
mod conditions;
mod config;
mod counting;
mod demo;
mod evidence;
mod formats;
mod guard;
mod layers;
mod manual;
mod model;
mod otlp;
mod races;
mod reading;
mod released;
mod rig;
mod scan;
mod setup;
#[path = "../support/mod.rs"]
mod support;
mod time_off;
mod triage;
mod volume;
mod web;
