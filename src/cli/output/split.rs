//! `--split-by COLUMN --output.dir DIR`: a file for each value of a column. The rows are held until all are known, so
//! that no file is written unless all of them may be.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use xxhash_rust::xxh3::xxh3_64;

use super::{Form, number};
use crate::base::time::Time;
use crate::cli::overwrite::Guard;
use crate::output::{Sheet, Value};
use crate::results::keys::Texts;

const MAX_FILES: usize = 1000;
const MAX_ROWS: u64 = 1_000_000;
/// How much of the column's name, and of a value, goes into a file's name. A path on Windows has only 260 characters.
const MAX_NAME_BYTES: usize = 60;

/// The rows so far, by their value.
#[derive(Default)]
pub struct Split {
    groups: BTreeMap<String, HeldRows>,
    rows: u64,
}

pub struct Written {
    /// Each file, with the number of its rows.
    pub files: Vec<(PathBuf, u64)>,
    /// The files that are named like these, and were not written now.
    pub older: Vec<PathBuf>,
}

impl Split {
    /// Where the next row goes, which has this value.
    pub fn sheet_for(&mut self, value: &str) -> io::Result<&mut dyn Sheet> {
        self.rows += 1;
        let too_much = if self.rows > MAX_ROWS {
            format!("--split-by takes at most {} rows: choose fewer with --sync or --since", number(MAX_ROWS))
        } else if self.groups.len() == MAX_FILES && !self.groups.contains_key(value.trim()) {
            format!("--split-by writes at most {} files: choose a column with fewer values", number(MAX_FILES as u64))
        } else {
            return Ok(self.groups.entry(value.trim().into()).or_default());
        };
        Err(io::Error::other(too_much))
    }

    pub fn write(
        self,
        dir: &Path,
        column: &str,
        form: Form,
        headings: &[&str],
        guard: &Guard,
    ) -> anyhow::Result<Written> {
        // With no dot in it, the start keeps any name from being a device's on Windows, as `NUL.csv` is.
        let (start, ending) = (format!("{}-", plain(column).replace('.', "_")), format!(".{}", form.ending()));
        let stems = file_stems(self.groups.keys().map(String::as_str).collect());
        let paths: Vec<_> = stems.iter().map(|stem| dir.join(format!("{start}{stem}{ending}"))).collect();
        guard.check_all(&paths)?;
        fs::create_dir_all(dir).with_context(|| format!("cannot make the folder {}", dir.display()))?;
        let mut files = Vec::new();
        for (path, rows) in paths.into_iter().zip(self.groups.into_values()) {
            form.write(Some(&path), headings, |sheet| Ok(rows.pass_on(sheet)?))?;
            files.push((path, rows.row_ends.len() as u64));
        }
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let written: BTreeSet<_> = files.iter().map(|(path, _)| name(path)).collect();
        let is_older = |name: String| {
            name.starts_with(&start.to_lowercase()) && name.ends_with(&ending) && !written.contains(&name)
        };
        let mut older: Vec<_> = fs::read_dir(dir)?.flatten().map(|entry| entry.path()).collect();
        older.retain(|path| is_older(name(path)));
        older.sort();
        Ok(Written { files, older })
    }
}

/// A part of a file's name for each of these distinct values. It is the value itself where that is safe. Otherwise it
/// ends in a hash of the value, as it does for values that differ only in letter case, which are one name on Windows.
fn file_stems(values: Vec<&str>) -> Vec<String> {
    let folded = |value: &str| value.to_uppercase().to_lowercase();
    let mut uses = BTreeMap::<_, usize>::new();
    values.iter().for_each(|value| *uses.entry(folded(value)).or_default() += 1);
    let stem = |value: &str| match plain(value) {
        _ if value.is_empty() => "(blank)".into(),
        stem if stem == value && uses[&folded(value)] == 1 => stem,
        stem => format!("{stem}~{:010x}", xxh3_64(value.as_bytes()) >> 24),
    };
    values.into_iter().map(stem).collect()
}

fn plain(text: &str) -> String {
    let text = &text[..text.floor_char_boundary(MAX_NAME_BYTES)];
    text.chars().map(|c| if c.is_alphanumeric() || " -_.,+".contains(c) { c } else { '_' }).collect()
}

#[derive(Default)]
struct HeldRows {
    cells: Vec<HeldCell>,
    row_ends: Vec<usize>,
    texts: Texts,
}

/// A [`Value`], with the numbers of its texts.
enum HeldCell {
    Absent,
    Text(usize),
    Number(u64),
    Flag(bool),
    Time(Time),
    List(u32, usize),
}

impl Sheet for HeldRows {
    fn row(&mut self, cells: &[Value]) -> io::Result<()> {
        self.cells.extend(cells.iter().map(|cell| match *cell {
            Value::Absent => HeldCell::Absent,
            Value::Text(text) => HeldCell::Text(self.texts.push(text)),
            Value::Number(number) => HeldCell::Number(number),
            Value::Flag(flag) => HeldCell::Flag(flag),
            Value::Time(time) => HeldCell::Time(time),
            Value::List(items) => {
                items.iter().for_each(|item| _ = self.texts.push(item));
                HeldCell::List(items.len() as u32, self.texts.count())
            }
        }));
        self.row_ends.push(self.cells.len());
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl HeldRows {
    fn pass_on(&self, sheet: &mut dyn Sheet) -> io::Result<()> {
        let texts: Vec<_> = (0..self.texts.count()).map(|n| self.texts.get(n)).collect();
        let value = |cell: &HeldCell| match *cell {
            HeldCell::Absent => Value::Absent,
            HeldCell::Text(n) => Value::Text(texts[n]),
            HeldCell::Number(number) => Value::Number(number),
            HeldCell::Flag(flag) => Value::Flag(flag),
            HeldCell::Time(time) => Value::Time(time),
            HeldCell::List(items, end) => Value::List(&texts[end - items as usize..end]),
        };
        let mut rows = [0].iter().chain(&self.row_ends).zip(&self.row_ends);
        rows.try_for_each(|(&start, &end)| sheet.row(&Vec::from_iter(self.cells[start..end].iter().map(value))))
    }
}
