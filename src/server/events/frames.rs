//! A batch as server-sent events, encoded by the first reader that wants it and shared by the rest.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use foldhash::HashMap;

use crate::event::{Batch, Envelope};
use crate::sync::lock;

/// About what a frame adds to the bytes of its event, and what the cache spends on an entry.
const FRAME_OVERHEAD: usize = 160;
const ENTRY_OVERHEAD: usize = 192;

/// No line break can come from an event: its type has none, and its JSON is on one line.
#[inline(always)]
pub(super) fn write_frame(text: &mut Vec<u8>, cursor: u64, event: &Envelope) {
    let mut digits = itoa::Buffer::new();
    let cursor = digits.format(cursor).as_bytes();
    text.extend_from_slice(b"id: ");
    text.extend_from_slice(cursor);
    text.extend_from_slice(b"\nevent: ");
    text.extend_from_slice(event.event_type.as_bytes());
    text.extend_from_slice(b"\ndata: {\"cursor\":");
    text.extend_from_slice(cursor);
    text.extend_from_slice(b",\"event\":");
    event.write_json(text);
    text.extend_from_slice(b"}\n\n");
}

/// `first_cursor` is that of the batch's first event.
pub(super) fn write_frames(
    text: &mut Vec<u8>,
    batch: &Batch,
    first_cursor: u64,
    runs: &[Range<usize>],
) {
    let indexes = runs.iter().cloned().flatten();
    text.reserve(indexes.clone().count() * (batch.weight() / batch.len() + FRAME_OVERHEAD));
    for index in indexes {
        write_frame(text, first_cursor + index as u64, &batch.envelope(index));
    }
}

pub(super) struct Frames {
    text: Bytes,
    /// Where each frame starts, and then where the last one ends.
    bounds: Box<[usize]>,
}

impl Frames {
    fn encode(batch: &Batch, first_cursor: u64) -> Self {
        let mut text = Vec::with_capacity(batch.weight() + batch.len() * FRAME_OVERHEAD);
        let mut bounds = Vec::with_capacity(batch.len() + 1);
        for index in 0..batch.len() {
            bounds.push(text.len());
            write_frame(&mut text, first_cursor + index as u64, &batch.envelope(index));
        }
        bounds.push(text.len());
        Self { text: text.into_boxed_slice().into(), bounds: bounds.into() }
    }

    /// The frames of these events of the batch.
    pub fn of(&self, events: Range<usize>) -> Bytes {
        self.text.slice(self.bounds[events.start]..self.bounds[events.end])
    }

    fn weight(&self) -> usize {
        ENTRY_OVERHEAD + self.text.len() + size_of_val(&*self.bounds)
    }
}

/// The frames that were encoded last, by their first cursor.
///
/// They are kept apart from the events so that encoding never evicts what a reader is about to
/// read. Only a reader that is far from all others has to encode for itself.
pub(super) struct FrameCache {
    entries: Mutex<Entries>,
    byte_cap: usize,
}

#[derive(Default)]
struct Entries {
    by_cursor: HashMap<u64, Arc<OnceLock<Arc<Frames>>>>,
    /// Cursors and weights, oldest first.
    order: VecDeque<(u64, usize)>,
    bytes: usize,
}

impl FrameCache {
    pub fn new(byte_cap: usize) -> Self {
        Self { entries: Mutex::default(), byte_cap }
    }

    pub fn get(&self, batch: &Batch, first_cursor: u64) -> Arc<Frames> {
        let slot = lock(&self.entries).by_cursor.entry(first_cursor).or_default().clone();
        let encode = || {
            let frames = Frames::encode(batch, first_cursor);
            self.admit(first_cursor, frames.weight());
            Arc::new(frames)
        };
        slot.get_or_init(encode).clone()
    }

    fn admit(&self, first_cursor: u64, weight: usize) {
        let mut entries = lock(&self.entries);
        entries.bytes += weight;
        while entries.bytes > self.byte_cap
            && let Some((oldest, weight)) = entries.order.pop_front()
        {
            entries.by_cursor.remove(&oldest);
            entries.bytes -= weight;
        }
        entries.order.push_back((first_cursor, weight));
    }
}
