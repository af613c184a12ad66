//! Under the `m` flag, JavaScript's lines end at `\n`, `\r`, U+2028 and U+2029, while the engine
//! knows one terminating byte. So each line break is put between two of that byte.

use std::borrow::Cow;
use std::ops::Range;

use crate::filter::when::escape::is_line_break;

/// Never found in UTF-8.
pub(super) const MARK: u8 = 0xff;

pub(in crate::filter::when) struct Haystack<'t> {
    pub text: &'t str,
    bytes: Cow<'t, [u8]>,
    /// Where each line break starts in `text`, and where it ends in `bytes`, after its marks.
    breaks: Vec<(u32, u32)>,
}

impl<'t> Haystack<'t> {
    pub(super) fn new(text: &'t str, marks_lines: bool) -> Self {
        let (mut marked, mut breaks, mut copied) = (Vec::new(), Vec::new(), 0);
        let searched = if marks_lines { text.as_bytes() } else { &[] };
        for at in memchr::memchr3_iter(b'\n', b'\r', 0xe2, searched) {
            let Some(char) = text[at..].chars().next().filter(|&char| is_line_break(char)) else {
                continue;
            };
            marked.extend_from_slice(&searched[copied..at]);
            copied = at + char.len_utf8();
            marked.push(MARK);
            marked.extend_from_slice(&searched[at..copied]);
            marked.push(MARK);
            breaks.push((at as u32, marked.len() as u32));
        }
        if breaks.is_empty() {
            return Self { text, bytes: Cow::Borrowed(text.as_bytes()), breaks };
        }
        marked.extend_from_slice(&searched[copied..]);
        Self { text, bytes: Cow::Owned(marked), breaks }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Where a position in the text is among the bytes.
    pub(super) fn place_of(&self, at: usize) -> usize {
        at + 2 * self.breaks.partition_point(|&(start, _)| (start as usize) < at)
    }

    /// The text's range for a range of the bytes, unless an end is at no character boundary.
    pub(super) fn in_text(&self, range: Range<usize>) -> Option<Range<usize>> {
        let position = |place: usize| {
            let at = place - 2 * self.breaks.partition_point(|&(_, end)| end as usize <= place);
            (self.text.is_char_boundary(at) && self.place_of(at) == place).then_some(at)
        };
        Some(position(range.start)?..position(range.end)?)
    }
}
