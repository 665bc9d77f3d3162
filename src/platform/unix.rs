//! The Unix side of `platform`: open files, permissions, signals and the process's usage.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use tokio::signal::unix::{self, SignalKind};

use super::{Signal, Usage};
use crate::base::file::Writer;
use crate::base::time::Time;

pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

pub fn writer(path: &Path) -> Writer {
    match File::open(path) {
        Ok(file) if !is_local(&file) => Writer::Unknown,
        Ok(file) => writer_by_lease(&file),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Writer::Absent,
        Err(_) => Writer::Unknown,
    }
}

/// Whether some process is known to have this file open for writing.
pub(super) fn has_writer(file: &File) -> bool {
    writer_by_lease(file) == Writer::Present && is_local(file)
}

/// Whether the file is on a local file system. One that is not may have writers on other hosts.
#[cfg(target_os = "linux")]
fn is_local(file: &File) -> bool {
    /// ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS and bcachefs.
    const LOCAL: [u32; 8] =
        [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994, 0x794C_7630, 0x2FC1_2FC1, 0xF2F5_2010, 0xCA45_1A4E];
    // SAFETY: the descriptor is open, and `statfs` is plain data that the call fills in.
    unsafe {
        let mut system: libc::statfs = std::mem::zeroed();
        libc::fstatfs(std::os::fd::AsRawFd::as_raw_fd(file), &mut system) == 0
            && LOCAL.contains(&(system.f_type as u32))
    }
}

/// Asks for a read lease, which is refused while any process has the file open for writing. A writer that opens
/// it meanwhile only waits the few microseconds until the lease is dropped.
#[cfg(target_os = "linux")]
fn writer_by_lease(file: &File) -> Writer {
    static IGNORE_SIGIO: std::sync::Once = std::sync::Once::new();
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
    // SAFETY: the descriptor is open throughout, and no call touches memory.
    unsafe {
        // The holder of a lease is sent SIGIO when a writer arrives, which would end the process.
        IGNORE_SIGIO.call_once(|| _ = libc::signal(libc::SIGIO, libc::SIG_IGN));
        if libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_RDLCK) == 0 {
            libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_UNLCK);
            return Writer::Absent;
        }
    }
    if io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN) { Writer::Present } else { Writer::Unknown }
}

#[cfg(not(target_os = "linux"))]
fn is_local(_: &File) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
fn writer_by_lease(_: &File) -> Writer {
    Writer::Unknown
}

/// The user who owns a file or folder, in a form that is only good for comparing.
pub fn owner(path: &Path) -> io::Result<String> {
    Ok(path.metadata()?.uid().to_string())
}

/// When a file was last written, renamed or put in place. Unlike the mtime, no copying tool can set this back.
pub fn changed(metadata: &fs::Metadata) -> Time {
    Time(metadata.ctime() * 1000 + metadata.ctime_nsec() / 1_000_000)
}

/// The folders in which Java programs keep their temporary files, and Data Loader its log.
pub fn temp_folders() -> Vec<PathBuf> {
    vec![std::env::temp_dir(), "/tmp".into()]
}

/// Makes a folder, and any missing above it, that only its owner may enter.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options that create a file which only its owner may read.
pub fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

/// Creates a new file that its folder's group may read, whatever the umask, since the agent may be another user.
pub fn create_for_group(path: &Path) -> io::Result<File> {
    let file = private_file().write(true).create_new(true).open(path)?;
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o640)).map(|()| file)
}

pub fn default_config_file() -> Option<PathBuf> {
    Some("/etc/loadwatch/loadwatch.toml".into())
}

pub fn default_state_dir() -> Option<PathBuf> {
    let home = || Some(std::env::home_dir()?.join(".local/state"));
    Some(std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).or_else(home)?.join("loadwatch"))
}

/// A child's exit code, as a shell gives it.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}

/// Passes a request to stop on to a child.
pub fn ask_to_stop(child: u32) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(child as libc::pid_t, libc::SIGTERM) };
}

/// Gives freed memory back to the system. glibc keeps it for each thread that has ever needed it.
pub fn release_memory() {
    // SAFETY: it touches only memory that is free.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Stops glibc from keeping, for each thread, twice as much free memory as the largest block that was ever freed.
/// [`release_memory`] does not reach that.
pub fn keep_little_free_memory() {
    // SAFETY: these only set two of the allocator's limits.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20)
    };
}

pub fn usage() -> Usage {
    // SAFETY: `rusage` is plain data that the call fills in, and `sysconf` touches no memory.
    let (used, page) = unsafe {
        let mut used: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut used);
        (used, libc::sysconf(libc::_SC_PAGESIZE))
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let pages = || fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse::<f64>().ok();
    Usage {
        cpu_seconds: Some(seconds(used.ru_utime) + seconds(used.ru_stime)),
        resident_bytes: pages().map(|pages| pages * page as f64),
        handles: fs::read_dir("/proc/self/fd").ok().map(|entries| entries.count() as f64),
    }
}

pub struct Signals {
    interrupt: unix::Signal,
    terminate: unix::Signal,
    hangup: unix::Signal,
}

impl Signals {
    /// Must be called on a tokio runtime.
    pub fn listen() -> io::Result<Self> {
        Ok(Signals {
            interrupt: unix::signal(SignalKind::interrupt())?,
            terminate: unix::signal(SignalKind::terminate())?,
            hangup: unix::signal(SignalKind::hangup())?,
        })
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Stop,
            _ = self.terminate.recv() => Signal::Stop,
            _ = self.hangup.recv() => Signal::Reload,
        }
    }
}
