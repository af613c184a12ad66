//! The daemon stream: every agent's events in one buffer, numbered by a cursor.

use std::collections::VecDeque;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::event::{Batch, Events};
use crate::sync::lock;
use crate::wait::{Signal, block_on, block_until, deadline_in};

/// What is kept until a first reader comes, so that a host without one does not pay for more.
const UNREAD_BYTES: usize = 1 << 20;

pub(crate) struct Stream {
    buffer: Mutex<Buffer>,
    changed: Signal,
}

struct Buffer {
    batches: VecDeque<Numbered>,
    bytes: usize,
    byte_cap: usize,
    latest_cursor: u64,
    has_had_reader: bool,
    closed: bool,
}

struct Numbered {
    first_cursor: u64,
    batch: Arc<Batch>,
}

/// What a [`StreamReader`] reads.
#[derive(Debug, Clone)]
pub enum StreamItem {
    /// Events of one agent, whose cursors count up from `first_cursor`.
    Events {
        /// The cursor of the first of them.
        first_cursor: u64,
        /// The events.
        events: Box<Events>,
    },
    /// Events that the reader had not read have left the buffer. It goes on from the oldest.
    Gap {
        /// The reader's cursor.
        requested_cursor: u64,
        /// The cursor of the oldest event in the buffer.
        oldest_cursor: u64,
        /// The cursor of the newest.
        latest_cursor: u64,
    },
}

impl Stream {
    pub fn new(byte_cap: usize) -> Self {
        let buffer = Buffer {
            batches: VecDeque::new(),
            bytes: 0,
            byte_cap,
            latest_cursor: 0,
            has_had_reader: false,
            closed: false,
        };
        Self { buffer: Mutex::new(buffer), changed: Signal::default() }
    }

    pub fn append(&self, batch: &Arc<Batch>) {
        let mut buffer = lock(&self.buffer);
        if buffer.closed {
            return;
        }
        let first_cursor = buffer.latest_cursor + 1;
        buffer.latest_cursor += batch.len() as u64;
        buffer.bytes += batch.weight();
        buffer.batches.push_back(Numbered { first_cursor, batch: batch.clone() });
        let has_had_reader = buffer.has_had_reader;
        let byte_cap = buffer.byte_cap.min(if has_had_reader { usize::MAX } else { UNREAD_BYTES });
        while buffer.bytes > byte_cap && buffer.batches.len() > 1 {
            buffer.bytes -= buffer.batches.pop_front().map_or(0, |oldest| oldest.batch.weight());
        }
        drop(buffer);
        if has_had_reader {
            self.changed.notify();
        }
    }

    pub fn close(&self) {
        lock(&self.buffer).closed = true;
        self.changed.notify();
    }

    pub fn reader(self: &Arc<Self>, since: u64) -> StreamReader {
        let mut buffer = lock(&self.buffer);
        buffer.has_had_reader = true;
        StreamReader { stream: self.clone(), cursor: since.min(buffer.latest_cursor) }
    }
}

/// Reads all agents' events, and daemon events, from the hub's shared buffer. A reader holds no
/// events of its own, so a slow one delays nobody; it is told when it has fallen off the buffer.
pub struct StreamReader {
    stream: Arc<Stream>,
    cursor: u64,
}

impl StreamReader {
    /// The cursor of the last event that it has read or missed.
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    /// The cursors of the events in the buffer now. The range is empty if the buffer is.
    pub fn buffered(&self) -> RangeInclusive<u64> {
        let buffer = lock(&self.stream.buffer);
        buffer.batches.front().map_or(1, |oldest| oldest.first_cursor)..=buffer.latest_cursor
    }

    /// Lowers the buffer's cap by one part in `parts`, and gives the caller those bytes to spend.
    #[cfg(feature = "server")]
    pub(crate) fn take_share_of_cap(&self, parts: usize) -> usize {
        let mut buffer = lock(&self.stream.buffer);
        let share = buffer.byte_cap / parts;
        buffer.byte_cap -= share;
        share
    }

    /// The next item, if there is one already.
    pub fn try_recv(&mut self) -> Option<StreamItem> {
        lock(&self.stream.buffer).item_after(&mut self.cursor)
    }

    /// Waits for the next item. `None` means that the hub has shut down.
    pub fn recv(&mut self) -> Option<StreamItem> {
        block_on(self.recv_async())
    }

    /// Like [`recv`](Self::recv), but also gives `None` if nothing comes within `timeout`.
    pub fn recv_timeout(&mut self, timeout: Duration) -> Option<StreamItem> {
        block_until(deadline_in(timeout), self.recv_async()).flatten()
    }

    /// [`recv`](Self::recv) for async callers. Cancelling it loses nothing.
    pub async fn recv_async(&mut self) -> Option<StreamItem> {
        let next = || {
            let buffer = lock(&self.stream.buffer);
            let item = buffer.item_after(&mut self.cursor);
            (item.is_some() || buffer.closed).then_some(item)
        };
        self.stream.changed.until(next).await
    }
}

impl Buffer {
    fn item_after(&self, cursor: &mut u64) -> Option<StreamItem> {
        let oldest = self.batches.front().filter(|_| *cursor < self.latest_cursor)?;
        let wanted = *cursor + 1;
        let Some(holder) =
            self.batches.partition_point(|batch| batch.first_cursor <= wanted).checked_sub(1)
        else {
            let requested_cursor = std::mem::replace(cursor, oldest.first_cursor - 1);
            let (oldest_cursor, latest_cursor) = (oldest.first_cursor, self.latest_cursor);
            return Some(StreamItem::Gap { requested_cursor, oldest_cursor, latest_cursor });
        };
        let Numbered { first_cursor, batch } = &self.batches[holder];
        let mut events = Box::new(Events::all(batch.clone()));
        if let Some(last_read) = cursor.checked_sub(*first_cursor) {
            events.skip_to_nth(last_read as usize);
        }
        *cursor += events.len() as u64;
        Some(StreamItem::Events { first_cursor: wanted, events })
    }
}

impl fmt::Debug for StreamReader {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("StreamReader").field("cursor", &self.cursor).finish()
    }
}
