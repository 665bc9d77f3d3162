//! Asks the Restart Manager which processes have a file open. Unlike opening the file to deny writers, this can
//! never make the loader's own open fail. It does not tell readers from writers, so a reader only delays a verdict.

use std::path::Path;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{ERROR_MORE_DATA, ERROR_SUCCESS};
use windows_sys::Win32::System::RestartManager::{
    CCH_RM_SESSION_KEY, RmEndSession, RmGetList, RmRegisterResources, RmStartSession,
};

use super::{drive, wide};
use crate::source::Writer;

pub fn writer(path: &Path) -> Writer {
    let local = std::path::absolute(path).ok().filter(|path| drive::is_local(path));
    match local.and_then(|path| is_held(&path)) {
        Some(true) => Writer::Present,
        Some(false) => Writer::Absent,
        None => Writer::Unknown,
    }
}

fn is_held(path: &Path) -> Option<bool> {
    let name = wide(path);
    let (mut session, mut key) = (0, [0u16; CCH_RM_SESSION_KEY as usize + 1]);
    let (mut holders, mut room, mut reasons) = (0, 0, 0);
    // SAFETY: each pointer is to a local that outlives the calls, and the list is asked for with no room.
    unsafe {
        if RmStartSession(&mut session, 0, key.as_mut_ptr()) != ERROR_SUCCESS {
            return None;
        }
        let mut status = RmRegisterResources(session, 1, &name.as_ptr(), 0, null(), 0, null());
        if status == ERROR_SUCCESS {
            status = RmGetList(session, &mut holders, &mut room, null_mut(), &mut reasons);
        }
        RmEndSession(session);
        matches!(status, ERROR_SUCCESS | ERROR_MORE_DATA).then_some(holders > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_has_a_writer_until_it_is_closed() {
        let (file, path) = tempfile::NamedTempFile::new().unwrap().into_parts();
        assert_eq!(writer(&path), Writer::Present);
        drop(file);
        assert_eq!(writer(&path), Writer::Absent);
    }
}
