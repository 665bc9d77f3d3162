//! The settings of a sync that say how its files are found and read.

use std::sync::Arc;

use encoding_rs::Encoding;
use globset::{GlobBuilder, GlobMatcher};

use super::job_names::job_name;
use super::{Claim, CsvSettings, DataStageSettings, FormatId, Identity, Partner, Role, Stamp, Strength};
use crate::base::file::split_path;
use crate::cause::MessageRules;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadSettings {
    pub format: Option<FormatId>,
    pub success: Option<Pattern>,
    pub error: Option<Pattern>,
    /// For files that hold good and failed rows together.
    pub results: Option<Pattern>,
    /// The data file of an export that writes no result files.
    pub output: Option<Pattern>,
    pub encoding: Option<&'static Encoding>,
    /// The input's columns: they claim runs in a shared folder, and name the cells of a file with no header.
    pub columns: Vec<String>,
    /// The codes that the user has given to messages.
    pub messages: Arc<MessageRules>,
    pub csv: CsvSettings,
    pub datastage: DataStageSettings,
}

impl ReadSettings {
    /// The format of the files that `output` names.
    pub const OUTPUT_FORMAT: FormatId = FormatId::Export;

    /// A sync's format: the `stated` one, or else the one whose table of settings the sync has.
    pub fn format_of(
        stated: Option<FormatId>,
        csv: &Option<CsvSettings>,
        datastage: &Option<DataStageSettings>,
    ) -> Result<Option<FormatId>, &'static str> {
        match (stated, csv, datastage) {
            (_, None, None) => Ok(stated),
            (None | Some(FormatId::Custom), Some(_), None) => Ok(Some(FormatId::Custom)),
            (None | Some(FormatId::DataStage), None, Some(_)) => Ok(Some(FormatId::DataStage)),
            _ => Err("[sync.csv] goes only with format = \"csv\", and [sync.datastage] with \"datastage\""),
        }
    }

    /// What is wrong with these settings, if anything.
    pub fn check(&self) -> Result<(), &'static str> {
        let format = self.format_of_patterns().format();
        if self.results.is_some() && format.writes_file_pairs() {
            return Err("`results` is for files with good and failed rows together: set `format` to theirs");
        }
        if self.output.is_some() && self.result_patterns().iter().any(|(_, pattern)| pattern.is_some()) {
            return Err("`output` is for an export with no result files: remove it, or else the patterns for those");
        }
        format.check_settings(self)
    }

    /// The format of the files that the patterns match.
    fn format_of_patterns(&self) -> FormatId {
        self.format.unwrap_or(FormatId::DataLoader)
    }

    pub fn has_patterns(&self) -> bool {
        self.output.is_some() || self.result_patterns().iter().any(|(_, pattern)| pattern.is_some())
    }

    fn result_patterns(&self) -> [(Role, &Option<Pattern>); 3] {
        [(Role::Success, &self.success), (Role::Error, &self.error), (Role::Mixed, &self.results)]
    }

    /// The claim to a file that one of the patterns matches.
    pub(super) fn claim(&self, path: &str) -> Option<Claim> {
        if let Some(output) = &self.output {
            return output.wild_part(path).map(|_| Claim::whole_run(Self::OUTPUT_FORMAT, path, Strength::Setting));
        }
        let patterns = self.result_patterns();
        let matches = patterns.iter().filter_map(|(role, pattern)| Some((*role, pattern.as_ref()?.wild_part(path)?)));
        // If two patterns match, as `*.csv` and `*_bad.csv` may, the more specific one wins.
        let (role, wild) = matches.min_by_key(|(_, wild)| wild.len())?;
        let format = self.format_of_patterns();
        let has_role = |claim: &Claim| role == Role::Mixed || claim.role == role && claim.strength > Strength::Contents;
        let by_name = format.format().claim(path).filter(has_role);
        let (Some(success), Some(_), false) = (&self.success, &self.error, role == Role::Mixed) else {
            let lone = || Claim { role, ..Claim::whole_run(format, path, Strength::Setting) };
            return Some(Claim { strength: Strength::Setting, ..by_name.unwrap_or_else(lone) });
        };
        let (folder, name) = split_path(&wild);
        let stamp = split_path(path).1.split(|c: char| !c.is_ascii_digit()).find_map(Stamp::parse);
        let job = job_name(name);
        let identity = match stamp {
            Some(stamp) if !name.is_empty() => {
                Identity::Stamped { stem: format!("{}|{}", success.text, job.as_deref().unwrap_or("")), stamp }
            }
            _ => Identity::Fixed(format!("{}|{folder}{name}", success.text)),
        };
        let (partner, strength) = (Partner::Always, Strength::Setting);
        Some(Claim { format, role, identity, partner, strength, job, object: None, sync: None })
    }
}

/// A glob under a sync's folder, in any letter case. One with no `/` matches a file's name at any depth.
#[derive(Clone)]
pub struct Pattern {
    text: String,
    matcher: GlobMatcher,
    /// The lengths of the plain text before its first wildcard and after its last.
    plain: Option<(usize, usize)>,
}

/// The index of archives tells settings apart by this, so it must not show the matcher's caches.
impl std::fmt::Debug for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.text.fmt(f)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl std::str::FromStr for Pattern {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let is_elsewhere = written.as_bytes().get(1) == Some(&b':') || written.contains("://");
        let text = written.replace('\\', "/").trim_start_matches("./").to_lowercase();
        if text.starts_with('/') || is_elsewhere || text.split('/').any(|part| part == "..") {
            return Err(format!("`{written}` leaves the sync's dir: give a pattern under it, like \"ok_*.csv\""));
        }
        let glob = GlobBuilder::new(&text).literal_separator(true).backslash_escape(false).build();
        let matcher =
            glob.map_err(|error| format!("`{written}` is not a pattern: {}", error.kind()))?.compile_matcher();
        // A class of one character is how a glob spells that character itself.
        let escapes = ["[[]", "[]]", "[{]", "[}]", "[*]", "[?]"];
        let bare = escapes.iter().fold(text.clone(), |bare, escape| bare.replace(escape, "_"));
        let ends = bare.find(['*', '?', '[', '{']).zip(bare.rfind(['*', '?', ']', '}']));
        let plain = ends.map(|(first, last)| (first, bare.len() - last - 1));
        Ok(Pattern { text, matcher, plain })
    }
}

impl Pattern {
    /// The part of a matching path that the wildcards stand for. A run's success and error file have the same one.
    fn wild_part(&self, path: &str) -> Option<String> {
        let path = path.to_lowercase();
        let (folder, matched) = if self.text.contains('/') { ("", &path[..]) } else { split_path(&path) };
        if !self.matcher.is_match(matched) {
            return None;
        }
        let wild = self.plain.and_then(|(before, after)| matched.get(before..matched.len().checked_sub(after)?));
        Some(format!("{folder}{}", wild.unwrap_or("")))
    }
}
