//! Lists the files that a reading command is to look at.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;

use crate::config::{Config, SourceConfig, absolute};
use crate::format::{Claim, Reader, Secret, Stamp};
use crate::source::{self, Entry, Finding, Pulse, Source, Stat};
use crate::time::Time;

/// What a command was pointed at.
pub struct Target {
    pub config: Config,
    /// Folders and files. With none, every sync of the configuration is meant.
    paths: Vec<(PathBuf, Option<String>)>,
}

/// One source and its files.
pub struct Place {
    pub config: SourceConfig,
    pub source: Arc<dyn Source>,
    pub reader: Reader,
    pub entries: Vec<Entry>,
    /// What could not be looked into, and why.
    pub blocked: Vec<(String, String)>,
}

impl Target {
    /// Adds a sync to `config` for each path that it does not cover.
    pub fn new(mut config: Config, given: &[PathBuf]) -> anyhow::Result<Self> {
        let mut paths = Vec::new();
        for path in given {
            let is_folder = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.is_dir();
            let path = absolute(path)?;
            let file = path.file_name().filter(|_| !is_folder).map(|name| name.to_string_lossy().into_owned());
            paths.push((path.parent().filter(|_| !is_folder).unwrap_or(&path).to_owned(), file));
        }
        config.add_folders(&paths.iter().map(|(folder, _)| folder.clone()).collect::<Vec<_>>())?;
        Ok(Target { config, paths })
    }

    /// The sources that are meant.
    pub fn sources(&self) -> Vec<SourceConfig> {
        let mut sources = self.config.sources();
        sources.retain(|source| self.paths.is_empty() || self.names(source).next().is_some());
        sources
    }

    /// For each path in a source: the file's name, or `None` for the whole folder.
    fn names<'a>(&'a self, source: &'a SourceConfig) -> impl Iterator<Item = Option<&'a str>> {
        let is_its = |(folder, _): &&(PathBuf, _)| Some(folder.as_path()) == source.location.folder();
        self.paths.iter().filter(is_its).map(|(_, name)| name.as_deref())
    }

    /// Lists each source. `pulse` counts the bytes that are then read from them.
    pub fn places(&self, pulse: &Arc<Pulse>) -> anyhow::Result<Vec<Place>> {
        self.sources().into_iter().map(|source| self.place(source, pulse)).collect()
    }

    pub fn place(&self, config: SourceConfig, pulse: &Arc<Pulse>) -> anyhow::Result<Place> {
        let names: Option<Vec<_>> = self.names(&config).map(|name| name.map(str::to_owned)).collect();
        let (source, mut finder) = source::connect(&config, pulse.clone());
        let reader = config.reader(Secret::default());
        let mut place = Place { config, source, reader, entries: Vec::new(), blocked: Vec::new() };
        let listed = match (names.filter(|names| !names.is_empty()), place.config.location.folder().map(Path::to_owned))
        {
            (Some(names), Some(folder)) => place.list_with_partners(&folder, &names),
            _ => finder.sweep(Time::now(), &[], &mut |finding| match finding {
                Finding::File(entry) => place.entries.push(entry),
                Finding::Blocked { path, reason } => place.blocked.push((path, reason)),
                Finding::Cleared(_) => {}
            }),
        };
        listed.map_err(|error| place.cannot_read(error))?;
        Ok(place)
    }
}

impl Place {
    /// Lists the named files, and those beside them that may be of the same runs.
    fn list_with_partners(&mut self, folder: &Path, names: &[String]) -> std::io::Result<()> {
        let claim = |name: &str| self.reader.claims(name).ok()?.into_iter().next();
        let wanted: Vec<_> = names.iter().filter_map(|name| claim(name)).collect();
        let is_partner = |other: &Claim| {
            wanted.iter().any(|claim| {
                let stamps = claim.identity.stamp().zip(other.identity.stamp());
                let is_near = |(one, other): (Stamp, Stamp)| {
                    one.neighbourhoods().any(|one| (one.0 - other.0).abs() <= Stamp::SPREAD)
                };
                claim.role != other.role && claim.identity.key() == other.identity.key() && stamps.is_none_or(is_near)
            })
        };
        for item in fs::read_dir(folder)? {
            let item = item?;
            let path = item.file_name().to_string_lossy().into_owned();
            if names.contains(&path) || claim(&path).is_some_and(|claim| is_partner(&claim)) {
                self.entries.push(Entry { stat: Stat::from(&item.path().metadata()?), path });
            }
        }
        Ok(())
    }

    /// How many bytes a survey of it will read.
    pub fn size(&self) -> u64 {
        self.entries.iter().filter(|entry| self.reader.claims(&entry.path).is_ok()).map(|entry| entry.stat.size).sum()
    }

    pub fn cannot_read(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        error.into().context(format!("cannot read {}", self.config.location))
    }
}
