//! JSON strings: decoded on demand, and written.

use std::borrow::Cow;
use std::ops::ControlFlow;

use wide::u8x16;

/// What stands between the quotes of a valid JSON string, escapes and all.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Text<'a>(&'a str);

/// Whether an escape counts as the bytes that it stands for, or as those that it is written in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Measure {
    Decoded,
    Written,
}

impl<'a> Text<'a> {
    #[inline]
    pub const fn trusted(escaped: &'a str) -> Self {
        Self(escaped)
    }

    #[inline]
    pub fn escaped(self) -> &'a str {
        self.0
    }

    #[inline]
    pub fn has_escapes(self) -> bool {
        match self.0.as_bytes() {
            short if short.len() < 16 => short.contains(&b'\\'),
            long => memchr::memchr(b'\\', long).is_some(),
        }
    }

    /// Whether this decodes to `plain`.
    #[inline(always)]
    pub fn is(self, plain: &str) -> bool {
        let (written, wanted) = (self.0.as_bytes(), plain.as_bytes());
        // Every escape is longer than what it stands for.
        if written.len() <= wanted.len() {
            let is_same = |(byte, other): (&u8, &u8)| byte == other && *byte != b'\\';
            return written.len() == wanted.len()
                && if written.len() < 16 {
                    written.iter().zip(wanted).all(is_same)
                } else {
                    written == wanted && !self.has_escapes()
                };
        }
        (written[0] == b'\\' || wanted.first() == Some(&written[0])) && self.is_once_decoded(plain)
    }

    fn is_once_decoded(self, plain: &str) -> bool {
        self.has_escapes() && self.chars().map(|(char, _)| char).eq(plain.chars())
    }

    /// The text itself. Half of a surrogate pair reads as U+FFFD.
    #[inline]
    pub fn decode(self) -> Cow<'a, str> {
        if !self.has_escapes() {
            return Cow::Borrowed(self.0);
        }
        let mut plain = String::with_capacity(self.0.len());
        self.decode_into(&mut plain);
        Cow::Owned(plain)
    }

    pub fn decode_into(self, plain: &mut String) {
        let mut rest = self.0;
        while let Some(backslash) = next_backslash(rest.as_bytes()) {
            if backslash > 0 {
                plain.push_str(&rest[..backslash]);
            }
            let (char, width) = unescape(&rest.as_bytes()[backslash..]);
            plain.push(char);
            rest = rest.get(backslash + width..).unwrap_or_default();
        }
        plain.push_str(rest);
    }

    /// How many written bytes fit in `room`, if not all do. No character, escape or surrogate pair
    /// is split.
    #[inline]
    pub fn cut_at(self, mut room: usize, measure: Measure) -> Option<usize> {
        if self.0.len() <= room {
            return None;
        }
        let mut at = 0;
        loop {
            let rest = self.0.get(at..)?;
            let fits = rest.floor_char_boundary(room);
            let Some(plain) = next_backslash(&rest.as_bytes()[..fits]) else {
                return (fits < rest.len()).then_some(at + fits);
            };
            (at, room) = (at + plain, room - plain);
            let (char, width) = unescape(&self.0.as_bytes()[at..]);
            let size = if measure == Measure::Decoded { char.len_utf8() } else { width };
            if size > room {
                return Some(at);
            }
            (at, room) = (at + width, room - size);
        }
    }

    /// Each character, with the number of bytes that it is written in.
    pub fn chars(self) -> impl Iterator<Item = (char, usize)> + 'a {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let (char, width) = match rest.chars().next()? {
                '\\' => unescape(rest.as_bytes()),
                char => (char, char.len_utf8()),
            };
            rest = rest.get(width..)?;
            Some((char, width))
        })
    }
}

/// Escapes are seldom far apart, and a call to `memchr` would cost more than the search.
#[inline(always)]
fn next_backslash(text: &[u8]) -> Option<usize> {
    if text.first() == Some(&b'\\') {
        return Some(0);
    }
    let in_lane = |lane: u8x16| lane.simd_eq(u8x16::splat(b'\\'));
    each_hit(text, in_lane, |byte| byte == b'\\', ControlFlow::Break).break_value()
}

/// The character that the text's first escape stands for, and the bytes that it takes.
#[inline(always)]
fn unescape(escape: &[u8]) -> (char, usize) {
    let char = match escape.get(1).copied().unwrap_or(b'\\') {
        b'u' => {
            let units = [0, 6].into_iter().map_while(|at| code_unit(escape.get(at..)?));
            return match char::decode_utf16(units).next() {
                Some(Ok(char)) => (char, 6 * char.len_utf16()),
                _ => (char::REPLACEMENT_CHARACTER, 6),
            };
        }
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        itself => itself.into(),
    };
    (char, 2)
}

