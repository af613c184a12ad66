//! An event as bytes. The publisher writes it into the ring, and every reader reads that same
//! layout: a header, the type, the origin's fields, then the payload with its outline, unless it
//! is kept outside.
#![allow(unsafe_code)]

use super::{EventError, Payload};
use crate::json::Span;
use crate::ring::{CELL, MARK, frame_size};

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
    /// Where in `text` each ends, as four `u16` from the lowest bits up.
    ends: u64,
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
        self.ends = 0;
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
            self.ends |= (self.text.len() as u64) << (16 * index);
        }
    }

    /// The source (0), loop (1), turn (2) or signature (3).
    pub fn field(&self, index: usize) -> Option<&str> {
        let end = |index: usize| usize::from((self.ends >> (16 * index)) as u16);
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
    /// The record's size, which leaves the ring's mark room at the end.
    #[inline(always)]
    pub fn size(&self) -> usize {
        let payload = size_of_val(self.payload.outline) + self.payload.as_str().len();
        frame_size(HEADER + self.event_type.len() + self.origin.text.len() + payload)
    }

    #[inline(always)]
    pub fn write(&self, out: &mut [u8], stamp: Stamp) {
        let (header, body) = out[..self.size() - MARK].split_at_mut(HEADER);
        let Self { event_type, origin, payload, timestamp } = *self;
        let (outline, json) = (payload.outline.as_flattened(), payload.as_str().as_bytes());
        let type_end = HEADER + event_type.len();
        let outline_end = type_end + origin.text.len() + outline.len();
        // Adding to all four at once carries nothing over, as a record is under 64 KiB.
        let origin_ends = origin.ends + type_end as u64 * 0x0001_0001_0001_0001;
        put(header, ENDS, (type_end as u16).to_le_bytes());
        put(header, ENDS + 2 * Part::Source as usize, origin_ends.to_le_bytes());
        put(header, ENDS + 2 * Part::Outline as usize, (outline_end as u16).to_le_bytes());
        put(
            header,
            ENDS + 2 * Part::Payload as usize,
            ((outline_end + json.len()) as u16).to_le_bytes(),
        );
        put(header, TIME, timestamp.unwrap_or(stamp.ticks).to_le_bytes());
        put(header, SKIPPED, stamp.skipped.to_le_bytes());
        put(
            header,
            DEPTH,
            [stamp.depth, origin.flags | if timestamp.is_some() { GIVEN_TIME } else { 0 }],
        );
        // SAFETY: the size counts these four, so `body` has room for them.
        unsafe {
            let next = append::<8>(body.as_mut_ptr(), event_type.as_bytes());
            let next = append::<16>(next, origin.text.as_bytes());
            let next = append::<16>(next, outline);
            std::ptr::copy_nonoverlapping(json.as_ptr(), next, json.len());
        }
    }

    pub fn append_to(&self, records: &mut Vec<u8>, stamp: Stamp) {
        assert!(self.size() <= MAX_RECORD_BYTES, "a large payload is kept outside");
        let start = records.len();
        records.resize(start + self.size(), 0);
        self.write(&mut records[start..], stamp);
    }
}

/// Copies `bytes` to `out`, and gives where they end. The usual lengths, from `N` to four times
/// that, take four overlapping moves and no call.
///
/// # Safety
/// `out` has room for them.
#[inline(always)]
unsafe fn append<const N: usize>(out: *mut u8, bytes: &[u8]) -> *mut u8 {
    let (from, last) = (bytes.as_ptr(), bytes.len().wrapping_sub(N));
    // SAFETY: no move ends after `last + N`, which is the length.
    unsafe {
        if last <= 3 * N {
            for start in [0, last.min(N), last.min(2 * N), last] {
                out.add(start).copy_from_nonoverlapping(from.add(start), N);
            }
        } else if !bytes.is_empty() {
            out.copy_from_nonoverlapping(from, bytes.len());
        }
        out.add(bytes.len())
    }
}

#[inline(always)]
fn put<const N: usize>(record: &mut [u8], at: usize, bytes: [u8; N]) {
    *record[..HEADER][at..].first_chunk_mut().expect("a field is inside the header") = bytes;
}

/// What is known only at the moment of publishing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    pub ticks: u64,
    pub depth: u8,
    pub skipped: u32,
}

impl Stamp {
    /// Stamps a run of records afresh. Skipped events come before the first.
    pub fn apply(mut self, mut records: &mut [u8]) {
        while !records.is_empty() {
            if records[FLAGS] & GIVEN_TIME == 0 {
                put(records, TIME, self.ticks.to_le_bytes());
            }
            put(records, SKIPPED, self.skipped.to_le_bytes());
            put(records, DEPTH, [self.depth]);
            self.skipped = 0;
            let size = Header::of(records).record_size();
            records = records.get_mut(size..).unwrap_or_default();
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
pub(crate) struct Header<'a>(&'a [u8; CELL - MARK]);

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
        frame_size(self.end_of(Part::Payload as usize))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub header: Header<'a>,
    bytes: &'a [u8],
}

impl<'a> Record<'a> {
    /// # Safety
    /// `bytes` starts with a record, as [`Draft::write`] wrote it.
    #[inline(always)]
    pub unsafe fn at(bytes: &'a [u8]) -> Self {
        // SAFETY: a record is one or more cells.
        Self { header: Header::of(unsafe { bytes.get_unchecked(..CELL - MARK) }), bytes }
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
