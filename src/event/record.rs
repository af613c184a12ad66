//! An event as bytes. The publisher writes it into the ring, and every reader reads that same
//! layout: a header, the type, the origin's fields, then the payload unless it is kept outside.
#![allow(unsafe_code)]

use std::ops::Range;

use super::EventError;
use crate::ring::CELL;

/// Clock ticks at the publish, or with `GIVEN_TIME` a timestamp that came with the event.
const TIME: Range<usize> = 0..8;
/// How many events were given up on just before this one.
const SKIPPED: Range<usize> = 8..12;
const PAYLOAD_LEN: Range<usize> = 12..16;
/// Four `u16`: where source, loop, turn and signature end, counted from the end of the type.
const ORIGIN_ENDS: Range<usize> = 16..24;
const TYPE_LEN: Range<usize> = 24..26;
/// How many taps' handlers stand between an outside event and this one.
const DEPTH: usize = 26;
const FLAGS: usize = 27;
const HEADER: usize = 28;

/// The flags below it say which of the origin's fields are present.
const GIVEN_TIME: u8 = 1 << 4;

const MAX_FIELD_BYTES: usize = 2048;

/// Source, loop, turn and signature, laid out once for the many records that share them.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    text: String,
    ends: [[u8; 2]; 4],
    present: u8,
    too_long: Option<&'static str>,
}

impl Origin {
    pub fn set(
        &mut self,
        source: &str,
        loop_name: Option<&str>,
        turn: Option<&str>,
        sig: Option<&str>,
    ) {
        self.text.clear();
        (self.present, self.too_long) = (0, None);
        let fields =
            [("source", Some(source)), ("loop", loop_name), ("turn_id", turn), ("sig", sig)];
        for (index, (name, field)) in fields.into_iter().enumerate() {
            match field {
                Some(field) if field.len() > MAX_FIELD_BYTES => self.too_long = Some(name),
                Some(field) => self.text.push_str(field),
                None => {}
            }
            self.present |= u8::from(field.is_some()) << index;
            self.ends[index] = (self.text.len() as u16).to_le_bytes();
        }
    }

    /// The source (0), loop (1), turn (2) or signature (3).
    pub fn field(&self, index: usize) -> Option<&str> {
        let end = |index: usize| usize::from(u16::from_le_bytes(self.ends[index]));
        let start = index.checked_sub(1).map_or(0, end);
        (self.present & 1 << index != 0).then(|| &self.text[start..end(index)])
    }

    /// A field that was too long is stored empty, and must not pass for that in a nested origin.
    pub fn inherit_fault(&mut self, parent: &Self) {
        self.too_long = self.too_long.or(parent.too_long);
    }

    #[inline]
    pub fn check(&self) -> Result<(), EventError> {
        self.too_long.map_or(Ok(()), |field| Err(EventError::FieldTooLong(field)))
    }
}

/// What a record is written from. The type is at most 256 bytes, and the payload 16 MiB.
#[derive(Clone, Copy)]
pub(crate) struct Draft<'a> {
    pub event_type: &'a str,
    pub origin: &'a Origin,
    pub payload: &'a str,
    pub timestamp: Option<u64>,
}

impl Draft<'_> {
    /// The record's size, in whole cells.
    #[inline(always)]
    pub fn size(&self) -> usize {
        let len = HEADER + self.event_type.len() + self.origin.text.len() + self.payload.len();
        len.next_multiple_of(CELL)
    }

    #[inline(always)]
    pub fn write(&self, out: &mut [u8]) {
        let (header, text) = out.split_at_mut(HEADER);
        header[TIME].copy_from_slice(&self.timestamp.unwrap_or(0).to_le_bytes());
        header[SKIPPED].fill(0);
        header[PAYLOAD_LEN].copy_from_slice(&(self.payload.len() as u32).to_le_bytes());
        header[ORIGIN_ENDS].copy_from_slice(self.origin.ends.as_flattened());
        header[TYPE_LEN].copy_from_slice(&(self.event_type.len() as u16).to_le_bytes());
        header[DEPTH] = 0;
        header[FLAGS] = self.origin.present | if self.timestamp.is_some() { GIVEN_TIME } else { 0 };
        let (event_type, text) = text.split_at_mut(self.event_type.len());
        let (origin, text) = text.split_at_mut(self.origin.text.len());
        event_type.copy_from_slice(self.event_type.as_bytes());
        origin.copy_from_slice(self.origin.text.as_bytes());
        text[..self.payload.len()].copy_from_slice(self.payload.as_bytes());
    }

    pub fn append_to(&self, records: &mut Vec<u8>) {
        let start = records.len();
        records.resize(start + self.size(), 0);
        self.write(&mut records[start..]);
    }
}

