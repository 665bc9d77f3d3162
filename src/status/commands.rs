//! The arguments that make a notification's command run as it is pasted into a shell on the agent's host.

use std::path::{Path, PathBuf};

use crate::health::{CommandArguments, Origin};
use crate::tracker::SyncView;

/// Where the agent was told to find its configuration and its state, as absolute paths.
#[derive(Clone, Debug, Default)]
pub struct AgentPaths {
    pub config_file: Option<PathBuf>,
    /// Only if a flag or the environment gave it. Otherwise a command finds it as the agent did.
    pub state_dir: Option<PathBuf>,
}

impl AgentPaths {
    pub fn arguments(&self, view: &SyncView) -> CommandArguments {
        let flag = |name: &str, path: Option<&Path>| Some(format!(" {name} {}", quoted(&path?.to_string_lossy())));
        let mut config = String::new();
        if view.source.syncs[0].policy.origin == Origin::Argument {
            config = format!(" {}", quoted(&view.source.location.to_string()));
        }
        config.extend(flag("--config.file", self.config_file.as_deref()));
        config.extend(flag("--state.dir", self.state_dir.as_deref()));
        // A name that begins with a dash would be read as a flag.
        let joiner = if view.config.name.starts_with('-') { '=' } else { ' ' };
        CommandArguments {
            config,
            sync: format!(" --sync{joiner}{}", quoted(&view.config.name)),
            source: flag("--source", view.config.input.as_deref()),
            has_key: view.config.key.is_some(),
        }
    }
}

fn quoted(text: &str) -> String {
    crate::base::words::shell_word(text, cfg!(windows))
}
