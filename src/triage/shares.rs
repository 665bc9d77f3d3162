//! Walks a large file on several threads. A cut is only a guess at a record's end, and is used only once the share
//! before it has been seen to end in a whole row.

use std::io::Read;
use std::ops::ControlFlow;

use super::parallel;
use crate::format::{Layout, Problem, ResultRow, Rows};
use crate::source::Range;

/// The least that is worth a thread of its own.
const MIN_SHARE: u64 = 4 << 20;
/// How far a line ending is looked for.
const WINDOW: u64 = 64 << 10;

/// What `visit` has gathered from each share, in order, each with the number of rows before it. Within a share, rows
/// are numbered from 1.
pub fn gather<T: Default + Send>(
    rows: &Rows,
    visit: impl Fn(&mut T, &ResultRow) + Sync,
) -> Result<Vec<(u64, T)>, Problem> {
    let shares = (rows.size / MIN_SHARE).min(parallel::threads() as u64);
    gather_in(rows, shares, visit)
}

fn gather_in<T: Default + Send>(
    rows: &Rows,
    shares: u64,
    visit: impl Fn(&mut T, &ResultRow) + Sync,
) -> Result<Vec<(u64, T)>, Problem> {
    let walk = |&(start, size): &(u64, u64)| {
        let (mut gathered, mut count, mut is_whole) = (T::default(), 0, size == rows.size);
        Rows { content: rows.content, layout: &Layout { start, ..rows.layout.clone() }, size }.each(|row| {
            visit(&mut gathered, row);
            (count, is_whole) = (row.number, is_whole || row.is_unended);
            ControlFlow::Continue(())
        })?;
        Ok::<_, Problem>((gathered, count, is_whole))
    };
    let ranges: Vec<_> = cuts(rows, shares)?.windows(2).map(|cut| (cut[0], cut[1])).collect();
    let mut walked = parallel::map(&ranges, walk);
    if ranges.len() > 1 && !walked.iter().all(|share| matches!(share, Ok((.., true)))) {
        walked = vec![walk(&(rows.layout.start, rows.size))];
    }
    let mut before = 0;
    let number = |(gathered, count, _)| {
        before += count;
        (before - count, gathered)
    };
    Ok(walked.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().map(number).collect())
}

/// Where the rows start and end, and between them the first bytes of line endings that likely end a record.
fn cuts(rows: &Rows, shares: u64) -> std::io::Result<Vec<u64>> {
    let Rows { content, layout, size } = *rows;
    let mut cuts = vec![layout.start];
    let can_cut = content.is_seekable() && !layout.charset.is_transcoded() && !layout.dialect.wrapped;
    for from in (1..shares).filter(|_| can_cut).map(|n| size / shares * n) {
        let mut window = Vec::new();
        Range { content, from, to: size.min(from + WINDOW) }.read_to_end(&mut window)?;
        let mut ends =
            memchr::memchr_iter(b'\n', &window).filter(|&at| !layout.quoted || window.get(at + 1) == Some(&b'"'));
        let end = ends.next().map(|at| from + window[..at].strip_suffix(b"\r").map_or(at, <[u8]>::len) as u64);
        cuts.extend(end.filter(|end| Some(end) > cuts.last()));
    }
    cuts.push(size);
    Ok(cuts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;
    use crate::format::Secret;

    #[test]
    fn any_number_of_shares_gives_the_rows_of_one_walk() {
        let (mut dice, mut was_cut) = (fastrand::Rng::with_seed(5), 0);
        let mut config = Config::default();
        config.add_folders(&["status".into()]).unwrap();
        let reader = config.sources()[0].reader(Secret::default());
        for _ in 0..300 {
            let pieces = ["a", "a", "b,c", "\n", "\"\"", "\"\"\n\"\"a\"\",\"\"b\"\"\r\n"];
            let ending = ["\n", "\r\n"][dice.usize(..2)];
            let mut text = format!("\"NAME\",\"ERROR\"{ending}");
            for n in 0..dice.usize(..30) {
                text += &format!("\"{n}{}\",\"x{}\"{ending}", pieces[dice.usize(..6)], pieces[dice.usize(..4)]);
            }
            let (content, size) = (text.clone().into_bytes(), text.len() as u64);
            let (_, layout) = reader.identify("error.csv", &content, size).unwrap().unwrap();
            let mut read = |shares| {
                let visit = |rows: &mut Vec<_>, row: &ResultRow| rows.push((row.number, row.record.raw().to_vec()));
                let shares = gather_in(&Rows { content: &content, layout: &layout, size }, shares, visit).unwrap();
                was_cut += usize::from(shares.len() > 1);
                let renumber =
                    |(before, rows): (u64, Vec<(u64, _)>)| rows.into_iter().map(move |(n, raw)| (before + n, raw));
                shares.into_iter().flat_map(renumber).collect::<Vec<_>>()
            };
            assert_eq!(read(dice.u64(2..5)), read(1), "{text:?}");
        }
        assert!(was_cut > 100);
    }
}
