//! All the lines of a launch in Data Loader's `sdl.log`, for callers that do not need each step of a [`Process`].

use std::io;
use std::path::Path;

use super::{Job, Process};

/// Logs a launch of the job called `name` whose login is refused, at the job's time. It creates no result files.
pub fn refused_login(job: &Job, name: &str, log: &Path) -> io::Result<()> {
    Process::launch(job, name, log)?.fail_login().map(drop)
}
