//! Looking into a spool, which a hub may be using.

use std::collections::BTreeMap;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::chunk;
use super::store::{self, Label};
use super::{Fault, SpoolError};
use crate::event::Event;

/// Selects `set_aside` rows by a [`Choice`] in the first two parameters.
pub(super) const CHOSEN: &str = "agent = ifnull(?1, agent) AND tap = ifnull(?2, tap)";

/// Which taps are meant. The default is all of them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Choice<'a> {
    /// Only this agent's.
    pub agent_id: Option<&'a str>,
    /// Only those of this name.
    pub tap: Option<&'a str>,
}

impl Choice<'_> {
    pub(super) fn includes(&self, label: &Label) -> bool {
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

pub(super) fn next_set_aside(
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

fn open(folder: &Path) -> Result<Option<Connection>, Fault> {
    // A misspelt folder is not an empty one.
    std::fs::metadata(folder)?;
    store::open(folder)
}
