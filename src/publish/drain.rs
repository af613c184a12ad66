//! The sequencer's end of an [`Inbox`].
#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::inbox::{Extra, MAX_FRAME_BYTES, WAITING_BACKLOG_BYTES};
use super::{Inbox, Receipt};
use crate::clock::Clock;
use crate::event::{Batch, Index, MAX_BATCH_EVENTS, Record};
use crate::ring::{CELL, Chunk, Cord, Reader};

const MAX_BATCH_BYTES: usize = 256 << 10;
/// A record takes at least one cell.
const MAX_FRAME_EVENTS: usize = MAX_FRAME_BYTES / CELL;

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
    pub batch: Option<Batch>,
    pub command: Option<Box<dyn Any + Send>>,
    pub receipt: Option<Receipt>,
    pub caught_up: bool,
}

impl Drain {
    /// Makes an inbox, and its drain.
    pub fn open(
        agent_id: Option<Arc<str>>,
        clock: Clock,
        byte_cap: usize,
        cord: Cord,
    ) -> (Arc<Inbox>, Self) {
        let (inbox, reader) = Inbox::new(agent_id, clock, byte_cap, cord);
        (inbox.clone(), Self { inbox, reader, run: 0, longest_run: 0, has_had_traffic: false })
    }

    /// `number` gives each record, with its place in the batch, its `seq` and timestamp.
    #[inline]
    pub fn next(
        &mut self,
        index: &mut Index,
        mut number: impl FnMut(usize, Record) -> (u64, u64),
    ) -> Option<Arrival> {
        let chunk = self.reader.read(MAX_BATCH_BYTES, |frame| {
            // SAFETY: only `Inbox::offer` puts bytes in the ring, and its callers write records.
            unsafe { index.add(frame, &mut number) };
            index.len() <= MAX_BATCH_EVENTS - MAX_FRAME_EVENTS
        });
        let Some(Chunk { bytes, attachment, caught_up }) = chunk else {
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
        let batch = (!bytes.is_empty()).then(|| {
            let Inbox { agent_id, clock, .. } = &*self.inbox;
            // SAFETY: a chunk is the frames that were visited.
            unsafe { Batch::new(agent_id.clone(), bytes, index, large, clock.ticks()) }
        });
        Some(Arrival { batch, command, receipt, caught_up })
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
