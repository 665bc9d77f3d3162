//! A way to try loadwatch without Salesforce: synthetic result files, written as the loaders write them.

pub mod writer;
