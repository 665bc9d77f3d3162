//! Sends rows in each of the forms of a download.

use std::io::{self, Seek, Write};
use std::path::Path;

use hyper::StatusCode;

use crate::archive;
use crate::base::time::Time;
use crate::config::SyncConfig;
use crate::output::{Csv, Sheet, Xlsx};
use crate::web::download::{DownloadBody, cannot_send};
use crate::web::reply::Refusal;
use crate::web::route::Download;

/// How much of a code goes into a file's name.
const MAX_CODE_CHARS: usize = 80;

type Filler<'a> = &'a mut dyn FnMut(&mut dyn Sheet) -> Result<(), Refusal>;
/// Makes a sheet with these headings, has it filled, and finishes it.
pub type SheetOpener<'a> = &'a mut dyn FnMut(&[&str], Filler) -> Result<(), Refusal>;
/// Writes the rows to a sheet that it opens. It may be called twice.
type Rows<'a> = &'a dyn Fn(SheetOpener) -> Result<(), Refusal>;

/// `entry` has the name and the time of the CSV in a zip.
pub fn send(
    kind: Download,
    sync: &SyncConfig,
    (name, time): (String, Time),
    scratch: &Path,
    body: &mut DownloadBody,
    rows: Rows,
) -> Result<(), Refusal> {
    match kind {
        Download::Csv => body.send(|out| write_csv(rows, out)),
        // A workbook holds the time at which it was made, so it cannot be written twice alike.
        Download::Xlsx => {
            let mut book = Vec::new();
            rows(&mut |headings, fill| finish(Xlsx::new(&mut book, headings), fill))?;
            body.send(|out| out.write_all(&book).map_err(cannot_send))
        }
        // A zip is written with seeks, so it is made in a nameless file, which only ever holds the rows encrypted.
        Download::Zip => {
            let (password, mut zip, mut refused) = (password(sync)?, tempfile::tempfile_in(scratch)?, None);
            let fill = |out: &mut dyn Write| {
                refused = write_csv(rows, out).err();
                Ok(())
            };
            archive::write_zip(&mut zip, Some(&password), [(name, time, fill)])?;
            refused.map_or(Ok(()), Err)?;
            body.send(|out| zip.rewind().and_then(|()| io::copy(&mut zip, out)).map(drop).map_err(cannot_send))
        }
    }
}

fn write_csv(rows: Rows, out: &mut dyn Write) -> Result<(), Refusal> {
    rows(&mut |headings, fill| {
        // Without a byte order mark, Excel does not take a file for UTF-8.
        out.write_all("\u{feff}".as_bytes()).map_err(cannot_send)?;
        finish(Csv::new(&mut *out, headings), fill)
    })
}

fn finish(sheet: io::Result<impl Sheet>, fill: Filler) -> Result<(), Refusal> {
    let mut sheet = sheet.map_err(cannot_send)?;
    fill(&mut sheet)?;
    sheet.finish().map_err(cannot_send)
}

/// The password of the sync's archives.
fn password(sync: &SyncConfig) -> Result<String, Refusal> {
    let refuse = |status, why: &str| {
        Refusal::new(status, format!("The zip is encrypted with the archive's password, and {why}."))
    };
    match sync.archive.as_ref().map_or(Ok(None), |archive| archive.password_for_writing()) {
        Ok(Some(password)) => Ok(password),
        Ok(None) => Err(refuse(StatusCode::NOT_FOUND, "this sync has no password_file")),
        Err(error) => Err(refuse(StatusCode::SERVICE_UNAVAILABLE, &error.to_string())),
    }
}

/// What a download's name says of its rows' cause: the code that was asked for, or the only one of `codes`.
pub fn cause_in_name<'a>(wanted: Option<&'a str>, mut codes: impl Iterator<Item = &'a str>) -> String {
    let only = codes.next().filter(|first| codes.all(|code| code == *first));
    let Some(code) = wanted.or(only) else { return "all-causes".into() };
    code.chars().take(MAX_CODE_CHARS).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}
