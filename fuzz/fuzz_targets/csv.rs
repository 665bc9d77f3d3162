//! The CSV reader splits any bytes as the `csv` crate does, whatever the size of its buffer.

#![no_main]

use loadwatch::format::csv::{Chunks, Dialect, Record, SEPARATORS};
use loadwatch_fuzz::{job, results, seed};

fn seeds() -> [Vec<u8>; 3] {
    let pair = job().crlf().load_all(&results()).unwrap();
    [pair.success, pair.error, job().fixed("long").load(40, 0).unwrap().success]
        .map(|path| [vec![0, 20], std::fs::read(path).unwrap()].concat())
}

/// Each way to a cell must give the same.
fn cells(record: Record) -> Vec<Vec<u8>> {
    let cells: Vec<_> = record.cells().map(|cell| cell.bytes().into_owned()).collect();
    let (middle, last) = (cells.len() / 2, cells.len() - 1);
    assert_eq!(record.width(), cells.len());
    assert_eq!((&*record.cell(middle).bytes(), &*record.last().bytes()), (&*cells[middle], &*cells[last]));
    cells
}

fn read(bytes: &[u8], dialect: Dialect, buffer: u64) -> Vec<Vec<Vec<u8>>> {
    let (mut chunks, mut rows) = (Chunks::new(bytes, dialect, buffer), Vec::new());
    while chunks.advance().unwrap() {
        rows.extend(chunks.records().map(cells));
    }
    rows.extend(chunks.tail().map(cells));
    rows
}

libfuzzer_sys::fuzz_target!(init: seed("csv", seeds()), |input: &[u8]| {
    let [choice, buffer, bytes @ ..] = input else { return };
    let separator = SEPARATORS[usize::from(choice & 3)];
    let dialect = Dialect { separator, spaced: choice & 4 != 0, wrapped: choice & 8 != 0 };
    let rows = read(bytes, dialect, u64::from(*buffer));
    assert_eq!(rows, read(bytes, dialect, bytes.len() as u64));
    // That crate takes off a byte order mark, which here is the caller's job.
    if dialect == Dialect::plain(separator) && !bytes.starts_with(b"\xEF\xBB\xBF") {
        let reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(bytes);
        let wanted = reader.into_byte_records().map(|row| Vec::from_iter(row.unwrap().iter().map(Vec::from)));
        assert_eq!(rows, Vec::from_iter(wanted));
    }
});
