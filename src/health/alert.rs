//! The one table of alerts. The status pages, their JSON, `check` and the runbook pages read it, the table in
//! `docs/alerts.md` is made from it, and `tests/it/alerts.rs` holds it against `alerts/loadwatch.rules.yml`.
//!
//! A new alert takes a row here, its rule, a case in `alerts/tests/` and `docs/runbooks/NAME.md`. One about a sync is a
//! *condition*, and also takes a line in `conditions.rs`.

use crate::base::label::labels;

labels! {
    /// An alert's `severity` label, the worst first.
    pub enum Severity {
        /// Pages someone.
        Critical = "critical",
        /// Sends a mail.
        Warning = "warning",
        /// Goes in the daily digest.
        Info = "info",
        /// Is for machines, such as a dead man's switch.
        None = "none",
    }
}

/// Defines [`Alert`]. A row has its name, its severities, its wording on the pages, the manual's line on when it
/// fires, and a condition's next step where `advice.rs` has none to compose. Its runbook is found by its name, so the build fails without one.
macro_rules! alerts {
    ($($id:ident = $name:literal [$($severity:ident),+] $summary:literal when $when:literal $(then $step:literal)?;)+) => {
        labels! {
            pub enum Alert { $($id = $name,)+ }
        }

        impl Alert {
            /// The severities that its rules give it, the worst first. Most alerts have one.
            pub fn severities(self) -> &'static [Severity] {
                match self { $(Alert::$id => &[$(Severity::$severity),+],)+ }
            }

            /// What is wrong, in a few words.
            pub fn summary(self) -> &'static str {
                match self { $(Alert::$id => $summary,)+ }
            }

            /// When it fires, in Markdown.
            pub fn fires_when(self) -> &'static str {
                match self { $(Alert::$id => $when,)+ }
            }

            pub(super) fn next_step(self) -> &'static str {
                match self { $(Alert::$id => concat!("" $(, $step)?),)+ }
            }

            /// Its name in the `condition` label.
            pub fn condition_name(self) -> &'static str {
                match self { $(Alert::$id => stringify!($id),)+ }
            }

            /// What to do about it, in Markdown.
            pub fn runbook(self) -> &'static str {
                match self { $(Alert::$id => include_str!(concat!("../../docs/runbooks/", $name, ".md")),)+ }
            }
        }
    };
}

