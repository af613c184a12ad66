//! An event as bytes. The publisher writes it into the ring, and every reader reads that same
//! layout: a header, the type, the origin's fields, then the payload with its outline, unless it
//! is kept outside.
#![allow(unsafe_code)]

use super::{EventError, Payload};
use crate::json::Span;
use crate::ring::CELL;

/// A `u64`: clock ticks at the publish, or with `GIVEN_TIME` a timestamp that came with the event.
const TIME: usize = 0;
/// A `u32`: how many events were given up on just before this one.
const SKIPPED: usize = 8;
/// A `u16` for each [`Part`]: where in the record it ends.
const ENDS: usize = 12;
/// How many taps' handlers stand between an outside event and this one.
const DEPTH: usize = 26;
const FLAGS: usize = 27;
const HEADER: usize = 28;

/// The flags below it say which of the origin's fields are present.
const GIVEN_TIME: u8 = 1 << 4;
const FROM_LAMBDA: u8 = 1 << 5;

const MAX_RECORD_BYTES: usize = u16::MAX as usize;
pub(crate) const MAX_FIELD_BYTES: usize = 2048;

#[derive(Clone, Copy)]
enum Part {
    Type,
    Source,
    Loop,
    Turn,
    Sig,
    Outline,
    Payload,
}

/// Source, loop, turn and signature, laid out once for the many records that share them.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    text: String,
    ends: [u16; 4],
    flags: u8,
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
        (self.flags, self.too_long) =
            (if source.starts_with("lambda:") { FROM_LAMBDA } else { 0 }, None);
        let fields =
            [("source", Some(source)), ("loop", loop_name), ("turn_id", turn), ("sig", sig)];
        for (index, (name, field)) in fields.into_iter().enumerate() {
            match field {
                Some(field) if field.len() > MAX_FIELD_BYTES => self.too_long = Some(name),
                Some(field) => self.text.push_str(field),
                None => {}
            }
            self.flags |= u8::from(field.is_some()) << index;
            self.ends[index] = self.text.len() as u16;
        }
    }

    /// The source (0), loop (1), turn (2) or signature (3).
    pub fn field(&self, index: usize) -> Option<&str> {
        let end = |index: usize| usize::from(self.ends[index]);
        let start = index.checked_sub(1).map_or(0, end);
        (self.flags & 1 << index != 0).then(|| &self.text[start..end(index)])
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

/// What a record is written from. All of it together is under 64 KiB.
#[derive(Clone, Copy)]
pub(crate) struct Draft<'a> {
    pub event_type: &'a str,
    pub origin: &'a Origin,
    pub payload: Payload<'a>,
    pub timestamp: Option<u64>,
}

impl Draft<'_> {
    /// The record's size, in whole cells.
    #[inline(always)]
    pub fn size(&self) -> usize {
        let payload = size_of_val(self.payload.outline) + self.payload.as_str().len();
        (HEADER + self.event_type.len() + self.origin.text.len() + payload).next_multiple_of(CELL)
    }

    #[inline(always)]
    pub fn write(&self, out: &mut [u8]) {
        let type_end = append::<8>(out, HEADER, self.event_type.as_bytes());
        let origin_end = append::<16>(out, type_end, self.origin.text.as_bytes());
        let outline_end = append::<16>(out, origin_end, self.payload.outline.as_flattened());
        let payload_end = append::<64>(out, outline_end, self.payload.as_str().as_bytes());
        let [type_end, outline_end, payload_end] =
            [type_end as u16, outline_end as u16, payload_end as u16];
        let [source, loop_name, turn, sig] = self.origin.ends;
        let ends = [
            type_end,
            type_end + source,
            type_end + loop_name,
            type_end + turn,
            type_end + sig,
            outline_end,
            payload_end,
        ];
        for (part, end) in ends.into_iter().enumerate() {
            put(out, ENDS + 2 * part, end.to_le_bytes());
        }
        put(out, TIME, self.timestamp.unwrap_or(0).to_le_bytes());
        put(out, SKIPPED, [0; 4]);
        put(
            out,
            DEPTH,
            [0, self.origin.flags | if self.timestamp.is_some() { GIVEN_TIME } else { 0 }],
        );
    }

    pub fn append_to(&self, records: &mut Vec<u8>) {
        assert!(self.size() <= MAX_RECORD_BYTES, "a large payload is kept outside");
        let start = records.len();
        records.resize(start + self.size(), 0);
        self.write(&mut records[start..]);
    }
}

/// Copies `bytes` to `at`, and gives where they end. The usual lengths, from `N` to three times
/// that, take three overlapping moves and no call.
#[inline(always)]
fn append<const N: usize>(record: &mut [u8], at: usize, bytes: &[u8]) -> usize {
    let (len, out) = (bytes.len(), &mut record[at..][..bytes.len()]);
    if (N..=3 * N).contains(&len) {
        for start in [0, (len - N) / 2, len - N] {
            if let (Some(out), Some(bytes)) =
                (out[start..].first_chunk_mut::<N>(), bytes[start..].first_chunk())
            {
                *out = *bytes;
            }
        }
    } else if len > 0 {
        out.copy_from_slice(bytes);
    }
    at + len
}

