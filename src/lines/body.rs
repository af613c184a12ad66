//! A whole request body, in whichever of its three forms.

use std::iter;

use super::ending::Ending;
use super::split::{BYTE_ORDER_MARK, to_text};
use super::{Line, Lines, ParsedEvent};
use crate::json::{self, Kind, Raw};

/// The most that the validator allows. Each payload's own limit is checked with its event.
const MAX_DOCUMENT_DEPTH: usize = 255;

/// The events of a text that holds event-file lines, one JSON object, or a JSON array.
///
/// An array's items are numbered from 1 in place of lines. An array or an indented object that is
/// not valid JSON gives one error, numbered by the line of the fault.
///
/// ```
/// let body = br#"[{"event_type": "db.read"}, 7]"#;
/// let usable: Vec<_> = umbilical::lines::body(body).map(|item| item.event.is_ok()).collect();
/// assert_eq!(usable, [true, false]);
/// ```
pub fn body(bytes: &[u8]) -> Box<dyn Iterator<Item = Line<'_>> + Send + '_> {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let trimmed = bytes.trim_ascii();
    let is_one_line_object = trimmed.starts_with(b"{") && memchr::memchr(b'\n', trimmed).is_none();
    if !is_one_line_object {
        match to_text(bytes).and_then(|text| json::validate(text, MAX_DOCUMENT_DEPTH)) {
            Ok(array) if array.kind() == Kind::Array => {
                return Box::new(array.items().zip(1..).map(item));
            }
            Ok(value) => return Box::new(iter::once(item((value, 1)))),
            Err(error) if looks_like_one_value(trimmed) => {
                let number = Ending::LineFeed.count(&bytes[..error.offset().min(bytes.len())]) + 1;
                return Box::new(iter::once(Line { number, bytes, event: Err(error.into()) }));
            }
            Err(_) => {}
        }
    }
    Box::new(Lines::new(bytes, Ending::of(bytes, 0), 0, false))
}

fn item((value, number): (Raw<'_>, u64)) -> Line<'_> {
    Line { number, bytes: value.json().as_bytes(), event: ParsedEvent::parse(value.json()) }
}

/// Read line by line, such a text could pass a piece of a payload off as an event.
fn looks_like_one_value(trimmed: &[u8]) -> bool {
    matches!(trimmed, [b'[', .., b']'] | [b'{', b'\r' | b'\n', .., b'\n', b'}'])
}