/// The value of the `\u` escape that `text` starts with, whose digits were checked before.
#[inline(always)]
fn code_unit(text: &[u8]) -> Option<u16> {
    let [b'\\', b'u', digits @ ..] = text.first_chunk::<6>()? else { return None };
    // Letters have bit 6, and count from 1 in their low bits.
    Some(digits.iter().fold(0, |unit, digit| unit << 4 | u16::from(digit % 16 + digit / 64 * 9)))
}

/// Appends `plain` as a JSON string, quotes included. The bytes are those of serde_json, which
/// looks at one at a time and so is most of the cost of a typed publish.
#[inline]
pub(crate) fn write_string(out: &mut Vec<u8>, plain: &str) {
    let bytes = plain.as_bytes();
    out.reserve(bytes.len() + 2);
    out.push(b'"');
    match each_to_escape(bytes, ControlFlow::Break) {
        ControlFlow::Continue(()) => out.extend_from_slice(bytes),
        ControlFlow::Break(first) => write_escaped(out, bytes, first),
    }
    out.push(b'"');
}

#[inline(never)]
fn write_escaped(out: &mut Vec<u8>, bytes: &[u8], first: usize) {
    let mut written = 0;
    let _ = each_to_escape(
        &bytes[first..],
        #[inline(always)]
        |at| {
            write_run(out, &bytes[written..], first + at - written);
            write_escape(out, bytes[first + at]);
            written = first + at + 1;
            ControlFlow::<()>::Continue(())
        },
    );
    out.extend_from_slice(&bytes[written..]);
}

#[inline(always)]
fn each_to_escape<T>(text: &[u8], visit: impl FnMut(usize) -> ControlFlow<T>) -> ControlFlow<T> {
    let in_lane = |lane: u8x16| {
        let is = |byte| lane.simd_eq(u8x16::splat(byte));
        is(b'"') | is(b'\\') | lane.min(u8x16::splat(b' ' - 1)).simd_eq(lane)
    };
    each_hit(text, in_lane, |byte| matches!(byte, b'"' | b'\\' | ..b' '), visit)
}

/// Appends the first `len` bytes. Between close escapes, copying too many is quicker than a call.
#[inline(always)]
fn write_run(out: &mut Vec<u8>, bytes: &[u8], len: usize) {
    match bytes.first_chunk::<32>() {
        Some(more) if len <= more.len() => {
            let end = out.len() + len;
            out.extend_from_slice(more);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&bytes[..len]),
    }
}

#[inline(always)]
fn write_escape(out: &mut Vec<u8>, byte: u8) {
    let hex = |digit: u8| b"0123456789abcdef"[usize::from(digit % 16)];
    match *b"uuuuuuuubtnufruuuuuuuuuuuuuuuuuu".get(usize::from(byte)).unwrap_or(&byte) {
        b'u' => out.extend_from_slice(&[b'\\', b'u', b'0', b'0', hex(byte / 16), hex(byte)]),
        letter => out.extend_from_slice(&[b'\\', letter]),
    }
}

/// Visits the places of the bytes that pass a test, which is given for 16 bytes and for one.
#[inline(always)]
fn each_hit<T>(
    text: &[u8],
    in_lane: impl Fn(u8x16) -> u8x16,
    is_hit: impl Fn(u8) -> bool,
    mut visit: impl FnMut(usize) -> ControlFlow<T>,
) -> ControlFlow<T> {
    let (lanes, tail) = text.as_chunks();
    for (index, lane) in lanes.iter().enumerate() {
        let mut hits = in_lane(u8x16::from_array(*lane)).to_bitmask();
        while hits != 0 {
            visit(16 * index + hits.trailing_zeros() as usize)?;
            hits &= hits - 1;
        }
    }
    for (at, &byte) in tail.iter().enumerate() {
        if is_hit(byte) {
            visit(16 * lanes.len() + at)?;
        }
    }
    ControlFlow::Continue(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn strings_are_written_as_serde_json_writes_them() {
        for char in ('\0'..='\u{a0}').chain(['é', '\u{2028}', '😀']) {
            for (before, after) in
                (0..35).flat_map(|before| [(before, 0), (before, 17), (before, 40)])
            {
                let plain = format!("{}{char}{}{char}", "x".repeat(before), "y".repeat(after));
                let mut written = Vec::new();
                super::write_string(&mut written, &plain);
                assert_eq!(written, serde_json::to_vec(&plain).unwrap());
            }
        }
    }
}
