//! Takes internal flags and credentials out of a tool's `input`.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::edits::Edits;
use super::keys::{INTERNAL_FLAGS, Keys};
use crate::json::{Kind, Raw, Text};

const REDACTED: &str = "\"[redacted]\"";

pub(super) fn clean(input: Raw, keys: &Keys, edits: &mut Edits) {
    if input.kind() != Kind::Object {
        return redact_within(input, keys, edits);
    }
    // A flag goes with the comma before it or, until a member has been kept, the one after it.
    let mut previous_end = None;
    let mut members = input.members().peekable();
    while let Some((key, value)) = members.next() {
        let end = edits.span(value.json()).end;
        if INTERNAL_FLAGS.iter().any(|flag| key.is(flag)) {
            let start_of = |key: Text| edits.span(key.escaped()).start - 1;
            let span = match previous_end {
                Some(previous_end) => previous_end..end,
                None => start_of(key)..members.peek().map_or(end, |(next, _)| start_of(*next)),
            };
            edits.replace(span, "");
            previous_end = previous_end.and(Some(end));
            continue;
        }
        previous_end = Some(end);
        if keys.is_written_credential(key) {
            edits.set(value.json(), REDACTED);
        } else {
            redact_within(value, keys, edits);
        }
    }
}

/// Goes from string to string, not from level to level, so that depth costs nothing.
fn redact_within(container: Raw, keys: &Keys, edits: &mut Edits) {
    if !matches!(container.kind(), Kind::Object | Kind::Array) {
        return;
    }
    let mut rest = container.json();
    while let Some(quote) = memchr::memchr(b'"', rest.as_bytes()) {
        let (string, after) = split_value(&rest[quote..]);
        rest = after;
        if let Some(after_colon) = after.trim_ascii_start().strip_prefix(':')
            && Raw::trusted(string).as_text().is_some_and(|key| keys.is_written_credential(key))
        {
            let value;
            (value, rest) = split_value(after_colon.trim_ascii_start());
            edits.set(value, REDACTED);
        }
    }
}

/// The value that `json` starts with, and what follows it.
fn split_value(json: &str) -> (&str, &str) {
    // serde_json skips a value without judging its numbers, surrogates or depth.
    let value = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(json));
    json.split_at(value.map_or(json.len(), |value| value.get().len()))
}
