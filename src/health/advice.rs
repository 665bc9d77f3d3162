//! What a notification or a page says about a condition beyond its name: the cause, and the next step. It holds codes,
//! field names and times, and never a cell or a message.
//!
//! These texts become labels, so they leave out counts, which change from run to run. Each command in backticks runs as
//! it stands.

use std::cmp::Reverse;

use super::{Alert, EffectiveSchedule, Health, Policy, Side};
use crate::base::time::{Time, Zone};
use crate::base::words::{count, number};
use crate::cause::{MessageRules, Reason, UNKNOWN};
use crate::run::Run;
use crate::schedule::NoRhythm;

/// How many fields a cause names.
const MAX_FIELDS: usize = 5;

/// The arguments with which a command finds a sync, already quoted for the shell. Each part begins with a space.
#[derive(Clone, Debug, Default)]
pub struct CommandArguments {
    /// The agent's configuration and state, and the sync's folder if that was given on the command line.
    pub config: String,
    /// `--sync NAME`.
    pub sync: String,
    /// `--source FILE`, if the sync has an `input`.
    pub source: Option<String>,
    pub has_key: bool,
}

/// A time as notifications give it, such as `Mon 2027-01-04 03:10 CET`.
pub fn show_time(time: Time, zone: Zone) -> String {
    match zone {
        Zone::Named(zone) => time.utc().with_timezone(&zone).format("%a %Y-%m-%d %H:%M %Z").to_string(),
        Zone::Local => time.utc().with_timezone(&chrono::Local).format("%a %Y-%m-%d %H:%M UTC%:z").to_string(),
    }
}

/// Such as `50,000 rows, against the usual 90`.
pub fn rows_against_usual(rows: u64, usual: Option<u64>) -> String {
    count(rows, "row") + &usual.map(|usual| format!(", against the usual {}", number(usual))).unwrap_or_default()
}

impl Alert {
    /// Its [summary](Alert::summary), given why the run broke down. A run that the guard refused did not die.
    pub fn summary_for(self, reason: Option<Reason>) -> &'static str {
        match (self, reason) {
            (Alert::RunFatal, Some(Reason::Upstream)) => "Held back by the guard: a job before it is not well",
            (Alert::RunFatal, Some(Reason::MissingInput)) => "Held back by the guard: its input is missing",
            (Alert::RunFatal, Some(Reason::TooManyRows)) => "Held back by the guard: too many rows",
            (Alert::RunFatal, Some(Reason::TooFewRows)) => "Held back by the guard: too few rows",
            (Alert::RunFatal, Some(Reason::StaleInput)) => "Held back by the guard: its input is stale",
            _ => self.summary(),
        }
    }
}

