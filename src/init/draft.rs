//! Syncs as commented TOML. Whatever their values and comments hold, it parses, and the names are valid and unique.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use toml::Value;

use crate::base::words::shell_word;
use crate::config::values::SyncName;
use crate::format::Operation;

const WIDTH: usize = 100;
/// Leaves room for a number that makes it unique.
const MAX_NAME_CHARS: usize = 56;

const OPENING: &str = "\
# loadwatch configuration. Save it as loadwatch.toml, and see what each sync matches with
#     loadwatch check --config.file=loadwatch.toml
#
# A sync learns its schedule from its history. Stating it makes a stall show from the first day:
#     every = \"15m\"    or    schedule = \"30 2 * * MON-FRI\"    or    schedule = \"manual\"
#
# The column that identifies a row lets `retry` and `ack` follow it from run to run:
#     key = \"EXT_ID\"
# Data Loader's log shows failures that its result files do not. If `check` does not find it, name it:
#     log = 'C:\\Users\\USER\\AppData\\Local\\Temp\\sdl.log'
";

const ABOUT_EXEC: &str = "\
#
# Each `loadwatch exec` line below can take the place of its job's command, so that a failed start shows at once.
# Add --config.file if this file is not in its default place. `...` stands for words that may be secret: copy them.
";

/// The settings that go into `[defaults]` if every sync has them, and most have the same value.
const SHARED: [&str; 5] = ["dir", "format", "every", "schedule", "grace"];

const CLOSING: &str = "
# Nothing is moved or deleted unless this section is present.
# [archive]
# after = \"1h\"
# keep = \"90d\"
";

/// One `[[sync]]` table. A setting that is absent or empty is left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SyncDraft {
    /// Paragraphs to stand above it.
    pub comments: Vec<String>,
    /// Any text: [`render`] makes a valid and unique name of it.
    pub name: String,
    pub dir: String,
    pub format: Option<String>,
    pub object: Option<String>,
    pub operation: Option<Operation>,
    pub pipeline: Option<String>,
    /// The job's name in the loader's log. It is written only where the sync's name comes out different.
    pub process: Option<String>,
    /// A glob under `dir`, already escaped.
    pub success: Option<String>,
    /// A glob under `dir`, already escaped.
    pub error: Option<String>,
    /// An export's data file: a glob under `dir`, already escaped.
    pub output: Option<String>,
    pub input: Option<String>,
    pub columns: Vec<String>,
    pub key: Option<String>,
    pub every: Option<String>,
    pub schedule: Option<String>,
    pub grace: Option<String>,
    /// The places of other drafts in the same list.
    pub depends_on: Vec<usize>,
    /// The jobs whose runs it is for. It is not written.
    pub jobs: Vec<JobNames>,
    /// The commands that run its job, each to be shown under `loadwatch exec`.
    pub commands: Vec<String>,
}

/// What a command line that runs a job may call it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobNames {
    pub names: Vec<String>,
    /// The folder of its `process-conf.xml`.
    pub settings_folder: Option<PathBuf>,
}

impl JobNames {
    pub fn has(&self, word: &str) -> bool {
        !word.is_empty() && self.names.iter().any(|name| name.eq_ignore_ascii_case(word))
    }

    /// Whether a word is a short way to its folder of settings, such as `conf` or `..\conf`.
    pub fn is_settings_folder(&self, word: &str) -> bool {
        let name = word.trim_start_matches(['.', '/', '\\']).trim_end_matches(['/', '\\']);
        self.settings_folder.as_deref().and_then(Path::file_name).is_some_and(|own| own.eq_ignore_ascii_case(name))
    }
}

