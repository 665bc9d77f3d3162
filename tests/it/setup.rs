//! `generate`, and what `service` refuses before it touches anything. `.ci/windows-service.sh` has the rest.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::Home;

fn source(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[test]
fn every_alert_file_and_dashboard_of_the_repository_is_written_out() {
    let home = Home::new();
    home.expect(0, &["generate", "out"]);
    let mut compared = 0;
    for folder in ["alerts", "alerts/templates", "dashboards"] {
        for entry in fs::read_dir(source(folder)).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
            let written = home.path("out").join(folder).join(entry.file_name());
            assert!(fs::read(&written).ok() == fs::read(entry.path()).ok(), "{}", written.display());
            compared += 1;
        }
    }
    assert!(compared >= 6);
}

#[test]
fn each_command_has_a_man_page_and_is_completed() {
    let home = Home::new();
    home.expect(0, &["generate", "out", "--only", "man,completions"]);
    let read = |path: &str| fs::read_to_string(home.path(path)).unwrap();
    assert!(read("out/man/loadwatch.1").contains("loadwatch\\-scan(1)"));
    assert!(read("out/man/loadwatch-run.1").contains("web.listen\\-address"));
    for script in ["loadwatch.bash", "_loadwatch", "loadwatch.fish", "_loadwatch.ps1"] {
        assert!(read(&format!("out/completions/{script}")).contains("state.dir"), "{script}");
    }
    assert!(!home.path("out/alerts").exists());
}

#[test]
fn the_prometheus_rule_has_every_alert_with_its_anchors_merged() {
    let home = Home::new();
    home.expect(0, &["generate", ".", "--only", "prometheus-rule"]);
    let resource = fs::read(home.path("alerts/loadwatch.prometheusrule.json")).unwrap();
    let resource: Value = serde_json::from_slice(&resource).unwrap();
    assert_eq!(resource["kind"], "PrometheusRule");
    let groups = resource["spec"]["groups"].as_array().unwrap().iter();
    let alerts: Vec<_> =
        groups.flat_map(|group| group["rules"].as_array().unwrap()).filter(|rule| rule["alert"].is_string()).collect();
    let text = fs::read_to_string(source("alerts/loadwatch.rules.yml")).unwrap();
    assert_eq!(alerts.len(), text.matches("- alert: ").count());
    for alert in alerts {
        assert!(alert["annotations"]["summary"].is_string() && alert["annotations"]["<<"].is_null(), "{alert}");
        // The operator takes only text in these two.
        let mut values = ["labels", "annotations"].iter().flat_map(|key| alert[key].as_object().unwrap().values());
        assert!(values.all(Value::is_string), "{alert}");
    }
}

#[test]
fn an_edited_file_is_overwritten_only_when_forced() {
    let home = Home::new();
    let edited = home.write("out/alerts/alertmanager.yml", "mine");
    home.write("out/alerts/prometheus.yml", "mine too");
    let refusal = home.expect(2, &["generate", "out"]).stderr;
    assert!(refusal.contains("prometheus.yml differs"), "{refusal}");
    assert!(refusal.contains("alertmanager.yml differs") && refusal.contains("--force"), "{refusal}");
    assert!(!home.path("out/alerts/loadwatch.rules.yml").exists());

    home.expect(0, &["generate", "out", "--only", "rules", "--force"]);
    home.expect(0, &["generate", "out", "--only", "rules"]);
    assert_eq!(fs::read_to_string(&edited).unwrap(), "mine");
    home.expect(0, &["generate", "out", "--force"]);
    assert_ne!(fs::read_to_string(&edited).unwrap(), "mine");
}

#[test]
#[cfg(not(windows))]
fn service_points_to_systemd() {
    let refusal = Home::new().expect(2, &["service", "install", "--config.file", "loadwatch.toml"]).stderr;
    assert!(refusal.contains("for Windows") && refusal.contains("unit"), "{refusal}");
}

#[test]
#[cfg(windows)]
fn the_service_is_not_installed_for_a_drive_that_it_would_not_have() {
    let letter = ('G'..='Y').find(|letter| !Path::new(&format!("{letter}:\\")).exists()).unwrap();
    let refusal = Home::new().expect(2, &["service", "install", &format!("{letter}:\\loader")]).stderr;
    assert!(refusal.contains("mapped drive") && refusal.contains(r"\\server\share"), "{refusal}");
}

#[test]
#[cfg(windows)]
fn the_service_does_not_take_a_folder_in_use_for_its_state() {
    let home = Home::new();
    home.write("documents/letter.txt", "theirs");
    for folder in ["documents", "status"] {
        let refusal = home.expect(2, &["service", "install", "status", "--state.dir", folder]).stderr;
        assert!(refusal.contains("a folder of its own"), "{refusal}");
    }
}

