//! What Azure Data Factory says of a finished copy: a line of the diagnostic log, or an activity's saved output.
//! These have the counts that the session log lacks, and the run's ID by which the two are joined.

mod record;

use std::io::{self, Read};

use super::{Problem, csv::MAX_RECORD};
use crate::run::Report;
use crate::source::{Content, Entry, Range};
use record::{line, saved_output};

/// How much of a log is read in one step, which bounds memory.
const SLICE: u64 = 8 << 20;
/// A saved output is a few KiB.
const MAX_OUTPUT: u64 = 1 << 20;

#[derive(Default)]
pub struct Activities {
    pub reports: Vec<Report>,
    /// Where to go on from.
    pub cursor: u64,
    /// The first line that had to be passed over.
    pub flaw: Option<Problem>,
    /// There is more to read already.
    pub has_more: bool,
}

pub fn may_hold_activities(path: &str) -> bool {
    super::claim::stem(path, &["json", "jsonl"]).is_some()
}

/// Whether a file is one that Azure only ever appends to.
pub fn is_diagnostic_log(path: &str) -> bool {
    super::claim::stem(path, &["json"]).is_some_and(|name| name.eq_ignore_ascii_case("PT1H"))
}

/// Reads on from `from`, the end of a line. `None` if the file is neither a diagnostic log nor a saved output.
pub fn read(entry: &Entry, content: &dyn Content, from: u64) -> io::Result<Option<Activities>> {
    let mut bytes = Vec::new();
    let mut range = Range { content, from, to: entry.stat.size };
    let is_known = from > 0 || is_diagnostic_log(&entry.path);
    let mut more = |bytes: &mut Vec<u8>, most: u64| {
        let length = bytes.len();
        bytes.resize(length + most.min(range.to - range.from) as usize, 0);
        range.read_exact(&mut bytes[length..])
    };
    if !is_known {
        more(&mut bytes, MAX_OUTPUT)?;
        if memchr::memmem::find(&bytes, b"\"activityRunId\"").is_none() {
            let report = saved_output(&encoding_rs::UTF_8.decode(&bytes).0, entry);
            return Ok(report.map(|report| Activities {
                reports: vec![report],
                cursor: entry.stat.size,
                ..Default::default()
            }));
        }
    }
    let is_at_end = |bytes: &[u8]| from + bytes.len() as u64 == entry.stat.size;
    more(&mut bytes, SLICE)?;
    while !is_at_end(&bytes) && memchr::memchr2(b'\n', b'\r', &bytes).is_none() {
        if bytes.len() > MAX_RECORD {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a line is longer than the limit of 32 MiB"));
        }
        more(&mut bytes, SLICE)?;
    }
    let mut whole = memchr::memrchr2(b'\n', b'\r', &bytes).map_or(0, |at| at + 1);
    // A last line with no ending is whole if it parses, and is otherwise still being written.
    if is_at_end(&bytes) && line(&bytes[whole..]).is_ok() {
        whole = bytes.len();
    }
    let half = memchr::memchr(b'\n', &bytes[whole / 2..whole])
        .filter(|_| whole > 1 << 20)
        .map_or(whole, |at| whole / 2 + at + 1);
    let (mut read, second) = std::thread::scope(|scope| {
        let second = (half < whole).then(|| scope.spawn(|| lines(&bytes[half..whole], from + half as u64)));
        let first = lines(&bytes[..half], from);
        (
            first,
            second
                .map(|second| second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .unwrap_or_default(),
        )
    });
    read.reports.extend(second.reports);
    Ok(Some(Activities {
        cursor: from + whole as u64,
        flaw: read.flaw.or(second.flaw),
        has_more: !is_at_end(&bytes),
        reports: read.reports,
    }))
}

fn lines(bytes: &[u8], offset: u64) -> Activities {
    let (mut read, mut start) = (Activities::default(), 0);
    for end in memchr::memchr2_iter(b'\n', b'\r', bytes).chain([bytes.len()]) {
        match line(&bytes[start..end]) {
            Ok(report) => read.reports.extend(report),
            Err(_) if read.flaw.is_some() => {}
            Err(_) => {
                let text = format!(
                    "the line at byte {} is not an activity's JSON record, and was passed over",
                    offset + start as u64
                );
                read.flaw = Some(Problem::lasting(text));
            }
        }
        start = end + 1;
    }
    read
}
