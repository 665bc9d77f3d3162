//! The ledger's format, and the checks on a file before anything is written to it.

mod upgrade;

use anyhow::bail;
use rusqlite::{Connection, TransactionBehavior};

use super::{archive, files, outbox, runs, sources, triage};
use crate::format::Secret;

/// The format's version. A change to the tables, or to the JSON in them beyond new fields with defaults, needs the
/// next number and a migration.
const VERSION: i64 = 2;
/// "ldwt", which marks the file as a ledger.
const APPLICATION: i64 = 0x6C64_7774;

const SCHEMAS: [&str; 8] = [
    sources::SCHEMA,
    runs::SCHEMA,
    runs::KEY_INDEXES,
    runs::CHECKSUMS,
    files::SCHEMA,
    outbox::SCHEMA,
    archive::SCHEMA,
    triage::SCHEMA,
];

/// Checks the file, makes the tables if it is new or upgrades them if they are old, and gives its secret.
pub fn prepare(connection: &mut Connection) -> anyhow::Result<Secret> {
    let version = check(connection)?;
    if version.is_none() {
        connection.pragma_update(None, "auto_vacuum", "incremental")?;
    }
    connection.pragma_update(None, "journal_mode", "wal")?;
    connection.pragma_update(None, "synchronous", "full")?;
    connection.pragma_update(None, "journal_size_limit", 8 << 20)?;
    // In KiB. The system caches the file anyway.
    connection.pragma_update(None, "cache_size", -1024)?;
    if version.is_none() {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have made it meanwhile.
        if check(&transaction)?.is_none() {
            SCHEMAS.iter().try_for_each(|schema| transaction.execute_batch(schema))?;
            transaction.execute("CREATE TABLE secret (key BLOB NOT NULL)", [])?;
            transaction.execute("INSERT INTO secret VALUES (?)", [Secret::random().0])?;
            transaction.pragma_update(None, "application_id", APPLICATION)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
        }
        transaction.commit()?;
    }
    if version == Some(1) {
        upgrade_from_1(connection)?;
    }
    Ok(Secret(connection.query_row("SELECT key FROM secret", [], |row| row.get(0))?))
}

fn upgrade_from_1(connection: &mut Connection) -> anyhow::Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have upgraded it meanwhile.
    if check(&transaction)? != Some(1) {
        return Ok(());
    }
    transaction.execute_batch(&format!("DROP INDEX runs_by_key; {} {}", runs::KEY_INDEXES, runs::CHECKSUMS))?;
    let has_removed_text = upgrade::remove_message_text(&transaction)?;
    transaction.pragma_update(None, "user_version", VERSION)?;
    transaction.commit()?;
    // The removed text lies in the file's free space until the file is rewritten, which takes room for a copy.
    if has_removed_text && let Err(error) = connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)") {
        tracing::warn!("the ledger's free space may still hold text from messages: {error}");
    }
    Ok(())
}

/// The file's format, or `None` if it is still empty. An error if it is not a ledger that this release can use.
fn check(connection: &Connection) -> anyhow::Result<Option<i64>> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    match connection.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get::<_, i64>(2)?)))? {
        (0, 0, 0) => Ok(None),
        (APPLICATION, version @ 1..=VERSION, _) => Ok(Some(version)),
        (_, version, _) if version > VERSION => bail!(
            "it has format {version}, from a newer release; this one knows up to {VERSION}. It has been left as it \
             is: upgrade loadwatch, or give another --state.dir"
        ),
        _ => bail!("it is another program's database, and has been left as it is: give another --state.dir"),
    }
}
