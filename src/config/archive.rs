//! The `[archive]` table, and a sync's own.

use std::path::{Path, PathBuf};

use serde::Deserialize;

/// The table as it is written.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct ArchiveTable {
    dir: Option<PathBuf>,
}

/// How one sync is archived.
#[derive(Clone, Debug, PartialEq)]
pub struct ArchiveConfig {
    pub dir: PathBuf,
}

/// `folder` is the sync's, and `base` the configuration file's.
pub(super) fn resolve(
    shared: Option<&ArchiveTable>,
    own: Option<&ArchiveTable>,
    folder: Option<&Path>,
    _base: &Path,
) -> Result<Option<ArchiveConfig>, String> {
    let dir = |table: &ArchiveTable| table.dir.clone().unwrap_or("Archive".into());
    Ok(own.or(shared).zip(folder).map(|(table, folder)| ArchiveConfig { dir: folder.join(dir(table)) }))
}

/// Checks what the syncs' settings must have in common.
pub(super) fn check(_syncs: &[std::sync::Arc<super::SyncConfig>]) -> Result<(), String> {
    Ok(())
}
