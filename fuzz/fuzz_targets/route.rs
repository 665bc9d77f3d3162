//! The paths and queries of requests. Links stay relative, and the link to any sync leads to that sync.

#![no_main]

use loadwatch::base::url::sync_path;
use loadwatch::config::values::SyncName;
use loadwatch::web::{Query, Route, Subject};
use loadwatch_fuzz::seed;

const PREFIXES: [&str; 3] = ["", "/ops/lw", "/syncs"];
const SEEDS: [&str; 7] = [
    "/ops/lw/syncs/a%20b/?range=7d&before=12&runs=faults&refresh",
    "/runs/12/failed.csv?code=UNKNOWN",
    "/api/v1/runs/3",
    "/runbooks/LoadwatchAgentDown",
    "/syncs/a/worklist.xlsx?key=K&from=2026-03-09&after=3",
    "/report?month=2026-03&day=2026-03-09&sync=a",
    "/-/ready",
];

libfuzzer_sys::fuzz_target!(init: seed("route", SEEDS), |input: &[u8]| {
    if let Ok(uri) = http::Uri::try_from(input) {
        assert!(Query::of(&uri).err().is_none_or(|refusal| refusal.status == 400));
        for (_, root) in PREFIXES.map(|prefix| Route::of(uri.path(), prefix)) {
            assert!(root == "./" || root.split_terminator('/').all(|part| part == ".."));
        }
    }
    let name = SyncName::like(&String::from_utf8_lossy(input));
    for prefix in PREFIXES {
        let link: http::Uri = format!("{prefix}{}", sync_path(&name)).parse().unwrap();
        assert_eq!(Route::of(link.path(), prefix), (Route::Page(Subject::Sync(name.to_string())), "../".into()));
    }
});
