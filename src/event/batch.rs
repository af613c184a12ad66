//! Sequenced events of one agent, in one allocation that all their readers share.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytes::Bytes;

use super::record::{Draft, Origin, Record, Stamp};
use super::{Envelope, EventError, Payload};

/// Payload text that is too large to copy, or that a rule wrote.
#[derive(Clone)]
pub(crate) struct SharedText(Bytes);

impl SharedText {
    /// Checks `bytes` as a payload.
    pub fn from_payload(bytes: &Bytes) -> Result<Self, EventError> {
        Ok(Self(bytes.slice_ref(Payload::from_bytes(bytes)?.as_str().as_bytes())))
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        // SAFETY: both ways of making one start from a `str`, and `Bytes` never changes.
        unsafe { str::from_utf8_unchecked(&self.0) }
    }
}

impl From<String> for SharedText {
    fn from(text: String) -> Self {
        Self(text.into_boxed_str().into_boxed_bytes().into())
    }
}

#[derive(Clone, Copy)]
struct Entry {
    seq: u64,
    timestamp: u64,
    offset: u32,
    /// An index into `outside`, or past its end if the payload is in the record.
    outside: u32,
}

/// The numbers and places of the records that a batch is about to be made of. It can be reused.
#[derive(Default)]
pub(crate) struct Index {
    entries: Vec<Entry>,
    bytes: usize,
}

impl Index {
    /// Gives each record, with its place in the batch, the `seq` and timestamp that `number` says.
    ///
    /// # Safety
    /// `records` is a run of whole records, but for the unused end of the last.
    #[inline(always)]
    pub unsafe fn add(
        &mut self,
        mut records: &[u8],
        mut number: impl FnMut(usize, Record) -> (u64, u64),
    ) {
        while !records.is_empty() {
            // SAFETY: each record ends where the next one starts.
            let record = unsafe { Record::at(records) };
            let (seq, timestamp) = number(self.entries.len(), record);
            self.entries.push(Entry {
                seq,
                timestamp,
                offset: self.bytes as u32,
                outside: u32::MAX,
            });
            self.bytes += record.header.record_size();
            records = records.get(record.header.record_size()..).unwrap_or_default();
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.entries.len()
    }
}

pub(crate) struct Batch {
    agent_id: Option<Arc<str>>,
    records: Vec<u8>,
    entries: Vec<Entry>,
    outside: Vec<SharedText>,
    /// Whether a payload is a slice of the publisher's buffer, whose size is unknown.
    pub pins_foreign_buffer: bool,
    /// Clock ticks when the batch was made.
    pub sequenced_at: u64,
}

impl Batch {
    /// Empties `index`. `large` is the payload of the first record.
    ///
    /// # Safety
    /// `records` is the records that were added to `index`.
    #[inline]
    pub unsafe fn new(
        agent_id: Option<Arc<str>>,
        records: Vec<u8>,
        index: &mut Index,
        large: Option<SharedText>,
        sequenced_at: u64,
    ) -> Self {
        assert_eq!(records.len(), std::mem::take(&mut index.bytes));
        let entries = index.entries.to_vec();
        index.entries.clear();
        let pins_foreign_buffer = large.is_some();
        let mut batch = Self {
            agent_id,
            records,
            entries,
            outside: Vec::new(),
            pins_foreign_buffer,
            sequenced_at,
        };
        if let Some(payload) = large {
            batch.replace_payload(0, payload);
        }
        batch
    }

    /// A batch of one event that did not come through the ring.
    pub fn of_one(agent_id: Option<Arc<str>>, draft: Draft, seq: u64, sequenced_at: u64) -> Self {
        let mut records = Vec::new();
        draft.append_to(&mut records, Stamp::default());
        let (timestamp, index) = (draft.timestamp.unwrap_or_default(), &mut Index::default());
        // SAFETY: `records` is the one record just written.
        unsafe {
            index.add(&records, |_, _| (seq, timestamp));
            Self::new(agent_id, records, index, None, sequenced_at)
        }
    }

    /// A batch of events that were sequenced before, each with its depth.
    #[cfg(any(feature = "durable", feature = "nats"))]
    pub fn of_sequenced(agent_id: Option<Arc<str>>, events: &[(Envelope, u8)], ticks: u64) -> Self {
        assert!(events.len() <= super::MAX_BATCH_EVENTS);
        let is_large = |event: &Envelope| event.payload.as_str().len() > 16 << 10;
        let inline = events.iter().map(|(event, _)| event).filter(|event| !is_large(event));
        let bytes = inline.map(|event| event.payload.as_str().len() + 128).sum();
        let (mut records, mut origin) = (Vec::with_capacity(bytes), Origin::default());
        for &(event, depth) in events {
            let event_type = event.event_type;
            assert!(event_type.len() <= 256);
            let payload = if is_large(&event) { Payload::EMPTY } else { event.payload };
            origin.set(event.source, event.loop_name, event.turn_id, event.sig);
            Draft { event_type, origin: &origin, payload, timestamp: Some(event.timestamp) }
                .append_to(&mut records, Stamp { ticks, depth, skipped: 0 });
        }
        let index = &mut Index::default();
        // SAFETY: `records` is the records just written, each well under 64 KiB.
        let mut batch = unsafe {
            index.add(&records, |place, _| (events[place].0.seq, events[place].0.timestamp));
            Self::new(agent_id, records, index, None, ticks)
        };
        for (index, (event, _)) in events.iter().enumerate().filter(|(_, it)| is_large(&it.0)) {
            batch.replace_payload(index, event.payload.as_str().to_owned().into());
        }
        batch
    }

