use std::fs;

use toml::{Table, Value};

use super::*;

/// A loader's folder, with `conf` and `status` in it.
struct Loader(tempfile::TempDir);

impl Loader {
    fn new() -> Loader {
        let loader = Loader(tempfile::tempdir().unwrap());
        for folder in ["conf", "status"] {
            fs::create_dir(loader.0.path().join(folder)).unwrap();
        }
        loader
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Loader {
        fs::write(self.0.path().join("conf").join(name), contents).unwrap();
        self
    }

    fn with_beans(self, beans: &[String]) -> Loader {
        let doctype = r#"<!DOCTYPE beans PUBLIC "-//SPRING//DTD BEAN//EN" "http://dtd.invalid/spring-beans.dtd">"#;
        self.with("process-conf.xml", format!("{doctype}\n<beans>\n{}\n</beans>", beans.join("\n")))
    }

    fn init(&self) -> Result<String, String> {
        from_process_conf(&self.0.path().join("conf/process-conf.xml"))
            .map(|drafts| render(&drafts))
            .map_err(|error| format!("{error:#}"))
    }

    /// The named settings of each sync, with `-` for an absent one and `STATUS` for the status folder.
    fn syncs(&self, keys: &[&str]) -> Vec<String> {
        let status = self.0.path().join("status").display().to_string();
        let show = |value: &Value| value.as_str().map_or(value.to_string(), |text| text.replace(&status, "STATUS"));
        let row = |sync: &Table| keys.iter().map(|key| sync.get(*key).map_or("-".into(), show)).collect::<Vec<_>>();
        syncs_in(&self.init().unwrap()).iter().map(|sync| row(sync).join(" ")).collect()
    }
}

/// Each with the defaults.
fn syncs_in(text: &str) -> Vec<Table> {
    let file: Table = text.parse().unwrap();
    let defaults = file.get("defaults").and_then(Value::as_table).cloned().unwrap_or_default();
    let syncs: Vec<Table> = file["sync"].clone().try_into().unwrap();
    syncs.into_iter().map(|sync| defaults.clone().into_iter().chain(sync).collect()).collect()
}

fn bean(name: &str, entries: &[(&str, &str)]) -> String {
    let entries: String =
        entries.iter().map(|(key, value)| format!(r#"<entry key="{key}" value="{value}"/>"#)).collect();
    format!(
        r#"<bean id="{name}Bean" class="com.salesforce.dataloader.process.ProcessRunner">
           <property name="name" value="{name}"/>
           <property name="configOverrideMap"><map>{entries}</map></property></bean>"#
    )
}

fn fixed(name: &str, success: &str, error: &str) -> String {
    bean(name, &[("process.outputSuccess", success), ("process.outputError", error), ("sfdc.entity", name)])
}

#[test]
fn fixed_names_become_escaped_globs_under_the_folder_that_holds_both() {
    let loader = Loader::new().with_beans(&[
        fixed("account", r"C:\dl\ok\a[1].csv", r"c:/DL/bad/a.csv"),
        fixed("Fair__c", r"\\nas\logs\ok.csv", r"\\nas\logs\bad.csv"),
        fixed("near", r"..\status\R&amp;D ok.csv", r"..\status\bad.csv"),
        fixed("apart", r"C:\ok\ok.csv", r"D:\bad\bad.csv"),
    ]);
    assert_eq!(
        loader.syncs(&["object", "dir", "success", "error"]),
        [
            r"Account C:\dl ok/a[[]1[]].csv bad/a.csv",
            r"Fair__c \\nas\logs\ ok.csv bad.csv",
            "near STATUS R&D ok.csv bad.csv",
            r"apart C:\ok ok.csv bad.csv",
        ]
    );
    assert!(loader.init().unwrap().contains("shares no folder"));
}

#[test]
fn stamped_jobs_in_one_folder_are_told_apart_by_their_mappings() {
    let job = |name, operation, mapping| {
        bean(
            name,
            &[("process.operation", operation), ("process.mappingFile", mapping), ("sfdc.externalIdField", "ext__c")],
        )
    };
    let loader = Loader::new()
        .with("a.sdl", "EXT\\ ID=Ext__c\nMAIL=Email\nUNUSED=\n\"Web\"=LeadSource\n")
        .with("b.sdl", "SFID=Id\nSTREET,CITY=Description\n")
        .with_beans(&[
            job("a", "upsert", r"X:\elsewhere\a.sdl"),
            job("b", "update", "b.sdl"),
            job("c", "upsert", "none.sdl"),
        ]);
    assert_eq!(
        loader.syncs(&["name", "dir", "columns", "key"]),
        [r#"a STATUS ["EXT ID", "MAIL"] EXT ID"#, r#"b STATUS ["CITY", "SFID", "STREET"] SFID"#, "c STATUS - -"]
    );
}

#[test]
fn jobs_that_cannot_be_told_apart_share_a_sync_that_names_no_one_s_object() {
    let stamped = |name| bean(name, &[("sfdc.entity", name)]);
    let same_files = [fixed("Lead", r"C:\s\ok.csv", r"C:\s\bad.csv"), fixed("Case", r"C:\S\OK.csv", r"C:\S\BAD.csv")];
    let loader = Loader::new().with_beans(&[[stamped("Account"), stamped("Contact")], same_files].concat());
    assert_eq!(loader.syncs(&["name", "object", "success"]), ["status - -", "Lead - ok.csv"]);
    assert!(loader.init().unwrap().contains("same two files"));
}

#[test]
fn an_extract_with_no_result_files_claims_no_other_job_s_runs() {
    let loader = Loader::new().with_beans(&[bean("out", &[("process.operation", "extract")]), bean("in", &[])]);
    assert_eq!(loader.syncs(&["name", "success"]), ["out out_success.csv", "in -"]);
}

#[test]
fn a_load_names_its_input_and_an_extract_its_data_file() {
    let job = |name: &str, operation: &str, more: &[(&str, &str)]| {
        let folder = format!("/{name}");
        bean(name, &[&[("process.operation", operation), ("process.statusOutputDirectory", &folder)], more].concat())
    };
    let loader = Loader::new().with_beans(&[
        job("out", "extract", &[("dataAccess.name", "/data/out[1].csv"), ("dataAccess.type", "csvWrite")]),
        job("in", "upsert", &[("dataAccess.name", "/data/in.csv"), ("dataAccess.type", "csvRead")]),
        job("query", "upsert", &[("dataAccess.name", "/query"), ("dataAccess.type", "databaseRead")]),
        job("guess", "upsert", &[("dataAccess.name", "in.csv")]),
        job("rest", "upsert", &[("dataAccess.name", "/data/in.csv"), ("process.loadRowToStartAt", "500")]),
    ]);
    assert_eq!(
        loader.syncs(&["dir", "input", "output"]),
        ["/data - out[[]1[]].csv", "/in /data/in.csv -", "/query - -", "/guess - -", "/rest - -"]
    );
}

#[test]
fn defaults_come_from_config_properties_and_secrets_from_nowhere() {
    let loader = Loader::new()
        .with(
            "config.properties",
            "sfdc.password=hunter2\nsfdc.entity=Lead\nprocess.statusOutputDirectory=D\\:\\\\logs\n",
        )
        .with_beans(&[
            bean("a", &[("sfdc.password", "hunter2&x"), ("process.mappingFile", "config.properties")]),
            bean("b", &[("sfdc.entity", "Case"), ("process.statusOutputDirectory", "")]),
        ]);
    assert_eq!(loader.syncs(&["object", "dir"]), [r"Lead D:\logs", "Case STATUS"]);
    assert!(!loader.init().unwrap().contains("hunter2"));
}

#[test]
fn spring_s_other_spellings_and_inheritance_are_read() {
    let loader = Loader::new().with_beans(&[r#"
        <bean id="base" abstract="true" class="x.ProcessRunner"><property name="configOverrideMap">
          <props><prop key="sfdc.entity">Lead</prop><prop key="sfdc.password">hunter2</prop></props></property></bean>
        <bean id="database" class="x.DataSource"/>
        <!-- <bean id="retired" class="x.ProcessRunner"/> -->
        <bean id="child" parent="base"><property name="name"><value>R&amp;D</value></property>
          <property name="configOverrideMap"><map merge="true">
            <entry key="process.statusOutputDirectory"><value><![CDATA[E:\out]]></value></entry></map></property></bean>"#
        .into()]);
    assert_eq!(loader.syncs(&["name", "process", "object", "dir"]), [r"R_D R&D Lead E:\out"]);
}

#[test]
fn a_file_in_another_charset_gives_the_same_result() {
    let xml = format!("<beans>{}</beans>", bean("Aufträge für Köln", &[]));
    let utf16: Vec<_> = format!("\u{feff}{xml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [utf16, encoding_rs::WINDOWS_1252.encode(&xml).0.into_owned()] {
        assert_eq!(Loader::new().with("process-conf.xml", bytes).syncs(&["name"]), ["Aufträge für Köln"]);
    }
}

#[test]
fn a_bad_file_gets_its_line_and_cause_and_is_never_quoted() {
    for (xml, expected) in [
        ("<beans>\n<bean>\n</hunter2>", "line 3 is not well-formed XML: the tags do not pair up"),
        ("<beans>\n<bean id=hunter2/></beans>", "line 2 is not well-formed XML: an attribute"),
        ("<beans><bean id=\"&hunter2;\"/></beans>", "an & must be written &amp;"),
        ("<beans><bean class=\"ProcessRunner\"/>", "the file ends before"),
        ("sfdc.password=hunter2", "defines no Data Loader job"),
    ] {
        let error = Loader::new().with("process-conf.xml", xml).init().unwrap_err();
        assert!(
            error.contains(expected) && error.contains("process-conf.xml") && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn a_colon_in_a_file_s_path_gives_patterns_that_load() {
    let loader = Loader::new().with_beans(&[
        fixed("late", "/out/ok 22:30.csv", "/out/${env:DAY}/bad.csv"),
        fixed("short", "/out/a:ok.csv", "/out/a:bad.csv"),
    ]);
    let config = loader.init().unwrap();
    let loader = loader.with("loadwatch.toml", config);
    let config = crate::config::Config::load(&loader.0.path().join("conf/loadwatch.toml")).unwrap();
    let reader = config.sources()[0].reader(Default::default());
    let sync = |path| reader.likeliest(path).unwrap().sync.unwrap();
    assert_eq!(["ok 22:30.csv", "${env:DAY}/bad.csv", "a:bad.csv"].map(sync), ["late", "late", "short"]);
}

#[test]
fn any_text_renders_as_itself_under_a_valid_and_unique_name() {
    let mut rng = fastrand::Rng::with_seed(3);
    let pieces = ["a", "A", " ", ".", "\"", "'", "'''", "\\", "\n", "\r", "\0", "\x7f", "#", "é", "\n[archive]\n"];
    let mut text = || (0..rng.usize(..5)).map(|_| rng.choice(pieces).unwrap()).collect::<String>();
    let draft = |_| SyncDraft {
        name: text(),
        dir: text(),
        comments: vec![text()],
        columns: vec![text()],
        ..SyncDraft::default()
    };
    let drafts: Vec<_> = (0..300).map(draft).collect();
    let rendered = render(&drafts);
    assert_eq!(rendered.parse::<Table>().unwrap().len(), 1);
    let mut names = std::collections::HashSet::new();
    for (sync, draft) in syncs_in(&rendered).iter().zip(&drafts) {
        let name = sync["name"].as_str().unwrap();
        assert!(!name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || " _-.".contains(c)), "{name}");
        names.insert(name.to_lowercase());
        assert_eq!((sync["dir"].as_str(), sync["columns"][0].as_str()), (Some(&*draft.dir), Some(&*draft.columns[0])));
    }
    assert_eq!(names.len(), drafts.len());
}
