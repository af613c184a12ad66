//! The spool's tables.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, params};

use super::Fault;
use super::chunk::Chunk;
use crate::state::files::private_file;
use crate::state::had;

/// Format 2 has the tables of format 1, and checksums in the chunks that it adds.
const VERSION: i64 = 2;

/// A tap's events have positions from 0. Those below `done` are settled, and a chunk holds the
/// ones just below `until`.
const SCHEMA: &str = "
    CREATE TABLE taps (
        id INTEGER PRIMARY KEY, agent TEXT NOT NULL, name TEXT NOT NULL, done INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE chunks (
        tap INTEGER NOT NULL, until INTEGER NOT NULL, ticks INTEGER NOT NULL, events BLOB NOT NULL,
        UNIQUE (tap, until)
    ) STRICT;
    CREATE TABLE set_aside (
        id INTEGER PRIMARY KEY, agent TEXT NOT NULL, tap TEXT NOT NULL, error TEXT NOT NULL,
        event BLOB NOT NULL
    ) STRICT;";

/// The first two settings take effect only on a new file.
const SETTINGS: &str = "
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA journal_size_limit = 33554432;";

pub(super) fn path(folder: &Path) -> PathBuf {
    folder.join("spool.db")
}

pub(super) fn open_to_write(folder: &Path) -> Result<Connection, Fault> {
    let (connection, schema) = match open(folder)? {
        Some(connection) => (connection, ""),
        None => {
            // SQLite gives its side files the mode of this one.
            private_file().create(true).append(true).open(path(folder))?;
            (connect(folder)?, SCHEMA)
        }
    };
    connection.execute_batch(SETTINGS)?;
    if version(&connection)? < VERSION {
        connection
            .execute_batch(&format!("BEGIN; {schema} PRAGMA user_version = {VERSION}; COMMIT"))?;
    }
    had::note(folder, &path(folder))?;
    Ok(connection)
}

/// `None` if the folder has never had a durable tap.
pub(super) fn open(folder: &Path) -> Result<Option<Connection>, Fault> {
    let file = path(folder);
    // SQLite would take an emptied file for a new one, and delete its log.
    if file.try_exists()? && file.metadata()?.len() > 0 {
        let connection = connect(folder)?;
        match version(&connection)? {
            0 => {}
            1..=VERSION => return Ok(Some(connection)),
            unknown => return Err(Fault::Newer(unknown)),
        }
    }
    Ok(had::never(folder, &file).map(|()| None)?)
}

pub(super) fn connect(folder: &Path) -> Result<Connection, Fault> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path(folder), flags)?;
    connection.busy_timeout(Duration::from_secs(1))?;
    Ok(connection)
}

/// 0 until the file has its tables.
fn version(connection: &Connection) -> Result<i64, Fault> {
    Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?)
}

/// Which tap some rows belong to.
#[derive(Clone)]
pub(super) struct Label {
    pub id: i64,
    pub agent_id: std::sync::Arc<str>,
    pub name: String,
}

/// How far a tap's events go, and the size of those that are kept.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub done: u64,
    pub end: u64,
    pub bytes: u64,
}

/// The taps that have events waiting.
pub(super) fn taps(connection: &Connection) -> Result<Vec<(Label, Extent)>, Fault> {
    let mut query = connection.prepare(
        "SELECT id, agent, name, done, max(until), sum(length(events))
         FROM taps JOIN chunks ON tap = id GROUP BY id",
    )?;
    let rows = query.query_map([], |row| {
        let number = |column| row.get(column).map(i64::cast_unsigned);
        let label = Label { id: row.get(0)?, agent_id: row.get(1)?, name: row.get(2)? };
        Ok((label, Extent { done: number(3)?, end: number(4)?, bytes: number(5)? }))
    })?;
    let taps: Vec<_> = rows.collect::<Result<_, _>>()?;
    let is_sound = taps.iter().all(|(_, extent)| extent.done < extent.end);
    is_sound.then_some(taps).ok_or(Fault::Inconsistent)
}

