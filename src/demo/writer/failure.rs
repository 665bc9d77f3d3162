//! Why a synthetic row failed, and how each API words that.

use super::Api;

/// One cause of failure. In `message`, `{n}` stands for the row's number.
///
/// A plain string converts to a failure that every API writes as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failure<'a> {
    pub code: &'a str,
    pub message: &'a str,
    /// Empty where Salesforce names none.
    pub field: &'a str,
}

impl<'a> Failure<'a> {
    pub const MISSING_NAME: Self =
        Self::new("REQUIRED_FIELD_MISSING", "Required fields are missing: [LastName]", "LastName");
    pub const BAD_EMAIL: Self =
        Self::new("INVALID_EMAIL_ADDRESS", "Email: invalid email address: person{n}.example.test", "Email");
    pub const BAD_PICKLIST: Self = Self::new(
        "INVALID_OR_NULL_FOR_RESTRICTED_PICKLIST",
        "Region: bad value for restricted picklist field: Region {n}",
        "Region__c",
    );
    pub const LOCKED: Self = Self::new("UNABLE_TO_LOCK_ROW", "unable to obtain exclusive access to this record", "");
    pub const DELETED: Self = Self::new("ENTITY_IS_DELETED", "entity is deleted", "");
    /// A validation rule's own words, from which no code can be told where the API writes none.
    pub const RULE: Self =
        Self::new("FIELD_CUSTOM_VALIDATION_EXCEPTION", "A closed order needs a delivery date", "Delivery__c");

    pub const fn new(code: &'a str, message: &'a str, field: &'a str) -> Self {
        Failure { code, message, field }
    }

    /// The error cell of row `n`.
    pub fn text(&self, api: Api, n: u64) -> String {
        let Failure { code, message, field } = *self;
        let message = message.replace("{n}", &n.to_string());
        match api {
            _ if code.is_empty() => message,
            Api::Soap => message,
            Api::Bulk1 if field.is_empty() => format!("{code}:{message}"),
            Api::Bulk1 => format!("{code}:{message}\nError fields: {field} "),
            Api::Bulk2Early | Api::Bulk2 if field.is_empty() => format!("{code}:{message}:--"),
            Api::Bulk2Early | Api::Bulk2 => format!("{code}:{message}:{field} --"),
        }
    }
}

impl<'a> From<&'a str> for Failure<'a> {
    fn from(message: &'a str) -> Self {
        Failure::new("", message, "")
    }
}

impl<'a> From<&'a String> for Failure<'a> {
    fn from(message: &'a String) -> Self {
        message.as_str().into()
    }
}
