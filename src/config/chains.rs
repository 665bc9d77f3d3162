//! Checks the `depends_on` settings as the file is read: each names a configured sync, and together they form no cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::SyncConfig;

/// The first bad entry: the sync that has it, its place in that sync's `depends_on`, and what is wrong.
pub fn check(syncs: &[Arc<SyncConfig>]) -> Result<(), (usize, usize, String)> {
    let by_name: BTreeMap<&str, &SyncConfig> = syncs.iter().map(|sync| (&*sync.name, &**sync)).collect();
    for (place, sync) in syncs.iter().enumerate() {
        for (entry, parent) in sync.depends_on.iter().enumerate() {
            if !by_name.contains_key(&**parent) {
                let problem =
                    format!("`depends_on` names `{parent}`, which is no [[sync]] of this file: correct the name");
                return Err((place, entry, problem));
            }
            if let Some(mut path) = path_between(&by_name, parent, &sync.name, &mut BTreeSet::new()) {
                path.push(&sync.name);
                path.reverse();
                let problem = format!("`depends_on` forms a cycle, {}: remove one of its steps", path.join(" -> "));
                return Err((place, entry, problem));
            }
        }
    }
    Ok(())
}

/// The syncs through which `from` depends on `to`, from `to` back to `from`.
fn path_between<'a>(
    syncs: &BTreeMap<&str, &'a SyncConfig>,
    from: &'a str,
    to: &str,
    seen: &mut BTreeSet<&'a str>,
) -> Option<Vec<&'a str>> {
    let mut path = if from == to {
        Vec::new()
    } else if seen.insert(from) {
        syncs.get(from)?.depends_on.iter().find_map(|parent| path_between(syncs, parent, to, seen))?
    } else {
        return None;
    };
    path.push(from);
    Some(path)
}
