//! One JSON object to an envelope.

use std::borrow::Cow;
use std::time::{SystemTime, UNIX_EPOCH};

use super::LineError;
use crate::event::{Envelope, EventError, MAX_FIELD_BYTES, Payload, check_event_type};
use crate::json::{self, Initials, Kind, MAX_DEPTH, Outline, Raw, Span, Text};

const MAX_EXACT_NUMBER: u64 = 1 << 53;

/// An event read from JSON text. It borrows the text, and owns only fields that had escapes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ParsedEvent<'a> {
    seq: u64,
    event_type: Cow<'a, str>,
    timestamp: u64,
    source: Option<Cow<'a, str>>,
    agent_id: Option<Cow<'a, str>>,
    loop_name: Option<Cow<'a, str>>,
    turn_id: Option<Cow<'a, str>>,
    payload: Payload<'a>,
    sig: Option<Cow<'a, str>>,
}

impl<'a> ParsedEvent<'a> {
    /// Reads one envelope or `{cursor, event}` frame, which may span several lines.
    ///
    /// Only `event_type` is required, and `null` counts as left out. `timestamp` defaults to now,
    /// `source` to `system:ingest`, `payload` to `{}` and `seq` to 0. Other keys are ignored.
    #[inline]
    pub fn parse(json: &'a str) -> Result<Self, LineError> {
        let mut outline = Outline::default();
        let fields = match outline.validate(json, MAX_DEPTH + 1) {
            Ok((object, spans)) if object.kind() == Kind::Object => {
                let fields = Fields::of(object, spans);
                fields.framed().unwrap_or(fields)
            }
            Ok(_) => return Err(LineError::NotAnObject),
            // A frame has one more level around its payload.
            Err(error) => json::validate(json, MAX_DEPTH + 2)
                .ok()
                .and_then(|frame| Fields::of(frame, &[]).framed())
                .ok_or(error)?,
        };
        fields.check()
    }

    /// Its fields.
    #[inline]
    pub fn envelope(&self) -> Envelope<'_> {
        let defaults = Envelope::new(&self.event_type, self.payload);
        Envelope {
            seq: self.seq,
            timestamp: self.timestamp,
            source: self.source.as_deref().unwrap_or(defaults.source),
            agent_id: self.agent_id.as_deref(),
            loop_name: self.loop_name.as_deref(),
            turn_id: self.turn_id.as_deref(),
            sig: self.sig.as_deref(),
            ..defaults
        }
    }
}

/// The last value of each envelope key, not yet judged.
#[derive(Default)]
struct Fields<'a> {
    seq: Option<Raw<'a>>,
    event_type: Option<Raw<'a>>,
    timestamp: Option<Raw<'a>>,
    source: Option<Raw<'a>>,
    agent_id: Option<Raw<'a>>,
    loop_name: Option<Raw<'a>>,
    turn_id: Option<Raw<'a>>,
    payload: Option<Raw<'a>>,
    sig: Option<Raw<'a>>,
    event: Option<Raw<'a>>,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn of(object: Raw<'a>, spans: &[Span]) -> Self {
        let mut fields = Self::default();
        json::each_member(
            object,
            spans,
            Initials::ALL,
            #[inline(always)]
            |key, value| {
                if let Some(slot) = fields.slot(key) {
                    *slot = Some(value).filter(|value| value.kind() != Kind::Null);
                }
            },
        );
        fields
    }

    /// If these are a frame's fields, those of its event.
    #[inline(always)]
    fn framed(&self) -> Option<Self> {
        Some(Self::of(self.event.filter(|_| self.event_type.is_none())?, &[]))
    }

    #[inline(always)]
    fn slot(&mut self, key: Text) -> Option<&mut Option<Raw<'a>>> {
        Some(match key.escaped() {
            "seq" => &mut self.seq,
            "event_type" => &mut self.event_type,
            "timestamp" => &mut self.timestamp,
            "source" => &mut self.source,
            "agent_id" => &mut self.agent_id,
            "loop" => &mut self.loop_name,
            "turn_id" => &mut self.turn_id,
            "payload" => &mut self.payload,
            "sig" => &mut self.sig,
            "event" => &mut self.event,
            _ if key.has_escapes() => return self.escaped_slot(key),
            _ => return None,
        })
    }

    #[cold]
    fn escaped_slot(&mut self, key: Text) -> Option<&mut Option<Raw<'a>>> {
        let plain = key.decode();
        if plain.contains('\\') { None } else { self.slot(Text::trusted(&plain)) }
    }

    #[inline(always)]
    fn check(&self) -> Result<ParsedEvent<'a>, LineError> {
        let event_type = string("event_type", self.event_type.ok_or(LineError::NoEventType)?)?;
        check_event_type(&event_type)?;
        let timestamp = number("timestamp", "a number of milliseconds since 1970", self.timestamp)?;
        Ok(ParsedEvent {
            seq: number("seq", "a number from 0 to 2^53", self.seq)?.unwrap_or(0),
            event_type,
            timestamp: timestamp.unwrap_or_else(now),
            source: short_string("source", self.source)?,
            agent_id: short_string("agent_id", self.agent_id)?,
            loop_name: short_string("loop", self.loop_name)?,
            turn_id: short_string("turn_id", self.turn_id)?,
            payload: self.payload.map_or(Ok(Payload::EMPTY), Payload::from_raw)?,
            sig: short_string("sig", self.sig)?,
        })
    }
}

#[inline(always)]
fn string<'a>(field: &'static str, value: Raw<'a>) -> Result<Cow<'a, str>, LineError> {
    value.as_text().map(Text::decode).ok_or(LineError::Field { field, expected: "a string" })
}

#[inline(always)]
fn short_string<'a>(
    field: &'static str,
    value: Option<Raw<'a>>,
) -> Result<Option<Cow<'a, str>>, LineError> {
    let Some(value) = value else { return Ok(None) };
    match string(field, value)? {
        text if text.len() > MAX_FIELD_BYTES => Err(EventError::FieldTooLong(field).into()),
        text => Ok(Some(text)),
    }
}

/// A fraction is dropped, as Python's `time.time() * 1000` has one.
#[inline(always)]
fn number(
    field: &'static str,
    expected: &'static str,
    value: Option<Raw>,
) -> Result<Option<u64>, LineError> {
    let Some(json) = value.map(Raw::json) else { return Ok(None) };
    let rounded = || json.parse().ok().filter(|real: &f64| *real >= 0.0).map(|real| real as u64);
    match json.parse().ok().or_else(rounded) {
        Some(whole) if whole < MAX_EXACT_NUMBER => Ok(Some(whole)),
        _ => Err(LineError::Field { field, expected }),
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
