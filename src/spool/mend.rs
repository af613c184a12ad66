//! Changing a spool that no hub is using.

use rusqlite::Connection;

use super::chunk::{self, Chunk};
use super::inspect::{CHOSEN, Choice, SetAside, next_set_aside};
use super::store::{self, Extent, Label};
use super::{Fault, SpoolError};
use crate::state::StateFolder;

/// Puts set-aside events back behind their taps' waiting ones, each with its own `seq`, and counts
/// them. Call it before the folder is given to a hub.
pub fn retry(folder: &StateFolder, choice: Choice) -> Result<u64, SpoolError> {
    change(folder, |connection| {
        store::forget_empty_taps(connection)?;
        let (mut taps, mut last_id) = (store::taps(connection)?, 0);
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
            store::save_tap(connection, label, extent.done)?;
            store::add_chunk(connection, label.id, extent, &mut Chunk::of_one(&event))?;
        }
        delete_set_aside(connection, choice)
    })
}

/// Deletes set-aside events, and with `waiting_too` the undelivered ones, and counts them. Call it
/// before the folder is given to a hub.
pub fn discard(folder: &StateFolder, choice: Choice, waiting_too: bool) -> Result<u64, SpoolError> {
    change(folder, |connection| {
        let mut count = delete_set_aside(connection, choice)?;
        for (label, extent) in store::taps(connection)? {
            if waiting_too && choice.includes(&label) {
                store::save_tap(connection, &label, extent.end)?;
                count += extent.end - extent.done;
            }
        }
        Ok(count)
    })
}

/// Deletes the events that can no longer be read, which hold up their taps, and counts them. Those
/// that shared a checksum with one go too. Call it before the folder is given to a hub.
pub fn discard_damaged(folder: &StateFolder, choice: Choice) -> Result<u64, SpoolError> {
    change(folder, |connection| {
        let mut count = delete_damaged_set_aside(connection, choice)?;
        for (label, extent) in store::taps(connection)? {
            if choice.includes(&label) {
                count += delete_damaged_chunks(connection, &label, extent)?;
            }
        }
        Ok(count)
    })
}

/// Runs `work` as one transaction.
fn change(
    folder: &StateFolder,
    work: impl FnOnce(&Connection) -> Result<u64, Fault>,
) -> Result<u64, SpoolError> {
    let write = || {
        let mut connection = store::open_to_write(folder.path())?;
        let transaction = connection.transaction()?;
        let count = work(&transaction)?;
        transaction.commit()?;
        while store::shrink(&connection)? {}
        Ok(count)
    };
    write().map_err(|fault: Fault| fault.in_folder(folder.path()))
}

fn delete_set_aside(connection: &Connection, choice: Choice) -> Result<u64, Fault> {
    let sql = format!("DELETE FROM set_aside WHERE {CHOSEN}");
    Ok(connection.execute(&sql, [choice.agent_id, choice.tap])? as u64)
}

fn delete_damaged_set_aside(connection: &Connection, choice: Choice) -> Result<u64, Fault> {
    let (mut id, mut count) = (0, 0);
    loop {
        match next_set_aside(connection, choice, &mut id) {
            Ok(None) => return Ok(count),
            Ok(Some(_)) => {}
            Err(Fault::Damaged) => {
                count += connection.execute("DELETE FROM set_aside WHERE id = ?", [id])? as u64;
            }
            Err(fault) => return Err(fault),
        }
    }
}

/// Later chunks move down, so that the tap's positions have no hole.
fn delete_damaged_chunks(
    connection: &Connection,
    &Label { id: tap, ref agent_id, .. }: &Label,
    Extent { done: mut next, end, .. }: Extent,
) -> Result<u64, Fault> {
    let (mut chunks, mut lost) = (Vec::new(), 0);
    store::read_chunks(connection, tap, next..end, |until, _, bytes| {
        let count = until - std::mem::replace(&mut next, until);
        chunks.push((until as i64, count as i64, chunk::decode(bytes, count, agent_id, 0).is_ok()));
        Ok(true)
    })?;
    for (until, count, is_sound) in chunks {
        if !is_sound {
            connection.execute("DELETE FROM chunks WHERE tap = ? AND until = ?", [tap, until])?;
            lost += count;
        } else if lost > 0 {
            let sql = "UPDATE chunks SET until = until - ? WHERE tap = ? AND until = ?";
            connection.execute(sql, [lost, tap, until])?;
        }
    }
    Ok(lost as u64)
}
