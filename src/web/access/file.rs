//! The web settings as they are written.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use crate::base::text;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebFile {
    #[serde(deserialize_with = "or_empty")]
    pub tls_server_config: TlsTable,
    #[serde(deserialize_with = "or_empty")]
    pub http_server_config: HttpTable,
    #[serde(deserialize_with = "or_empty")]
    pub basic_auth_users: BTreeMap<String, String>,
    rate_limit: Option<IgnoredAny>,
}

/// Once it has been read, `cert`, `key` and `client_ca` hold what their files do.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TlsTable {
    pub cert: Option<String>,
    pub key: Option<String>,
    pub client_ca: Option<String>,
    cert_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    client_ca_file: Option<PathBuf>,
    pub client_auth_type: Option<String>,
    pub client_allowed_sans: Option<Vec<String>>,
    pub min_version: Option<String>,
    pub max_version: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    pub cipher_suites: Vec<String>,
    pub prefer_server_cipher_suites: Option<bool>,
    #[serde(deserialize_with = "or_empty")]
    pub curve_preferences: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpTable {
    http2: Option<bool>,
    #[serde(deserialize_with = "or_empty")]
    headers: BTreeMap<String, String>,
}

/// A heading with nothing under it, as is left when its lines are commented out.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl WebFile {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        // A snippet of the file could put a key or a hash into the log.
        let file: Option<WebFile> =
            serde_saphyr::from_str(text).map_err(|error| anyhow!("{}", error.without_snippet()))?;
        Ok(file.unwrap_or_default())
    }

    /// Reads the file, and those that it names from its own folder.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let mut file = WebFile::parse(&text::decode(&fs::read(path)?))?;
        ensure!(file.rate_limit.is_none(), "rate_limit is not supported, since it could turn a scrape away: remove it");
        let tls = &mut file.tls_server_config;
        for (name, text, named) in [
            ("cert", &mut tls.cert, &tls.cert_file),
            ("key", &mut tls.key, &tls.key_file),
            ("client_ca", &mut tls.client_ca, &tls.client_ca_file),
        ] {
            let Some(named) = named.as_ref().filter(|named| !named.as_os_str().is_empty()) else { continue };
            ensure!(text.is_none(), "give {name} or {name}_file, not both");
            let named = path.parent().unwrap_or(Path::new("")).join(named);
            let bytes = fs::read(&named).with_context(|| format!("cannot read the {name}_file {}", named.display()))?;
            *text = Some(String::from_utf8_lossy(&bytes).into());
        }
        Ok(file)
    }
}

/// The headers that may be set, each with its values where those are fixed.
const HEADERS: [(&str, &[&str]); 5] = [
    ("Content-Security-Policy", &[]),
    ("Strict-Transport-Security", &[]),
    ("X-Content-Type-Options", &["nosniff"]),
    ("X-Frame-Options", &["deny", "sameorigin"]),
    ("X-XSS-Protection", &[]),
];

impl HttpTable {
    pub fn headers(&self) -> anyhow::Result<HeaderMap> {
        ensure!(self.http2 != Some(true), "HTTP/2 is not supported: remove `http2`, and clients will use HTTP/1.1");
        let header = |(name, value): (&String, &String)| {
            let Some((_, values)) = HEADERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
                bail!("the header {name} cannot be set: only {} can", HEADERS.map(|(name, _)| name).join(", "));
            };
            let is_allowed = values.is_empty() || values.iter().any(|known| known.eq_ignore_ascii_case(value));
            ensure!(is_allowed, "{name} takes {}", values.join(" or "));
            let value = HeaderValue::try_from(value.trim()).with_context(|| format!("{name} must be one line"))?;
            Ok((HeaderName::try_from(name)?, value))
        };
        self.headers.iter().filter(|(_, value)| !value.is_empty()).map(header).collect()
    }
}
