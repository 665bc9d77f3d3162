//! Synthetic rows. A cell depends only on its column's name and its row's number, so a test can predict it.

use std::fmt::Write;

/// The external ID of row `n`, such as `K-0000017`.
pub fn key(n: u64) -> String {
    format!("K-{n:07}")
}

/// The 18-character Salesforce ID of row `n`, for the object with this three-character key prefix.
pub fn id(prefix: &str, n: u64) -> String {
    const CASE_SUMS: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ012345";
    let mut id = format!("{prefix:0<3}Dm{n:010}");
    for group in 0..3 {
        let five = id.bytes().skip(group * 5).take(5);
        let sum: usize = five.enumerate().map(|(place, byte)| usize::from(byte.is_ascii_uppercase()) << place).sum();
        id.push(CASE_SUMS[sum].into());
    }
    id
}

#[derive(Clone, Copy, Debug)]
enum Content {
    Key,
    Id,
    Name,
    Email,
    Amount,
    Notes,
    Text,
}

impl Content {
    fn of(column: &str) -> Self {
        let name = column.to_ascii_uppercase();
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match name.as_str() {
            "ID" => Content::Id,
            _ if has(&["EXT", "KEY"]) => Content::Key,
            _ if has(&["NAME"]) => Content::Name,
            _ if has(&["MAIL"]) => Content::Email,
            _ if has(&["AMOUNT", "PRICE"]) => Content::Amount,
            _ if has(&["DESCRIPTION", "NOTE"]) => Content::Notes,
            _ => Content::Text,
        }
    }
}

/// Makes the input cells of any row, reusing its buffers.
#[derive(Debug)]
pub(super) struct Rows {
    prefix: String,
    contents: Vec<Content>,
    cells: Vec<String>,
}

impl Rows {
    pub fn new(columns: &[String], prefix: &str) -> Self {
        let contents = columns.iter().map(|column| Content::of(column)).collect();
        Rows { prefix: prefix.into(), contents, cells: vec![String::new(); columns.len()] }
    }

    pub fn cells(&mut self, n: u64) -> &[String] {
        // Spreads the digits, so that the files do not compress far better than real ones.
        let mixed = n.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 24;
        for (column, (content, cell)) in self.contents.iter().zip(&mut self.cells).enumerate() {
            cell.clear();
            let written = match content {
                Content::Key => cell.write_str(&key(n)),
                Content::Id => cell.write_str(&id(&self.prefix, n)),
                Content::Name if n % 7 == 3 => write!(cell, "Sürnamé {n}"),
                Content::Name => write!(cell, "Surname {n}"),
                Content::Email => write!(cell, "person{n}@example.test"),
                Content::Amount => write!(cell, "{}.{:02}", mixed % 9000, n % 100),
                Content::Notes if n % 10 == 4 => {
                    write!(cell, "Note {n}, marked \"urgent\"\nSecond line: 見本 {mixed:x}")
                }
                Content::Notes => write!(cell, "Note {n}, copied from sample order {mixed:x}"),
                Content::Text => write!(cell, "Value {}", (mixed >> (column % 16)) % 1000),
            };
            written.expect("writing to a string cannot fail");
        }
        &self.cells
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_ends_in_the_letter_case_of_its_first_fifteen_characters() {
        assert_eq!(id("001", 17), "001Dm0000000017IAA");
        assert_eq!(id("a0T", 17), "a0TDm0000000017MAA");
    }
}
