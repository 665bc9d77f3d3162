//! Turns the bytes of a result file into rows and counts. Each loader's format is one file that implements [`Format`]
//! and one line in the list below; recognising, streaming and counting are shared. Nothing here touches a folder or the
//! clock. The tracker and the commands come in through [`Reader`].

mod advice;
mod claim;
mod count;
pub mod csv;
mod diagnosis_cache;
mod good_row_cache;
mod interface;
mod job_names;
mod layout;
mod loader_names;
mod logged_codes;
mod partitions;
mod reader;
mod reading;
mod row;
mod rows;
mod settings;
mod spreadsheet;
mod stamp;
mod tally;

use crate::base::label::labels;
pub use claim::{Claim, Identity, Partner, Role, Strength, stem};
use csv::Cell;
pub use custom::CsvSettings;
pub use data_factory::{is_guid, may_hold_activities};
pub use datastage::{DataStageSettings, DownloadProbe};
pub use interface::{Ending, Format};
pub use job_names::{is_dated, job_folder};
pub use layout::{Columns, FailureColumns, Head, Layout};
pub use loader_names::neutral_folder;
pub use logged_codes::LoggedCodes;
pub use reader::{Examined, Reader, ReadingSync, is_bulk_2_download};
pub use reading::{Problem, Reading, Shape, Stage};
pub use row::{Action, Failure, Oddity, Operation, Row};
pub use rows::{ResultRow, Rows};
pub use settings::{Pattern, ReadSettings};
pub use sfdmu::sfdmu_project_of_log;
pub use stamp::Stamp;
pub use tally::{Cause, CauseRows, OTHER, Secret, Tally, is_zero, rows_by_code};

/// Declares each format's module and its [`FormatId`]. `cargo fmt` does not look inside macros, so those modules are
/// formatted with `rustfmt src/format/*.rs`.
macro_rules! formats {
    ($($module:ident::$format:ident = $name:literal,)+) => {
        $(mod $module;)+

        labels! {
            /// A format, under the name that the `format` setting and the ledger use.
            pub enum FormatId { $($format = $name,)+ }
        }

        impl FormatId {
            pub fn format(self) -> &'static dyn Format {
                match self { $(FormatId::$format => &$module::$format,)+ }
            }

            /// The counting loop compiled for this format alone, so that its `row` is inlined.
            fn counting_loop(self) -> count::CountRange {
                match self { $(FormatId::$format => |rows, secret, from, to| {
                    count::count_range(&$module::$format, rows, secret, from, to)
                },)+ }
            }
        }
    };
}

formats! {
    data_loader::DataLoader = "data-loader",
    export::Export = "export",
    data_factory::DataFactory = "data-factory",
    datastage::DataStage = "datastage",
    bulk_1::Bulk1 = "bulk-1",
    bulk_2::Bulk2 = "bulk-2",
    sfdmu::Sfdmu = "sfdmu",
    sfdmu_report::SfdmuReport = "sfdmu-report",
    workbench::Workbench = "workbench",
    inspector::Inspector = "inspector",
    custom::Custom = "csv",
}

impl FormatId {
    /// The first format in the list that has some property, or else the first of all.
    pub fn first_where(has_property: impl Fn(&dyn Format) -> bool) -> Self {
        Self::ALL.iter().copied().find(|id| has_property(id.format())).unwrap_or(Self::ALL[0])
    }
}
