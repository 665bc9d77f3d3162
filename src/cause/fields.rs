//! Lists of field names, and the tests that text must pass to leave the host as one.

use std::sync::LazyLock;

use foldhash::HashSet;

/// A longer list is cut after its last whole name.
pub(super) const MAX_LIST_BYTES: usize = 255;
const MAX_NAME_CHARS: usize = 80;
/// Salesforce's limit for a field's label.
const MAX_LABEL_CHARS: usize = 40;
/// Enough for a year in a label, too few for a phone or account number.
const MAX_LABEL_DIGITS: usize = 4;

/// The words of which standard fields' names are made, such as `BillingPostalCode`.
static STANDARD_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "Access Account Accuracy Activated Active Activity Address Alias All Amount Annual Asset Assignee Assistant \
     Authorized Billing Birthdate Body Bounced Budgeted Business By Call Campaign Case Category Cause City Client Close \
     Closed Code Comment Comments Community Company Contact Content Contract Converted Cost Country Created Currency \
     Customer Data Date Day Default Deleted Department Description Developer Discount Division Do Document Due Duration \
     Duns Effective Email Employees Encoding End Entitlement Entity Entry Escalated Event Expected Expiration External \
     Family Fax Federation File First Folder Forecast From Geocode Group Has Home Hours Id Identifier In Individual \
     Industry Install Is Iso Item Keeping Key Language Last Latitude Lead Level Line Linked List Locale Location \
     Longitude Mailing Manager Master Measure Member Middle Minutes Mobile Modified Name Next Nickname Not Number Of On \
     Opportunity Opted Or Order Origin Other Out Owner Ownership Parent Path Permission Person Phone Postal Price \
     Pricebook Primary Priority Private Probability Product Profile Publish Purchase Quantity Quote Rating Reason \
     Record Related Reminder Reports Revenue Role Row Salutation Serial Service Set Share Shipping Sic Sid Signed Site \
     Source Stage Standard Start State Status Step Stock Street Subject Subtype Suffix Supplied Symbol Task Team Term \
     Territory Text Ticker Time Title To Total Type Unit Url Use User Username Version Visibility Website What Who Won \
     Work Zone"
        .split(' ')
        .collect()
});

/// Splits the `fields` of a diagnosis.
///
/// Commas separate names. A label can hold spaces, so they separate names only in a list that also ends with one, as
/// the Bulk API's does.
pub fn field_names(list: &str) -> impl Iterator<Item = &str> {
    let spaced = list.ends_with(' ');
    list.split(move |c| c == ',' || (spaced && c == ' ')).map(str::trim).filter(|name| !name.is_empty())
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    // One load, where the ranges would take several branches for each byte of each message.
    static WORD_BYTES: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    WORD_BYTES[usize::from(byte)]
}

/// The usual list: one short name with no digit.
fn is_one_word(list: &str) -> bool {
    list.len() <= MAX_LABEL_CHARS && list.bytes().all(|byte| is_word_byte(byte) && byte > b'9')
}

pub(super) fn is_api_name(name: &str) -> bool {
    name.len() <= MAX_NAME_CHARS
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|byte| is_word_byte(byte) || byte == b'.')
}

/// Whether it ends as a custom field, a person account's field or a part of a compound one does.
pub(super) fn is_custom(name: &str) -> bool {
    (name.ends_with("__c") || name.ends_with("__pc") || name.ends_with("__s")) && is_api_name(name)
}

fn is_standard(name: &str) -> bool {
    let mut rest = name;
    while let Some((_, tail)) = rest.as_bytes().split_first() {
        let length = tail.iter().position(u8::is_ascii_uppercase).map_or(rest.len(), |at| at + 1);
        if !STANDARD_WORDS.contains(rest[..length].trim_end_matches(['2', '.'])) {
            return false;
        }
        rest = &rest[length..];
    }
    name.len() <= MAX_NAME_CHARS
}

fn is_label(name: &str) -> bool {
    let (mut chars, mut digits) = (0, 0);
    for c in name.chars() {
        if !(c.is_alphanumeric()
            || matches!(c, ' ' | '_' | '-' | '/' | '(' | ')' | '#' | '%' | '&' | '\'' | '?' | '.' | '・'))
        {
            return false;
        }
        chars += 1;
        digits += usize::from(c.is_numeric());
    }
    chars <= MAX_LABEL_CHARS && digits <= MAX_LABEL_DIGITS
}

/// For a list at a place where known wording puts field names: all of it, or nothing if a name cannot be one.
pub(super) fn plausible(list: &str) -> &str {
    if is_one_word(list) { list } else { vetted(list.trim(), |name| is_label(name) || is_custom(name)) }
}

/// For a list at a place that a quoted value could also reach: all of it, or nothing unless each name is plainly a
/// Salesforce field's.
pub(super) fn unmistakable(list: &str) -> &str {
    let trimmed = list.trim_ascii();
    let passes = |name: &str| is_custom(name) || is_standard(name);
    if is_one_word(trimmed) {
        return if passes(trimmed) { trimmed } else { "" };
    }
    let needs_its_last_space = !trimmed.contains(',') && trimmed.contains(' ');
    vetted(if needs_its_last_space { list } else { trimmed }, passes)
}

fn vetted(list: &str, passes: impl Fn(&str) -> bool) -> &str {
    let list = match list.as_bytes().get(..MAX_LIST_BYTES) {
        None => list,
        Some(head) if list.ends_with(' ') => &list[..memchr::memrchr(b' ', head).map_or(0, |at| at + 1)],
        Some(head) => &list[..memchr::memrchr(b',', head).unwrap_or(0)],
    };
    if field_names(list).all(passes) { list } else { "" }
}