/// What is known only at the moment of publishing.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub ticks: u64,
    pub depth: u8,
    pub skipped: u32,
}

impl Stamp {
    /// Stamps the record at the start of `record`.
    #[inline(always)]
    pub fn apply(self, record: &mut [u8]) {
        let header = &mut record[..HEADER];
        if header[FLAGS] & GIVEN_TIME == 0 {
            header[TIME].copy_from_slice(&self.ticks.to_le_bytes());
        }
        header[SKIPPED].copy_from_slice(&self.skipped.to_le_bytes());
        header[DEPTH] = self.depth;
    }

    /// Stamps a run of records. Skipped events come before the first.
    pub fn apply_to_all(mut self, mut records: &mut [u8]) {
        while !records.is_empty() {
            self.apply(records);
            self.skipped = 0;
            let size = Header::of(records).record_size();
            records = &mut records[size..];
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Time {
    Ticks(u64),
    Given { unix_ms: u64 },
}

#[derive(Clone, Copy)]
pub(crate) struct Header<'a>(&'a [u8; HEADER]);

impl<'a> Header<'a> {
    #[inline(always)]
    fn of(record: &'a [u8]) -> Self {
        Self(record.first_chunk().expect("a record starts with its header"))
    }

    #[inline(always)]
    fn number(self, field: Range<usize>) -> u64 {
        let mut bytes = [0; 8];
        bytes[..field.len()].copy_from_slice(&self.0[field]);
        u64::from_le_bytes(bytes)
    }

    #[inline(always)]
    pub fn time(self) -> Time {
        match self.0[FLAGS] & GIVEN_TIME {
            0 => Time::Ticks(self.number(TIME)),
            _ => Time::Given { unix_ms: self.number(TIME) },
        }
    }

    #[inline(always)]
    pub fn skipped(self) -> u64 {
        self.number(SKIPPED)
    }

    #[inline(always)]
    pub fn depth(self) -> u8 {
        self.0[DEPTH]
    }

    /// Where the type (0), source (1), loop (2), turn (3), signature (4) or payload (5) ends.
    #[inline(always)]
    fn end_of(self, part: usize) -> usize {
        let origin_end = |field: usize| {
            let at = ORIGIN_ENDS.start + 2 * field;
            self.number(at..at + 2)
        };
        let after_type = match part {
            0 => 0,
            5 => origin_end(3) + self.number(PAYLOAD_LEN),
            _ => origin_end(part - 1),
        };
        HEADER + (self.number(TYPE_LEN) + after_type) as usize
    }

    #[inline(always)]
    pub fn record_size(self) -> usize {
        self.end_of(5).next_multiple_of(CELL)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub header: Header<'a>,
    bytes: &'a [u8],
}

impl<'a> Record<'a> {
    /// # Safety
    /// `bytes` starts with a whole record, as [`Draft::write`] wrote it.
    #[inline(always)]
    pub unsafe fn at(bytes: &'a [u8]) -> Self {
        Self { header: Header::of(bytes), bytes }
    }

    #[inline(always)]
    fn part(self, part: usize) -> &'a str {
        let start = if part == 0 { HEADER } else { self.header.end_of(part - 1) };
        // SAFETY: the header gives the bounds that `Draft::write` copied a `str` into.
        unsafe {
            str::from_utf8_unchecked(self.bytes.get_unchecked(start..self.header.end_of(part)))
        }
    }

    #[inline(always)]
    fn optional(self, part: usize) -> Option<&'a str> {
        (self.header.0[FLAGS] & 1 << (part - 1) != 0).then(|| self.part(part))
    }

    #[inline(always)]
    pub fn event_type(self) -> &'a str {
        self.part(0)
    }

    #[inline(always)]
    pub fn source(self) -> &'a str {
        self.part(1)
    }

    #[inline(always)]
    pub fn loop_name(self) -> Option<&'a str> {
        self.optional(2)
    }

    #[inline(always)]
    pub fn turn_id(self) -> Option<&'a str> {
        self.optional(3)
    }

    #[inline(always)]
    pub fn sig(self) -> Option<&'a str> {
        self.optional(4)
    }

    /// Empty if the payload is kept outside.
    #[inline(always)]
    pub fn inline_payload(self) -> &'a str {
        self.part(5)
    }

    pub fn bytes(self) -> &'a [u8] {
        &self.bytes[..self.header.record_size()]
    }
}
