//! `UnusualVolume` and `SameRowsAgain`, from a loader's files to the scrape.

use loadwatch::base::time::{DAY, HOUR};
use loadwatch::demo::writer::{Action, Api, Failure, Job, Results};

use crate::support::{Agent, Home, ago};

/// Runs of 90 rows on each of so many days until three days ago, each with other rows.
pub fn differing_history(job: &Job, days: u32) {
    for days_ago in 3..days + 3 {
        let first = u64::from(days_ago) * 100;
        job.at(ago(days_ago * DAY + HOUR)).load_all(&Results::default().succeed(first..first + 90)).unwrap();
    }
}

fn holds(agent: &mut Agent, sync: &str, condition: &str) -> bool {
    agent.value(&format!("condition_since_timestamp_seconds sync={sync} condition={condition}")).is_some()
}

#[test]
fn a_mass_delete_is_told_with_its_rows_and_the_usual_ones() {
    let home = Home::new();
    let job = home.job().columns(&["Id"]).action(Action::Deleted);
    differing_history(&job, 21);
    job.at(ago(HOUR)).load(5000, 0).unwrap();
    let mut agent = home.agent(&[home.config("schedule = 'manual'\nmax_rows = 9000")]);
    assert_eq!(agent.value("condition_rows condition=UnusualVolume"), Some(5000.0));
    assert_eq!((agent.value("expected_run_rows"), agent.value("run_rows_limit bound=max")), (Some(90.0), Some(9000.0)));
    assert!(agent.scrape().contains("Far more rows than is usual"));
    let page = crate::support::http::get(agent.port, "/syncs/contacts").unwrap();
    assert!(page.text().contains("It sent 5,000 rows, against the usual 90."));
    job.load(90, 0).unwrap();
    agent.expect("last_run_rows result=succeeded", 90.0);
    assert!(!holds(&mut agent, "contacts", "UnusualVolume"));
}

#[test]
fn the_same_rows_are_known_whatever_became_of_them() {
    let home = Home::new();
    let job = |name: &str| Job::new(home.path(name));
    let jobs = [
        ("soap", job("soap").columns(&["EXT_ID", "Status", "DESCRIPTION"])),
        ("bulk", job("bulk").api(Api::Bulk2)),
        ("delete", job("delete").columns(&["Id"]).action(Action::Deleted)),
    ];
    let sync = |name| format!("[[sync]]\nname = '{name}'\ndir = '{name}'\nschedule = 'manual'\n");
    let export = "schedule = 'manual'\noutput = 'contacts*.csv'\n";
    let config = home.config(&(export.to_owned() + &jobs.each_ref().map(|(name, _)| sync(*name)).concat()));
    let write_export = |days_ago: u32, first: u64| {
        let path = home.job().input(&format!("contacts-{days_ago}.csv"), first..first + 90).unwrap();
        crate::support::set_mtime(&path, ago(days_ago * DAY));
    };
    (1..14).for_each(|days_ago| write_export(days_ago, if days_ago < 3 { 0 } else { u64::from(days_ago) }));
    for (_, job) in &jobs {
        differing_history(job, 11);
        job.at(ago(2 * DAY)).load(90, 0).unwrap();
        job.at(ago(DAY)).bom().crlf().load_all(&Results::default().fail(0..2, Failure::LOCKED).succeed(2..90)).unwrap();
    }
    let mut agent = home.agent(&[config, "--settle=1s"]);
    assert!(!agent.scrape().contains("SameRowsAgain"));

    write_export(0, 0);
    for (name, job) in &jobs {
        let job = if *name == "delete" { job.clone() } else { job.action(Action::Updated) };
        job.load_all(&Results::default().succeed(50..90).succeed(0..50)).unwrap();
    }
    for name in ["contacts", "soap", "bulk", "delete"] {
        crate::support::until(name, true, || holds(&mut agent, name, "SameRowsAgain"));
    }
    jobs[0].1.load_all(&Results::default().succeed(0..89).succeed(90..91)).unwrap();
    crate::support::until("one other row", false, || holds(&mut agent, "soap", "SameRowsAgain"));
}
