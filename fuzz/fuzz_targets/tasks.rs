//! An export of Task Scheduler or a crontab, and three scripts that it may start, parted by NUL bytes. Whatever `init`
//! makes of them is a configuration that loads.

#![no_main]

use loadwatch::config::Config;
use loadwatch::init;
use loadwatch_fuzz::{NOW, file, folder, seed, zone};

const XML: &str = r#"<Tasks><!-- \Load --><?xml version="1.0"?><Task><Triggers><CalendarTrigger>
<StartBoundary>2025-01-06T06:00:00+01:00</StartBoundary><RandomDelay>PT5M</RandomDelay>
<Repetition><Interval>PT15M</Interval><Duration>P0DT12H</Duration></Repetition>
<ScheduleByWeek><WeeksInterval>1</WeeksInterval><DaysOfWeek><Monday/></DaysOfWeek></ScheduleByWeek></CalendarTrigger>
<CalendarTrigger><StartBoundary>2025-01-06T06:00:00</StartBoundary><ScheduleByMonthDayOfWeek><Weeks><Week>Last</Week></Weeks>
<DaysOfWeek><Friday/></DaysOfWeek><Months><May/></Months></ScheduleByMonthDayOfWeek></CalendarTrigger></Triggers>
<Actions><Exec><Command>cmd</Command><Arguments>/c "1.bat a &amp; 2.ps1 -Job b"</Arguments></Exec></Actions></Task></Tasks>"#;
const CRONTAB: &str = "A=conf\n*/5 6-20 * * 1-5 ./3.sh a >log 2>&1\n@daily sh -c 'process.sh $A b; process.sh $A a'\n";
const BATCH: &str = "set P=%~dp0process.bat\nfor %%j in (%1 c) do call \"%P%\" conf %%j\nif x==y (\ncall :x b\n)\n";
const POWERSHELL: &str = "<# a #>\n$all = @('a', $Job)\nforeach ($j in $all) {\n& process.bat conf $j\n}\n";
const SHELL: &str =
    "load() {\nprocess.sh conf \"${1}\" &\n}\nif [ -f x ]; then\nload $1\nfi\nloadwatch exec --sync=c -- x\n";

fn start() {
    seed("tasks", [XML, CRONTAB].map(|tasks| [tasks, BATCH, POWERSHELL, SHELL].join("\0")));
    let bean = |id: &str| {
        let folder = format!("<entry key='process.statusOutputDirectory' value='{id}'/>");
        format!("<bean id='{id}' class='ProcessRunner'>{folder}</bean>")
    };
    file("process-conf.xml", format!("<beans>{}</beans>", ["a", "b", "c"].map(bean).concat()));
}

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    let mut parts = input.splitn(4, |byte| *byte == 0);
    let [tasks, ..] = ["tasks", "1.bat", "2.ps1", "3.sh"].map(|name| file(name, parts.next().unwrap_or(&[])));
    let back = std::env::current_dir().unwrap();
    std::env::set_current_dir(folder()).unwrap();
    let tasks = init::tasks::read(&tasks, NOW, zone());
    std::env::set_current_dir(back).unwrap();
    let Ok(tasks) = tasks else { return };
    let mut drafts = init::from_process_conf(&folder().join("process-conf.xml")).unwrap();
    init::tasks::add_to(&mut drafts, &tasks);
    let draft = init::render(&drafts);
    if let Err(error) = Config::load(&file("loadwatch.toml", &draft)) {
        panic!("{error:#}\n{draft}");
    }
});
