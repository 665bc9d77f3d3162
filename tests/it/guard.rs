//! `exec --guard`: when it holds a loader back, with the agent running, stopped, or out of the loader's reach.

use loadwatch::base::time::{DAY, HOUR, MINUTE, Time};
use loadwatch::demo::writer::{Job, Results};
use loadwatch::evidence::spool::{ExecRecord, RunningMark};

use crate::support::{Done, Home, ago, until};
use crate::volume::differing_history;

const CONFIG: &str = "--config.file=loadwatch.toml";
const REFUSED: i32 = 75;

/// `orders` depends on `contacts`, and that on `accounts`, which has the given settings.
fn chain(accounts: &str) -> (Home, Job) {
    let home = Home::new();
    home.config(&format!(
        "depends_on = ['accounts']\ngrace = '1m'\n[[sync]]\nname = 'orders'\ndir = 'orders'\ndepends_on = ['contacts']\n\
         grace = '1s'\n[[sync]]\nname = 'accounts'\ndir = 'accounts'\n{accounts}"
    ));
    ["accounts", "orders"].into_iter().for_each(|dir| std::fs::create_dir(home.path(dir)).unwrap());
    let job = Job::new(home.path("accounts"));
    (home, job)
}

fn exec(home: &Home, flags: &[&str], script: &str) -> Done {
    let shell = if cfg!(windows) { ["cmd", "/c"] } else { ["sh", "-c"] };
    home.run(&[&["exec"], flags, &["--"], &shell, &[script]].concat())
}

/// Gives what the guard said, after making sure that the loader ran only if it should have.
#[track_caller]
fn guard(home: &Home, sync: &str, code: i32) -> String {
    let done = exec(home, &[CONFIG, "--guard", "--sync", sync], "echo ran");
    assert_eq!((done.code, done.stdout.contains("ran")), (code, code == 0), "{}", done.stderr);
    done.stderr
}

#[test]
fn a_failure_a_moment_ago_stops_the_whole_chain_and_pages_for_its_root_alone() {
    let (home, accounts) = chain("");
    accounts.at(ago(HOUR)).load(50, 0).unwrap();
    home.job().at(ago(HOUR)).load(50, 0).unwrap();
    let mut agent = home.agent(&[CONFIG]);
    exec(&home, &[CONFIG, "--sync=accounts"], "exit 1");
    assert!(guard(&home, "contacts", REFUSED).contains("`accounts`, which needs a good run first (A run died"));
    assert!(guard(&home, "orders", REFUSED).contains("`contacts`, which needs a good run first (Held back by"));
    until("the refusals that follow accounts", Some(2), || {
        let scrape = agent.scrape();
        let fatal =
            || scrape.lines().filter(|line| line.starts_with("loadwatch_condition_since") && line.contains("RunFatal"));
        assert!(fatal().all(|line| line.contains("muted=\"u") != line.contains("sync=\"accounts\"")), "{scrape}");
        Some(fatal().filter(|line| line.contains("upstream=\"accounts\"")).count())
    });
    assert_eq!(agent.value("last_breakdown_info sync=contacts reason=upstream"), Some(1.0));
    let status = home.run(&["status", CONFIG]).stdout;
    assert_eq!([status.matches("A run died").count(), status.matches("Held back by the guard").count()], [1, 2]);

    accounts.load(50, 0).unwrap();
    assert_eq!(guard(&home, "contacts", 0), "");
}

#[test]
fn without_an_agent_the_files_tell() {
    let (home, accounts) = chain("every = '1h'");
    assert!(guard(&home, "contacts", 0).contains("no run of `accounts` is known"));
    accounts.at(ago(3 * HOUR)).load(50, 0).unwrap();
    assert!(guard(&home, "contacts", REFUSED).contains("past its deadline"));
    accounts.at(ago(9 * MINUTE)).load(99, 1).unwrap();
    guard(&home, "contacts", 0);
    accounts.at(ago(8 * MINUTE)).load(0, 50).unwrap();
    assert!(guard(&home, "contacts", REFUSED).contains("All rows failed"));
    accounts.at(ago(7 * MINUTE)).load(50, 0).unwrap();
    guard(&home, "contacts", 0);
    assert!(!home.path("state/ledger.sqlite").exists());
}

/// Elsewhere, or under Wine, it may not be possible to tell that nothing has the files open.
#[cfg(target_os = "linux")]
#[test]
fn files_that_a_dead_loader_left_empty_are_not_waited_for() {
    let (home, accounts) = chain("");
    accounts.at(ago(HOUR)).load(50, 0).unwrap();
    home.agent(&[CONFIG]).server.kill();
    accounts.die().unwrap();
    let said = guard(&home, "contacts", REFUSED);
    assert!(said.contains("A run died") && !said.contains("waiting"), "{said}");
}

#[test]
fn a_failure_that_left_no_file_is_known_to_a_user_who_cannot_read_the_ledger() {
    let (home, accounts) = chain("");
    accounts.at(ago(HOUR)).load(50, 0).unwrap();
    let mut agent = home.agent(&[CONFIG]);
    exec(&home, &[CONFIG, "--sync=accounts"], "exit 1");
    agent.expect("runs_total sync=accounts outcome=fatal", 1.0);
    until("the files in the spool", 1, || std::fs::read_dir(home.path("state/exec")).unwrap().count());
    agent.server.kill();
    for file in ["ledger.sqlite", "ledger.sqlite-wal"] {
        home.write(&format!("state/{file}"), "not for this user");
    }
    assert!(guard(&home, "contacts", REFUSED).contains("going by the result files alone"));
}

