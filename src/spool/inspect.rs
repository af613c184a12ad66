//! Looking into a spool, and dealing with what it has set aside.

use std::collections::BTreeMap;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::chunk::{self, Chunk};
use super::store::{self, Extent, Label};
use super::{Fault, SpoolError};
use crate::event::Event;
use crate::state::StateFolder;

/// Selects `set_aside` rows by a [`Choice`] in the first two parameters.
const CHOSEN: &str = "agent = ifnull(?1, agent) AND tap = ifnull(?2, tap)";

/// Which taps are meant. The default is all of them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Choice<'a> {
    /// Only this agent's.
    pub agent_id: Option<&'a str>,
    /// Only those of this name.
    pub tap: Option<&'a str>,
}

impl Choice<'_> {
    fn includes(&self, label: &Label) -> bool {
        self.agent_id.is_none_or(|id| id == &*label.agent_id)
            && self.tap.is_none_or(|name| name == label.name)
    }
}

/// What a spool holds for one tap.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpooledTap {
    /// The tap's agent.
    pub agent_id: String,
    /// The tap's name.
    pub name: String,
    /// Events that are still to be delivered.
    pub waiting: u64,
    /// Events that were given up on.
    pub set_aside: u64,
}

/// An event that a durable tap gave up on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SetAside {
    /// The tap's name.
    pub tap: String,
    /// The last error that it met.
    pub error: String,
    /// The event, as it was published.
    pub event: Event,
}

/// The taps that have events in the spool of a state folder, by agent and name.
pub fn list(folder: impl AsRef<Path>, choice: Choice) -> Result<Vec<SpooledTap>, SpoolError> {
    let read = || {
        let Some(connection) = open(folder.as_ref())? else { return Ok(Vec::new()) };
        let mut counts = BTreeMap::<(String, String), (u64, u64)>::new();
        for (label, extent) in store::taps(&connection)? {
            if choice.includes(&label) {
                counts.insert(
                    (label.agent_id.to_string(), label.name),
                    (extent.end - extent.done, 0),
                );
            }
        }
        let sql =
            format!("SELECT agent, tap, count(*) FROM set_aside WHERE {CHOSEN} GROUP BY 1, 2");
        let mut query = connection.prepare(&sql)?;
        let mut rows = query.query([choice.agent_id, choice.tap])?;
        while let Some(row) = rows.next()? {
            counts.entry((row.get(0)?, row.get(1)?)).or_default().1 = row.get::<_, i64>(2)? as u64;
        }
        let tap = |((agent_id, name), (waiting, set_aside))| SpooledTap {
            agent_id,
            name,
            waiting,
            set_aside,
        };
        Ok(counts.into_iter().map(tap).collect())
    };
    read().map_err(|fault: Fault| fault.in_folder(folder.as_ref()))
}

/// The events that have been set aside in a state folder, oldest first.
pub fn set_aside(
    folder: impl AsRef<Path>,
    choice: Choice,
) -> Result<impl Iterator<Item = Result<SetAside, SpoolError>>, SpoolError> {
    let connection = open(folder.as_ref()).map_err(|fault| fault.in_folder(folder.as_ref()))?;
    let mut last_id = 0;
    Ok(std::iter::from_fn(move || {
        let next = next_set_aside(connection.as_ref()?, choice, &mut last_id);
        next.map_err(|fault| fault.in_folder(folder.as_ref())).transpose()
    }))
}

fn next_set_aside(
    connection: &Connection,
    choice: Choice,
    last_id: &mut i64,
) -> Result<Option<SetAside>, Fault> {
    let sql = format!("SELECT * FROM set_aside WHERE {CHOSEN} AND id > ?3 ORDER BY id LIMIT 1");
    let columns = |row: &Row| row.try_into();
    let mut query = connection.prepare_cached(&sql)?;
    let row = query.query_row(params![choice.agent_id, choice.tap, *last_id], columns).optional();
    // An error ends the reading.
    *last_id = i64::MAX;
    let Some((id, agent_id, tap, error, bytes)): Option<(_, _, _, _, Vec<u8>)> = row? else {
        return Ok(None);
    };
    *last_id = id;
    let batch = chunk::decode(&bytes, 1, &agent_id, 0)?.into();
    Ok(Some(SetAside { tap, error, event: Event { batch, index: 0 } }))
}

/// Puts set-aside events back behind their taps' waiting ones, each with its own `seq`, and counts
/// them. Call it before the folder is given to a hub.
pub fn retry(folder: &StateFolder, choice: Choice) -> Result<u64, SpoolError> {
    change(folder, choice, |connection| {
        store::forget_empty_taps(connection)?;
        let mut taps = store::taps(connection)?;
        let (mut last_id, mut chunk) = (0, Chunk::default());
        while let Some(SetAside { tap: name, event, .. }) =
            next_set_aside(connection, choice, &mut last_id)?
        {
            let agent_id = event.batch.agent_id().unwrap_or_default();
            let own = Choice { agent_id: Some(agent_id), tap: Some(&name) };
            let place = taps.iter().position(|(label, _)| own.includes(label));
            let place = place.unwrap_or_else(|| {
                let id = taps.iter().map(|(label, _)| label.id).max().unwrap_or(0) + 1;
                taps.push((Label { id, agent_id: agent_id.into(), name }, Extent::default()));
                taps.len() - 1
            });
            let (label, extent) = &mut taps[place];
            chunk.clear();
            chunk.push(&event.batch, event.index);
            store::save_tap(connection, label, extent.done)?;
            store::add_chunk(connection, label.id, extent, &chunk)?;
        }
        Ok(0)
    })
}

/// Deletes set-aside events, and with `waiting_too` the undelivered ones, and counts them. Call it
/// before the folder is given to a hub.
pub fn discard(folder: &StateFolder, choice: Choice, waiting_too: bool) -> Result<u64, SpoolError> {
    change(folder, choice, |connection| {
        let mut count = 0;
        for (label, extent) in store::taps(connection)? {
            if waiting_too && choice.includes(&label) {
                store::save_tap(connection, &label, extent.end)?;
                count += extent.end - extent.done;
            }
        }
        Ok(count)
    })
}

/// Runs `first` and deletes the chosen set-aside events, as one transaction. Adds up their counts.
fn change(
    folder: &StateFolder,
    choice: Choice,
    first: impl FnOnce(&Connection) -> Result<u64, Fault>,
) -> Result<u64, SpoolError> {
    let write = || {
        let mut connection = store::open_to_write(folder.path())?;
        let transaction = connection.transaction()?;
        let count = first(&transaction)?;
        let sql = format!("DELETE FROM set_aside WHERE {CHOSEN}");
        let deleted = transaction.execute(&sql, [choice.agent_id, choice.tap])?;
        transaction.commit()?;
        while store::shrink(&connection)? {}
        Ok(count + deleted as u64)
    };
    write().map_err(|fault: Fault| fault.in_folder(folder.path()))
}

/// `None` if the folder has never had a durable tap.
fn open(folder: &Path) -> Result<Option<Connection>, Fault> {
    std::fs::metadata(folder)?;
    if !store::path(folder).try_exists()? {
        return Ok(None);
    }
    store::open(folder).map(|(connection, has_tables)| has_tables.then_some(connection))
}
