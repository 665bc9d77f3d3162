//! The messages whose wording is known, and the search for the one that a message has.

use std::ops::Range;
use std::sync::LazyLock;

use super::template::{Opening, Pattern, Template};

const fn says(code: &'static str, text: &'static str) -> Template {
    Template { text, code, implied_field: "" }
}

impl Template {
    const fn about(self, implied_field: &'static str) -> Template {
        Template { implied_field, ..self }
    }
}

/// Of two that open alike, the narrower comes first.
static TEMPLATES: &[Template] = &[
    says("REQUIRED_FIELD_MISSING", "Required fields are missing: [{fields}]"),
    says("REQUIRED_FIELD_MISSING", "値を入力してください: [{fields}]"),
    says("REQUIRED_FIELD_MISSING", "Required fields are missing: {value}"),
    says("INVALID_EMAIL_ADDRESS", "{field}: invalid email address: {value}"),
    says("INVALID_EMAIL_ADDRESS", "{field}: 無効なメールアドレス: {value}"),
    says("STRING_TOO_LONG", "{field}: data value too large: {value} (max length={n})"),
    says("STRING_TOO_LONG", "{field}: data value too large: {value}"),
    says("INVALID_OR_NULL_FOR_RESTRICTED_PICKLIST", "{field}: bad value for restricted picklist field: {value}"),
    says("INVALID_OR_NULL_FOR_RESTRICTED_PICKLIST", "{field}: 制限つき選択リスト項目の値が不適切: {value}"),
    says(
        "INVALID_OR_NULL_FOR_RESTRICTED_PICKLIST",
        "{field}: valor incorreto para campo de lista de opções restrita: {value}",
    ),
    says("INVALID_OR_NULL_FOR_RESTRICTED_PICKLIST", "bad value for restricted picklist field: {value}"),
    says("NUMBER_OUTSIDE_VALID_RANGE", "{field}: value outside of valid range on numeric field: {value}"),
    says("INVALID_TYPE_ON_FIELD_IN_RECORD", "{field}: value not of required type: {value}"),
    // These words have two codes. This one goes with a well-formed ID of the wrong object.
    says("FIELD_INTEGRITY_EXCEPTION", "{field}: id value of incorrect type: {id}"),
    says(
        "FIELD_INTEGRITY_EXCEPTION",
        "There's a problem with this country, even though it may appear correct. Please select a \
         country/territory from the list of valid countries.: {field}",
    ),
    says("FIELD_INTEGRITY_EXCEPTION", "There's a problem with this country{more}"),
    says("FIELD_INTEGRITY_EXCEPTION", "There's a problem with this state{more}"),
    says("FIELD_INTEGRITY_EXCEPTION", "This price definition already exists in this price book{more}"),
    says("FIELD_INTEGRITY_EXCEPTION", "field integrity exception{more}"),
    says("MALFORMED_ID", "{field}: id value of incorrect type: {value}"),
    says("MALFORMED_ID", "malformed id {value}"),
    says("DUPLICATE_VALUE", "duplicate value found: {api_name} duplicates value on record with id: {value}"),
    says("DUPLICATE_VALUE", "duplicate value found: {value}"),
    says("DUPLICATE_VALUE", "Duplicate external id specified: {value}"),
    says("DUPLICATE_VALUE", "Maximum number of duplicate updates in one batch{more}"),
    says("DUPLICATE_EXTERNAL_ID", "{field}: more than one record found for external id field: {value}"),
    says("DUPLICATES_DETECTED", "Use one of these records?"),
    says("DUPLICATES_DETECTED", "You're creating a duplicate record.{more}"),
    says("DUPLICATE_USERNAME", "Duplicate Username.{more}").about("Username"),
    says("INVALID_FIELD", "Foreign key external ID: {value} not found for field {api_name} in entity {object}"),
    says("INVALID_FIELD", "More than 1 field provided in an external foreign key reference in entity: {object}"),
    says("INVALID_FIELD", "Failed to deserialize field at col {n}. Due to, {value}"),
    says("INVALID_FIELD", "Number of fields in header is different from the row.{more}"),
    says("INVALID_FIELD", "No such column '{api_name}' on {value}"),
    says(
        "INVALID_FIELD_FOR_INSERT_UPDATE",
        "Unable to create/update fields: {fields}. Please check the security settings{more}",
    ),
    says("INVALID_FIELD_FOR_INSERT_UPDATE", "cannot specify Id in an insert call").about("Id"),
    says("INVALID_FIELD_FOR_INSERT_UPDATE", "{object}: bad field names on insert/update call: {fields}"),
    says("MISSING_ARGUMENT", "Id not specified in an update call").about("Id"),
    says("MISSING_ARGUMENT", "{key} not specified"),
    says("INVALID_CROSS_REFERENCE_KEY", "invalid cross reference id"),
    says("INVALID_CROSS_REFERENCE_KEY", "{field}: owner cannot be blank"),
    says("INVALID_CROSS_REFERENCE_KEY", "{field}: this ID value isn't valid for the user: {value}"),
    says("INSUFFICIENT_ACCESS_ON_CROSS_REFERENCE_ENTITY", "insufficient access rights on cross-reference id{more}"),
    says(
        "INSUFFICIENT_ACCESS_ON_CROSS_REFERENCE_ENTITY",
        "You do not have the level of access necessary to perform the operation you requested.{more}",
    ),
    says("INSUFFICIENT_ACCESS_OR_READONLY", "insufficient access rights on object id{more}"),
    says("ENTITY_IS_DELETED", "entity is deleted"),
    says("ENTITY_IS_LOCKED", "This record is locked. If you need to edit it, contact your admin."),
    says("UNABLE_TO_LOCK_ROW", "unable to obtain exclusive access to this record{more}"),
    says("INACTIVE_OWNER_OR_USER", "operation performed with inactive user{more}").about("OwnerId"),
    says("INACTIVE_OWNER_OR_USER", "owner or user is inactive{more}"),
    says("FIELD_FILTER_VALIDATION_EXCEPTION", "Value does not exist or does not match filter criteria{more}"),
    says("STANDARD_PRICE_NOT_DEFINED", "Before creating a custom price, create a standard price."),
    // A trigger or flow keeps its own code, since it is what failed. The template tells what it wraps.
    says(
        "CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY",
        "{trigger}: execution of {value} first error: UNABLE_TO_LOCK_ROW{more}",
    ),
    says(
        "CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY",
        "{trigger}: execution of {value} first error: FIELD_CUSTOM_VALIDATION_EXCEPTION{more}",
    ),
    says(
        "CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY",
        "{trigger}: execution of {value}caused by: System.LimitException{more}",
    ),
    says("CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY", "{trigger}: execution of {value}"),
    says("CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY", "{trigger}: System.LimitException: {value}"),
    says("CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY", "System.LimitException: {value}"),
    says("CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY", "Apex CPU time limit exceeded"),
    says("CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY", "{trigger}: maximum trigger depth exceeded{more}"),
    says("CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY", "entity type cannot be updated: {value}"),
    says("CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY", "entity type cannot be inserted: {value}"),
    says(
        "CANNOT_EXECUTE_FLOW_TRIGGER",
        "We can't save this record because the {value} process failed.{more}UNABLE_TO_LOCK_ROW{more}",
    ),
    says("CANNOT_EXECUTE_FLOW_TRIGGER", "We can't save this record because the {value} process failed.{more}"),
    says(
        "CANNOT_EXECUTE_FLOW_TRIGGER",
        "We can’t save this record because the {value} process failed.{more}UNABLE_TO_LOCK_ROW{more}",
    ),
    says("CANNOT_EXECUTE_FLOW_TRIGGER", "We can’t save this record because the {value} process failed.{more}"),
    says("DELETE_FAILED", "Your attempt to delete {value} could not be completed{more}"),
    says("CANNOT_UPDATE_CONVERTED_LEAD", "cannot reference converted lead"),
    says("STORAGE_LIMIT_EXCEEDED", "storage limit exceeded"),
    says(
        "ALL_OR_NONE_OPERATION_ROLLED_BACK",
        "Record rolled back because not all records were valid and the request was using AllOrNone header",
    ),
    says("REQUEST_LIMIT_EXCEEDED", "TotalRequests Limit exceeded"),
    says("INVALID_SESSION_ID", "Session expired or invalid"),
    says("InvalidBatch", "Field name not found : {value}"),
    // The loaders' own words, for rows that never reached Salesforce.
    says("CONVERSION_FAILED", "Error converting value to correct data type: {value}"),
    says("CONVERSION_FAILED", "Column '{api_name}' contains an invalid value {value}"),
    says("BATCH_FAILED", "Not processed due to batch error: {value}"),
    says("UNKNOWN", "NO ERROR MESSAGE RECEIVED"),
];

