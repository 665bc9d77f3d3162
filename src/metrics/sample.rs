//! A metric's definition, and its values at one moment, apart from any wire format.

use std::borrow::Cow;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Counter,
    Gauge,
}

#[derive(Debug)]
pub struct Metric {
    /// Its full Prometheus name.
    pub name: &'static str,
    pub kind: Kind,
    /// The names of its labels. `sync` comes first where the metric has it.
    pub labels: &'static [&'static str],
    pub help: &'static str,
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub metric: &'static Metric,
    /// Present when the metric has the `sync` label.
    pub sync: Option<Arc<str>>,
    /// The values of its other labels.
    pub values: Vec<Cow<'static, str>>,
    pub value: f64,
}

impl Sample {
    /// Each label's name and value.
    pub fn labels(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let values = self.sync.as_deref().into_iter().chain(self.values.iter().map(|value| &**value));
        self.metric.labels.iter().copied().zip(values)
    }
}

/// Gathers the samples of one sync, or (by `default`) of the agent itself.
#[derive(Debug, Default)]
pub struct Samples {
    sync: Option<Arc<str>>,
    pub list: Vec<Sample>,
}

impl Samples {
    pub fn of_sync(name: &str) -> Self {
        Samples { sync: Some(name.into()), list: Vec::new() }
    }

    /// Adds a sample of a metric that has no label but `sync`.
    pub fn set(&mut self, metric: &'static Metric, value: f64) {
        self.with(metric, [], value);
    }

    /// Adds a sample if the value is known. What is unknown has no series.
    pub fn set_known(&mut self, metric: &'static Metric, value: Option<f64>) {
        if let Some(value) = value {
            self.set(metric, value);
        }
    }

    /// Adds a sample with the values of its labels after `sync`, in the catalogue's order.
    pub fn with<const N: usize>(&mut self, metric: &'static Metric, values: [Cow<'static, str>; N], value: f64) {
        debug_assert_eq!(metric.labels.len(), N + usize::from(self.sync.is_some()), "labels of {}", metric.name);
        self.list.push(Sample { metric, sync: self.sync.clone(), values: values.into(), value });
    }
}