#[test]
fn init_takes_a_properties_file_that_is_the_whole_job() {
    let home = Home::new();
    home.write("conf/map.sdl", "EXT=Ext_Id__c\nNAME=LastName\n");
    home.write("conf/config.properties", "sfdc.password=hunter2\n");
    assert!(home.expect(2, &["init", "conf/config.properties"]).stderr.contains("defines no job"));
    let job =
        "sfdc.entity=Contact\nprocess.operation=upsert\nsfdc.externalIdField=Ext_Id__c\nprocess.mappingFile=map.sdl";
    home.write("conf/config.properties", format!("sfdc.password=hunter2\n{job}"));
    let text = home.expect(0, &["init", "conf/config.properties"]).stdout;
    assert!(
        text.contains("name = \"contact\"") && text.contains("key = \"EXT\"") && !text.contains("hunter2"),
        "{text}"
    );
    home.write("made.toml", text);
    home.job().load(3, 0).unwrap();
    assert_eq!(home.scan(&["--config.file=made.toml"]), ["succeeded 3/0"]);
}

#[test]
fn an_address_stays_text_and_a_secret_stays_in_its_file() {
    let home = Home::new();
    let secret = home.write("it's #1.txt", "hunter2");
    let flags = ["--mail.server=smtp.test:465", "--mail.to=o'neil@crm.test,b@crm.test", "--mail.user=a\"\nroute: x"];
    home.expect(0, &[&["generate", "out", "--mail.password-file=it's #1.txt"], &flags[..]].concat());
    let text = fs::read_to_string(home.path("out/alerts/alertmanager.yml")).unwrap();
    let (written, shipped) = (&text, fs::read_to_string(source("alerts/alertmanager.yml")).unwrap());
    let [written, shipped] = [written, &shipped].map(|text| serde_saphyr::from_str::<Value>(text).unwrap());
    assert_eq!(written["global"]["smtp_auth_username"], "a\"\nroute: x");
    assert_eq!(written["global"]["smtp_require_tls"], false, "port 465 has no STARTTLS");
    assert!(same_file::is_same_file(written["global"]["smtp_auth_password_file"].as_str().unwrap(), secret).unwrap());
    assert_eq!(written["receivers"][1]["email_configs"][0]["to"], "o'neil@crm.test, b@crm.test");
    assert!(written["route"] == shipped["route"] && written["inhibit_rules"] == shipped["inhibit_rules"]);
    assert!(!text.contains("hunter2"));
}

#[test]
fn settings_that_would_lose_alerts_are_refused() {
    let home = Home::new();
    home.write("utf16.txt", b"\xff\xfeh\0");
    home.write("line.txt", "hunter2\r\n");
    for (flags, cause) in [
        ("--mail.to=a@crm.test", "--mail.server"),
        ("--mail.server=smtp.test --mail.to=a@crm.test", "a host and its port"),
        ("--mail.server=smtp.test:25 --mail.to={{a}}@crm.test", "one plain address"),
        ("--mail.server=smtp.test:25 --mail.to=a@crm.test --mail.user=a --mail.password-file=line.txt", "line break"),
        ("--slack.url-file=absent.txt", "Save the secret in a file"),
        ("--teams.url-file=utf16.txt", "byte order mark"),
    ] {
        let refusal = home.expect(2, &Vec::from_iter(["generate", "out"].into_iter().chain(flags.split(' ')))).stderr;
        assert!(refusal.contains(cause) && !home.path("out").exists(), "{flags}: {refusal}");
    }
}

#[test]
fn init_gives_the_sample_the_same_settings_from_either_scheduler() {
    let home = Home::new();
    home.expect(0, &["demo", "--sample", "R&D loads"]);
    let [windows, linux] = ["R&D loads/tasks.xml", "R&D loads/crontab.txt"].map(|tasks| {
        let done = home.expect(0, &["init", "R&D loads/conf/process-conf.xml", "--tasks", tasks]);
        assert!(
            done.stderr.contains("15 of 15") && done.stdout.matches("exec --sync").count() == 15,
            "{}",
            done.stdout
        );
        done.stdout.parse::<toml::Table>().unwrap()
    });
    assert_eq!(windows, linux);
    assert!(linux["defaults"]["dir"].as_str().unwrap().ends_with("status"));
    let cases = &linux["sync"][2];
    assert_eq!((cases["schedule"].as_str(), cases["depends_on"][0].as_str()), (Some("0 2 * * *"), Some("contacts")));
}

#[test]
fn init_watches_the_whole_project_of_sfdmu_for_its_logs() {
    let home = Home::new();
    for (object, id) in [("Account", "001"), ("Contact", "003")] {
        home.write(
            &format!("status/P/target/{object}_insert_target.csv"),
            format!("Id,Name,Errors\n{id}000000000001AAA,a,\n"),
        );
    }
    let config: toml::Table = home.expect(0, &["init", "status"]).stdout.parse().unwrap();
    assert!(config["defaults"]["dir"].as_str().unwrap().ends_with('P'), "{config}");
}
