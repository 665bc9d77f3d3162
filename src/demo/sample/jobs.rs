//! The sample's scheduled tasks, and the jobs that each runs.

use crate::demo::writer::Failure;

/// A script that runs its jobs in order, each day on the hour.
pub struct Task {
    pub name: &'static str,
    pub hour: u8,
    pub jobs: &'static [SampleJob],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Upsert,
    Delete,
    Extract,
}

pub struct SampleJob {
    pub name: &'static str,
    pub operation: Operation,
    pub object: &'static str,
    /// The first three characters of the object's IDs.
    pub prefix: &'static str,
    /// The lines of its mapping file, with spaces between them: `COLUMN=Field`.
    pub mapping: &'static str,
    /// The rows of its latest run. Earlier runs had a few more.
    pub rows: u64,
    /// How many rows of its latest run failed, and why.
    pub last_failure: Option<(u64, Failure<'static>)>,
}

impl SampleJob {
    pub fn columns(&self) -> impl Iterator<Item = &'static str> {
        self.mapping.split(' ').filter_map(|line| line.split('=').next())
    }

    /// The file that it loads or exports, under the sample's folder.
    pub fn data_file(&self) -> String {
        format!("{}/{}.csv", if self.operation == Operation::Extract { "out" } else { "in" }, self.name)
    }
}

const fn job(
    name: &'static str,
    object: &'static str,
    prefix: &'static str,
    rows: u64,
    mapping: &'static str,
) -> SampleJob {
    SampleJob { name, operation: Operation::Upsert, object, prefix, mapping, rows, last_failure: None }
}

const NO_CONTACT: Failure =
    Failure::new("INVALID_FIELD", "Foreign key external ID: K-{n} not found for field Key__c in entity Contact", "");

#[rustfmt::skip]
pub const TASKS: &[Task] = &[
    Task { name: "customers", hour: 2, jobs: &[
        job("accounts", "Account", "001", 120, "ACCOUNT_KEY=Key__c NAME=Name CITY=BillingCity"),
        SampleJob {
            last_failure: Some((40, Failure::BAD_EMAIL)),
            ..job("contacts", "Contact", "003", 200, "CONTACT_KEY=Key__c LASTNAME=LastName EMAIL=Email")
        },
        SampleJob {
            last_failure: Some((12, NO_CONTACT)),
            ..job("cases", "Case", "500", 80, "CASE_KEY=Key__c SUBJECT=Subject CONTACT=Contact\\:Key__c")
        },
    ]},
    Task { name: "catalogue", hour: 3, jobs: &[
        job("products", "Product2", "01t", 60, "PRODUCT_KEY=Key__c NAME=Name FAMILY=Family"),
        job("prices", "PricebookEntry", "01u", 150, "PRICE_KEY=Key__c PRICE=UnitPrice"),
        job("assets", "Asset", "02i", 70, "ASSET_KEY=Key__c NAME=Name SERIAL=SerialNumber"),
    ]},
    Task { name: "sales", hour: 4, jobs: &[
        job("opportunities", "Opportunity", "006", 90, "DEAL_KEY=Key__c STAGE=StageName AMOUNT=Amount"),
        job("contracts", "Contract", "800", 50, "CONTRACT_KEY=Key__c TERM=ContractTerm"),
        job("orders", "Order", "801", 110, "ORDER_KEY=Key__c PO=PoNumber NOTE=Description"),
    ]},
    Task { name: "marketing", hour: 5, jobs: &[
        job("campaigns", "Campaign", "701", 50, "CAMPAIGN_KEY=Key__c NAME=Name TYPE=Type"),
        job("leads", "Lead", "00Q", 180, "LEAD_KEY=Key__c LASTNAME=LastName COMPANY=Company"),
    ]},
    Task { name: "calls", hour: 6, jobs: &[
        job("calls", "Task", "00T", 130, "CALL_KEY=Key__c SUBJECT=Subject RESULT=CallDisposition"),
    ]},
    Task { name: "visits", hour: 7, jobs: &[
        job("visits", "Event", "00U", 60, "VISIT_KEY=Key__c SUBJECT=Subject PLACE=Location"),
    ]},
    Task { name: "clean-up", hour: 22, jobs: &[
        SampleJob { operation: Operation::Delete, ..job("old-leads", "Lead", "00Q", 50, "Id=Id") },
    ]},
    Task { name: "backup", hour: 23, jobs: &[
        SampleJob { operation: Operation::Extract, ..job("accounts-export", "Account", "001", 500, "Id=Id Name=Name") },
    ]},
];