type Setting = (&'static str, Value);

/// A whole configuration file.
pub fn render(drafts: &[SyncDraft]) -> String {
    let mut taken = HashSet::new();
    let names: Vec<_> = drafts.iter().map(|draft| unique_name(&draft.name, &mut taken)).collect();
    let mut tables: Vec<_> = drafts.iter().zip(&names).map(|(draft, name)| draft.settings(name, &names)).collect();
    let mut text = String::from(OPENING);
    if drafts.iter().any(|draft| !draft.commands.is_empty()) {
        text += ABOUT_EXEC;
    }
    let defaults: Vec<_> = SHARED.into_iter().filter_map(|key| shared_setting(&tables, key)).collect();
    if !defaults.is_empty() {
        text += &format!("\n# For every sync that does not say otherwise.\n[defaults]\n{}", lines(&defaults));
        tables.iter_mut().for_each(|table| table.retain(|setting| !defaults.contains(setting)));
    }
    for ((draft, name), table) in drafts.iter().zip(&names).zip(&tables) {
        let comments: String = draft.comments.iter().map(|paragraph| comment(paragraph)).collect();
        let exec = |command: &String| {
            let (name, command) = (shell_word(name, cfg!(windows)), command.replace(char::is_control, " "));
            format!("#     loadwatch exec --sync {name} -- {command}\n")
        };
        text +=
            &format!("\n{comments}{}[[sync]]\n{}", draft.commands.iter().map(exec).collect::<String>(), lines(table));
    }
    text + CLOSING
}

fn shared_setting(tables: &[Vec<Setting>], key: &str) -> Option<Setting> {
    let all = tables.iter().map(|table| table.iter().find(|(other, _)| *other == key));
    let mut all: Vec<_> = all.collect::<Option<_>>()?;
    // A value that most have is in the middle, once they are sorted.
    all.sort_by_key(|(_, value)| value.as_str());
    let middle = *all.get(all.len() / 2)?;
    let sharing = all.iter().filter(|other| **other == middle).count();
    (sharing > 1 && sharing > all.len() / 2).then(|| middle.clone())
}

fn lines(settings: &[Setting]) -> String {
    settings.iter().map(|(key, value)| format!("{key} = {value}\n")).collect()
}

impl SyncDraft {
    pub(super) fn comment_once(&mut self, paragraph: String) {
        if !self.comments.contains(&paragraph) {
            self.comments.push(paragraph);
        }
    }

    /// `names` are those of all drafts.
    fn settings(&self, name: &str, names: &[String]) -> Vec<Setting> {
        let parents: Vec<_> = self.depends_on.iter().map(|parent| names[*parent].clone()).collect();
        let text = |value: &Option<String>| value.clone().map(Value::from);
        let settings = [
            ("name", Some(name.into())),
            ("dir", Some(self.dir.as_str().into())),
            ("format", text(&self.format)),
            ("object", text(&self.object)),
            ("operation", self.operation.map(|operation| operation.name().into())),
            ("pipeline", text(&self.pipeline)),
            ("process", text(&self.process).filter(|process| process.as_str() != Some(name))),
            ("success", text(&self.success)),
            ("error", text(&self.error)),
            ("output", text(&self.output)),
            ("input", text(&self.input)),
            ("columns", (!self.columns.is_empty()).then(|| self.columns.clone().into())),
            ("key", text(&self.key)),
            ("every", text(&self.every)),
            ("schedule", text(&self.schedule)),
            ("grace", text(&self.grace)),
            ("depends_on", (!parents.is_empty()).then(|| parents.into())),
        ];
        settings.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

/// Line breaks would end the comment, and TOML allows no other control character in one.
fn comment(paragraph: &str) -> String {
    let mut lines = vec![String::from("#")];
    for word in paragraph.split(|c: char| c.is_control() || c.is_whitespace()).filter(|word| !word.is_empty()) {
        match lines.last_mut() {
            Some(line) if line == "#" || line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("# {word}")),
        }
    }
    lines.join("\n") + "\n"
}

/// Names that differ only in letter case count as one, since they also name files.
fn unique_name(wanted: &str, taken: &mut HashSet<String>) -> String {
    let stem = SyncName::like(&wanted.trim().chars().take(MAX_NAME_CHARS).collect::<String>());
    let mut name = stem.to_string();
    for number in 2.. {
        if taken.insert(name.to_lowercase()) {
            break;
        }
        name = format!("{stem}-{number}");
    }
    name
}
