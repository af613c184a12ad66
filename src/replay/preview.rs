//! What is shown of a payload that is too large.

use crate::json::{Measure, Text, write_string};

/// A payload over this many bytes is replayed as a preview of at most `PREVIEW_BYTES`.
pub(super) const WHOLE_PAYLOAD_BYTES: usize = 4096;
const PREVIEW_BYTES: usize = 4000;

/// The start of a payload's JSON text. No character or escape is split.
pub(super) fn preview(json: &str) -> &str {
    Text::trusted(json).cut_at(PREVIEW_BYTES, Measure::Written).map_or(json, |end| &json[..end])
}

/// The payload that goes in its place.
pub(crate) fn stand_in(json: &str) -> String {
    let mut out = Vec::with_capacity(PREVIEW_BYTES * 5 / 4);
    out.extend_from_slice(br#"{"_truncated":true,"preview":"#);
    write_string(&mut out, preview(json));
    out.push(b'}');
    String::from_utf8(out).expect("escaping keeps text whole")
}
