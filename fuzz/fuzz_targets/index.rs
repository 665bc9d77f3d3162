//! What the index stores of a zip. Each run that is read from it has its files' times in order.

#![no_main]

use loadwatch::results::index::ZipIndex;
use loadwatch_fuzz::seed;
use prost::Message;

/// A time, two marks, one kind, and one run of two files.
const SEED: &[u8] =
    b"\x08\x80\x01\x22\x0aaaaaabbbbb\x42\x08kindkind\x4a\x0f\0\x01\x02\x03\x02\x04\x01\x01\x01\x05\x06\x07\x02\x09\x01";

fn seeds() -> [&'static [u8]; 1] {
    assert_eq!(ZipIndex::decode(SEED).unwrap().runs().unwrap().len(), 1);
    [SEED]
}

libfuzzer_sys::fuzz_target!(init: seed("index", seeds()), |input: &[u8]| {
    let Ok(index) = ZipIndex::decode(input) else { return };
    for run in index.runs().unwrap_or_default() {
        assert!(run.written[0] <= run.written[1] && run.written[1] <= index.group().newest);
        assert!(run.outline.is_none_or(|outline| outline.started <= outline.finished));
    }
});
