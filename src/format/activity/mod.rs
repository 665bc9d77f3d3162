//! What Azure Data Factory says of a finished copy: a line of the diagnostic log, or an activity's saved output.
//! These have the counts that the session log lacks, and the run's ID by which the two are joined.

mod record;

use std::io::{self, BufRead, BufReader, Read};

use super::Problem;
use super::csv::MAX_RECORD;
use super::layout::Head;
use crate::run::Report;
use crate::source::{Content, Entry, Range};
use record::{line, saved_output};

/// How much of a log is read in one step, which bounds memory.
pub const SLICE: u64 = 2 << 20;
/// The least that is worth a second thread.
const MIN_SHARED: u64 = 512 << 10;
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
    let size = entry.stat.size;
    if from == 0 && !is_diagnostic_log(&entry.path) {
        let head = Head::read(content, size, MAX_OUTPUT)?.bytes;
        if memchr::memmem::find(&head, b"\"activityRunId\"").is_none() {
            let report = saved_output(&encoding_rs::UTF_8.decode(&head).0, entry);
            return Ok(report.map(|report| Activities { reports: vec![report], cursor: size, ..Default::default() }));
        }
    }
    let until = size.min(from + SLICE);
    let log = |from| Range { content, from, to: size };
    if until - from < MIN_SHARED || !content.is_seekable() {
        return lines(log(from), false, until).map(Some);
    }
    let half = from.midpoint(until);
    let (first, second) = std::thread::scope(|scope| {
        let second = scope.spawn(|| lines(log(half - 1), true, until));
        (lines(log(from), false, half), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (mut first, second) = (first?, second?);
    if !first.has_more {
        return Ok(Some(first));
    }
    first.reports.extend(second.reports);
    Ok(Some(Activities { reports: first.reports, flaw: first.flaw.or(second.flaw), ..second }))
}

/// Reads the lines that begin before `until`. With `is_mid_line`, the rest of the first is someone else's.
fn lines(log: Range, is_mid_line: bool, until: u64) -> io::Result<Activities> {
    let (size, mut read) = (log.to, Activities { cursor: log.from, ..Activities::default() });
    let mut input = BufReader::with_capacity((size - log.from).min(128 << 10) as usize, log);
    if is_mid_line {
        read.cursor += input.skip_until(b'\n')? as u64;
    }
    let mut text = Vec::new();
    while read.cursor < until {
        text.clear();
        if input.by_ref().take(MAX_RECORD as u64 + 1).read_until(b'\n', &mut text)? > MAX_RECORD {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a line is longer than the limit of 32 MiB"));
        }
        match line(&text) {
            Ok(report) => read.reports.extend(report),
            // A last line with no ending is still being written, unless it parses.
            Err(_) if memchr::memchr2(b'\n', b'\r', &text).is_none() => return Ok(read),
            Err(_) => {
                let text =
                    format!("the line at byte {} is not an activity's JSON record, and was passed over", read.cursor);
                read.flaw.get_or_insert(Problem::lasting(text));
            }
        }
        read.cursor += text.len() as u64;
    }
    Ok(Activities { has_more: read.cursor < size, ..read })
}
