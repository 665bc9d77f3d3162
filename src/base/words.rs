//! Numbers as people read them, and words as shells do.

/// `1,234,567`.
pub fn number(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// A count that the source may not tell.
pub fn known(rows: Option<u64>) -> String {
    rows.map_or_else(|| "unknown".into(), number)
}

/// `1 run`, `2 runs`.
pub fn count(how_many: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(how_many), if how_many == 1 { "" } else { "s" })
}

/// One word of a command line. On Windows, double quotes are what both cmd and PowerShell take.
pub fn shell_word(text: &str, is_windows: bool) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/_-.:".contains(c) || (is_windows && c == '\\');
    if text.chars().all(is_plain) {
        text.into()
    } else if is_windows {
        format!("\"{text}\"")
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
