//! Reads the TOML file. An error names the file, the line and the remedy, and never shows the line, which may hold
//! a secret.

mod defaults;
mod sync;
mod time_off;

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, Deserializer};

use super::archive::{self, ArchiveTable};
use super::azure::AccountTable;
use super::message::{self, MessageTable};
use super::otlp::OtlpConfig;
use super::{Config, absolute};
use sync::SyncTable;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfigFile {
    #[serde(default)]
    sync: Vec<Spanned<SyncTable>>,
    /// The syncs have these already.
    #[serde(rename = "defaults")]
    _defaults: Option<serde::de::IgnoredAny>,
    #[serde(default)]
    objects: BTreeMap<Spanned<String>, String>,
    #[serde(default)]
    message: Vec<Spanned<MessageTable>>,
    state_dir: Option<PathBuf>,
    #[serde(default)]
    azure: BTreeMap<String, AccountTable>,
    archive: Option<ArchiveTable>,
    otlp: Option<Spanned<OtlpConfig>>,
    #[serde(default)]
    window: Vec<time_off::WindowTable>,
    #[serde(default)]
    calendar: BTreeMap<String, time_off::CalendarTable>,
}

/// What is wrong, and with which bytes of the file.
pub(super) struct ConfigError(Option<Range<usize>>, String);

pub(super) fn error_at<T>(span: Range<usize>, text: impl ToString) -> Result<T, ConfigError> {
    Err(ConfigError(Some(span), text.to_string()))
}

pub fn load(path: &Path) -> anyhow::Result<Config> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| encoding_rs_io::DecodeReaderBytes::new(file).read_to_string(&mut text))
        .with_context(|| format!("cannot read the configuration {}", path.display()))?;
    let base = absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
    parse(&text, &base).map_err(|ConfigError(span, problem)| {
        let line = span.map(|span| format!(":{}", 1 + text[..span.start].matches('\n').count())).unwrap_or_default();
        anyhow!("{}{line}: {problem}", path.display())
    })
}

fn parse(text: &str, base: &Path) -> Result<Config, ConfigError> {
    let refusal = |error: toml::de::Error| ConfigError(error.span(), with_remedy(error.message()));
    let mut document = DeTable::parse(text).map_err(refusal)?;
    defaults::apply(document.get_mut())?;
    let file = ConfigFile::deserialize(Deserializer::from(document)).map_err(refusal)?;
    let mut config = Config { messages: Arc::new(message::resolve(file.message)?), ..Config::default() };
    let mut dependency_spans: Vec<Vec<_>> = Vec::new();
    let calendars = file.sync.iter().map(|table| table.get_ref().calendar.clone()).collect();
    for table in file.sync {
        dependency_spans.push(table.get_ref().depends_on.iter().map(Spanned::span).collect());
        let span = table.span();
        let mut sync = table.into_inner().resolve(span.clone(), base, file.archive.as_ref(), &file.azure)?;
        sync.read.messages = config.messages.clone();
        if config.sync(&sync.name).is_some() {
            return error_at(span, format!("a sync is already named `{}`: give this one another name", sync.name));
        }
        config.syncs.push(Arc::new(sync));
    }
    super::chains::check(&config.syncs)
        .or_else(|(sync, entry, problem)| error_at(dependency_spans[sync][entry].clone(), problem))?;
    time_off::add_windows(file.window, &mut config.syncs)?;
    time_off::add_calendars(&file.calendar, calendars, &mut config.syncs, base)?;
    config.unify_folders();
    archive::check(&config.syncs).map_err(|problem| ConfigError(None, problem))?;
    for (prefix, name) in file.objects {
        if prefix.get_ref().len() != 3 {
            return error_at(
                prefix.span(),
                "an entry of [objects] is the first three characters of an ID: a0T = \"Fair__c\"",
            );
        }
        config.objects.insert(prefix.into_inner(), name);
    }
    if let Some(otlp) = file.otlp {
        let span = otlp.span();
        config.otlp = otlp.into_inner().resolve(base).or_else(|problem| error_at(span, problem))?;
    }
    config.state_dir = file.state_dir.map(|dir| base.join(dir));
    Ok(config)
}

/// Adds the remedy to the parser's own words, for the mistakes that are common.
fn with_remedy(problem: &str) -> String {
    let remedy = match problem {
        _ if problem.contains("escape") || problem.contains("unicode") => {
            ". Put a Windows path in single quotes, like 'D:\\loader\\status'"
        }
        _ if problem.contains("map, expected a sequence") => {
            ". Start each sync with [[sync]], in double brackets, and likewise each [[window]] and [[message]]"
        }
        _ if problem.contains("expected a string") => {
            ". Put the value in quotes, with its unit if it is a time: \"5m\""
        }
        _ => "",
    };
    format!(
        "{}{remedy}",
        problem.trim().replace("unknown field", "unknown setting").replace("missing field", "missing")
    )
}
