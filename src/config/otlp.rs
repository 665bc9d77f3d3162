//! The `[otlp]` table.

use std::path::Path;

use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct OtlpConfig {}

impl OtlpConfig {
    /// Makes its paths start at `base`, the configuration file's folder.
    pub(super) fn resolve(self, _base: &Path) -> Result<Self, String> {
        Ok(self)
    }
}
