//! The index of archives spares the commands most zips, and changes none of their answers.

mod agreement;

use std::fs;
use std::path::PathBuf;

use loadwatch::base::time::{DAY, HOUR, Time};
use loadwatch::config::Config;
use loadwatch::demo::writer::{Failure, Results, key};
use loadwatch::ledger::StateDir;
use loadwatch::results::index::Index;

use super::sweep;
use crate::support::{Home, ago, until};

const KEYED: &str = "key = \"EXT_ID\"\n[archive]\nafter = \"1d\"";

/// Brings the index up to date as the agent does, and gives how many zips that has taken.
fn index(home: &Home) -> usize {
    let (config, state) = (Config::load(&home.path("loadwatch.toml")).unwrap(), StateDir::new(&home.path("state")));
    let secret = state.ledger().unwrap().secret();
    let update =
        |source| Index::new(&state, secret, &config, source).update(&config, source, &mut Default::default(), &|| true);
    config.sources().iter().map(|source| update(source).unwrap()).sum()
}

fn files_in(dir: PathBuf) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().map(|item| item.unwrap().path());
    let mut files: Vec<_> = paths.flat_map(|path| if path.is_dir() { files_in(path) } else { vec![path] }).collect();
    files.sort();
    files
}

fn zips(home: &Home) -> Vec<PathBuf> {
    let mut files = files_in(home.path("status/Archive"));
    files.retain(|file| file.extension().is_some_and(|ending| ending == "zip"));
    files
}

/// A run on each of six days, each in its own zip. Row 7 fails in the second and loads in the third, and row 8 fails
/// for good. The fourth and the fifth have nothing to do with either.
fn six_days(home: &Home, settings: &str) -> &'static str {
    let results = [
        Results::new(5, 0),
        Results::default().succeed(10..15).fail(7..9, Failure::MISSING_NAME),
        Results::default().succeed(7..8),
        Results::default().succeed(30..35),
        Results::default().succeed(40..45),
        Results::default().succeed(50..55),
    ];
    let now = Time::now();
    (0..).zip(results).for_each(|(n, results)| _ = home.job().at(now - DAY * (7 - n)).load_all(&results).unwrap());
    let config = home.config(settings);
    home.expect(0, &["archive", config]);
    config
}

/// Fills a file with zeros, which only opening it can show.
fn spoil_unseen(path: &PathBuf) {
    let before = path.metadata().unwrap();
    fs::write(path, vec![0; before.len() as usize]).unwrap();
    fs::File::options().write(true).open(path).unwrap().set_modified(before.modified().unwrap()).unwrap();
}

fn retried(home: &Home, config: &str) -> Vec<String> {
    let done = home.expect(0, &["retry", config, "--since=10d"]);
    done.stdout.lines().skip(1).map(|line| line.split(',').next().unwrap().trim_matches('"').into()).collect()
}

#[test]
fn a_zip_that_cannot_matter_is_not_opened() {
    let home = Home::new();
    home.write("password", "open sesame");
    let config = six_days(&home, &format!("{KEYED}\npassword_file = \"password\""));
    assert_eq!([index(&home), index(&home)], [6, 0]);
    spoil_unseen(&zips(&home)[4]);
    let source = home.job().input("../source.csv", 50..55).unwrap();
    let commands: [&[&str]; 5] = [
        &["errors", "--outstanding"],
        &["check"],
        &["errors", "--since=5d"],
        &["find", &key(7), "--sync=contacts"],
        &["reconcile", "--last", "--source", source.to_str().unwrap()],
    ];
    for command in commands {
        let done = home.expect(0, &[command, &[config]].concat());
        assert!(!(done.stdout + &done.stderr).contains("damaged"), "{command:?}");
    }
    assert_eq!(retried(&home, config), [key(8)]);
    assert!(home.expect(0, &["check", config]).stdout.contains("6 runs"));
    assert!(home.run(&["scan", config]).stdout.contains("damaged"), "`scan` reads every zip");

    // A command that could not have opened the zips does not answer from the index.
    home.write("password", "another");
    assert!(home.expect(2, &["retry", config, "--since=10d"]).stderr.contains("another password"));
}

#[test]
fn a_zip_that_is_new_or_has_changed_is_read() {
    let home = Home::new();
    let config = six_days(&home, KEYED);
    index(&home);
    let mending = |time| home.job().at(time).load_all(&Results::default().succeed(8..9)).unwrap();
    let added = home.path("status/Archive/by-hand.zip");
    sweep(&added, None, &mending(ago(3 * DAY + HOUR)));
    assert!(retried(&home, config).is_empty());
    assert_eq!(index(&home), 1);
    sweep(&added, None, &home.job().at(ago(3 * DAY + HOUR)).load(2, 0).unwrap());
    assert_eq!(retried(&home, config), [key(8)]);
    assert_eq!(index(&home), 1);
    sweep(&added, None, &mending(ago(3 * DAY + HOUR)));
    assert!(retried(&home, config).is_empty());
}

#[test]
fn a_damaged_index_is_passed_over_and_made_again() {
    let home = Home::new();
    let config = six_days(&home, KEYED);
    for ending in ["keys", "runs"] {
        assert_eq!(index(&home), 6);
        let files = files_in(home.path("state/index"));
        files.iter().filter(|file| file.extension().unwrap() == ending).for_each(spoil_unseen);
        assert_eq!(retried(&home, config), [key(8)]);
    }
}

#[test]
fn the_agent_keeps_an_index_that_has_no_key_in_it_and_goes_with_the_zips() {
    let home = Home::new();
    let config = six_days(&home, KEYED);
    let indexed = || files_in(home.path("state/index"));
    let agent = home.agent(&[config]);
    until("the number of the index's files", 12, || indexed().len());
    home.job().at(ago(9 * DAY)).load(3, 0).unwrap();
    until("the number of the index's files", 14, || indexed().len());
    drop(agent);
    for file in indexed() {
        let text = String::from_utf8_lossy(&fs::read(file).unwrap()).to_lowercase();
        assert!((0..55).all(|n| !text.contains(&key(n).to_lowercase())));
    }

    zips(&home)[..3].iter().for_each(|zip| fs::remove_file(zip).unwrap());
    let _agent = home.agent(&[config]);
    until("the number of the index's files", 8, || indexed().len());
}