#[test]
fn an_empty_run_upstream_mends_no_failed_rows() {
    let (home, accounts) = chain("");
    accounts.at(ago(2 * HOUR)).load(0, 0).unwrap();
    guard(&home, "contacts", 0);
    accounts.at(ago(HOUR)).load(0, 50).unwrap();
    accounts.at(ago(MINUTE)).load(0, 0).unwrap();
    assert!(guard(&home, "contacts", REFUSED).contains("needs a good run first"));
}

#[test]
fn a_run_upstream_is_waited_for_up_to_the_grace() {
    let (home, accounts) = chain("");
    let start = |sync| RunningMark::create(&home.path("state/exec"), sync, Time::now()).unwrap();
    let contacts = start("contacts");
    assert!(guard(&home, "orders", REFUSED).contains("whose run has not ended"));
    drop(contacts);

    accounts.at(ago(HOUR)).load(0, 50).unwrap();
    let running = start("accounts");
    std::thread::scope(|scope| {
        scope.spawn(|| guard(&home, "contacts", 0));
        let marks = || std::fs::read_dir(home.path("state/exec")).unwrap().flatten();
        until("the marks", 3, || marks().filter(|file| file.path().extension() == Some("run".as_ref())).count());
        accounts.load(50, 0).unwrap();
        running.finish(&ExecRecord::default()).unwrap();
    });
}

#[test]
fn an_input_must_be_there_and_within_its_bounds() {
    let home = Home::new();
    home.config("input = 'in.csv'\nmin_rows = 2\nmax_rows = 3");
    assert!(guard(&home, "contacts", REFUSED).contains("in.csv is missing"));
    for (text, said) in [
        ("", "has 0 rows, and min_rows is 2"),
        ("\u{feff}\r\n", "has 0 rows"),
        ("Id\n", "has 0 rows"),
        ("Id,Note\n1,\"two\nlines\"\n\n", "has 1 row,"),
        ("Id\n1\n2\n3\n4", "has 4 rows, and max_rows is 3"),
    ] {
        home.write("in.csv", text);
        assert!(guard(&home, "contacts", REFUSED).contains(said), "{text:?}");
    }
    home.write("in.csv", "Id\n1\n2\n\"3\n4\n5\n");
    assert!(guard(&home, "contacts", 0).contains("only 2 rows of"));
    home.write("in.csv", "Id\n1\n2\n3");
    guard(&home, "contacts", 0);
    let mut agent = home.agent(&[CONFIG]);
    agent.expect("runs_total outcome=fatal", 6.0);
    assert_eq!(agent.value("last_breakdown_info reason=too_many_rows"), Some(1.0));
}

#[test]
fn an_input_is_stale_by_its_rows_and_not_by_its_age() {
    let home = Home::new();
    home.config("input = 'in.csv'\nschedule = 'manual'");
    let write_input = |rows| Job::new(home.path("")).at(ago(30 * DAY)).input("in.csv", rows).unwrap();
    let load = |days_ago: u32| home.job().at(ago(days_ago * DAY)).load_all(&Results::default().succeed(0..90)).unwrap();
    differing_history(&home.job(), 11);
    write_input(0..90);
    load(2);
    guard(&home, "contacts", 0);
    load(1);
    crate::support::set_mtime(&home.path("in.csv"), Time::now());
    assert!(guard(&home, "contacts", REFUSED).contains("is stale"));

    let mut agent = home.agent(&[CONFIG]);
    agent.expect("last_breakdown_info reason=stale_input", 1.0);
    guard(&home, "contacts", REFUSED);
    write_input(1..91);
    guard(&home, "contacts", 0);
}

#[test]
fn a_script_may_be_run_again_and_again_with_the_nights_input() {
    let home = Home::new();
    home.config("input = 'in.csv'\nschedule = 'manual'");
    differing_history(&home.job(), 11);
    Job::new(home.path("")).at(ago(DAY)).input("in.csv", 0..90).unwrap();
    for hours_ago in [5, 2, 1] {
        home.job().at(ago(hours_ago * HOUR)).load_all(&Results::default().succeed(0..90)).unwrap();
    }
    guard(&home, "contacts", 0);
    home.job().at(ago(13 * HOUR)).load_all(&Results::default().succeed(0..90)).unwrap();
    assert!(guard(&home, "contacts", REFUSED).contains("is stale"));
}

#[test]
fn a_fault_in_the_guard_is_told_and_the_loader_runs() {
    let (home, _) = chain("[defaults]\nmax_rows = 9");
    assert!(guard(&home, "contacts", 0).contains("give `contacts` an `input`"));
    std::fs::remove_dir(home.path("accounts")).unwrap();
    assert!(guard(&home, "contacts", 0).contains("cannot check the runs of `accounts`"));
    assert!(guard(&home, "accounts", 0).contains("has nothing to check"));
    assert!(guard(&home, "misspelt", 0).contains("--guard checks nothing"));
    home.config("input = 'status'\nmin_rows = 1");
    assert!(guard(&home, "contacts", 0).contains("cannot check"));
    home.write("loadwatch.toml", "[[sync");
    assert!(guard(&home, "contacts", 0).contains("--guard checks nothing"));
}
