//! The one check that JSON from outside goes through.

use super::error::{Expected, Fault, JsonError, explain};
use super::glance::glance;
use super::tokens::{Token, Tokens};
use super::{Raw, Text, atom};

/// How deep objects and arrays may nest in a payload.
pub(crate) const MAX_DEPTH: usize = 128;

/// Checks that `text` is one JSON value, nested at most `max_depth` deep (from 63 to 255).
#[inline]
pub(crate) fn validate(text: &str, max_depth: usize) -> Result<Raw<'_>, JsonError> {
    match glance(text, &mut [[0; 2]; _]) {
        Some(_) => Ok(Raw::trusted(text.trim_ascii_end())),
        None => walk(text, max_depth),
    }
}

/// The same check, token by token.
#[inline(never)]
pub(super) fn walk(text: &str, max_depth: usize) -> Result<Raw<'_>, JsonError> {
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
        self.tokens.take();
        if self.tokens.peek().1 == b'}' {
            self.tokens.take();
            return Ok(());
        }
        loop {
            let key = self.tokens.take();
            let colon = pass_key(&mut self.tokens, key).map_err(|fault| self.explain(fault))?;
            member(Text::trusted(&self.text[key.0 + 1..self.tokens.end_before(colon) - 1]), self)?;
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
fn pass_atom(tokens: &mut Tokens, (at, _): Token) -> Result<(), Fault> {
    atom::end(tokens.text(), at).map(|end| tokens.skip_to(end))
}