#[inline(always)]
fn put<const N: usize>(record: &mut [u8], at: usize, bytes: [u8; N]) {
    *record[..HEADER][at..].first_chunk_mut().expect("a field is inside the header") = bytes;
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
        if record[FLAGS] & GIVEN_TIME == 0 {
            put(record, TIME, self.ticks.to_le_bytes());
        }
        put(record, SKIPPED, self.skipped.to_le_bytes());
        put(record, DEPTH, [self.depth]);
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

/// A record's first cell.
#[derive(Clone, Copy)]
pub(crate) struct Header<'a>(&'a [u8; CELL]);

impl<'a> Header<'a> {
    #[inline(always)]
    fn of(record: &'a [u8]) -> Self {
        Self(record.first_chunk().expect("a record has at least one cell"))
    }

    #[inline(always)]
    fn get<const N: usize>(self, at: usize) -> [u8; N] {
        *self.0[at..].first_chunk().expect("a field is inside the cell")
    }

    #[inline(always)]
    pub fn time(self) -> Time {
        let time = u64::from_le_bytes(self.get(TIME));
        if self.0[FLAGS] & GIVEN_TIME == 0 {
            Time::Ticks(time)
        } else {
            Time::Given { unix_ms: time }
        }
    }

    #[inline(always)]
    pub fn skipped(self) -> u64 {
        u32::from_le_bytes(self.get(SKIPPED)).into()
    }

    #[inline(always)]
    pub fn depth(self) -> u8 {
        self.0[DEPTH]
    }

    #[inline(always)]
    pub fn is_from_lambda(self) -> bool {
        self.0[FLAGS] & FROM_LAMBDA != 0
    }

    /// The type, padded with zeros, if it fits. That can be hashed and compared without a branch.
    #[inline(always)]
    pub fn short_type(self) -> Option<[u64; 4]> {
        const ONES_THEN_ZEROS: [[u8; 32]; 2] = [[0xff; 32], [0; 32]];
        let padding = 32usize.checked_sub(self.end_of(Part::Type as usize) - HEADER)?;
        let keep = &ONES_THEN_ZEROS.as_flattened()[padding..];
        let word = |at: usize| {
            let keep = keep[at..].first_chunk().map_or(0, |keep| u64::from_le_bytes(*keep));
            u64::from_le_bytes(self.get(HEADER + at)) & keep
        };
        Some([word(0), word(8), word(16), word(24)])
    }

    #[inline(always)]
    fn end_of(self, part: usize) -> usize {
        u16::from_le_bytes(self.get(ENDS + 2 * part)).into()
    }

    #[inline(always)]
    pub fn record_size(self) -> usize {
        self.end_of(Part::Payload as usize).next_multiple_of(CELL)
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
        // SAFETY: a record is one or more cells.
        Self { header: Header::of(unsafe { bytes.get_unchecked(..CELL) }), bytes }
    }

    #[inline(always)]
    fn part(self, part: Part) -> &'a [u8] {
        let start =
            (part as usize).checked_sub(1).map_or(HEADER, |before| self.header.end_of(before));
        // SAFETY: the header gives the bounds that `Draft::write` copied the part into.
        unsafe { self.bytes.get_unchecked(start..self.header.end_of(part as usize)) }
    }

    #[inline(always)]
    fn text(self, part: Part) -> &'a str {
        // SAFETY: every part but the outline, which is not read here, was copied from a `str`.
        unsafe { str::from_utf8_unchecked(self.part(part)) }
    }

    #[inline(always)]
    fn optional(self, part: Part) -> Option<&'a str> {
        (self.header.0[FLAGS] & 1 << (part as u8 - Part::Source as u8) != 0)
            .then_some(self.text(part))
    }

    #[inline(always)]
    pub fn event_type(self) -> &'a str {
        self.text(Part::Type)
    }

    #[inline(always)]
    pub fn source(self) -> &'a str {
        self.text(Part::Source)
    }

    #[inline(always)]
    pub fn loop_name(self) -> Option<&'a str> {
        self.optional(Part::Loop)
    }

    #[inline(always)]
    pub fn turn_id(self) -> Option<&'a str> {
        self.optional(Part::Turn)
    }

    #[inline(always)]
    pub fn sig(self) -> Option<&'a str> {
        self.optional(Part::Sig)
    }

    /// A stand-in if the payload is kept outside.
    #[inline(always)]
    pub fn inline_payload(self) -> Payload<'a> {
        let mut payload = Payload::trusted(self.text(Part::Payload));
        payload.outline = self.part(Part::Outline).as_chunks::<{ size_of::<Span>() }>().0;
        payload
    }

    pub fn bytes(self) -> &'a [u8] {
        &self.bytes[..self.header.record_size()]
    }
}
