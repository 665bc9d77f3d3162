//! `exec --guard`: decides whether a loader may start, by the syncs upstream of it and by its input. It refuses only on
//! what it has seen. A check that fails is reported and passed over, and the others still hold.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;

use super::present::{self, Present};
use super::{attempt, within};
use crate::base::time::{MINUTE, SECOND, Time, show_span};
use crate::base::words::{count, number};
use crate::cause::Reason;
use crate::config::{Config, SyncConfig};
use crate::format::{Reader, Rows, Shape};
use crate::health::{Side, show_time};
use crate::run::Checksum;
use crate::source::{Folder, Source};

/// How long one look at a folder or an input may take, since a share can hang.
const PATIENCE: Duration = MINUTE.saturating_mul(2);
/// The longest pause between two looks at an upstream sync that is still running.
const LONGEST_PAUSE: Duration = SECOND.saturating_mul(15);

/// Why the loader is not started.
pub struct Refusal {
    pub reason: Reason,
    pub words: String,
}

/// Gives the checksum of the input that it has let pass, if it has read one.
pub fn check(config: &Arc<Config>, sync: &Arc<SyncConfig>) -> Result<Option<Checksum>, Refusal> {
    if sync.depends_on.is_empty() && sync.input.is_none() {
        eprintln!("loadwatch: --guard has nothing to check: give `{}` a `depends_on` or an `input`", sync.name);
    } else if sync.input.is_none() && sync.policy.min_rows.or(sync.policy.max_rows).is_some() {
        eprintln!("loadwatch: --guard cannot count the rows before they are sent: give `{}` an `input`", sync.name);
    }
    let give_up = Instant::now() + sync.policy.grace;
    for upstream in sync.depends_on.iter().filter_map(|name| config.sync(name)) {
        if let Some(words) = attempt(|| upstream_fault(config, upstream, give_up)).flatten() {
            return Err(Refusal { reason: Reason::Upstream, words });
        }
    }
    sync.input.as_deref().map_or(Ok(None), |input| check_input(config, sync, input))
}

/// What is wrong with an upstream sync, once it has no run under way.
fn upstream_fault(config: &Arc<Config>, sync: &Arc<SyncConfig>, give_up: Instant) -> anyhow::Result<Option<String>> {
    let (name, mut pause) = (&sync.name, Duration::ZERO);
    let Present { health, policy, .. } = loop {
        let (present, left) = (look(config, sync, false)?, give_up.saturating_duration_since(Instant::now()));
        if !present.is_running {
            break present;
        } else if left.is_zero() {
            return Ok(Some(format!("it depends on `{name}`, whose run has not ended")));
        } else if pause.is_zero() {
            eprintln!("loadwatch: waiting up to {} for the run of `{name}` to end", show_span(left + SECOND));
        }
        pause = (pause * 2).clamp(SECOND / 4, LONGEST_PAUSE);
        std::thread::sleep(pause.min(left));
    };
    let Some(condition) = health.blocking_condition(&policy, Time::now()) else {
        if health.last_run().is_none() {
            eprintln!("loadwatch: no run of `{name}` is known, so it does not hold the loader back");
        }
        return Ok(None);
    };
    let (what, since) = (health.summary(condition.alert), show_time(condition.since, policy.zone));
    Ok(Some(format!("it depends on `{name}`, which needs a good run first ({what}, since {since})")))
}

fn check_input(config: &Arc<Config>, sync: &Arc<SyncConfig>, input: &Path) -> Result<Option<Checksum>, Refusal> {
    let refuse = |reason, what: &str| Err(Refusal { reason, words: format!("its input {} {what}", input.display()) });
    let path = PathBuf::from(input);
    let read = || within(PATIENCE, move || read_input(&path));
    let (rows, checksum) = match attempt(|| read().with_context(|| format!("cannot check {}", input.display()))) {
        None => return Ok(None),
        Some(None) => return refuse(Reason::MissingInput, "is missing"),
        Some(Some(contents)) => contents,
    };
    if let Some((side, bound)) = sync.policy.passed_bound(rows) {
        let (reason, setting) =
            if side == Side::Above { (Reason::TooManyRows, "max_rows") } else { (Reason::TooFewRows, "min_rows") };
        return refuse(reason, &format!("has {}, and {setting} is {}", count(rows, "row"), number(bound)));
    }
    let is_stale = |Present { health, policy, .. }| health.would_be_stale(&policy, checksum, Time::now());
    if attempt(|| look(config, sync, true)).is_some_and(is_stale) {
        return refuse(
            Reason::StaleInput,
            "is stale: it has the same rows as the last two runs, and they usually differ",
        );
    }
    Ok(Some(checksum))
}

/// An input's number of rows and their checksum. `None` if there is no such file.
fn read_input(path: &Path) -> anyhow::Result<Option<(u64, Checksum)>> {
    let size = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        metadata => metadata?.len(),
    };
    let (folder, name) = path.parent().zip(path.file_name().and_then(|name| name.to_str())).context("it is no file")?;
    let folder = Folder::new(folder, Default::default());
    let content = &*folder.open(name)?;
    if let Some(reading) = Reader::read_input(content, size).filter(|reading| reading.shape == Shape::Torn) {
        let (path, rows) = (path.display(), count(reading.tally().rows(), "row"));
        eprintln!("loadwatch: only {rows} of {path} can be counted: the next has an unclosed quote, or is cut short");
    }
    Ok(Some(match Reader::input_layout(content, size)? {
        Some(layout) => Checksum::of_rows(&Rows { content, layout: &layout, size })?,
        None => Default::default(),
    }))
}

fn look(config: &Arc<Config>, sync: &Arc<SyncConfig>, with_checksums: bool) -> anyhow::Result<Present> {
    let (config, own) = (config.clone(), sync.clone());
    within(PATIENCE, move || present::look(&config, &own, with_checksums))
        .with_context(|| format!("cannot check the runs of `{}`", sync.name))
}