/// The patterns by how they open, so that a message is tried against a handful.
struct Index {
    by_first_byte: [Vec<Pattern>; 256],
    by_byte_after_name: [Vec<Pattern>; 256],
    others: Vec<Pattern>,
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index {
        by_first_byte: [const { Vec::new() }; 256],
        by_byte_after_name: [const { Vec::new() }; 256],
        others: Vec::new(),
    };
    for pattern in TEMPLATES.iter().map(Pattern::new) {
        match pattern.opening() {
            Opening::Byte(byte) => index.by_first_byte[usize::from(byte)].push(pattern),
            Opening::AfterName(byte) => index.by_byte_after_name[usize::from(byte)].push(pattern),
            Opening::Other => index.others.push(pattern),
        }
    }
    index
});

/// Every known wording.
pub fn templates() -> &'static [Template] {
    TEMPLATES
}

pub(super) fn has_templates(code: &str) -> bool {
    TEMPLATES.iter().any(|template| template.code == code)
}

/// The template of `text` and the fields that it names. Where the `code` is stated, only its templates count: under
/// another, such as a validation rule's, the same words are free text.
pub(super) fn recognise<'a>(text: &'a str, code: Option<&str>) -> Option<(&'static Template, &'a str)> {
    let mut allowed = candidates(text).filter(|pattern| code.is_none_or(|code| code == pattern.template.code));
    allowed.find_map(|pattern| Some((pattern.template, pattern.fit(text)?.fields)))
}