alerts! {
    // A sync's runs and rows.
    RunFatal = "LoadwatchRunFatal" [Critical] "A run died before any result"
        when "a run died before any result";
    RunFailed = "LoadwatchRunFailed" [Critical] "All rows failed"
        when "all rows of a run failed";
    RunInterrupted = "LoadwatchRunInterrupted" [Critical] "A run stopped early"
        when "a run stopped early";
    RowsFailing = "LoadwatchRowsFailing" [Critical] "Too many rows are failing"
        when "the failed share is above `max_failed_ratio`";
    SyncStalled = "LoadwatchSyncStalled" [Critical] "Stalled: past its deadline"
        when "2 minutes past the [deadline](deadlines.md)"
        then "Check that the scheduler started the job, and that the job's host is up.";
    RunStuck = "LoadwatchRunStuck" [Warning] "A run is open far longer than usual"
        when "a run is open far longer than usual"
        then "Look for the loader's process, and for its job under Bulk Data Load Jobs in Salesforce Setup.";
    RowsSkipped = "LoadwatchRowsSkipped" [Warning] "Rows were skipped in the last day"
        when "rows failed in the last 24 hours, in a source that logs only failures";
    NoRowsFlowing = "LoadwatchNoRowsFlowing" [Warning] "It runs, but few or no rows arrive"
        when "idle or tiny runs for much longer than usual"
        then "Check whatever makes the job's input, such as its query, export or watermark.";
    UnusualVolume = "LoadwatchUnusualVolume" [Warning] "An unusual number of rows"
        when "a run has far more or fewer rows than is [usual](volume.md), or is outside `min_rows` and `max_rows`"
        then "Check whatever makes the job's input, such as its query, export or watermark.";
    SameRowsAgain = "LoadwatchSameRowsAgain" [Warning] "It sends the same rows again"
        when "three runs in a row sent the same rows, in a sync whose rows nearly always differ"
        then "Check that the step which makes the job's input still runs, and writes where the loader reads.";
    NewRowsFailing = "LoadwatchNewRowsFailing" [Warning] "Some rows are newly failing"
        when "rows began to fail in the last 26 hours, in a sync with a `key`";
    RowsUnresolved = "LoadwatchRowsUnresolved" [Warning, Info] "Some records have been failing for too long"
        when "a [record](worklist.md) has been failing for longer than `max_row_age`. Without that setting it is info, after 7 days";
    RowsRejected = "LoadwatchRowsRejected" [Info] "Some rows failed in the last day"
        when "any other rows failed in the last 26 hours, and are not known to have loaded since";
    RunRecovered = "LoadwatchRunRecovered" [Info] "A run broke down in the last day"
        when "a run broke down in the last 26 hours, and a later one did not"
        then "Check that a later run sent that run's rows. A job with a watermark may have skipped them.";
    NoDeadline = "LoadwatchNoDeadline" [Info] "No deadline: a stall would go unseen"
        when "a sync that you named has no deadline, and is not `manual`"
        then "Set `every` or `schedule` (\"manual\" if it is run by hand).";
    RowMemoryBlind = "LoadwatchRowMemoryBlind" [Info] "Which rows are failing cannot be told"
        when "a sync with a `key` has been unable for an hour to tell which rows are failing"
        then "Open the status page for the reason. Most often `key` names no column of the files.";

    // What keeps the agent from reading or archiving a sync's files.
    SourceDown = "LoadwatchSourceDown" [Critical] "Cannot be watched"
        when "the folder has been unreadable for 5 minutes";
    UnreadableFiles = "LoadwatchUnreadableFiles" [Warning] "Some result files could not be counted"
        when "files newer than the last good run cannot be understood, pair with nothing, or went before they were judged";
    LogUnreadable = "LoadwatchLogUnreadable" [Warning] "The loader's log cannot be read"
        when "the loader's log has been unreadable for an hour"
        then "Check the sync's `log` setting, and that the agent's user may read that file.";
    ArchiveFailing = "LoadwatchArchiveFailing" [Warning] "Archiving fails"
        when "archive passes have failed for an hour"
        then "Read the agent's log. It names the file and the error.";
    SyncPaused = "LoadwatchSyncPaused" [None] "Paused"
        when "a sync is paused. It only mutes that sync's other alerts";

    // The agent itself.
    AgentDown = "LoadwatchAgentDown" [Critical] "The agent is silent"
        when "an agent, or every agent, has been silent for 5 minutes";
    AgentUnhealthy = "LoadwatchAgentUnhealthy" [Critical, Warning] "The agent is not working properly"
        when "its ledger or scans fail; its configuration or web settings are bad, or it does not catch up";
    OutboxStuck = "LoadwatchOutboxStuck" [Warning] "Traces are not being sent"
        when "traces have waited for an hour";
    SpansDropped = "LoadwatchSpansDropped" [Warning] "Spans were dropped"
        when "spans were given up in the last 26 hours";
    Watchdog = "LoadwatchWatchdog" [None] "The rules are being evaluated"
        when "always, for a dead man's switch";
    AllIsWell = "LoadwatchAllIsWell" [None] "All is well"
        when "nothing critical or warning fires, for an optional daily message";
}

impl Alert {
    /// Whether an incident upstream can explain it. That is so for all that a sync's runs raise, bar the digest
    /// and rows that began to fail long before.
    pub fn follows_upstream(self) -> bool {
        let is_about_watching =
            matches!(self, Alert::SourceDown | Alert::UnreadableFiles | Alert::LogUnreadable | Alert::ArchiveFailing);
        !is_about_watching && self != Alert::RowsUnresolved && self.severities()[0] <= Severity::Warning
    }

    pub fn is_about_failed_rows(self) -> bool {
        matches!(
            self,
            Alert::RunFailed | Alert::RowsFailing | Alert::RowsSkipped | Alert::NewRowsFailing | Alert::RowsRejected
        )
    }
}
