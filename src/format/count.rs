//! Counts a range of a file, on every core if it is large.

use std::io;
use std::ops::ControlFlow;
use std::thread;

use fearless_simd::{Level, dispatch};

use super::reading::Problem;
use super::rows::{Rows, Stop, Tail};
use super::tally::Counter;
use super::{Failure, Layout, ResultRow, Row, Secret, Tally, with_format};
use crate::source::{Content, Range};

/// The least that is worth a thread of its own.
const MIN_SHARE: u64 = 1 << 20;
const MAX_THREADS: u64 = 8;

pub struct Count {
    /// The rows before `cursor`.
    pub whole: Tally,
    /// The end of the last whole record.
    pub cursor: u64,
    /// A last row that lacks only its line ending. It is kept apart, since more of it may yet be written.
    pub unended: Tally,
    pub tail: Tail,
}

/// Counts the rows between `from` and `to`, and adds them to `before`.
pub fn count(rows: &Rows, secret: Secret, before: Tally, from: u64, to: u64) -> Result<Count, Problem> {
    let mut total = Count { whole: before, cursor: from, unended: Tally::default(), tail: Tail::None };
    loop {
        let cuts = cuts(rows.content, rows.layout, total.cursor, to)?;
        let count_share = |cut: &[u64]| count_range(rows, secret, cut[0], cut[1]);
        let shares: Vec<_> = thread::scope(|scope| {
            let others: Vec<_> = cuts.windows(2).skip(1).map(|cut| scope.spawn(move || count_share(cut))).collect();
            let first = count_share(&cuts);
            let others = others.into_iter().map(|other| other.join().unwrap_or_else(|p| std::panic::resume_unwind(p)));
            [first].into_iter().chain(others).collect()
        });
        for (share, cut) in shares.into_iter().zip(cuts.windows(2)) {
            // A cut is only a guess at the start of a record. It was right if the share before ended just there.
            if total.cursor != cut[0] {
                break;
            }
            let share = share.map_err(|stop| stop.problem(total.whole.rows()))?;
            total.whole.append(&share.whole);
            total = Count { whole: total.whole, ..share };
            if cut[1] == to {
                return Ok(total);
            }
        }
        if total.cursor == cuts[0] {
            // One record spans the first share, so guessing again would get no further.
            let rest = count_range(rows, secret, total.cursor, to).map_err(|stop| stop.problem(total.whole.rows()))?;
            total.whole.append(&rest.whole);
            return Ok(Count { whole: total.whole, ..rest });
        }
    }
}

/// `from`, `to`, and between them likely starts of records that share the work out evenly.
fn cuts(content: &dyn Content, layout: &Layout, from: u64, to: u64) -> io::Result<Vec<u64>> {
    let mut cuts = vec![from];
    let most = ((to - from) / MIN_SHARE).min(MAX_THREADS);
    if most > 1 && content.is_seekable() && !layout.charset.is_transcoded() {
        let shares = most.min(thread::available_parallelism().map_or(1, |cores| cores.get() as u64));
        let mut window = vec![0; 128 << 10];
        for near in (1..shares).map(|n| from + (to - from) / shares * n) {
            io::Read::read_exact(&mut Range { content, from: near, to }, &mut window)?;
            cuts.extend(likely_start(&window, layout.dialect.separator).map(|at| near + at as u64));
        }
    }
    cuts.push(to);
    Ok(cuts)
}

/// The first line in `window` after which the next quote looks like one that opens a cell.
fn likely_start(window: &[u8], separator: u8) -> Option<usize> {
    let is_edge = |at: usize| window.get(at).is_none_or(|byte| [separator, b'\n', b'\r', b'"'].contains(byte));
    memchr::memchr_iter(b'\n', window).map(|at| at + 1).take(256).find(|&start| {
        let quote = memchr::memchr(b'"', &window[start..]).map(|at| start + at);
        quote.is_none_or(|at| is_edge(at - 1) && (!is_edge(at + 1) || window[at + 1..].starts_with(&[b'"', separator])))
    })
}

fn count_range(rows: &Rows, secret: Secret, from: u64, to: u64) -> Result<Count, Stop> {
    let mut counters = [Counter::new(secret), Counter::new(secret)];
    let mut last = LastFailure::default();
    // Each format and each kind of processor gets a loop of its own, with the instructions that count bits.
    let end = with_format!(rows.layout.format, format => dispatch!(Level::new(), _simd => rows.walk(format, from, to, #[inline(always)] |row| {
        let counter = &mut counters[usize::from(row.is_unended)];
        match &row.row {
            Row::Loaded(action) => counter.loaded(*action, row.bytes, || row.id_bytes()),
            Row::Failed(failure) => last.count(row, failure, counter),
            _ => {}
        }
        ControlFlow::Continue(())
    })))?;
    let [mut whole, unended] = counters.map(Counter::finish);
    whole.flaw = end.flaw.map(|(row, why)| (row, why.into()));
    Ok(Count { whole, cursor: end.cursor, unended, tail: end.tail })
}

/// Failures come in streaks of one message, which need not be diagnosed again.
#[derive(Default)]
struct LastFailure {
    cells: [Vec<u8>; 3],
    place: Option<usize>,
}

impl LastFailure {
    #[inline(never)]
    fn count(&mut self, row: &ResultRow, failure: &Failure, counter: &mut Counter) {
        let cells = [failure.message.0, failure.code.0, failure.fields.0];
        // The unended row has a counter of its own.
        let is_same = !row.is_unended && self.cells.iter().zip(cells).all(|(last, cell)| last == cell);
        let place = self.place.filter(|_| is_same).unwrap_or_else(|| {
            self.cells.iter_mut().zip(cells).for_each(|(last, cell)| cell.clone_into(last));
            row.diagnose(failure, |diagnosis, _| counter.place(diagnosis))
        });
        self.place = Some(place);
        counter.failed(place);
    }
}
