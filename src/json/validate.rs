//! The one check that JSON from outside goes through.

use std::ops::Range;

use super::scan::Scanner;
use super::{Raw, Text};

/// How deep objects and arrays may nest in a payload.
pub(crate) const MAX_DEPTH: usize = 128;

/// Why some text is not JSON, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at byte {}", offset + 1)]
pub struct JsonError {
    offset: usize,
    cause: &'static str,
}

impl JsonError {
    /// How many bytes come before the fault.
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub(crate) fn not_utf8(offset: usize) -> Self {
        Self { offset, cause: "invalid UTF-8" }
    }
}

/// Checks that `text` is one JSON value, nested at most `max_depth` deep (up to 255).
#[inline]
pub(crate) fn validate(text: &str, max_depth: usize) -> Result<Raw<'_>, JsonError> {
    let mut scan = Scanner::new(text.as_bytes());
    let start = scan.skip_space(0);
    let end = value_end(&mut scan, start, max_depth).map_err(|fault| explain(text, fault))?;
    check_end(&scan, end)?;
    Ok(Raw::trusted(&text[start..end]))
}

/// Checks a text piece by piece, so that a caller learns where an object's members are in the
/// same pass.
pub(crate) struct Validator<'a> {
    text: &'a str,
    scan: Scanner<'a>,
    at: usize,
}

impl<'a> Validator<'a> {
    #[inline(always)]
    pub fn new(text: &'a str) -> Self {
        Self { text, scan: Scanner::new(text.as_bytes()), at: 0 }
    }

    /// Whether the next value starts as an object.
    #[inline(always)]
    pub fn at_object(&mut self) -> bool {
        token(&self.scan, &mut self.at) == b'{'
    }

    /// Checks the next value, nested at most [`MAX_DEPTH`] deep.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Raw<'a>, JsonError> {
        let first = token(&self.scan, &mut self.at);
        let start = self.at;
        let end = match first {
            b'"' => string_end(&mut self.scan, start),
            b'0'..=b'9' => number_end(&self.scan, start),
            _ => value_end(&mut self.scan, start, MAX_DEPTH),
        };
        self.at = end.map_err(|fault| explain(self.text, fault))?;
        Ok(Raw::trusted(&self.text[start..self.at]))
    }

    /// Checks the object that [`at_object`](Self::at_object) found. `member` is given each key,
    /// and must take its value.
    #[inline(always)]
    pub fn members(
        &mut self,
        mut member: impl FnMut(Text<'a>, &mut Self) -> Result<(), JsonError>,
    ) -> Result<(), JsonError> {
        self.at += 1;
        if token(&self.scan, &mut self.at) != b'}' {
            loop {
                member(self.key().map_err(|fault| explain(self.text, fault))?, self)?;
                match token(&self.scan, &mut self.at) {
                    b',' => self.at += 1,
                    b'}' => break,
                    _ => return Err(explain(self.text, (self.at, Expected::ObjectEnd))),
                }
            }
        }
        self.at += 1;
        Ok(())
    }

    #[inline(always)]
    fn key(&mut self) -> Result<Text<'a>, Fault> {
        let (key, end) = key_span(&mut self.scan, self.at)?;
        self.at = end;
        Ok(Text::trusted(&self.text[key]))
    }

    /// Checks that only white space is left.
    #[inline(always)]
    pub fn finish(&self) -> Result<(), JsonError> {
        check_end(&self.scan, self.at)
    }
}

#[inline(always)]
fn check_end(scan: &Scanner, at: usize) -> Result<(), JsonError> {
    match scan.skip_space(at) {
        offset if offset < scan.bytes.len() => {
            Err(JsonError { offset, cause: "text after the value" })
        }
        _ => Ok(()),
    }
}

#[derive(Clone, Copy)]
enum Expected {
    Value,
    Key,
    Colon,
    ObjectEnd,
    ArrayEnd,
    Digit,
    StringByte,
    LessNesting,
}

type Fault = (usize, Expected);

