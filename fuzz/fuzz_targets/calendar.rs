//! An iCalendar file of days off. Its lines may end either way, and it gives no more days than the limit.

#![no_main]

use loadwatch::schedule::days_in_ics;
use loadwatch_fuzz::{NOW, seed, zone};

const EVENTS: [&str; 4] = [
    "DTSTART;VALUE=DATE:20261224\nDTEND;VALUE=DATE:20261227\nRRULE:FREQ=YEARLY;UNTIL=20300101T000000Z",
    "DTSTART;TZID=Europe/Berlin:20260101T000000\nDURATION:P1DT12H\nRDATE:20260501,20260601\nSTATUS:CONFIRMED",
    "DTSTART:20261126\nRRULE:FREQ=MONTHLY;INTERVAL=2;BYDAY=4TH,-1MO;BYSETPOS=1;COUNT=9\nEXDATE:20270128",
    "DTSTART:20260102\nRRULE:FREQ=WEEKLY\nEND:VEVENT\nBEGIN:VEVENT\nUID:a\nRECURRENCE-ID:20260109\nDTSTART:20260110",
];

fn calendar(event: &str) -> String {
    format!("BEGIN:VCALENDAR\nBEGIN:VEVENT\nUID:a\nSUMMARY:A day\n  off\n{event}\nEND:VEVENT\nEND:VCALENDAR\n")
}

libfuzzer_sys::fuzz_target!(init: seed("calendar", EVENTS.map(calendar)), |text: &str| {
    let days = |text: &str| days_in_ics(text, zone(), zone().wall(NOW).date()).ok();
    let found = days(text);
    assert!(found.as_ref().is_none_or(|days| days.len() <= 100_000));
    if !text.contains('\r') {
        assert_eq!(days(&text.replace('\n', "\r\n")), found);
    }
});
