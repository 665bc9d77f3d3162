//! `loadwatch demo`, as a newcomer runs it.

use std::collections::BTreeMap;

use loadwatch::base::time::Time;
use loadwatch::demo::Demo;

use crate::support::{Agent, Home, until};

#[test]
fn the_demo_serves_its_history_and_goes_on_loading() {
    let home = Home::new();
    let mut demo = Agent::start(home.command(&["demo"]), home.path("demo.log"));
    demo.expect("last_run_outcome sync=opportunities outcome=fatal", 1.0);
    demo.expect("last_breakdown_info sync=opportunities reason=login", 1.0);
    demo.expect("unreadable_files", 0.0);
    let history = demo.value("rows_succeeded_total sync=contacts").unwrap();
    until("whether more contacts have loaded", true, || {
        demo.value("rows_succeeded_total sync=contacts") > Some(history)
    });
    assert!(demo.server.log().contains("--config.file"), "{}", demo.server.log());
}

#[test]
fn each_scenario_ends_as_told_and_every_file_is_understood() {
    let home = Home::new();
    Demo::create(&home.path("demo"), Time::now()).unwrap();
    let scan = home.json(&["scan", "--config.file=demo/loadwatch.toml"]);
    let mut outcomes = BTreeMap::<_, Vec<_>>::new();
    for run in scan["runs"].as_array().unwrap() {
        outcomes.entry(run["sync"].as_str().unwrap()).or_default().push(run["outcome"].as_str().unwrap());
    }
    let others = ["assets", "attachments", "campaigns", "subscriptions"];
    let healthy = ["accounts", "cases", "contacts", "invoices", "orders", "prices", "products"];
    assert_eq!(outcomes.len(), others.len() + healthy.len() + 2, "{:?}", outcomes.keys());
    for sync in healthy.iter().chain(&others[..3]) {
        assert!(matches!(outcomes[sync].last(), Some(&"succeeded" | &"idle")), "{sync}: {:?}", outcomes[sync]);
    }
    assert_eq!(outcomes["leads"].last(), Some(&"partial"));
    assert!(outcomes["opportunities"].contains(&"fatal"));
    assert!(outcomes["prices"].contains(&"interrupted"));
    assert!(outcomes["subscriptions"].contains(&"partial"));
    let ignored = scan["ignored"].as_array().unwrap().iter().map(|ignored| ignored["file"].as_str().unwrap());
    assert_eq!(ignored.filter(|file| !file.ends_with(".pdf")).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_demo_refuses_a_folder_of_real_results() {
    let home = Home::new();
    home.job().load(3, 0).unwrap();
    for command in [&["demo", "status"][..], &["demo", "--sample", "status"]] {
        let refusal = home.expect(2, command).stderr;
        assert!(refusal.contains("a new or empty folder"), "{refusal}");
        assert_eq!(home.status().read_dir().unwrap().count(), 2);
    }
}

#[test]
fn each_job_of_the_sample_gets_its_own_runs_and_only_two_went_wrong() {
    let home = Home::new();
    home.expect(0, &["demo", "--sample", "R&D loads"]);
    home.write("loadwatch.toml", home.expect(0, &["init", "R&D loads/conf/process-conf.xml"]).stdout);
    let scan = home.json(&["scan", "--config.file=loadwatch.toml"]);
    let (mut runs, mut faults) = (BTreeMap::<_, u32>::new(), Vec::new());
    for run in scan["runs"].as_array().unwrap() {
        let sync = run["sync"].as_str().unwrap();
        *runs.entry(sync).or_default() += 1;
        faults.extend((run["outcome"] != "succeeded").then(|| (sync, run["failed"].as_u64().unwrap())));
    }
    assert_eq!(runs.remove("accounts-export"), Some(1));
    assert_eq!(runs.values().collect::<Vec<_>>(), [&14; 14], "{runs:?}");
    assert_eq!(faults, [("contacts", 40), ("cases", 12)]);
}
