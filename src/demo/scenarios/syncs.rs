//! The demo's syncs: healthy ones, sick ones, and one for each other loader.

use std::time::Duration;

use super::{LiveSchedule, Scenario, Tool, plans};
use crate::base::time::{DAY, HOUR, Zone};
use crate::demo::writer::{Action, Api};

const PRODUCTION: &str = r#"group = "production""#;
const MARKETING: &str = r#"group = "marketing""#;
const KEY: &str = r#"key = "EXT_ID""#;
const HOURLY: &str = r#"every = "1h""#;

const fn live(every_seconds: u64, lasting_seconds: u64) -> Option<LiveSchedule> {
    Some(LiveSchedule { every: Duration::from_secs(every_seconds), lasting: Duration::from_secs(lasting_seconds) })
}

/// What a scenario is like unless it says otherwise.
const DEFAULT: Scenario = Scenario {
    name: "",
    about: "",
    settings: &[],
    folder: "",
    tool: Tool::DataLoader,
    job: |job| job,
    every: HOUR,
    offset: Duration::ZERO,
    lasting: Duration::from_secs(40),
    live: None,
    plan: plans::steady,
};

pub(in crate::demo) static ALL: &[Scenario] = &[
    Scenario {
        name: "contacts",
        about: "Frequent and healthy. Some runs at night have nothing to send.",
        settings: &[PRODUCTION, KEY, r#"every = "30m""#],
        folder: "contacts",
        job: |job| job.bom().action(Action::Updated),
        every: Duration::from_mins(30),
        lasting: Duration::from_secs(12),
        live: live(6, 2),
        plan: plans::contacts,
        ..DEFAULT
    },
    Scenario {
        name: "leads",
        about: "Sick: for the last few hours, many rows have failed, for several reasons.",
        settings: &[MARKETING, KEY, HOURLY],
        folder: "leads",
        job: |job| job.prefix("00Q").api(Api::Bulk1).columns(&["EXT_ID", "LASTNAME", "EMAIL", "REGION", "NOTES"]),
        offset: Duration::from_mins(20),
        live: live(20, 4),
        plan: plans::leads,
        ..DEFAULT
    },
    Scenario {
        name: "opportunities",
        about: "Sick: its password has expired. The loader leaves two empty files, and the reason in its log.",
        settings: &[PRODUCTION, HOURLY, r#"settle = "15s""#, r#"log = "results/sdl.log""#],
        folder: "opportunities",
        job: |job| job.prefix("006").action(Action::Updated).columns(&["EXT_ID", "NAME", "AMOUNT", "STAGE"]),
        offset: Duration::from_mins(10),
        live: live(120, 0),
        plan: plans::locked_out,
        ..DEFAULT
    },
    Scenario {
        name: "invoices",
        about: "Sick: its scheduler stopped hours ago. Its files look perfect.",
        settings: &[PRODUCTION, HOURLY, r#"object = "Invoice__c""#],
        folder: "invoices",
        job: |job| job.prefix("a0B").crlf().columns(&["EXT_ID", "AMOUNT", "CURRENCY"]),
        offset: Duration::from_mins(45),
        plan: plans::stalled,
        ..DEFAULT
    },
    Scenario {
        name: "accounts",
        about: "Nightly, on a cron schedule.",
        settings: &[PRODUCTION, r#"schedule = "0 2 * * *""#, r#"timezone = "UTC""#, r#"grace = "1h""#],
        folder: "accounts",
        job: |job| job.prefix("001").action(Action::Updated).zone(Zone::Named(chrono_tz::UTC)).crlf(),
        every: DAY,
        offset: Duration::from_hours(2),
        lasting: Duration::from_mins(12),
        plan: plans::large,
        ..DEFAULT
    },
    Scenario {
        name: "orders",
        about: "A slow Bulk API run, which holds empty files open for a long time and is healthy.",
        settings: &[PRODUCTION, r#"every = "12h""#, r#"grace = "1h""#],
        folder: "orders",
        job: |job| job.prefix("801").api(Api::Bulk2).bom().columns(&["EXT_ID", "AMOUNT", "NOTES"]),
        every: Duration::from_hours(12),
        offset: Duration::from_hours(5),
        lasting: Duration::from_mins(40),
        live: live(120, 60),
        plan: plans::large,
        ..DEFAULT
    },
    Scenario {
        name: "cases",
        about: "Fixed file names: each run overwrites the last, so it has no history.",
        settings: &[PRODUCTION, HOURLY],
        folder: "cases",
        job: |job| job.prefix("500").fixed("case").columns(&["EXT_ID", "EMAIL", "DESCRIPTION"]),
        live: live(25, 2),
        plan: plans::overwritten,
        ..DEFAULT
    },
    Scenario {
        name: "products",
        about: "Shares a folder with prices, and is told from it by its columns. Its schedule is learned.",
        settings: &[PRODUCTION, r#"columns = ["PRODUCT_KEY", "NAME", "FAMILY"]"#],
        folder: "shared",
        job: |job| job.prefix("01t").columns(&["PRODUCT_KEY", "NAME", "FAMILY"]),
        every: Duration::from_hours(3),
        offset: Duration::from_mins(5),
        ..DEFAULT
    },
    Scenario {
        name: "prices",
        about: "The other job in that folder. One of its runs was killed some days ago.",
        settings: &[PRODUCTION, r#"columns = ["PRICE_KEY", "UNITPRICE"]"#, r#"every = "3h""#],
        folder: "shared",
        job: |job| job.prefix("01u").action(Action::Updated).columns(&["PRICE_KEY", "UNITPRICE"]),
        every: Duration::from_hours(3),
        offset: Duration::from_mins(35),
        live: live(45, 3),
        plan: plans::once_killed,
        ..DEFAULT
    },
    Scenario {
        name: "subscriptions",
        about: "Azure Data Factory: a session log for the skipped rows, and the diagnostic log for the counts.",
        settings: &[MARKETING, r#"object = "Subscription__c""#, r#"every = "4h""#],
        folder: "data-factory",
        tool: Tool::DataFactory("subscriptions"),
        every: Duration::from_hours(4),
        offset: Duration::from_mins(15),
        live: live(40, 9),
        plan: plans::a_few_rejected,
        ..DEFAULT
    },
    Scenario {
        name: "attachments",
        about: "A DataStage extract. A row is good if its download is there.",
        settings: &[PRODUCTION, HOURLY],
        folder: "datastage",
        tool: Tool::DataStage("attachments.txt"),
        offset: Duration::from_mins(50),
        plan: plans::overwritten,
        ..DEFAULT
    },
    Scenario {
        name: "assets",
        about: "Bulk API 2.0 results, as `sf data bulk results` saves them.",
        settings: &[PRODUCTION, r#"every = "6h""#],
        folder: "sf",
        tool: Tool::BulkCli,
        job: |job| job.prefix("02i").columns(&["External_Id__c", "Name", "Price"]),
        every: Duration::from_hours(6),
        offset: Duration::from_mins(25),
        live: live(75, 0),
        ..DEFAULT
    },
    Scenario {
        name: "campaigns",
        about: "SFDMU, which a person runs when it is needed, so it has no deadline.",
        settings: &[MARKETING, r#"schedule = "manual""#],
        folder: "sfdmu",
        tool: Tool::Sfdmu("Campaign"),
        job: |job| job.prefix("701").columns(&["Name", "Description"]),
        every: Duration::from_hours(53),
        ..DEFAULT
    },
];
