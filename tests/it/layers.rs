//! The rules of `docs/architecture.md` on what each folder of `src/` may use, held against the source's tokens. Test
//! modules and code for other systems are read too.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The lowest first. A folder may import only from the layers before its own.
const LAYERS: &[&[&str]] = &[
    &["base"],
    &["platform", "cause", "schedule"],
    &["format"],
    &["run"],
    &["health", "evidence"],
    &["config", "ledger"],
    &["source", "syncs"],
    &["tracker"],
    &["archive", "metrics"],
    &["results", "status", "output"],
    &["row_memory", "otlp"],
    &["triage", "init", "alerting", "demo"],
    &["web"],
    // Nothing may stand beside these two, so that only `cli` can import `agent`.
    &["agent"],
    &["cli"],
];

/// The folders that touch no file and no clock.
const PURE: &[&str] = &["cause", "schedule", "format", "run", "health"];
const IMPURE_PATH_SEGMENTS: &[&str] = &["tempfile", "now", "sleep"];
const IMPURE_METHODS: &[&str] = &[
    "canonicalize",
    "elapsed",
    "exists",
    "is_dir",
    "is_file",
    "is_symlink",
    "metadata",
    "read_dir",
    "read_link",
    "symlink_metadata",
    "try_exists",
];

/// What one file names.
#[derive(Default)]
struct Uses {
    /// The first segment of each path that starts at the crate's root, or climbs to it.
    folders: BTreeSet<String>,
    impure: BTreeSet<String>,
}

impl Uses {
    /// `depth` is how many modules the code is below the crate's root.
    fn of(code: &str, depth: usize) -> Self {
        let mut uses = Uses::default();
        uses.read(code.parse().unwrap(), depth);
        uses
    }

    fn read(&mut self, stream: TokenStream, depth: usize) {
        let tokens: Vec<_> = stream.into_iter().collect();
        for (n, token) in tokens.iter().enumerate() {
            let back = |steps| word(n.checked_sub(steps).and_then(|n| tokens.get(n)));
            if let TokenTree::Group(group) = token {
                self.read(group.stream(), depth + usize::from(back(2) == "mod"));
                continue;
            }
            let (name, rest) = (token.to_string(), &tokens[n + 1..]);
            let continues_path = back(1) == ":" && back(2) == ":";
            if name == "crate" || name == "super" && !continues_path {
                self.follow(&tokens[n..], depth);
            }
            let is_segment = continues_path || after_separator(rest).is_some();
            let is_method = (back(1) == "." && word(rest.first()) == "()") || continues_path;
            if name == "fs"
                || is_segment && IMPURE_PATH_SEGMENTS.contains(&&*name)
                || is_method && IMPURE_METHODS.contains(&&*name)
            {
                self.impure.insert(name);
            }
        }
    }

    /// Follows a path that starts in a module at `depth`, and notes where it goes if it passes the crate's root.
    fn follow(&mut self, path: &[TokenTree], depth: usize) {
        let Some((first, rest)) = path.split_first() else { return };
        if let TokenTree::Group(list) = first {
            let paths: Vec<_> = list.stream().into_iter().collect();
            return paths.split(|token| word(Some(token)) == ",").for_each(|path| self.follow(path, depth));
        }
        let rest = after_separator(rest).unwrap_or_default();
        match &*first.to_string() {
            "crate" => self.follow(rest, 0),
            "super" => self.follow(rest, depth - 1),
            name if depth == 0 => _ = self.folders.insert(name.into()),
            _ => {}
        }
    }
}

/// A token's text. Every argument list reads `()`.
fn word(token: Option<&TokenTree>) -> String {
    match token {
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis => "()".into(),
        Some(TokenTree::Group(_)) | None => String::new(),
        Some(token) => token.to_string(),
    }
}

/// What follows a leading `::`.
fn after_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    (word(tokens.first()) == ":" && word(tokens.get(1)) == ":").then(|| &tokens[2..])
}

/// Each Rust file under `src/`, but for the two roots: its path there, its top folder, and what it names.
fn sources() -> Vec<(String, String, Uses)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut waiting, mut sources) = (vec![root.clone()], Vec::new());
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        let Some(module) = name.strip_suffix(".rs").filter(|module| !["lib", "main"].contains(module)) else {
            continue;
        };
        let module: Vec<_> = module.trim_end_matches("/mod").split('/').collect();
        let uses = Uses::of(&fs::read_to_string(&path).unwrap(), module.len());
        sources.push((name.clone(), module[0].to_owned(), uses));
    }
    sources
}

fn layer(folder: &str) -> usize {
    let layer = LAYERS.iter().position(|folders| folders.contains(&folder));
    layer.unwrap_or_else(|| panic!("`{folder}` has no layer: give it one here and in docs/architecture.md"))
}

#[test]
fn a_folder_imports_only_from_lower_layers() {
    let mut wrong = Vec::new();
    for (file, own, uses) in sources() {
        let own_layer = layer(&own);
        let upward = uses.folders.iter().filter(|used| **used != own && layer(used) >= own_layer);
        wrong.extend(upward.map(|used| format!("src/{file} imports {used}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn only_the_command_line_imports_the_agent() {
    let importers = sources().into_iter().filter(|(_, own, uses)| own != "agent" && uses.folders.contains("agent"));
    assert_eq!(importers.map(|(_, own, _)| own).collect::<BTreeSet<_>>(), BTreeSet::from(["cli".into()]));
}

#[test]
fn the_pure_folders_touch_no_file_and_no_clock() {
    let impure = sources().into_iter().filter(|(_, own, uses)| PURE.contains(&&**own) && !uses.impure.is_empty());
    let wrong: Vec<_> = impure.map(|(file, _, uses)| format!("src/{file} names {:?}", uses.impure)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_way_to_write_a_path_is_seen_and_comments_and_strings_are_not() {
    let code = r#"
        use crate::{a::{x, y}, b};
        use super::{sibling, super::c};
        use std::{fs, io};
        /// crate::documented
        pub(crate) fn f(now: Time) { // crate::commented
            m!("crate::quoted", crate::d::x(), super::super::e::X, Time::now(), path.exists(), entry.is_dir);
        }
        mod tests { use super::super::cousin; use super::super::super::f; }
    "#;
    let Uses { folders, impure } = Uses::of(code, 2);
    assert_eq!(Vec::from_iter(folders), ["a", "b", "c", "d", "e", "f"]);
    assert_eq!(Vec::from_iter(impure), ["exists", "fs", "now"]);
}
