//! Shortens a tool's result and an answer's preview.

use super::edits::Edits;
use crate::json::{Measure, Raw, Text};
use crate::taxonomy::limits::{CONTENT_BYTES, PREVIEW_CHARS};

pub(super) fn result(result: Raw, edits: &mut Edits) {
    let (mut was_cut, mut has_mark, mut end) = (false, false, 0);
    for (index, (key, value)) in result.members().enumerate() {
        end = edits.span(value.json()).end;
        if key.is("truncated") {
            if was_cut {
                edits.set(value.json(), "true");
            }
            has_mark = true;
        } else if key.is("content")
            && let Some(kept) = content_to_keep(value)
        {
            if has_mark && !was_cut {
                let marks = result.members().take(index).filter(|(key, _)| key.is("truncated"));
                marks.for_each(|(_, mark)| edits.set(mark.json(), "true"));
            }
            cut(value, kept, edits);
            was_cut = true;
        }
    }
    if was_cut && !has_mark {
        edits.replace(end..end, ",\"truncated\":true");
    }
}

pub(super) fn preview(preview: Raw, edits: &mut Edits) {
    let text = text_of(preview);
    let mut widths = text.chars().map(|(_, width)| width);
    let kept = widths.by_ref().take(PREVIEW_CHARS).sum();
    if widths.next().is_some() {
        cut(preview, kept, edits);
    }
}

/// What a limit applies to: a string's text, or else the value's JSON.
fn text_of(value: Raw) -> Text {
    value.as_text().unwrap_or(Text::trusted(value.json()))
}

/// How many written bytes of [`text_of`] fit the limit, if not all do.
fn content_to_keep(content: Raw) -> Option<usize> {
    // In a value's JSON, an escape stays an escape.
    let measure = if content.as_text().is_some() { Measure::Decoded } else { Measure::Written };
    text_of(content).cut_at(CONTENT_BYTES, measure)
}

/// Keeps `kept` written bytes of [`text_of`]. Part of an array or object is not JSON, so any value
/// that is cut ends up as a string.
fn cut(value: Raw, kept: usize, edits: &mut Edits) {
    match value.as_text() {
        Some(text) => edits.set(&text.escaped()[kept..], ""),
        None => edits.set(value.json(), &serde_json::json!(value.json()[..kept]).to_string()),
    }
}
