//! The configuration file and the values in it. A refusal names the file, and what is taken has names that are valid.

#![no_main]

use loadwatch::config::Config;
use loadwatch::config::values::SyncName;
use loadwatch::format::Secret;
use loadwatch_fuzz::{file, seed};

const SEEDS: [&str; 5] = [
    "[[sync]]\nname = 'a'\ndir = 'in'\nsuccess = '*_ok.csv'\nerror = '{x,y}_bad?.csv'\nkey = 'ID'\nevery = '1h 30m'
timezone = 'Europe/Berlin'\nmax_failed_ratio = 0.5\nencoding = 'windows-1252'
[archive]\nafter = '1h'\nkeep = '90d'\ndir = 'old'\n[objects]\na0T = 'Fair__c'",
    "[[sync]]\nname = 'b'\ndir = 'in'\nresults = '*.rej'\ncolumns = ['A', 'B']\nschedule = 'manual'
csv = { header = false, code = -2, message = -1 }",
    "[otlp]\nendpoint = 'http://127.0.0.1:4318/x'\nprotocol = 'grpc'\ntimeout = '2s'\ncompression = 'gzip'
headers = { a = 'b' }\nresource = { c = 'd' }",
    "[[sync]]\nname = 'c'\ndir = 'https://account.blob.core.windows.net/logs/a%20b/'\n[azure.account]\nsas_file = 'sas'",
    "[defaults]\ndir = 'in'\ncalendar = 'office'\n[calendar.office]\ndates = ['2027-12-24']
[[sync]]\nname = 'd'\nprocess = 'd'\nkey = ['A', 'B']\nmin_rows = 1\nmax_row_age = '14d'
[[sync]]\nname = 'e'\nprocess = 'e'\ndepends_on = ['d']
[[window]]\nsyncs = ['d']\nschedule = '0 22 * * SAT'\nlength = '6h'\nreason = 'Backup'
[[message]]\nmatches = 'on (credit )?hold'\ncode = 'HOLD'\nclass = 'data'",
];

libfuzzer_sys::fuzz_target!(init: seed("config", SEEDS), |input: &[u8]| {
    match Config::load(&file("loadwatch.toml", input)) {
        Err(error) => assert!(format!("{error:#}").contains("loadwatch.toml"), "{error:#}"),
        Ok(config) => {
            assert!(config.syncs.iter().all(|sync| sync.name.parse::<SyncName>().is_ok()));
            config.sources().iter().for_each(|source| _ = source.reader(Secret::default()).claims("a/x_ok.csv"));
        }
    }
});
