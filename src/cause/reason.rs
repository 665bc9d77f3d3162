//! Why a run died, told from the words of Data Loader, Java, Salesforce or Data Factory.

use crate::base::label::labels;

labels! {
    /// Why a run died or stopped early. Only the class is kept, because the loader's words can quote customer data.
    pub enum Reason {
        Login = "login",
        Mapping = "mapping",
        Input = "input",
        /// One of Salesforce's limits, such as the org's API requests for the day.
        Limit = "limit",
        Network = "network",
        /// The loader's own machine has run out of disk or memory.
        Host = "host",
        /// The job's definition is wrong, or the loader could not be started.
        Setup = "setup",
        Cancelled = "cancelled",
        /// `exec --guard` did not start the loader, because a sync that it depends on was not well,
        Upstream = "upstream",
        /// or its input was not there,
        MissingInput = "missing_input",
        /// or had more rows than `max_rows`, or fewer than `min_rows`,
        TooManyRows = "too_many_rows",
        TooFewRows = "too_few_rows",
        /// or had the same rows yet again.
        StaleInput = "stale_input",
        Unknown = "unknown",
    }
}

impl Reason {
    /// This reason if it is known, and else the other.
    pub fn or(self, other: Reason) -> Reason {
        if self == Reason::Unknown { other } else { self }
    }
}

/// Lower-case phrases, in order of precedence. A message often names both the step and what went wrong in it: a login
/// that found no network is a network fault, and a source database that refuses its password is an input fault.
#[rustfmt::skip]
const PHRASES: &[(Reason, &[&str])] = &[
    (Reason::Cancelled, &[
        "operation was cancelled", "load was canceled", "activity was canceled", "activity was cancelled",
    ]),
    (Reason::Host, &[
        "outofmemory", "java heap space", "gc overhead limit", "could not reserve enough space",
        "insufficient memory", "cannot allocate memory", "no space left", "not enough space", "disk quota exceeded",
        "disk full", "file too large",
    ]),
    (Reason::Mapping, &["field mapping is invalid", "mapping file", "invalidcolumnmapping"]),
    (Reason::Input, &["database error encountered", "sqlfailedtoconnect", "sqloperationfailed"]),
    (Reason::Setup, &[
        "error loading process", "error loading config", "error loading parameter", "error loading encryption key",
        "error initializing encryption", "required parameter", "missing required argument", "invalid output folder",
        "invalid output directory", "error creating output", "error creating file", "error writing to file",
        "status file", "is the same as the output file", "invalid salesforce.com endpoint",
        "wrong type of data access object", "requested operation", "error in query", "malformed_query", "sobject type",
        "invalid_type:",
    ]),
    (Reason::Limit, &[
        "limit exceeded", "limit_exceeded", "exceededquota", "login_rate_exceeded", "login rate exceeded",
        "too many requests",
    ]),
    (Reason::Network, &[
        "failed to send request", "unknownhostexception", "connectexception", "socketexception",
        "sockettimeoutexception", "sslhandshakeexception", "sslexception", "noroutetohost", "timed out",
        "connection reset", "connection refused", "unable to tunnel", "server_unavailable", "server unavailable",
        "service unavailable", "bad gateway", "could not be resolved", "no such host",
        "unable to connect to the remote server", "nohttpresponseexception", "failed to respond", "broken pipe",
        // What the SOAP and Bulk clients make of a proxy's or a load balancer's error page.
        "encountered html content", "htmlresponseexception", "failed to parse exception",
    ]),
    (Reason::Login, &[
        "invalid_login", "invalid username", "loginfault", "login_must_use", "unable to log in", "while logging in",
        "failed to authenticate", "authentication fail", "expired password", "expired_password", "password_lockout",
        "security token", "empty salesforce.com username", "invalid_session_id", "invalidsessionid", "invalid session",
        "session expired", "invalid_grant", "invalid_client", "oauth", "api_disabled", "api_currently_disabled",
        "api is disabled", "api is not enabled", "not logged in", "unauthorized",
    ]),
    (Reason::Mapping, &[
        "no such column", "field name not found", "invalid_field", "external id field", "invalidcolumnname",
        "mappingcolumnnamenotfound", "single column of ids",
    ]),
    // The loader reads Bulk results with its reader of input files, whose faults then say nothing of the input.
    (Reason::Unknown, &["failed to get batch results"]),
    (Reason::Input, &[
        "data access object", "dataaccessobject", "dataaccessrowexception", "open failed", "open operation failed",
        "header row", "initialization of csv", "error reading data row", "error calculating total rows",
        "read from dao", "csvparseexception", "filenotfound", "blobnotexist", "pathnotfound", "delimitedtext",
        "typeconversionfailure", "unable to get total rows",
    ]),
    // The loader wraps a missing input in this exception too, so it counts only where nothing else is said.
    (Reason::Mapping, &["mappinginitializationexception"]),
    (Reason::Setup, &["failed to create process", "processinitializationexception", "parameterloadexception"]),
];

/// The class of a fatal message, with or without its stack trace.
pub fn reason_of(text: &str) -> Reason {
    let text = text.to_ascii_lowercase();
    let found = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|phrase| text.contains(phrase)));
    found.map_or(Reason::Unknown, |(reason, _)| *reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_went_wrong_outranks_the_step_in_which_it_did() {
        let login = "Error while logging in to web service at: https://login.example.test, error was:";
        for (text, reason) in [
            (format!("{login} Invalid username, password, security token; or user locked out."), Reason::Login),
            (format!("{login} Failed to send request to https://login.example.test"), Reason::Network),
            (format!("{login} TotalRequests Limit exceeded."), Reason::Limit),
            ("Database error encountered during connecting. Sql error: Connection refused.".into(), Reason::Input),
            ("Field mapping is invalid: OAUTH => OAuth__c".into(), Reason::Mapping),
            ("File: C:\\in\\contacts.csv not found.  Open failed.".into(), Reason::Input),
            ("MappingInitializationException: Error creating data access object".into(), Reason::Input),
            ("MappingInitializationException: Mapping file gone.sdl does not exist".into(), Reason::Mapping),
            ("Encountered HTML Content when looking for Envelope".into(), Reason::Network),
            ("Error writing to file: success.csv\nIOException: No space left on device".into(), Reason::Host),
            ("java.lang.OutOfMemoryError: GC overhead limit exceeded".into(), Reason::Host),
            ("Failed to get batch results\nCaused by: SocketException: Connection reset".into(), Reason::Network),
            ("Failed to get batch results\nCaused by: Error reading data row #20".into(), Reason::Unknown),
            ("Error loading process: x configuration from config file: process-conf.xml".into(), Reason::Setup),
            ("ErrorCode=UserErrorSourceBlobNotExist,'Type=HybridDeliveryException'".into(), Reason::Input),
            ("The operation was cancelled.".into(), Reason::Cancelled),
            ("java.lang.NullPointerException".into(), Reason::Unknown),
        ] {
            assert_eq!(reason_of(&text), reason, "{text}");
        }
    }
}
