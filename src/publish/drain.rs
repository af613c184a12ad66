//! The sequencer's end of an [`Inbox`].
#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::inbox::{Extra, WAITING_BACKLOG_BYTES};
use super::{Inbox, Receipt};
use crate::event::{Batch, Header, MAX_BATCH_EVENTS, SharedText};
use crate::ring::{CELL, Chunk, Reader};

pub(crate) struct Drain {
    inbox: Arc<Inbox>,
    reader: Reader<Extra>,
    /// Bytes read since the ring was last seen empty, and the most that this has been lately.
    run: usize,
    longest_run: usize,
    has_had_traffic: bool,
}

/// The next stretch of the ring: records, then perhaps a command or a receipt.
pub(crate) struct Arrival {
    records: Vec<u8>,
    large: Option<SharedText>,
    pub command: Option<Box<dyn Any + Send>>,
    pub receipt: Option<Receipt>,
    pub caught_up: bool,
}

impl Arrival {
    /// Takes the records, if there are any. `number` gives each its `seq` and timestamp.
    #[inline]
    pub fn take_batch(
        &mut self,
        inbox: &Inbox,
        number: impl FnMut(Header) -> (u64, u64),
    ) -> Option<Batch> {
        let records =
            Some(std::mem::take(&mut self.records)).filter(|records| !records.is_empty())?;
        let now = inbox.clock.ticks();
        // SAFETY: only `Inbox::offer` puts bytes in the ring, and its callers write whole records.
        Some(unsafe { Batch::new(inbox.agent_id.clone(), records, self.large.take(), now, number) })
    }
}

impl Drain {
    pub(super) fn new(inbox: Arc<Inbox>, reader: Reader<Extra>) -> Self {
        Self { inbox, reader, run: 0, longest_run: 0, has_had_traffic: false }
    }

    pub fn next(&mut self) -> Option<Arrival> {
        // A record takes at least one cell.
        let Some(Chunk { bytes, attachment, caught_up }) =
            self.reader.read(MAX_BATCH_EVENTS * CELL)
        else {
            self.run = 0;
            return None;
        };
        self.has_had_traffic = true;
        self.longest_run = self.longest_run.max(self.run + bytes.len());
        self.run = if caught_up { 0 } else { self.run + bytes.len() };
        let extra = attachment.map(|extra| *extra).unwrap_or_default();
        if extra.large.is_some() {
            self.inbox.large_bytes.fetch_sub(extra.large_bytes(), Relaxed);
        }
        let Extra { large, receipt, command } = extra;
        Some(Arrival { records: bytes, large, command, receipt, caught_up })
    }

    /// Whether waiting publishers would now find enough room to be worth waking.
    pub fn has_room(&self) -> bool {
        self.reader.unread() <= WAITING_BACKLOG_BYTES / 2
    }

    pub fn is_finished(&self) -> bool {
        self.inbox.closing.load(Acquire) && self.reader.is_finished()
    }

    /// Dropped events that no later event has accounted for.
    pub fn take_unskipped(&self) -> u64 {
        self.inbox.unskipped.swap(0, Acquire)
    }

    /// See [`Reader::try_idle`].
    pub fn try_idle(&self) -> bool {
        self.reader.try_idle()
    }

    /// Gives back the memory that recent traffic has not needed. Says whether the ring is as small
    /// as it gets. A busy agent forgets a backlog slowly, so that the next one costs no allocation.
    pub fn shrink(&mut self) -> bool {
        let is_busy = std::mem::take(&mut self.has_had_traffic);
        let needed = if is_busy { self.longest_run } else { 0 };
        self.longest_run = needed.min(WAITING_BACKLOG_BYTES) / 8 * 7;
        self.reader.shrink(needed.saturating_mul(2))
    }
}
