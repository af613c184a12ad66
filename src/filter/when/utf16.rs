//! UTF-16 lengths, positions and order, over UTF-8 text.

use std::borrow::Cow;
use std::cmp::Ordering;

const HALF: &str = "\u{fffd}";

pub(super) fn len(text: &str) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    text.chars().count() + text.bytes().filter(|&byte| byte >= 0xf0).count()
}

/// The character boundaries at or before, and at or after, a position. They differ inside a pair.
pub(super) fn boundaries(text: &str, position: usize) -> (usize, usize) {
    let reach = position.min(text.len());
    if text.as_bytes()[..reach].is_ascii() {
        return (reach, reach);
    }
    let mut units = 0;
    for (at, char) in text.char_indices() {
        if units == position {
            return (at, at);
        }
        units += char.len_utf16();
        if units > position {
            return (at, at + char.len_utf8());
        }
    }
    (text.len(), text.len())
}

/// Half of a surrogate pair, left at either end, reads as U+FFFD.
pub(super) fn slice(text: &str, from: usize, to: usize) -> Cow<'_, str> {
    if from >= to {
        return Cow::Borrowed("");
    }
    let (before_start, start) = boundaries(text, from);
    let (end, after_end) = boundaries(text, to);
    let half = |is_cut: bool| if is_cut { HALF } else { "" };
    match [half(before_start < start), &text[start..end], half(end < after_end)] {
        ["", whole, ""] => Cow::Borrowed(whole),
        parts => Cow::Owned(parts.concat()),
    }
}

/// Each code unit as a string.
pub(super) fn units(text: &str) -> impl Iterator<Item = &str> {
    code_points(text).flat_map(|char| match char.len() {
        4 => std::iter::repeat_n(HALF, 2),
        _ => std::iter::repeat_n(char, 1),
    })
}

pub(super) fn code_points(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(|_| true)
}

pub(super) fn compare(left: &str, right: &str) -> Ordering {
    // UTF-8 sorts as UTF-16 does, except that U+E000 to U+FFFF come after the pairs.
    let rank = |byte: u8| u16::from(byte) + if matches!(byte, 0xee | 0xef) { 0x100 } else { 0 };
    left.bytes().map(rank).cmp(right.bytes().map(rank))
}
