//! Keeps this process's cursors above every earlier one's.
//!
//! The hub's stream counts from 1 in each process. We call that number a position, and a cursor is
//! a position plus this process's base.

use std::io;
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::state::StateFolder;
use crate::sync::lock;

/// How many cursors are reserved at a time, and so skipped by a crash. Half of it lasts minutes at
/// the highest rate, and two million crashes fit below 2^53.
const BLOCK: u64 = 1 << 32;

pub(super) struct Cursors {
    /// The cursor before the first event. No earlier process has used it.
    pub base: u64,
    /// `None` without a state folder, and once closed.
    reservation: Mutex<Option<Reservation>>,
}

struct Reservation {
    state: StateFolder,
    up_to: u64,
    is_failing: bool,
}

impl Cursors {
    pub fn open(state: Option<StateFolder>, position: u64) -> io::Result<Self> {
        let Some(state) = state else {
            // Above an earlier process's, unless that averaged a million events a second.
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            return Ok(Self { base: now.as_micros() as u64, reservation: None.into() });
        };
        let base = state.load_cursor()?.map_or(0, |used| used + 1);
        let up_to = base + position + BLOCK;
        state.save_cursor(up_to)?;
        Ok(Self { base, reservation: Some(Reservation { state, up_to, is_failing: false }).into() })
    }

    pub fn reserve(&self, position: u64) {
        let latest = self.base + position;
        let mut reservation = lock(&self.reservation);
        let Some(held) = reservation.as_mut().filter(|held| latest + BLOCK / 2 > held.up_to) else {
            return;
        };
        let saved = held.state.save_cursor(latest + BLOCK);
        let was_failing = std::mem::replace(&mut held.is_failing, saved.is_err());
        match saved {
            Ok(()) => held.up_to = latest + BLOCK,
            Err(_) if was_failing => {}
            Err(error) => tracing::error!("cannot reserve more cursors: {error}"),
        }
    }

    /// Hands back what was not used. If that fails, the next process only starts higher.
    pub fn close(&self, position: u64) {
        if let Some(held) = lock(&self.reservation).take() {
            let _ = held.state.save_cursor(self.base + position);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_outruns_its_first_block_and_crashes_is_still_passed() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Cursors::open(Some(StateFolder::open(folder.path()).unwrap()), 0).unwrap();
        let crashed = open();
        (1..=12).for_each(|quarter| crashed.reserve(quarter * BLOCK / 4));
        let last_used = crashed.base + 3 * BLOCK + 1000;
        drop(crashed);
        assert!(open().base > last_used);
    }
}
