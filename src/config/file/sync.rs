//! A `[[sync]]` table as it is written, and its checks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use encoding_rs::Encoding;
use serde::Deserialize;
use toml::Spanned;

use super::{ConfigError, error_at};
use crate::base::time::{SECOND, Zone};
use crate::config::archive::{self, ArchiveTable};
use crate::config::azure::{self, AccountTable, BlobLocation};
use crate::config::values::{Parsed, Span, WebLink};
use crate::config::{KeyColumns, Location, SyncConfig, SyncName, absolute};
use crate::format::{CsvSettings, DataStageSettings, FormatId, Operation, Pattern, ReadSettings};
use crate::health::{Origin, Policy};
use crate::schedule::Schedule;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SyncTable {
    name: Parsed<SyncName>,
    dir: Spanned<String>,
    diagnostics: Option<Spanned<String>>,
    format: Option<FormatId>,
    object: Option<String>,
    group: Option<String>,
    success: Option<Parsed<Pattern>>,
    error: Option<Parsed<Pattern>>,
    results: Option<Parsed<Pattern>>,
    output: Option<Parsed<Pattern>>,
    csv: Option<CsvSettings>,
    datastage: Option<DataStageSettings>,
    #[serde(default)]
    columns: Vec<String>,
    encoding: Option<Parsed<Charset>>,
    key: Option<KeyColumns>,
    schedule: Option<Spanned<String>>,
    every: Option<Spanned<Parsed<Span>>>,
    timezone: Option<Parsed<Zone>>,
    pub calendar: Option<Spanned<String>>,
    grace: Option<Parsed<Span>>,
    settle: Option<Parsed<Span>>,
    max_failed_ratio: Option<Spanned<f64>>,
    min_rows: Option<u64>,
    max_rows: Option<Spanned<u64>>,
    max_row_age: Option<Parsed<Span>>,
    log: Option<LogSetting>,
    input: Option<PathBuf>,
    process: Option<String>,
    #[serde(default)]
    pub depends_on: Vec<Spanned<Parsed<SyncName>>>,
    owner: Option<String>,
    runbook: Option<Parsed<WebLink>>,
    pipeline: Option<String>,
    operation: Option<Operation>,
    archive: Option<ArchiveTable>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`log` is the path of Data Loader's sdl.log, or false")]
enum LogSetting {
    Path(PathBuf),
    Find(bool),
}

struct Charset(&'static Encoding);

impl FromStr for Charset {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let encoding = Encoding::for_label_no_replacement(name.as_bytes()).map(Charset);
        encoding.ok_or_else(|| format!("`{name}` is not a charset: use a name like utf-8, windows-1252 or shift_jis"))
    }
}

impl SyncTable {
    pub(super) fn resolve(
        self,
        span: Range<usize>,
        base: &Path,
        archive: Option<&ArchiveTable>,
        accounts: &BTreeMap<String, AccountTable>,
    ) -> Result<SyncConfig, ConfigError> {
        let locate = |text: Spanned<String>| {
            let location = match text.get_ref().trim() {
                "" => Err("the path is empty: give the folder that the loader writes to".into()),
                url if azure::is_url(url) => BlobLocation::parse(url, accounts, base).map(Box::new).map(Location::Blob),
                path => absolute(&base.join(path)).map(Location::Folder).map_err(|error| error.to_string()),
            };
            location.or_else(|problem| error_at(text.span(), problem))
        };
        let (location, diagnostics) = (locate(self.dir)?, self.diagnostics.map(locate).transpose()?);
        let defaults = SyncConfig::new(self.name.0, location, Origin::Configured);
        let schedule = match (self.schedule, self.every) {
            (Some(_), Some(every)) => return error_at(every.span(), "a sync has `schedule` or `every`: remove one"),
            (Some(text), None) => Schedule::parse(text.get_ref()).or_else(|problem| error_at(text.span(), problem))?,
            (None, Some(every)) if every.get_ref().0.0 < SECOND => {
                return error_at(every.span(), "`every` is at least 1s");
            }
            (None, Some(every)) => Schedule::Every(every.into_inner().0.0),
            (None, None) => Schedule::default(),
        };
        let max_failed_ratio = match self.max_failed_ratio {
            Some(ratio) if !(0.0..=1.0).contains(ratio.get_ref()) => {
                return error_at(ratio.span(), "`max_failed_ratio` is a share from 0 to 1: for 5%, write 0.05");
            }
            ratio => ratio.map_or(defaults.policy.max_failed_ratio, Spanned::into_inner),
        };
        if let Some((min, max)) = self.min_rows.zip(self.max_rows.as_ref())
            && min > *max.get_ref()
        {
            return error_at(max.span(), format!("`max_rows` is less than `min_rows`, which is {min}: correct one"));
        }
        let span_or = |span: Option<Parsed<Span>>, default| span.map_or(default, |span| span.0.0);
        let format = ReadSettings::format_of(self.format, &self.csv, &self.datastage)
            .or_else(|problem| error_at(span.clone(), problem))?;
        let datastage = self.datastage.unwrap_or_default();
        let read = ReadSettings {
            messages: Arc::default(),
            format,
            success: self.success.map(|pattern| pattern.0),
            error: self.error.map(|pattern| pattern.0),
            results: self.results.map(|pattern| pattern.0),
            output: self.output.map(|pattern| pattern.0),
            encoding: self.encoding.map(|charset| charset.0.0),
            columns: self.columns,
            csv: self.csv.unwrap_or_default(),
            datastage: DataStageSettings {
                downloads: datastage.downloads.map(|folder| base.join(folder)),
                ..datastage
            },
        };
        read.check().or_else(|problem| error_at(span.clone(), problem))?;
        let archive = archive::resolve(archive, self.archive.as_ref(), defaults.location.folder(), &read, base);
        let archive = archive.or_else(|problem| error_at(span, problem))?;
        Ok(SyncConfig {
            diagnostics,
            read,
            object: self.object,
            group: self.group,
            key: self.key.filter(|columns| !columns.is_empty()),
            policy: Policy {
                schedule,
                zone: self.timezone.map(|zone| zone.0).unwrap_or_default(),
                grace: span_or(self.grace, defaults.policy.grace),
                max_failed_ratio,
                min_rows: self.min_rows,
                max_rows: self.max_rows.map(Spanned::into_inner),
                max_row_age: self.max_row_age.map(|age| age.0.0),
                ..defaults.policy
            },
            settle: span_or(self.settle, defaults.settle),
            finds_log: matches!(self.log, None | Some(LogSetting::Find(true))),
            log: if let Some(LogSetting::Path(log)) = self.log { Some(base.join(log)) } else { None },
            input: self.input.map(|input| base.join(input)),
            process: self.process,
            depends_on: self.depends_on.into_iter().map(|name| name.into_inner().0).collect(),
            owner: self.owner,
            runbook: self.runbook.map(|link| link.0.0),
            pipeline: self.pipeline,
            operation: self.operation,
            archive,
            ..defaults
        })
    }
}
