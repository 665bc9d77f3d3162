//! The sample's files that an admin would have written: Data Loader's settings, the scripts, and their schedules.
//! Scripts and schedules come for both Windows and Linux. Nothing runs them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use quick_xml::escape::escape;

use super::jobs::{Operation, SampleJob, TASKS, Task};

pub fn write(dir: &Path) -> io::Result<()> {
    let (conf, scripts) = (dir.join("conf"), dir.join("scripts"));
    fs::create_dir(&conf)?;
    fs::create_dir(&scripts)?;
    let (mut beans, mut tasks, mut crontab) = (String::new(), String::new(), String::new());
    for task in TASKS {
        let (mut batch, mut shell) = (String::from("@echo off\r\n"), String::from("#!/bin/sh\n"));
        for job in task.jobs {
            let mapping = conf.join(format!("{}.sdl", job.name));
            fs::write(&mapping, job.mapping.replace(' ', "\n") + "\n")?;
            beans += &bean(job, dir, &mapping);
            batch += &format!("call C:\\dataloader\\bin\\process.bat \"{}\" {}\r\n", conf.display(), job.name);
            shell += &format!("/opt/dataloader/bin/process.sh \"{}\" {}\n", conf.display(), job.name);
        }
        let [batch_file, shell_file] = ["bat", "sh"].map(|ending| scripts.join(task.name).with_extension(ending));
        fs::write(&batch_file, batch)?;
        fs::write(&shell_file, shell)?;
        tasks += &scheduled_task(task, &batch_file);
        crontab += &format!("0 {} * * * \"{}\"\n", task.hour, shell_file.display());
    }
    fs::write(conf.join("process-conf.xml"), format!("<beans>\n{beans}</beans>\n"))?;
    fs::write(dir.join("tasks.xml"), format!("<Tasks>\n{tasks}</Tasks>\n"))?;
    fs::write(dir.join("crontab.txt"), crontab)
}

fn bean(job: &SampleJob, dir: &Path, mapping: &Path) -> String {
    let text = |path: &Path| path.components().collect::<PathBuf>().display().to_string();
    let (operation, data_type, more) = match job.operation {
        Operation::Upsert => ("upsert", "csvRead", Some(("sfdc.externalIdField", "Key__c".into()))),
        Operation::Delete => ("delete", "csvRead", None),
        Operation::Extract => {
            ("extract", "csvWrite", Some(("sfdc.extractionSOQL", format!("SELECT Id, Name FROM {}", job.object))))
        }
    };
    let mut entries = vec![
        ("sfdc.entity", job.object.to_owned()),
        ("process.operation", operation.into()),
        ("process.mappingFile", text(mapping)),
        ("process.statusOutputDirectory", text(&dir.join("status"))),
        ("dataAccess.type", data_type.into()),
        ("dataAccess.name", text(&dir.join(job.data_file()))),
    ];
    entries.extend(more);
    let entry = |(key, value): &(&str, String)| format!("        <entry key=\"{key}\" value=\"{}\"/>\n", escape(value));
    let (name, entries) = (job.name, entries.iter().map(entry).collect::<String>());
    format!(
        r#"  <bean id="{name}" class="com.salesforce.dataloader.process.ProcessRunner" scope="prototype">
    <property name="name" value="{name}"/>
    <property name="configOverrideMap">
      <map>
{entries}      </map>
    </property>
  </bean>
"#
    )
}

/// A task in the form of Task Scheduler's export.
fn scheduled_task(Task { name, hour, .. }: &Task, script: &Path) -> String {
    let command = escape(script.display().to_string());
    format!(
        r#"  <!-- \Salesforce\{name} -->
  <Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
    <RegistrationInfo><URI>\Salesforce\{name}</URI></RegistrationInfo>
    <Triggers>
      <CalendarTrigger>
        <StartBoundary>2025-01-06T{hour:02}:00:00</StartBoundary>
        <ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>
      </CalendarTrigger>
    </Triggers>
    <Actions><Exec><Command>"{command}"</Command></Exec></Actions>
  </Task>
"#
    )
}
