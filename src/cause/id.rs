//! Record IDs: 15 case-sensitive characters, or those and three more that encode their letter case.

const SHORT: usize = 15;
const LONG: usize = 18;
const CASE_DIGITS: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ012345";

/// Whether `text` has the length and alphabet of an ID.
pub fn is_id(text: &[u8]) -> bool {
    matches!(text.len(), SHORT | LONG) && text.iter().all(u8::is_ascii_alphanumeric)
}

/// The 18-character form of an ID, as Salesforce writes it, or `None` if `id` is no ID.
///
/// One that has 18 characters already gets its letter case back from the last three, since they exist to survive
/// tools that change it.
pub fn long_form(id: &str) -> Option<String> {
    canonical(id.as_bytes()).map(|long| long.iter().copied().map(char::from).collect())
}

/// Whether both are IDs, of either length, and name the same record.
pub fn same_id(one: &str, other: &str) -> bool {
    canonical(one.as_bytes()).is_some_and(|one| Some(one) == canonical(other.as_bytes()))
}

fn canonical(id: &[u8]) -> Option<[u8; LONG]> {
    if !is_id(id) {
        return None;
    }
    let mut long = [0; LONG];
    long[..SHORT].copy_from_slice(&id[..SHORT]);
    let (groups, digits) = long.split_at_mut(SHORT);
    for (index, (group, digit)) in groups.chunks_mut(5).zip(digits).enumerate() {
        let capitals = match id.get(SHORT + index) {
            Some(given) => CASE_DIGITS.iter().position(|digit| digit.eq_ignore_ascii_case(given))?,
            None => group.iter().enumerate().map(|(bit, byte)| usize::from(byte.is_ascii_uppercase()) << bit).sum(),
        };
        for (bit, byte) in group.iter_mut().enumerate() {
            *byte = if capitals >> bit & 1 == 1 { byte.to_ascii_uppercase() } else { byte.to_ascii_lowercase() };
        }
        *digit = CASE_DIGITS[capitals];
    }
    Some(long)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_three_characters_encode_the_letter_case() {
        assert_eq!(long_form("006x0000001YZ8Y").as_deref(), Some("006x0000001YZ8YAAW"));
        assert_eq!(long_form("005X0000000FNSIaam").as_deref(), Some("005x0000000fNSiAAM"));
        assert_eq!(long_form("006x0000001YZ8"), None);
    }

    #[test]
    fn only_the_short_form_is_case_sensitive() {
        assert!(same_id("001x0000002lBtq", "001X0000002LBTQAAE"));
        assert!(!same_id("001x0000002lBtq", "001x0000002lbtq"));
        assert!(!same_id("", ""));
    }
}
