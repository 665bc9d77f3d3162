use std::fs::{self, File};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::FileExt;
use std::path::{Component, Path, PathBuf, Prefix};
use std::process::ExitStatus;
use std::ptr::{null, null_mut};

use tokio::signal::windows;
use windows_sys::Win32::Foundation::{ERROR_MORE_DATA, ERROR_SUCCESS, FILETIME, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;
use windows_sys::Win32::Storage::FileSystem::{CreateDirectoryW, GetDriveTypeW};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::RestartManager::{
    CCH_RM_SESSION_KEY, RmEndSession, RmGetList, RmRegisterResources, RmStartSession,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessHandleCount, GetProcessTimes};

use super::{Signal, Usage};
use crate::source::Writer;

fn wide(text: impl AsRef<std::ffi::OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.seek_read(buffer, offset)
}

/// Whether the path is on a disk of this host, and not on a share or a mapped drive.
fn is_local(path: &Path) -> bool {
    const DRIVE_FIXED: u32 = 3;
    let Some(Component::Prefix(prefix)) = path.components().next() else { return false };
    let (Prefix::Disk(letter) | Prefix::VerbatimDisk(letter)) = prefix.kind() else { return false };
    // SAFETY: the name ends in a NUL and outlives the call.
    unsafe { GetDriveTypeW(wide(format!("{}:\\", letter as char)).as_ptr()) == DRIVE_FIXED }
}

/// Asks the Restart Manager which processes have the file open. Unlike opening the file to deny writers, this can
/// never make the loader's own open fail. It does not tell readers from writers, so a reader only delays a verdict.
pub fn writer(path: &Path) -> Writer {
    let Some(path) = std::path::absolute(path).ok().filter(|path| is_local(path)) else { return Writer::Unknown };
    let name = wide(path);
    let (mut session, mut key) = (0, [0u16; CCH_RM_SESSION_KEY as usize + 1]);
    let (mut holders, mut room, mut reasons) = (0, 0, 0);
    // SAFETY: each pointer is to a local that outlives the calls, and the list is asked for with no room.
    unsafe {
        if RmStartSession(&mut session, 0, key.as_mut_ptr()) != ERROR_SUCCESS {
            return Writer::Unknown;
        }
        let mut status = RmRegisterResources(session, 1, &name.as_ptr(), 0, null(), 0, null());
        if status == ERROR_SUCCESS {
            status = RmGetList(session, &mut holders, &mut room, null_mut(), &mut reasons);
        }
        RmEndSession(session);
        match status {
            ERROR_SUCCESS if holders == 0 => Writer::Absent,
            ERROR_SUCCESS | ERROR_MORE_DATA => Writer::Present,
            _ => Writer::Unknown,
        }
    }
}

/// Makes a folder that only its owner, administrators and the system may enter, unless it is there already.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let rules = wide("D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;OW)");
    let mut descriptor = null_mut();
    // SAFETY: the strings end in a NUL, and the descriptor is freed once, after its only use.
    unsafe {
        let convert = ConvertStringSecurityDescriptorToSecurityDescriptorW;
        if convert(rules.as_ptr(), SDDL_REVISION_1, &mut descriptor, null_mut()) == 0 {
            return Err(io::Error::last_os_error());
        }
        let length = size_of::<SECURITY_ATTRIBUTES>() as u32;
        let attributes = SECURITY_ATTRIBUTES { nLength: length, lpSecurityDescriptor: descriptor, bInheritHandle: 0 };
        let failure = (CreateDirectoryW(wide(path).as_ptr(), &attributes) == 0).then(io::Error::last_os_error);
        LocalFree(descriptor);
        failure.filter(|_| !path.is_dir()).map_or(Ok(()), Err)
    }
}

/// Options that create a file, which takes its access from the private folder that it is in.
pub fn private_file() -> fs::OpenOptions {
    File::options()
}

/// One place for the whole host, so that the service and an administrator's commands share a ledger.
pub fn default_state_dir() -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("ProgramData")?).join("loadwatch").join("state"))
}

pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// Does nothing: Windows sends a console's events to each process that is attached to it.
pub fn ask_to_stop(_child: u32) {}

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