    pub fn replace_payload(&mut self, index: usize, payload: SharedText) {
        let entry = &mut self.entries[index];
        match self.outside.get_mut(entry.outside as usize) {
            Some(large) => (*large, self.pins_foreign_buffer) = (payload, false),
            None => {
                entry.outside = self.outside.len() as u32;
                self.outside.push(payload);
            }
        }
    }

    /// A batch of only these events, so that keeping them does not keep the rest. Where `cut`
    /// gives a length, the payload is cut to it and is no longer JSON.
    pub fn copy_of(
        &self,
        indexes: impl Iterator<Item = usize>,
        cut: impl Fn(&str) -> Option<usize>,
    ) -> Self {
        let mut copy = Self {
            agent_id: self.agent_id.clone(),
            records: Vec::new(),
            entries: Vec::new(),
            outside: Vec::new(),
            ..*self
        };
        let mut origin = Origin::default();
        for (new_index, index) in indexes.enumerate() {
            let (entry, record) = (self.entries[index], self.record(index));
            copy.entries.push(Entry {
                offset: copy.records.len() as u32,
                outside: u32::MAX,
                ..entry
            });
            let whole = self.payload(index).as_str();
            if let Some(payload) = cut(whole).map(|len| Payload::trusted(&whole[..len])) {
                origin.set(record.source(), record.loop_name(), record.turn_id(), record.sig());
                let (event_type, timestamp) = (record.event_type(), Some(entry.timestamp));
                Draft { event_type, origin: &origin, payload, timestamp }
                    .append_to(&mut copy.records, Stamp::default());
            } else {
                copy.records.extend_from_slice(record.bytes());
                if let Some(payload) = self.outside.get(entry.outside as usize) {
                    copy.replace_payload(new_index, payload.as_str().to_owned().into());
                }
            }
        }
        copy.pins_foreign_buffer = false;
        copy.records.shrink_to_fit();
        copy
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The bytes that keeping this batch keeps.
    pub fn weight(&self) -> usize {
        let outside: usize = self.outside.iter().map(|text| text.0.len()).sum();
        size_of::<Self>() + self.records.len() + self.entries.len() * size_of::<Entry>() + outside
    }

    /// The bytes that a copy of one event would take, with at most `payload_limit` of its payload.
    #[inline]
    pub fn weight_of(&self, index: usize, payload_limit: usize) -> usize {
        let record = self.record(index);
        let around_payload = record.header.record_size() - record.inline_payload().as_str().len();
        size_of::<Entry>() + around_payload + self.payload(index).as_str().len().min(payload_limit)
    }

    #[inline]
    pub fn agent_id(&self) -> Option<&str> {
        self.agent_id.as_deref()
    }

    #[inline(always)]
    pub fn seq(&self, index: usize) -> u64 {
        self.entries[index].seq
    }

    pub fn last_seq(&self) -> u64 {
        self.seq(self.len() - 1)
    }

    #[inline(always)]
    pub fn timestamp(&self, index: usize) -> u64 {
        self.entries[index].timestamp
    }

    #[inline(always)]
    pub fn record(&self, index: usize) -> Record<'_> {
        // SAFETY: an entry's offset is the start of a record, and `records` never changes.
        unsafe { Record::at(self.records.get_unchecked(self.entries[index].offset as usize..)) }
    }

    #[inline(always)]
    pub fn payload(&self, index: usize) -> Payload<'_> {
        match self.outside.get(self.entries[index].outside as usize) {
            None => self.record(index).inline_payload(),
            Some(text) => Payload::trusted(text.as_str()),
        }
    }

    #[inline(always)]
    pub fn envelope(&self, index: usize) -> Envelope<'_> {
        let record = self.record(index);
        Envelope {
            seq: self.seq(index),
            event_type: record.event_type(),
            timestamp: self.timestamp(index),
            source: record.source(),
            agent_id: self.agent_id(),
            loop_name: record.loop_name(),
            turn_id: record.turn_id(),
            payload: self.payload(index),
            sig: record.sig(),
        }
    }
}
