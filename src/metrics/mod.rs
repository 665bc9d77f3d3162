pub mod catalogue;
mod sample;
pub use sample::{Kind, Metric, Sample, Samples};
