//! `loadwatch password`: makes a user for `--web.config.file`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::Status;
use crate::base::text;
use crate::format::Secret;
use crate::web;

#[derive(clap::Args)]
#[command(after_help = "It makes up a password and shows it once. To choose your own, pipe it in as one line.

Example: loadwatch password ops --web.config.file web.yml")]
pub struct Args {
    /// The name to log in with
    user: String,

    /// Add the user to this file, or change their password in it [default: print a new file's text]
    #[arg(long = "web.config.file", value_name = "FILE")]
    file: Option<PathBuf>,
}

pub fn main(Args { user, file }: Args) -> anyhow::Result<Status> {
    let mut given = String::new();
    // A typed password would show on the screen, so on a terminal one is generated instead.
    if !io::stdin().is_terminal() {
        io::stdin().read_line(&mut given)?;
    }
    let made = given.is_empty().then(|| BASE64_URL_SAFE_NO_PAD.encode(Secret::random().0));
    let password = made.as_deref().unwrap_or(given.trim_end_matches(['\r', '\n']));
    match file {
        Some(file) => {
            set_password(&file, &user, password).with_context(|| format!("cannot add {user} to {}", file.display()))?;
            eprintln!("{} has the new password of {user}. An agent that uses it needs no restart.", file.display());
        }
        None => write!(io::stdout(), "{}", web::with_user("", &user, password)?)?,
    }
    if let Some(made) = made {
        eprintln!("The password of {user} is {made}");
    }
    Ok(Status::Fine)
}

fn set_password(path: &Path, user: &str, password: &str) -> anyhow::Result<()> {
    let before = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        bytes => bytes?,
    };
    let after = web::with_user(&text::decode(&before), user, password)?;
    // It is written over in place, so that it keeps the owner and the rights by which the agent reads it.
    let mut file = std::fs::File::options().write(true).create(true).truncate(false).open(path)?;
    file.write_all(after.as_bytes())?;
    Ok(file.set_len(after.len() as u64)?)
}
