//! The `[defaults]` table. Its settings are copied into each `[[sync]]` before that is read, so every setting of a
//! sync can be a default, and a bad one is refused with the line on which it was written.

use toml::de::{DeTable, DeValue};

use super::{ConfigError, error_at};

/// Two ways to state one thing. A sync that has either takes neither from the defaults.
const SCHEDULE_SETTINGS: [&str; 2] = ["schedule", "every"];

pub(super) fn apply(document: &mut DeTable) -> Result<(), ConfigError> {
    let Some(written) = document.get("defaults").cloned() else { return Ok(()) };
    let Some(defaults) = written.get_ref().as_table() else {
        return error_at(written.span(), "there is one table of defaults: write [defaults], in single brackets");
    };
    if let Some(name) = defaults.get("name") {
        return error_at(name.span(), "`name` cannot be a default: give each [[sync]] its own");
    }
    let Some(DeValue::Array(syncs)) = document.get_mut("sync").map(|syncs| syncs.get_mut()) else {
        return error_at(written.span(), "[defaults] is for the [[sync]] tables, and this file has none: add one");
    };
    for sync in syncs.iter_mut() {
        if let DeValue::Table(sync) = sync.get_mut() {
            fill(sync, defaults);
        }
    }
    Ok(())
}

/// Adds the settings that `own` lacks, in its inner tables too. An empty string declines a default.
fn fill<'a>(own: &mut DeTable<'a>, defaults: &DeTable<'a>) {
    let has_schedule = SCHEDULE_SETTINGS.iter().any(|name| own.contains_key(*name));
    for (setting, default) in defaults {
        let name = setting.get_ref().as_ref();
        match (own.get_mut(name).map(|value| value.get_mut()), default.get_ref()) {
            (None, _) if has_schedule && SCHEDULE_SETTINGS.contains(&name) => {}
            (None, _) => _ = own.insert(setting.clone(), default.clone()),
            (Some(DeValue::String(text)), _) if text.is_empty() => _ = own.remove(name),
            (Some(DeValue::Table(inner)), DeValue::Table(inner_defaults)) => fill(inner, inner_defaults),
            (Some(_), _) => {}
        }
    }
}