/// Where `text` has the one value that its template quotes, if no other value could make another template fit.
pub(super) fn only_value(text: &str, template: &Template) -> Option<Range<usize>> {
    let place = candidates(text).position(|pattern| std::ptr::eq(pattern.template, template))?;
    let pattern = candidates(text).nth(place).filter(|pattern| pattern.has_one_value())?;
    let value = pattern.fit(text)?.data;
    candidates(text).take(place).all(|earlier| !earlier.may_begin_with(&text[..value.start])).then_some(value)
}

/// The patterns that `text` is tried against, in order.
#[inline(always)]
fn candidates(text: &str) -> impl Iterator<Item = &'static Pattern> {
    let (index, bytes) = (&*INDEX, text.as_bytes());
    let after_name = std::iter::once_with(|| bytes.get(memchr::memchr(b':', bytes)? + 2)).flatten();
    // Fixed openings go first, or `malformed id Smith: owner cannot be blank` would give a label with a value in it.
    let by_first_byte = bytes.first().map_or(&[][..], |byte| &index.by_first_byte[usize::from(*byte)]);
    let by_byte_after_name = after_name.flat_map(|byte| &index.by_byte_after_name[usize::from(*byte)]);
    by_first_byte.iter().chain(by_byte_after_name).chain(&index.others)
}
