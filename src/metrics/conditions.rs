//! A sync's conditions as the series that the alert rules read, and the words that their notifications quote.

use super::Samples;
use super::catalogue::health as gauge;
use crate::config::SyncConfig;
use crate::health::{CommandArguments, Condition, Health, Mute, Severity, Side, show_time};

/// `run_again` is the list for a sync at the root of a chain, and otherwise empty.
pub fn measure_conditions(
    config: &SyncConfig,
    health: &Health,
    conditions: &[Condition],
    run_again: &[String],
    arguments: &CommandArguments,
    out: &mut Samples,
) {
    let text = |text: &Option<String>| text.clone().unwrap_or_default().into();
    for condition in conditions {
        let (alert, severity) = (condition.alert, condition.severity);
        let name = || alert.condition_name().into();
        let muted = condition.muted.map_or("", Mute::name).into();
        let labels = [
            name(),
            severity.name().into(),
            text(&config.group),
            text(&config.owner),
            text(&condition.upstream),
            muted,
            condition.side.map_or("", Side::name).into(),
        ];
        out.with(&gauge::CONDITION_SINCE, labels, condition.since.seconds());
        if let Some(rows) = condition.rows {
            out.with(&gauge::CONDITION_ROWS, [name()], rows as f64);
        }
        if severity == Severity::None {
            continue;
        }
        // The time of a digest's entry moves with each run, and would make a new series each time.
        let since = (severity != Severity::Info).then(|| show_time(condition.since, config.policy.zone));
        let words = [
            name(),
            text(&since),
            text(&health.cause(alert, &config.policy, &config.read.messages)),
            health.next_step(alert, arguments, &config.read.messages).into(),
            if condition.leads_chain() { run_again.join(", ").into() } else { "".into() },
            text(&config.runbook),
        ];
        out.with(&gauge::CONDITION_INFO, words, 1.0);
    }
}