impl Health {
    /// What is wrong, in a few words.
    pub fn summary(&self, alert: Alert) -> &'static str {
        alert.summary_for(self.faults.last_breakdown.map(|(_, reason)| reason))
    }

    /// Why the condition holds, where the runs tell.
    pub fn cause(&self, alert: Alert, policy: &Policy, messages: &MessageRules) -> Option<String> {
        Some(match alert {
            Alert::RunFatal | Alert::RunInterrupted | Alert::RunRecovered => {
                reason_words(self.faults.last_breakdown?.1).0.into()
            }
            _ if alert.is_about_failed_rows() => {
                let (code, fields) = (self.top_code()?, &self.rejected_fields);
                let fields = if fields.is_empty() { String::new() } else { format!(" ({})", fields.join(", ")) };
                format!("{code}{fields}: {}", messages.explain(code).meaning)
            }
            Alert::SyncStalled => match self.last_success {
                Some(time) => format!("The last good run ended {}.", show_time(time, policy.zone)),
                None => "It has never had a good run.".into(),
            },
            Alert::UnusualVolume => match self.volume.unusual.as_ref().map(|runs| (runs.side, runs.bound))? {
                (Side::Above, Some(most)) => format!("More rows than `max_rows`, which is {}.", number(most)),
                (Side::Below, Some(least)) => format!("Fewer rows than `min_rows`, which is {}.", number(least)),
                (Side::Above, None) => "Far more rows than is usual for that weekday and time.".into(),
                (Side::Below, None) => "Far fewer rows than is usual for that weekday and time.".into(),
            },
            Alert::NoDeadline => match self.schedule(policy) {
                EffectiveSchedule::Unlearned(NoRhythm::TooLittleHistory) => "It has too little history to learn from.",
                EffectiveSchedule::Unlearned(NoRhythm::Irregular) => "Its runs are too irregular.",
                EffectiveSchedule::FailuresOnly => "Its log shows only failures.",
                _ => "Its schedule has no more due times.",
            }
            .into(),
            _ => return None,
        })
    }

    /// What to do about the condition.
    pub fn next_step(&self, alert: Alert, arguments: &CommandArguments, messages: &MessageRules) -> String {
        let CommandArguments { config, sync, source, has_key } = arguments;
        let mend_loader = reason_words(self.faults.last_breakdown.map_or(Reason::Unknown, |(_, reason)| reason)).1;
        let mend_rows = self.top_code().map_or("Mend the cause.", |code| messages.explain(code).remedy);
        match alert {
            Alert::RunFatal => format!("{mend_loader} Then run the job again."),
            Alert::RunInterrupted => match source {
                Some(source) if *has_key => format!(
                    "{mend_loader} Before you send any row again, find the unsent ones with \
                     `loadwatch reconcile{config}{sync}{source} --last`."
                ),
                _ => format!("{mend_loader} Some rows have loaded: the runbook says how to find the unsent ones."),
            },
            Alert::RowsUnresolved => {
                format!("List the records, with their remedies, with `loadwatch errors{config}{sync} --outstanding`.")
            }
            Alert::NewRowsFailing => format!("See the rows with `loadwatch errors{config}{sync} --new`. {mend_rows}"),
            _ if alert.is_about_failed_rows() => {
                let resend = if *has_key {
                    format!("`loadwatch retry{config}{sync} --output.file again.csv` writes those that still fail")
                } else {
                    "The runbook says how to send them again".into()
                };
                format!("See the rows with `loadwatch errors{config}{sync}`. {mend_rows} {resend}.")
            }
            Alert::SourceDown => format!("Run `loadwatch check{config}` as the agent's user. It names the error."),
            Alert::UnreadableFiles => {
                format!("Open the status page, or run `loadwatch scan{config}`, for the reasons.")
            }
            _ => alert.next_step().into(),
        }
    }

    /// Looks up the fields for [`Health::cause`], which a run's summary lacks. `load` reads a whole run by its number.
    pub fn name_rejected_fields<E>(&mut self, load: impl FnOnce(i64) -> Result<Option<Run>, E>) -> Result<(), E> {
        let run = self.faults.last_rejection.as_ref().map(|run| load(run.id)).transpose()?.flatten();
        let mut causes = run.map(|run| run.tally().causes).unwrap_or_default();
        causes.retain(|one| Some(&*one.cause.code) == self.top_code());
        causes.sort_by_key(|one| Reverse(one.rows));
        self.rejected_fields.clear();
        for field in causes.iter().flat_map(|one| one.cause.fields.iter()).map(ToString::to_string) {
            if self.rejected_fields.len() < MAX_FIELDS && !self.rejected_fields.contains(&field) {
                self.rejected_fields.push(field);
            }
        }
        Ok(())
    }

    fn top_code(&self) -> Option<&str> {
        Some(self.faults.last_rejection.as_ref()?.top_code.as_deref().unwrap_or(UNKNOWN))
    }
}

/// Why a run broke down, and the next step. The rule of `LoadwatchRunFatal` knows a refusal by the words `The guard`.
pub fn reason_words(reason: Reason) -> (&'static str, &'static str) {
    match reason {
        Reason::Login => ("Salesforce refused the login.", "Check the user's password, token and login history."),
        Reason::Mapping => {
            ("The field mapping does not fit the input or the object.", "Look for a renamed, removed or hidden field.")
        }
        Reason::Input => ("The input is missing or cannot be read.", "Check the input file or the source database."),
        Reason::Limit => ("The org has reached a Salesforce limit.", "Check the org's API usage and storage."),
        Reason::Host => ("The loader ran out of disk or memory.", "Free some disk, or give Java a larger heap."),
        Reason::Network => ("The connection to Salesforce failed.", "Check the network and the proxy."),
        Reason::Setup => ("The job's definition is wrong, or the loader could not start.", "Check the job's settings."),
        Reason::Cancelled => ("The run was cancelled.", "Find out who or what stopped it, and run it again."),
        Reason::Upstream => (
            "The guard did not start the loader: a job that it depends on had failed, was overdue or had not ended.",
            "Let that job have a good run first.",
        ),
        Reason::MissingInput => {
            ("The guard did not start the loader: its input was missing.", "Check the step that makes the input.")
        }
        Reason::TooManyRows => (
            "The guard did not start the loader: its input had more rows than `max_rows`.",
            "Find out why the input has grown before you load it. If it is right, leave out `--guard` once.",
        ),
        Reason::TooFewRows => (
            "The guard did not start the loader: its input had fewer rows than `min_rows`.",
            "Mend the step that makes the input, or leave out `--guard` once if the input is right.",
        ),
        Reason::StaleInput => (
            "The guard did not start the loader: its input had the same rows yet again.",
            "Mend the step that makes the input, or leave out `--guard` once if the input is right.",
        ),
        Reason::Unknown => (
            "The result files do not say why.",
            "Read the end of the loader's log. With a `log` setting or `loadwatch exec`, the reason shows here.",
        ),
    }
}
