//! Archives result files into a zip for each day, prunes the old zips, and reads what is in them. This is the only
//! code that deletes a loader's files.
//!
//! `plan` picks the runs, and `pass` takes them through `day`, `pack`, `verify` and `delete`.
//! `service` does that in the agent.

mod copies;
mod day;
mod delete;
mod entry;
mod errand;
mod fault;
mod history;
mod names;
mod office;
mod original;
mod pack;
mod pass;
mod plan;
mod prune;
mod service;
mod unpacked;
mod verify;
mod zip_file;

pub use entry::write_zip;
pub use fault::{Fault, Reason};
pub use history::trim_history;
pub use names::{DayName, DayZip, day_zips, generation, split_generation};
pub use pass::{Pass, Report, Step};
pub use plan::{Work, list, plan};
pub use service::start;
pub use zip_file::{Member, Zip};