/// Records a tap's `done`, and gives the bytes that this frees.
pub(super) fn save_tap(connection: &Connection, label: &Label, done: u64) -> Result<u64, Fault> {
    connection
        .prepare_cached("INSERT OR REPLACE INTO taps VALUES (?, ?, ?, ?)")?
        .execute(params![label.id, &*label.agent_id, label.name, done as i64])?;
    let freed: f64 = connection
        .prepare_cached("SELECT total(length(events)) FROM chunks WHERE tap = ? AND until <= ?")?
        .query_row([label.id, done as i64], |row| row.get(0))?;
    if freed > 0.0 {
        connection
            .prepare_cached("DELETE FROM chunks WHERE tap = ? AND until <= ?")?
            .execute([label.id, done as i64])?;
    }
    Ok(freed as u64)
}

pub(super) fn add_chunk(
    connection: &Connection,
    tap: i64,
    extent: &mut Extent,
    chunk: &mut Chunk,
) -> Result<(), Fault> {
    let (count, ticks, bytes) = (chunk.count, chunk.ticks, chunk.seal());
    extent.end += count;
    extent.bytes += bytes.len() as u64;
    connection.prepare_cached("INSERT INTO chunks VALUES (?, ?, ?, ?)")?.execute(params![
        tap,
        extent.end as i64,
        ticks as i64,
        bytes
    ])?;
    Ok(())
}

/// Shows `visit` the `until`, ticks and bytes of each chunk in a range, while it wants more.
pub(super) fn read_chunks(
    connection: &Connection,
    tap: i64,
    positions: std::ops::Range<u64>,
    mut visit: impl FnMut(u64, u64, &[u8]) -> Result<bool, Fault>,
) -> Result<(), Fault> {
    let mut query = connection.prepare_cached(
        "SELECT until, ticks, events FROM chunks
         WHERE tap = ? AND until > ? AND until <= ? ORDER BY until",
    )?;
    let mut rows = query.query([tap, positions.start as i64, positions.end as i64])?;
    while let Some(row) = rows.next()? {
        let number = |column| row.get(column).map(i64::cast_unsigned);
        let bytes = row.get_ref(2)?.as_blob().map_err(|_| Fault::Damaged)?;
        if !visit(number(0)?, number(1)?, bytes)? {
            break;
        }
    }
    Ok(())
}

/// Gives the size of the new row.
pub(super) fn set_aside(
    connection: &Connection,
    label: &Label,
    event: &[u8],
    error: &str,
) -> Result<u64, Fault> {
    connection
        .prepare_cached("INSERT INTO set_aside VALUES (NULL, ?, ?, ?, ?)")?
        .execute(params![&*label.agent_id, label.name, error, event])?;
    Ok((event.len() + error.len()) as u64)
}

pub(super) fn set_aside_bytes(connection: &Connection) -> Result<u64, Fault> {
    let query = "SELECT total(length(event) + octet_length(error)) FROM set_aside";
    Ok(connection.query_row(query, [], |row| row.get::<_, f64>(0))? as u64)
}

/// Removes the older half of what is set aside, and counts it.
pub(super) fn halve_set_aside(connection: &Connection) -> Result<usize, Fault> {
    Ok(connection.execute(
        "DELETE FROM set_aside WHERE id IN
         (SELECT id FROM set_aside ORDER BY id LIMIT (SELECT count(*) / 2 FROM set_aside))",
        [],
    )?)
}

/// Forgets the taps that have nothing waiting.
pub(super) fn forget_empty_taps(connection: &Connection) -> Result<(), Fault> {
    connection.execute("DELETE FROM taps WHERE id NOT IN (SELECT tap FROM chunks)", [])?;
    Ok(())
}

/// Gives some free pages back to the file system, and says whether there were many.
pub(super) fn shrink(connection: &Connection) -> Result<bool, Fault> {
    let free: i64 = connection.pragma_query_value(None, "freelist_count", |row| row.get(0))?;
    let is_worth_it = free > 256;
    if is_worth_it {
        connection.pragma(None, "incremental_vacuum", 256, |_| Ok(()))?;
    }
    Ok(is_worth_it)
}
