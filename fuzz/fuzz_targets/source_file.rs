//! A source file for `reconcile`, as a person has saved it. It gives the same keys in UTF-16 as in UTF-8.

#![no_main]

use loadwatch::results::keys::Key;
use loadwatch::triage::reconcile::Source;
use loadwatch_fuzz::{file, job, seed};

fn seeds() -> [String; 2] {
    let plain = std::fs::read_to_string(job().input("input.csv", 0..3).unwrap()).unwrap();
    [format!("Contacts\r\n\r\n{};;;", plain.replace(',', ";")), plain]
}

fn read(bytes: &[u8]) -> Option<(Vec<String>, Vec<u32>, u64)> {
    let source = Source::read(&file("source.csv", bytes), Key::new(&["ext_id".into()]), false).ok()?;
    Some((source.header().into(), source.rows, source.wide))
}

libfuzzer_sys::fuzz_target!(init: seed("source_file", seeds()), |input: &[u8]| {
    let Ok(text) = str::from_utf8(input) else { return drop(read(input)) };
    // A second mark, or a zero, is taken as a sign of the other byte order.
    if !text.contains(['\0', '\u{feff}', '\u{fffe}']) {
        let text = format!("\u{feff}{text}");
        assert_eq!(read(text.as_bytes()), read(&Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))));
    }
});
