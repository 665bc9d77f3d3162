//! Java's properties format, which `config.properties` and mapping files are in. Pure.

/// The keys and values, in order.
pub fn parse(text: &str) -> Vec<(String, String)> {
    let text = text.replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(str::trim_start);
    let mut entries = Vec::new();
    while let Some(first) = lines.next() {
        if first.is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let (mut line, mut last) = (first.to_owned(), first);
        while last.chars().rev().take_while(|c| *c == '\\').count() % 2 == 1 {
            line.pop();
            last = lines.next().unwrap_or_default();
            line += last;
        }
        let mut is_escaped = false;
        let key_length = line.find(|c: char| {
            let ends = !is_escaped && matches!(c, '=' | ':' | ' ' | '\t');
            is_escaped = !is_escaped && c == '\\';
            ends
        });
        let (key, rest) = line.split_at(key_length.unwrap_or(line.len()));
        let rest = rest.trim_start();
        entries.push((unescape(key), unescape(rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start())));
    }
    entries
}

/// By way of UTF-16, in which `\u` escapes count.
fn unescape(text: &str) -> String {
    let (mut units, mut chars) = (Vec::new(), text.chars());
    while let Some(c) = chars.next() {
        let meant = match if c == '\\' { chars.next() } else { None } {
            Some('u') => {
                units.extend(u16::from_str_radix(&chars.by_ref().take(4).collect::<String>(), 16));
                continue;
            }
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('f') => '\x0c',
            escaped => escaped.unwrap_or(c),
        };
        units.extend_from_slice(meant.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16_lossy(&units)
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_separators_and_continued_lines_are_read_as_java_does() {
        let entries =
            super::parse("# no=1\r\nLast\\ Name=LastName\r\n dir : C\\:\\\\in\\\\\rStra\\u00dfe a,\\\n  b\nempty\n");
        let entries: Vec<_> = entries.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        assert_eq!(entries, [("Last Name", "LastName"), ("dir", "C:\\in\\"), ("Straße", "a,b"), ("empty", "")]);
    }
}
