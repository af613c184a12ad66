//! Text in memory to numbered lines.

use super::ending::Ending;
use super::{LineError, ParsedEvent};
use crate::json::JsonError;

pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A line that is not blank, and the event that it holds.
#[derive(Debug, Clone)]
pub struct Line<'a> {
    /// Its place in the input, from 1. Blank lines count.
    pub number: u64,
    /// The line as written, without its line ending or a byte-order mark. Empty if it was too long
    /// to keep.
    pub bytes: &'a [u8],
    /// The event, or why there is none.
    pub event: Result<ParsedEvent<'a>, LineError>,
}

/// The lines of a [`Block`](super::Block).
#[derive(Debug, Clone)]
pub struct Lines<'a> {
    bytes: &'a [u8],
    /// All of `bytes` if that is UTF-8, which spares a check per line.
    text: Option<&'a str>,
    ending: Ending,
    at: usize,
    lines_before: u64,
    starts_too_long: bool,
}

impl<'a> Lines<'a> {
    pub(super) fn new(
        bytes: &'a [u8],
        ending: Ending,
        lines_before: u64,
        starts_too_long: bool,
    ) -> Self {
        let text = simdutf8::basic::from_utf8(bytes).ok();
        Self { bytes, text, ending, at: 0, lines_before, starts_too_long }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    #[inline]
    fn next(&mut self) -> Option<Line<'a>> {
        if std::mem::take(&mut self.starts_too_long) {
            let number = self.lines_before + 1;
            return Some(Line { number, bytes: &[], event: Err(LineError::TooLong) });
        }
        loop {
            let rest = self.bytes.get(self.at..).filter(|rest| !rest.is_empty())?;
            let mut bytes = &rest[..self.ending.first(rest).unwrap_or(rest.len())];
            let end = self.at + bytes.len();
            (self.at, self.lines_before) = (end + 1, self.lines_before + 1);
            // Files joined by `cat` have a mark at the start of each.
            bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
            let start = end - bytes.len();
            while let [kept @ .., b'\r'] = bytes {
                bytes = kept;
            }
            if bytes.trim_ascii_start().is_empty() {
                continue;
            }
            let text =
                self.text.map_or_else(|| to_text(bytes), |text| Ok(&text[start..][..bytes.len()]));
            let event = match bytes {
                b"{" | b"[" | [b'[', b'{', ..] => Err(LineError::NotOnePerLine),
                _ => text.map_err(LineError::Json).and_then(ParsedEvent::parse),
            };
            return Some(Line { number: self.lines_before, bytes, event });
        }
    }
}

pub(super) fn to_text(bytes: &[u8]) -> Result<&str, JsonError> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| JsonError::not_utf8(error.valid_up_to()))
}
