//! What string and regex literals have in common.

use super::number::digit_count;

pub(super) fn is_line_break(char: char) -> bool {
    matches!(char, '\n' | '\r' | '\u{2028}' | '\u{2029}')
}

/// The code that a backslash and this letter stand for.
pub(super) fn control_escape(letter: char) -> Option<u32> {
    "tnvfr".find(letter).map(|index| 9 + index as u32)
}

/// The code and the length of the `xe9`, `u00e9` or `u{e9}` that `text` starts with.
pub(super) fn hex_escape(text: &str, allows_braces: bool) -> Option<(u32, usize)> {
    let (digits, length) = match text.as_bytes() {
        [b'u', b'{', ..] if allows_braces => {
            let end = 2 + digit_count(&text[2..], 16);
            (text[end..].starts_with('}').then(|| &text[2..end])?, end + 1)
        }
        [b'u', ..] => (text.get(1..5)?, 5),
        [b'x', ..] => (text.get(1..3)?, 3),
        _ => return None,
    };
    let code = u32::from_str_radix(digits, 16).ok()?;
    (!digits.starts_with('+') && code <= char::MAX.into()).then_some((code, length))
}
