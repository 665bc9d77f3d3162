//! Prometheus's text format.

use foldhash::HashMap;
use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};

use super::{Kind, Sample, catalogue};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The samples as a scrape's body, in the catalogue's order.
pub fn expose(samples: &[Sample]) -> prometheus::Result<String> {
    let mut by_metric: HashMap<*const super::Metric, Vec<&Sample>> = HashMap::default();
    samples.iter().for_each(|sample| by_metric.entry(sample.metric).or_default().push(sample));
    let mut text = String::with_capacity(samples.len() * 96);
    for metric in catalogue::all() {
        let Some(samples) = by_metric.get(&std::ptr::from_ref(metric)) else { continue };
        let mut family = MetricFamily::default();
        family.set_name(metric.name.into());
        family.set_help(metric.help.into());
        family.set_field_type(if metric.kind == Kind::Counter { MetricType::COUNTER } else { MetricType::GAUGE });
        family.set_metric(samples.iter().map(|sample| series(sample)).collect());
        TextEncoder::new().encode_utf8(&[family], &mut text)?;
    }
    Ok(text)
}

fn series(sample: &Sample) -> Metric {
    let pair = |(name, value): (&str, &str)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value.into());
        pair
    };
    let mut series = Metric::from_label(sample.labels().map(pair).collect());
    if sample.metric.kind == Kind::Counter {
        let mut counter = Counter::default();
        counter.set_value(sample.value);
        series.set_counter(counter);
    } else {
        let mut gauge = Gauge::default();
        gauge.set_value(sample.value);
        series.set_gauge(gauge);
    }
    series
}
