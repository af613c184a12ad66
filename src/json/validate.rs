//! The one check that JSON from outside goes through.

use super::tokens::{Token, Tokens};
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
    let mut validator = Validator::new(text);
    let value = validator.value_within(max_depth)?;
    validator.finish().map(|()| value)
}

/// Checks a text piece by piece, so that a caller learns where an object's members are in the
/// same pass.
pub(crate) struct Validator<'a> {
    text: &'a str,
    tokens: Tokens<'a>,
}

impl<'a> Validator<'a> {
    #[inline(always)]
    pub fn new(text: &'a str) -> Self {
        Self { text, tokens: Tokens::new(text.as_bytes()) }
    }

    /// Whether the next value starts as an object.
    #[inline(always)]
    pub fn at_object(&mut self) -> bool {
        self.tokens.peek().1 == b'{'
    }

    /// Checks the next value, nested at most [`MAX_DEPTH`] deep.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Raw<'a>, JsonError> {
        self.value_within(MAX_DEPTH)
    }

    #[inline(always)]
    fn value_within(&mut self, max_depth: usize) -> Result<Raw<'a>, JsonError> {
        let start = pass_value(&mut self.tokens, max_depth).map_err(|fault| self.explain(fault))?;
        let next = self.tokens.peek().0;
        Ok(Raw::trusted(&self.text[start..self.tokens.end_before(next)]))
    }

    /// Checks the object that [`at_object`](Self::at_object) found. `member` is given each key,
    /// and must take its value.
    #[inline(always)]
    pub fn members(
        &mut self,
        mut member: impl FnMut(Text<'a>, &mut Self) -> Result<(), JsonError>,
    ) -> Result<(), JsonError> {
        self.object(
            #[inline(always)]
            |this| {
                let key = this.tokens.take();
                let colon = pass_key(&mut this.tokens, key).map_err(|fault| this.explain(fault))?;
                member(
                    Text::trusted(&this.text[key.0 + 1..this.tokens.end_before(colon) - 1]),
                    this,
                )
            },
        )
    }

    /// Like [`members`](Self::members), for a text under 64 KiB. `note` is given the positions of
    /// each key, its colon, its value and the token after.
    #[inline(always)]
    pub(super) fn member_positions(
        &mut self,
        mut note: impl FnMut([u16; 4]),
    ) -> Result<(), JsonError> {
        let pass_member = |tokens: &mut Tokens| {
            let key = tokens.take();
            let colon = pass_key(tokens, key)?;
            let value = pass_value(tokens, MAX_DEPTH - 1)?;
            Ok([key.0 as u16, colon as u16, value as u16, tokens.peek().0 as u16])
        };
        self.object(
            #[inline(always)]
            |this| {
                note(match this.tokens.take_string_member() {
                    Some(positions) => positions,
                    None => pass_member(&mut this.tokens).map_err(|fault| this.explain(fault))?,
                });
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn object(
        &mut self,
        mut member: impl FnMut(&mut Self) -> Result<(), JsonError>,
    ) -> Result<(), JsonError> {
        self.tokens.take();
        if self.tokens.peek().1 == b'}' {
            self.tokens.skip(1);
            return Ok(());
        }
        loop {
            member(self)?;
            match self.tokens.take() {
                (_, b',') => {}
                (_, b'}') => return Ok(()),
                (at, _) => return Err(self.explain((at, Expected::ObjectEnd))),
            }
        }
    }

    /// Checks that only white space is left.
    #[inline(always)]
    pub fn finish(&mut self) -> Result<(), JsonError> {
        match self.tokens.peek().0 {
            end if end == self.text.len() && !self.tokens.is_string_fault(end) => Ok(()),
            at => Err(self.explain((at, Expected::End))),
        }
    }

    #[inline(always)]
    fn explain(&self, (at, expected): Fault) -> JsonError {
        let in_string = self.tokens.is_string_fault(at);
        explain(self.text, (at, if in_string { Expected::StringByte } else { expected }))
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
    End,
}

type Fault = (usize, Expected);

/// Gives the position of the value.
#[inline(always)]
fn pass_value(tokens: &mut Tokens, max_depth: usize) -> Result<usize, Fault> {
    let token = tokens.take();
    match token.1 {
        b'"' => {}
        b'{' | b'[' => pass_container(tokens, token, max_depth)?,
        _ => pass_atom(tokens, token)?,
    }
    Ok(token.0)
}

#[inline(always)]
fn pass_container(tokens: &mut Tokens, mut token: Token, max_depth: usize) -> Result<(), Fault> {
    // A bit for each open container: whether it is an object.
    let mut objects = [0u64; 4];
    let mut depth = 0;
    loop {
        match token {
            (_, b'"') => {}
            (at, b'{' | b'[') if depth == max_depth => return Err((at, Expected::LessNesting)),
            (_, opener @ (b'{' | b'[')) => {
                token = tokens.take();
                // Each closing bracket comes two after its opening one.
                if token.1 != opener + 2 {
                    let word = &mut objects[depth / 64 % 4];
                    *word =
                        *word & !(1 << (depth % 64)) | u64::from(opener == b'{') << (depth % 64);
                    depth += 1;
                    if opener == b'{' {
                        pass_key(tokens, token)?;
                        token = tokens.take();
                    }
                    continue;
                }
            }
            _ => pass_atom(tokens, token)?,
        }
        token = loop {
            let Some(innermost) = depth.checked_sub(1) else { return Ok(()) };
            let in_object = objects[innermost / 64 % 4] >> (innermost % 64) & 1 == 1;
            match (tokens.take(), in_object) {
                ((_, b','), true) => {
                    let key = tokens.take();
                    pass_key(tokens, key)?;
                    break tokens.take();
                }
                ((_, b','), false) => break tokens.take(),
                ((_, b'}'), true) | ((_, b']'), false) => depth = innermost,
                ((at, _), true) => return Err((at, Expected::ObjectEnd)),
                ((at, _), false) => return Err((at, Expected::ArrayEnd)),
            }
        };
    }
}

/// Gives the position of the key's colon.
#[inline(always)]
fn pass_key(tokens: &mut Tokens, (at, first): Token) -> Result<usize, Fault> {
    if first != b'"' {
        return Err((at, Expected::Key));
    }
    match tokens.take() {
        (colon, b':') => Ok(colon),
        (at, _) => Err((at, Expected::Colon)),
    }
}

#[inline(always)]
fn pass_atom(tokens: &mut Tokens, (at, first): Token) -> Result<(), Fault> {
    let text = tokens.text();
    let word_end = |word: &[u8]| {
        let end = at + word.len();
        if text.get(at..end) == Some(word) { Ok(end) } else { Err((at, Expected::Value)) }
    };
    let end = match first {
        b'0'..=b'9' | b'-' => number_end(text, at + usize::from(first == b'-'))?,
        b't' => word_end(b"true")?,
        b'f' => word_end(b"false")?,
        _ => word_end(b"null")?,
    };
    tokens.skip(end - at - 1);
    Ok(())
}

#[inline(always)]
fn number_end(text: &[u8], mut at: usize) -> Result<usize, Fault> {
    let byte = |at: usize| text.get(at).copied().unwrap_or(0);
    at = if byte(at) == b'0' { at + 1 } else { digits_end(text, at)? };
    if byte(at) == b'.' {
        at = digits_end(text, at + 1)?;
    }
    if byte(at) | 0x20 == b'e' {
        let signed = matches!(byte(at + 1), b'+' | b'-');
        at = digits_end(text, at + 1 + usize::from(signed))?;
    }
    Ok(at)
}

#[inline(always)]
fn digits_end(bytes: &[u8], start: usize) -> Result<usize, Fault> {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    let mut at = start;
    // Eight at a time, because a branch for each digit would often be mispredicted.
    while let Some(eight) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let values = u64::from_le_bytes(*eight) ^ (EACH * u64::from(b'0'));
        let others = (values.wrapping_add(EACH * (0x80 - 10)) | values) & (EACH * 0x80);
        at += others.trailing_zeros() as usize / 8;
        if others != 0 {
            break;
        }
    }
    while bytes.get(at).is_some_and(u8::is_ascii_digit) {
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
        (Expected::End, _) => "text after the value",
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
