//! Each kind of bad setting is refused with its file, its line and the remedy.

mod messages;

use crate::support::Home;

#[test]
fn a_bad_setting_is_named_with_its_line_and_the_remedy() {
    let azure = "[[sync]]\nname = \"b\"\ndir = ";
    for (rest, wanted) in [
        ("shedule = \"* * * * *\"", ":4: unknown setting `shedule`, expected one of"),
        ("every = 5", ":4: invalid type: integer `5`, expected a string. Put the value in quotes"),
        ("every = \"soon\"", ":4: `soon` is not a length of time: write it like 90s"),
        ("every = \"5m\"\nschedule = \"manual\"", ":4: a sync has `schedule` or `every`: remove one"),
        ("\nschedule = \"61 * * * *\"", ":5: "),
        ("timezone = \"Berlin\"", ":4: `Berlin` is not a time zone"),
        ("max_failed_ratio = 5", ":4: `max_failed_ratio` is a share from 0 to 1"),
        ("min_rows = 10\nmax_rows = 9", ":5: `max_rows` is less than `min_rows`"),
        ("[defaults]\ngrase = '5m'", ":5: unknown setting `grase`"),
        ("[defaults]\n\ntimezone = 'Berlin'", ":6: `Berlin` is not a time zone"),
        ("[defaults]\ncalendar = 'office'", ":5: there is no [calendar.office]"),
        ("[defaults]\nname = 'all'", ":5: `name` cannot be a default"),
        ("[[defaults]]\ngrace = '5m'", "write [defaults], in single brackets"),
        ("format = \"excel\"", ":4: unknown variant `excel`, expected one of `data-loader`"),
        ("encoding = \"klingon\"", ":4: `klingon` is not a charset"),
        ("success = \"../ok.csv\"", ":4: `../ok.csv` leaves the sync's dir"),
        ("success = 'C:\\ok.csv'", "leaves the sync's dir"),
        ("log = \"C:\\Users\\sdl.log\"", "Put a Windows path in single quotes"),
        ("results = \"*.csv\"", "set `format`"),
        ("format = \"csv\"", "needs a pattern"),
        ("error = \"*.rej\"\n[sync.csv]\nheader = false\ncode = \"CODE\"", "give columns by number"),
        ("[[sync]]\nname = \"contacts\"\ndir = \"other\"", ":4: a sync is already named `contacts`"),
        ("[[sync]]\nname = \"a/b\"\ndir = \"other\"", ":5: `a/b` cannot be a sync's name"),
        ("[[sync]]\nname = \"b\"", ":4: missing `dir`"),
        ("depends_on = [\n\"acounts\"]", ":5: `depends_on` names `acounts`, which is no [[sync]]"),
        ("depends_on = [\"contacts\"]", ":4: `depends_on` forms a cycle, contacts -> contacts"),
        (
            "depends_on = ['a']\n[[sync]]\nname = 'a'\ndir = 'a'\ndepends_on = ['b']\n\
             [[sync]]\nname = 'b'\ndir = 'b'\ndepends_on = ['a']",
            ":8: `depends_on` forms a cycle, a -> b -> a",
        ),
        ("runbook = \"javascript:alert(1)\"", ":4: this is not a web address"),
        ("[objects]\nFair = \"a0T\"", ":5: an entry of [objects] is the first three characters"),
        (&format!("{azure}\"https://acct.blob.core.windows.net/logs?sig=SECRET\""), ":6: the address has a signature"),
        (&format!("{azure}\"http://acct.blob.core.windows.net/logs\""), "plain http is only for an emulator"),
        (
            &format!("{azure}\"http://127.0.0.1:1/acct/logs\"\n[azure.acct]\nkey_file = \"k\"\nsas_file = \"s\""),
            "more than one way",
        ),
    ] {
        let home = Home::new();
        let error = home.expect(2, &["check", home.config(rest)]).stderr;
        assert!(
            error.contains("loadwatch.toml:") && error.contains(wanted) && !error.contains("SECRET"),
            "{rest}: {error}"
        );
    }
}

#[test]
fn paths_start_at_the_file_which_may_be_saved_as_windows_saves_it() {
    let home = Home::new();
    home.job().load(1, 0).unwrap();
    let text = "\u{FEFF}[[sync]]\r\nname = 'contacts'\r\ndir = '../status'\r\n";
    for bytes in [text.into(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()] {
        home.write("etc/loadwatch.toml", bytes);
        assert_eq!(home.scan(&["--config.file=etc/loadwatch.toml"]), ["succeeded 1/0"]);
    }
}

#[test]
fn defaults_give_each_sync_what_it_does_not_state() {
    let home = Home::new();
    let load = |text: &str| loadwatch::config::Config::load(&home.write("some.toml", text)).unwrap();
    let with_defaults = load(
        "[defaults]\ndir = 'status'\nevery = '1h'\ngroup = 'crm'\nmax_rows = 500\n\
         archive = { after = '2h', dir = 'zips' }\n\
         [[sync]]\nname = 'plain'\n\
         [[sync]]\nname = 'own'\nschedule = '0 2 * * *'\ngroup = ''\nmax_rows = 9\narchive = { after = '3h' }",
    );
    let spelt_out = load(
        "[[sync]]\nname = 'plain'\ndir = 'status'\nevery = '1h'\ngroup = 'crm'\nmax_rows = 500\n\
         archive = { after = '2h', dir = 'zips' }\n\
         [[sync]]\nname = 'own'\ndir = 'status'\nschedule = '0 2 * * *'\nmax_rows = 9\n\
         archive = { after = '3h', dir = 'zips' }",
    );
    assert_eq!(with_defaults, spelt_out);
}

#[test]
fn the_example_in_the_manual_is_valid() {
    let page = include_str!("../../docs/configuration.md");
    let example = page.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let home = Home::new();
    let config = loadwatch::config::Config::load(&home.write("example.toml", example)).unwrap();
    assert!(config.syncs.len() > 1);
}
