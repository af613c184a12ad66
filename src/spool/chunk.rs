//! Many events as one row's bytes, which is what makes a commit cheap.
//!
//! A chunk starts with the CRC-32 of its events and [`MARK`]. One from format 1 has neither.
//!
//! An event is its `seq` and timestamp (8 bytes each), its depth (1), and its type, source, loop,
//! turn, signature and payload, each after its length (4). Numbers are little-endian.

use std::sync::Arc;

use super::Fault;
use crate::event::{Batch, Envelope, Event, MAX_BATCH_EVENTS, Payload, check_event_type};
use crate::json::{self, Kind};

/// A chunk takes no more events once it has this size.
const FULL_BYTES: usize = 256 << 10;
/// In place of a length: the field is absent.
const ABSENT: u32 = u32::MAX;
/// In format 1 these bytes are the top of the first `seq`, which is below 2^53.
const MARK: [u8; 4] = [0xff; 4];
const HEAD_BYTES: usize = 8;

#[derive(Default)]
pub(super) struct Chunk {
    bytes: Vec<u8>,
    pub count: u64,
    /// Clock ticks when its first event was sequenced.
    pub ticks: u64,
}

impl Chunk {
    pub fn of_one(event: &Event) -> Self {
        let mut chunk = Self::default();
        chunk.push(&event.batch, event.index);
        chunk
    }

    pub fn push(&mut self, batch: &Batch, index: usize) {
        if self.count == 0 {
            self.ticks = batch.sequenced_at;
            self.bytes.resize(HEAD_BYTES, 0);
        }
        let (event, out) = (batch.envelope(index), &mut self.bytes);
        out.extend_from_slice(&event.seq.to_le_bytes());
        out.extend_from_slice(&event.timestamp.to_le_bytes());
        out.push(batch.record(index).header.depth());
        let Envelope { event_type, source, loop_name, turn_id, sig, payload, .. } = event;
        for field in
            [Some(event_type), Some(source), loop_name, turn_id, sig, Some(payload.as_str())]
        {
            out.extend_from_slice(&field.map_or(ABSENT, |text| text.len() as u32).to_le_bytes());
            out.extend_from_slice(field.unwrap_or_default().as_bytes());
        }
        self.count += 1;
    }

    pub fn is_full(&self) -> bool {
        self.count == MAX_BATCH_EVENTS as u64 || self.bytes.len() >= FULL_BYTES
    }

    /// Its bytes as they are stored. It must have an event.
    pub fn seal(&mut self) -> &[u8] {
        let (head, events) = self.bytes.split_at_mut(HEAD_BYTES);
        head.copy_from_slice([checksum(events), MARK].as_flattened());
        &self.bytes
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.count = 0;
    }
}

/// The `last` events of a chunk.
pub(super) fn decode(
    stored: &[u8],
    last: u64,
    agent_id: &Arc<str>,
    ticks: u64,
) -> Result<Batch, Fault> {
    let (mut bytes, mut events) = (unseal(stored).ok_or(Fault::Damaged)?, Vec::new());
    while !bytes.is_empty() && events.len() < MAX_BATCH_EVENTS {
        events.push(take_event(&mut bytes).ok_or(Fault::Damaged)?);
    }
    let first = events.len().checked_sub(last as usize).ok_or(Fault::Damaged)?;
    Ok(Batch::of_sequenced(Some(agent_id.clone()), &events[first..], ticks))
}

fn unseal(stored: &[u8]) -> Option<&[u8]> {
    let mut events = stored;
    match (take(&mut events)?, take(&mut events)?) {
        (sum, MARK) => (sum == checksum(events)).then_some(events),
        (_, top) => (u32::from_le_bytes(top) < 1 << 21).then_some(stored),
    }
}

fn checksum(events: &[u8]) -> [u8; 4] {
    crc32fast::hash(events).to_le_bytes()
}

fn take_event<'a>(bytes: &mut &'a [u8]) -> Option<(Envelope<'a>, u8)> {
    let (seq, timestamp) = (u64::from_le_bytes(take(bytes)?), u64::from_le_bytes(take(bytes)?));
    let [depth] = take(bytes)?;
    let mut field = || match u32::from_le_bytes(take(bytes)?) {
        ABSENT => Some(None),
        len => simdutf8::basic::from_utf8(bytes.split_off(..len as usize)?).ok().map(Some),
    };
    let (event_type, source) = (field()??, field()??);
    let (loop_name, turn_id, sig) = (field()?, field()?, field()?);
    // Not `Payload::new`: redaction can take a payload past the size limit.
    let payload = field()??;
    json::validate(payload, json::MAX_DEPTH).ok().filter(|raw| raw.kind() == Kind::Object)?;
    let rest = Envelope::new(event_type, Payload::trusted(payload));
    check_event_type(event_type).ok()?;
    Some((Envelope { seq, timestamp, source, loop_name, turn_id, sig, ..rest }, depth))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
