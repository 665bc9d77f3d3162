//! The Windows side of `platform`: open files, permissions, console signals and the process's usage.

pub mod access;
pub mod drive;
mod holders;

use std::fs::{self, File};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use tokio::signal::windows;
use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessHandleCount, GetProcessTimes};

use super::{Signal, Usage};
use crate::base::time::Time;
pub use access::{create_private_dir, owner};
pub use holders::writer;

fn wide(text: impl AsRef<std::ffi::OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

/// Options that create a file, which takes its access from the private folder that it is in.
pub fn private_file() -> fs::OpenOptions {
    File::options()
}

/// Creates a new file that whoever may use its folder may read, since the agent may be another user.
pub fn create_for_group(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

/// When a file was last written or created. A copy keeps its original's mtime, but is created anew.
pub fn changed(metadata: &fs::Metadata) -> Time {
    [metadata.created(), metadata.modified()].into_iter().flatten().max().map(Time::from).unwrap_or_default()
}

/// The folders in which Java programs keep their temporary files, and Data Loader its log: this user's, the system's,
/// and that of each profile. A remote desktop session has a numbered folder in its profile's.
pub fn temp_folders() -> Vec<PathBuf> {
    let children = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders = vec![std::env::temp_dir()];
    let mut profiles = Vec::new();
    if let Some(windows) = std::env::var_os("SystemRoot").map(PathBuf::from) {
        folders.extend([windows.join("Temp"), windows.join("SystemTemp")]);
        profiles.push(windows.join(r"System32\config\systemprofile"));
        profiles.extend(children(&windows.join("ServiceProfiles")));
    }
    // The public profile lies beside all users' own.
    if let Some(users) = std::env::var_os("PUBLIC").as_ref().and_then(|public| Path::new(public).parent()) {
        profiles.extend(children(users));
    }
    for temp in profiles.iter().map(|profile| profile.join(r"AppData\Local\Temp")) {
        let sessions = (1..=9).map(|session| temp.join(session.to_string()));
        folders.extend([temp.clone()].into_iter().chain(sessions).filter(|folder| folder.is_dir()));
    }
    folders
}

/// Where the service's configuration, state and log are kept.
pub fn data_dir() -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("ProgramData")?).join("loadwatch"))
}

pub fn default_config_file() -> Option<PathBuf> {
    Some(data_dir()?.join("loadwatch.toml"))
}

/// One place for the whole host, so that the service and an administrator's commands share a ledger.
pub fn default_state_dir() -> Option<PathBuf> {
    Some(data_dir()?.join("state"))
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// Does nothing: Windows sends a console's events to each process that is attached to it.
pub fn ask_to_stop(_child: u32) {}

/// Does nothing: the heap of Windows gives freed memory back by itself.
pub fn release_memory() {}

/// Does nothing, for the same reason.
pub fn keep_little_free_memory() {}

pub fn usage() -> Usage {
    // SAFETY: the structures are plain data that the calls fill in, and the process's own handle is always valid.
    unsafe {
        let process = GetCurrentProcess();
        let [mut born, mut ended, mut kernel, mut user] = std::mem::zeroed::<[FILETIME; 4]>();
        let mut memory: PROCESS_MEMORY_COUNTERS = std::mem::zeroed();
        let mut handles = 0;
        let seconds =
            |time: FILETIME| (u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)) as f64 / 1e7;
        Usage {
            cpu_seconds: (GetProcessTimes(process, &mut born, &mut ended, &mut kernel, &mut user) != 0)
                .then(|| seconds(kernel) + seconds(user)),
            resident_bytes: (K32GetProcessMemoryInfo(process, &mut memory, size_of_val(&memory) as u32) != 0)
                .then_some(memory.WorkingSetSize as f64),
            handles: (GetProcessHandleCount(process, &mut handles) != 0).then_some(f64::from(handles)),
        }
    }
}

pub struct Signals {
    interrupt: windows::CtrlC,
    r#break: windows::CtrlBreak,
    close: windows::CtrlClose,
}

impl Signals {
    /// Must be called on a tokio runtime.
    pub fn listen() -> io::Result<Self> {
        Ok(Signals { interrupt: windows::ctrl_c()?, r#break: windows::ctrl_break()?, close: windows::ctrl_close()? })
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Stop,
            _ = self.r#break.recv() => Signal::Stop,
            _ = self.close.recv() => Signal::Stop,
        }
    }
}
