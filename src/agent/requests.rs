//! Lets a command ask the running agent for something, through files in the state directory. Whoever may write there
//! may ask, so it needs no address, certificate or login.
//!
//! A command makes an empty `request-ID.KIND`. The agent removes it, does the work, and leaves `request-ID.answer`.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};

use crate::base::label::labels;
use crate::ledger::StateDir;
use crate::platform;

const PREFIX: &str = "request-";
const ANSWER: &str = "answer";
/// How long the agent may take to notice a request.
const NOTICING: Duration = Duration::from_secs(20);

labels! {
    pub enum Request {
        Overview = "overview",
        Recount = "recount",
    }
}

/// The agent's answer, which is JSON, or `None` if no agent is running.
pub fn ask(state: &StateDir, request: Request) -> anyhow::Result<Option<String>> {
    if !state.is_counting()? {
        return Ok(None);
    }
    let file = state.path().join(format!("{PREFIX}{:016x}.{request}", fastrand::u64(..)));
    let made = platform::private_file().write(true).create_new(true).open(&file);
    made.with_context(|| format!("cannot write to the state directory {}", state.path().display()))?;
    let (answer, asked) = (file.with_extension(ANSWER), Instant::now());
    loop {
        std::thread::sleep(Duration::from_millis(20));
        match fs::read_to_string(&answer) {
            Err(error) if error.kind() == ErrorKind::NotFound || platform::files::is_locked(&error) => {}
            text => {
                let _ = fs::remove_file(&answer);
                let answer: Result<String, String> =
                    serde_json::from_str(&text.context("cannot read the agent's answer")?)?;
                return answer.map(Some).map_err(|problem| anyhow!(problem));
            }
        }
        let is_running = state.is_counting()?;
        if (asked.elapsed() > NOTICING || !is_running) && fs::remove_file(&file).is_ok() {
            bail!(
                "the agent does not answer. It may be busy or of an older version, or `loadwatch archive` may be running"
            );
        }
        ensure!(is_running, "the agent has stopped before it answered");
    }
}

/// Answers the requests that are waiting.
pub fn serve(state: &StateDir, mut answer: impl FnMut(Request) -> anyhow::Result<String>) {
    for file in files(state) {
        let Some(request) = file.extension().and_then(|kind| Request::from_name(kind.to_str()?)) else { continue };
        // A command that gives up removes its request, so only one of the two does.
        if fs::remove_file(&file).is_err() {
            continue;
        }
        if let Err(error) = write_answer(&file, answer(request).map_err(|error| format!("{error:#}"))) {
            tracing::warn!("cannot answer a command: {error}");
        }
    }
}

/// Removes what commands left that were ended while they waited.
pub fn clear(state: &StateDir) {
    files(state).for_each(|file| _ = fs::remove_file(file));
}

fn files(state: &StateDir) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(state.path()).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)).map(|entry| entry.path())
}

fn write_answer(request: &Path, answer: Result<String, String>) -> std::io::Result<()> {
    let draft = request.with_extension("draft");
    platform::private_file().write(true).create_new(true).open(&draft)?.write_all(&serde_json::to_vec(&answer)?)?;
    fs::rename(draft, request.with_extension(ANSWER))
}
