//! A user and a mount namespace of a test's own. Its mounts and limits touch no other process, need no root, and go
//! when its processes do.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Home, Server, until};

pub struct Namespace(Server);

impl Namespace {
    pub fn new(home: &Home) -> Self {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sleep", "1000"]).current_dir(home.path(""));
        let mut holder = Server::start(command, home.path("namespace.log"));
        // Until `sleep` runs, to enter the holder's namespaces could be to stay in the machine's.
        until("the holder of the namespace", "sleep\n".into(), || {
            holder.assert_running();
            fs::read_to_string(format!("/proc/{}/comm", holder.child.id())).unwrap()
        });
        Namespace(holder)
    }

    /// A command that runs a program inside, in the test's home.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--target={}", self.0.child.id()));
        command.args(["--user", "--mount", "--wd", "--preserve-credentials"]).args(words);
        command
    }

    #[track_caller]
    pub fn shell(&self, line: &str) {
        let output = self.command(&["sh", "-c", line]).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// The way from outside to a path in the test's home, as it is seen inside.
    pub fn path(&self, relative: &str) -> PathBuf {
        format!("/proc/{}/cwd/{relative}", self.0.child.id()).into()
    }
}
