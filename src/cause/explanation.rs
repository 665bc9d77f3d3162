//! What a code means and what to do about it, in plain words.

use super::class::Class;

/// Two sentences for a person who has never seen the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Explanation<'a> {
    pub meaning: &'a str,
    pub remedy: &'a str,
}

/// A built-in code's explanation. One with no words of its own gets those of its class.
pub(super) fn explain(code: &str) -> Explanation<'static> {
    match own_words(code) {
        Some((meaning, remedy)) => Explanation { meaning, remedy },
        None => explain_class(Class::of(code)),
    }
}

pub(super) fn explain_class(class: Class) -> Explanation<'static> {
    Explanation { meaning: class_meaning(class), remedy: class.advice() }
}

fn class_meaning(class: Class) -> &'static str {
    match class {
        Class::Data => "Salesforce refused a value in the row.",
        Class::Mapping => "The job sends something that the object or operation does not take.",
        Class::Access => "The loader's user may not do this.",
        Class::Automation => "A rule, trigger or flow in the org refused the row.",
        Class::Limit => "The org has reached one of its limits.",
        Class::Retry => "Salesforce was busy, and nothing is wrong with the row.",
        Class::Unknown => "The code alone does not tell what went wrong.",
    }
}

fn own_words(code: &str) -> Option<(&'static str, &'static str)> {
    Some(match code {
        "REQUIRED_FIELD_MISSING" => {
            ("A required field is empty or not mapped.", "Fill it in at the source, or add it to the mapping.")
        }
        "INVALID_EMAIL_ADDRESS" => (
            "An email address is not well formed.",
            "Correct or clear it; look for spaces, commas and two addresses in one cell.",
        ),
        "STRING_TOO_LONG" => ("A value is longer than its field.", "Shorten the value, or lengthen the field."),
        "INVALID_OR_NULL_FOR_RESTRICTED_PICKLIST" => (
            "A value is not in the field's picklist.",
            "Send the value's API name, or add it to the picklist and the record type.",
        ),
        "NUMBER_OUTSIDE_VALID_RANGE" => {
            ("A number has more digits than its field.", "Correct the number, or widen the field.")
        }
        "INVALID_TYPE_ON_FIELD_IN_RECORD" | "CONVERSION_FAILED" => (
            "A value is not of its field's type.",
            "Check how dates, numbers and booleans are written, and that no column has shifted.",
        ),
        "MALFORMED_ID" => (
            "A lookup holds something that is not a record ID.",
            "Send the 18-character ID, or map the column to the parent's external ID.",
        ),
        "FIELD_INTEGRITY_EXCEPTION" => (
            "A value does not fit the rest of the record.",
            "Look for an ID of the wrong object, or a country or state that is not in the org's list.",
        ),
        "DUPLICATE_VALUE" => (
            "A unique value is in another record, or twice in this load.",
            "Remove repeated rows from the input, or upsert on that field.",
        ),
        "DUPLICATE_EXTERNAL_ID" => {
            ("Several records have this external ID.", "Merge them in Salesforce, and make the field unique.")
        }
        "DUPLICATES_DETECTED" => (
            "A duplicate rule found a similar record.",
            "Update that record instead, or exempt the loader's user from the rule.",
        ),
        "DUPLICATE_USERNAME" => ("The username is taken, perhaps in another org.", "Choose another username."),
        "INVALID_FIELD" => (
            "A parent record was not found, or a value or column could not be read.",
            "Load the parents first; otherwise check the value's format and the field's name.",
        ),
        "INVALID_FIELD_FOR_INSERT_UPDATE" => (
            "The job writes a field that it may not write.",
            "Take the field out of the mapping, or let the loader's user edit it.",
        ),
        "MISSING_ARGUMENT" => (
            "The ID or external ID that identifies the record is empty.",
            "Fill it in at the source, and check that its column is mapped.",
        ),
        "INVALID_CROSS_REFERENCE_KEY" => (
            "An ID names no record that can be used here.",
            "Check that it is from this org, and that owner and record type are valid.",
        ),
        "INSUFFICIENT_ACCESS_ON_CROSS_REFERENCE_ENTITY" => (
            "The loader's user cannot use a record that the row refers to.",
            "Share that record or record type with the user, and check that the ID is from this org.",
        ),
        "INSUFFICIENT_ACCESS_OR_READONLY" => {
            ("The loader's user may not change this record.", "Give the user edit access to it.")
        }
        "ENTITY_IS_DELETED" => (
            "The record, or one that it refers to, was deleted or merged.",
            "Restore it, or update the ID at the source.",
        ),
        "ENTITY_IS_LOCKED" => (
            "An approval process has locked the record.",
            "Finish the approval or unlock the record; a retry alone will not help.",
        ),
        "UNABLE_TO_LOCK_ROW" | "TooManyLockFailure" => (
            "Something else was changing the record or its parent.",
            "Load the rows again. If it recurs, sort the input by parent or use serial mode.",
        ),
        "INACTIVE_OWNER_OR_USER" => ("The owner is a deactivated user.", "Assign an active owner."),
        "FIELD_FILTER_VALIDATION_EXCEPTION" => (
            "A lookup's filter does not allow the record that it points to.",
            "Point to a record that passes the filter, or change the filter.",
        ),
        "FIELD_CUSTOM_VALIDATION_EXCEPTION" => (
            "A validation rule or trigger refused the row.",
            "Correct the row as the message says, or exempt the loader's user from the rule.",
        ),
        "CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY" => (
            "A trigger failed, or the user may not write this object.",
            "Show the message to the trigger's owner. If it names a limit, use smaller batches.",
        ),
        "CANNOT_EXECUTE_FLOW_TRIGGER" => (
            "A flow failed while the record was being saved.",
            "Show the message to the flow's owner. If it names a limit, use smaller batches.",
        ),
        "CIRCULAR_DEPENDENCY" => ("The record would be its own ancestor.", "Correct the parent at the source."),
        "INVALID_ID_FIELD" => {
            ("The ID names no record that this operation can use.", "Check the ID, its object and the org.")
        }
        "FAILED_ACTIVATION" => (
            "The order or contract cannot be activated as it is.",
            "Load it as a draft, add what it lacks, and then activate it.",
        ),
        "UNKNOWN_EXCEPTION" => (
            "Salesforce refused the row without a more exact code.",
            "Read the message with `loadwatch errors`. If it has an ErrorId, give that to Salesforce's support.",
        ),
        "DELETE_FAILED" => ("Other records depend on this one.", "Delete or move them first."),
        "CANNOT_UPDATE_CONVERTED_LEAD" => {
            ("The lead has been converted.", "Update its contact instead, and leave converted leads out of the input.")
        }
        "STANDARD_PRICE_NOT_DEFINED" => {
            ("The product has no standard price.", "Load the standard price book's entries first.")
        }
        "STORAGE_LIMIT_EXCEEDED" => {
            ("The org's storage is full.", "Delete data or add storage, then load the rows again.")
        }
        "REQUEST_LIMIT_EXCEEDED" => (
            "The org has used up its API calls.",
            "Wait for the allowance to recover, and use larger batches or the Bulk API.",
        ),
        "INVALID_SESSION_ID" | "InvalidSessionId" => (
            "The loader's session ended during the load.",
            "Load the rows again, and check the user's session timeout.",
        ),
        "ALL_OR_NONE_OPERATION_ROLLED_BACK" => (
            "The row was rolled back because another in its batch failed.",
            "Correct the other rows, then load these again as they are.",
        ),
        "InvalidBatch" => (
            "Salesforce could not read the batch.",
            "Check that each mapped field exists and that the loader's user can see it.",
        ),
        "BATCH_FAILED" => (
            "The whole batch failed before this row was tried.",
            "Read the batch's message under Bulk Data Load Jobs in Setup.",
        ),
        super::UNPROCESSED => ("The job ended before it reached this row.", "Load the rows again as they are."),
        super::FILE_MISSING => (
            "The extract lists a download that is not there.",
            "Check the download folder and its free space, then extract again.",
        ),
        super::MISSING_PARENT => (
            "SFDMU did not find the row's parent, and loaded the row with that lookup empty.",
            "Load the parent or correct its external ID, then run the job again.",
        ),
        super::CSV_ISSUE => (
            "SFDMU found a file, a column or a parent missing from its input, and went on without it.",
            "Correct the input files or export.json, then run the job again.",
        ),
        super::FILE_EMPTY => ("The download has no content.", "Check the disk's free space, then extract again."),
        super::UNKNOWN => (
            "The message states no known code, and loadwatch cannot tell one from its wording.",
            "If the message is a validation rule's, correct the record as it says. Otherwise ask a Salesforce admin. \
             `loadwatch errors --group` shows how to give it a code and a remedy.",
        ),
        _ => return None,
    })
}