#[inline(always)]
fn value_end(scan: &mut Scanner, mut at: usize, max_depth: usize) -> Result<usize, Fault> {
    // The byte that closes each open container, innermost in `closer`.
    let mut outer = [0u8; 256];
    let mut closer = 0;
    let mut depth = 0;
    loop {
        match scan.byte(at) {
            b'"' => at = string_end(scan, at)?,
            b'0'..=b'9' => at = number_end(scan, at)?,
            b'-' => at = number_end(scan, at + 1)?,
            opener @ (b'{' | b'[') => {
                if depth == max_depth {
                    return Err((at, Expected::LessNesting));
                }
                at += 1;
                if token(scan, &mut at) == opener + 2 {
                    at += 1;
                } else {
                    outer[depth % 256] = closer;
                    (closer, depth) = (opener + 2, depth + 1);
                    if opener == b'{' {
                        at = key_end(scan, at)?;
                    }
                    continue;
                }
            }
            b't' => at = word_end(scan, at, b"true")?,
            b'f' => at = word_end(scan, at, b"false")?,
            b'n' => at = word_end(scan, at, b"null")?,
            b' ' | b'\t' | b'\n' | b'\r' => {
                at += 1;
                continue;
            }
            _ => return Err((at, Expected::Value)),
        }
        loop {
            if depth == 0 {
                return Ok(at);
            }
            match token(scan, &mut at) {
                b',' if closer == b'}' => break at = key_end(scan, at + 1)?,
                b',' => break at += 1,
                byte if byte == closer => {
                    (at, depth) = (at + 1, depth - 1);
                    closer = outer[depth % 256];
                }
                _ if closer == b'}' => return Err((at, Expected::ObjectEnd)),
                _ => return Err((at, Expected::ArrayEnd)),
            }
        }
    }
}

/// Moves `at` to the next token and gives its first byte.
#[inline(always)]
fn token(scan: &Scanner, at: &mut usize) -> u8 {
    if scan.byte(*at) <= b' ' {
        *at = scan.skip_space(*at);
    }
    scan.byte(*at)
}

#[inline(always)]
fn string_end(scan: &mut Scanner, quote: usize) -> Result<usize, Fault> {
    scan.string_end(quote + 1).map_err(|at| (at, Expected::StringByte))
}

#[inline(always)]
fn key_end(scan: &mut Scanner, at: usize) -> Result<usize, Fault> {
    Ok(key_span(scan, at)?.1)
}

/// What stands between a key's quotes, and the position after its colon.
#[inline(always)]
fn key_span(scan: &mut Scanner, mut at: usize) -> Result<(Range<usize>, usize), Fault> {
    if token(scan, &mut at) != b'"' {
        return Err((at, Expected::Key));
    }
    let start = at + 1;
    at = string_end(scan, at)?;
    let key = start..at - 1;
    if token(scan, &mut at) != b':' {
        return Err((at, Expected::Colon));
    }
    Ok((key, at + 1))
}

#[inline(always)]
fn word_end(scan: &Scanner, at: usize, word: &[u8]) -> Result<usize, Fault> {
    let end = at + word.len();
    if scan.bytes.get(at..end) == Some(word) { Ok(end) } else { Err((at, Expected::Value)) }
}

#[inline(always)]
fn number_end(scan: &Scanner, mut at: usize) -> Result<usize, Fault> {
    at = if scan.byte(at) == b'0' { at + 1 } else { digits_end(scan, at)? };
    if scan.byte(at) == b'.' {
        at = digits_end(scan, at + 1)?;
    }
    if scan.byte(at) | 0x20 == b'e' {
        let signed = matches!(scan.byte(at + 1), b'+' | b'-');
        at = digits_end(scan, at + 1 + usize::from(signed))?;
    }
    Ok(at)
}

#[inline(always)]
fn digits_end(scan: &Scanner, start: usize) -> Result<usize, Fault> {
    let mut at = start;
    while scan.byte(at).is_ascii_digit() {
        at += 1;
    }
    if at > start { Ok(at) } else { Err((at, Expected::Digit)) }
}

#[cold]
fn explain(text: &str, (offset, expected): Fault) -> JsonError {
    let rest = text.as_bytes().get(offset..).unwrap_or_default();
    let cause = match (expected, rest) {
        (Expected::StringByte, []) => "unclosed string",
        (Expected::StringByte, [b'\\', ..]) => "invalid escape in a string",
        (Expected::StringByte, _) => "unescaped control character in a string",
        (Expected::LessNesting, _) => "nesting deeper than 128 levels",
        (_, []) => "unexpected end of the text",
        _ if rest.starts_with(b"NaN") => "NaN is not JSON (write null)",
        _ if rest.starts_with(b"Infinity") => "Infinity is not JSON (write null)",
        (Expected::Value | Expected::Key, [b'\'', ..]) => "JSON strings take double quotes",
        (Expected::Value, _) => "expected a value",
        (Expected::Key, _) => "expected a quoted key",
        (Expected::Colon, _) => "expected `:`",
        (Expected::ObjectEnd, _) => "expected `,` or `}`",
        (Expected::ArrayEnd, _) => "expected `,` or `]`",
        (Expected::Digit, _) => "expected a digit",
    };
    JsonError { offset, cause }
}
