use std::fmt;

use wide::u8x16;

use super::{EventError, Payload};
use crate::json::write_string;

/// An event's fields, borrowed. It displays as the one line of JSON that goes on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Envelope<'a> {
    /// The event's place among its agent's events, from 1. Daemon events have 0.
    pub seq: u64,
    /// A dotted name such as `tool.started`.
    pub event_type: &'a str,
    /// The time of the publish, in milliseconds since 1970.
    pub timestamp: u64,
    /// What caused it: `agent:<turn>`, `lambda:<file>:<function>` or `system:<subsystem>`.
    pub source: &'a str,
    /// Its agent; `None` on daemon events.
    pub agent_id: Option<&'a str>,
    /// The side loop that it came from (`loop` on the wire).
    pub loop_name: Option<&'a str>,
    /// The turn that it came from.
    pub turn_id: Option<&'a str>,
    /// What happened.
    pub payload: Payload<'a>,
    /// A signature, carried but not checked.
    pub sig: Option<&'a str>,
}

impl<'a> Envelope<'a> {
    /// An envelope from `system:ingest` with no other field set.
    pub fn new(event_type: &'a str, payload: Payload<'a>) -> Self {
        Self {
            seq: 0,
            event_type,
            timestamp: 0,
            source: "system:ingest",
            agent_id: None,
            loop_name: None,
            turn_id: None,
            payload,
            sig: None,
        }
    }

    /// Appends the envelope as JSON with no line break in or after it.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        out.extend_from_slice(b"{\"seq\":");
        out.extend_from_slice(digits.format(self.seq).as_bytes());
        write_field(out, b",\"event_type\":", Some(self.event_type));
        out.extend_from_slice(b",\"timestamp\":");
        out.extend_from_slice(digits.format(self.timestamp).as_bytes());
        write_field(out, b",\"source\":", Some(self.source));
        write_field(out, b",\"agent_id\":", self.agent_id);
        if self.agent_id.is_none() {
            out.extend_from_slice(b",\"agent_id\":null");
        }
        write_field(out, b",\"loop\":", self.loop_name);
        write_field(out, b",\"turn_id\":", self.turn_id);
        out.extend_from_slice(b",\"payload\":");
        write_on_one_line(out, self.payload.as_str().as_bytes());
        write_field(out, b",\"sig\":", self.sig);
        out.push(b'}');
    }
}

#[inline]
fn write_field(out: &mut Vec<u8>, key: &[u8], value: Option<&str>) {
    if let Some(value) = value {
        out.extend_from_slice(key);
        write_string(out, value);
    }
}

/// In valid JSON a raw line break can only stand between tokens, where it means nothing.
fn write_on_one_line(out: &mut Vec<u8>, json: &[u8]) {
    let mut start = 0;
    for line_break in memchr::memchr2_iter(b'\n', b'\r', json) {
        out.extend_from_slice(&json[start..line_break]);
        start = line_break + 1;
    }
    out.extend_from_slice(&json[start..]);
}

impl fmt::Display for Envelope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut json = Vec::new();
        self.write_json(&mut json);
        f.write_str(&String::from_utf8_lossy(&json))
    }
}

#[inline(always)]
pub(crate) fn check_event_type(name: &str) -> Result<(), EventError> {
    if is_usual_type(name.as_bytes()) { Ok(()) } else { check_unusual_type(name) }
}

fn check_unusual_type(name: &str) -> Result<(), EventError> {
    let broken_rule = if name.is_empty() || name.len() > 256 {
        "must be 1 to 256 bytes long"
    } else if name.chars().any(|char| char.is_whitespace() || char.is_control()) {
        "must not hold white space or control characters"
    } else if name.starts_with("stream.") {
        "must not be in the `stream.` namespace, which is kept for control frames"
    } else {
        return Ok(());
    };
    Err(EventError::Type(broken_rule))
}

/// 8 to 32 bytes of printable ASCII, outside `stream.`. Every publish asks, so it takes four
/// overlapping words and no loop.
#[inline(always)]
fn is_usual_type(name: &[u8]) -> bool {
    let Some(last @ ..=24) = name.len().checked_sub(8) else { return false };
    let word = |at: usize| name[at.min(last)..].first_chunk().copied().unwrap_or_default();
    // One of the two sums has its top bit set for any byte outside `!` to `~`.
    let unusual = |words: [[u8; 8]; 2]| {
        let bytes = u8x16::from(<[u8; 16]>::try_from(words.as_flattened()).unwrap_or_default());
        (bytes + u8x16::splat(1)) | (bytes - u8x16::splat(b'!'))
    };
    (unusual([word(0), word(8)]) | unusual([word(16), word(24)])).to_bitmask() == 0
        && !name.starts_with(b"stream.")
}
