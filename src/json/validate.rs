//! The one check that JSON from outside goes through.

use super::error::{Expected, Fault, JsonError, explain};
use super::glance::glance;
use super::tokens::{Token, Tokens};
use super::{Raw, atom};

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

/// The same check token by token, which takes any value and finds the first fault.
#[inline(never)]
pub(super) fn walk(text: &str, max_depth: usize) -> Result<Raw<'_>, JsonError> {
    let mut tokens = Tokens::new(text.as_bytes());
    let outcome = pass_value(&mut tokens, max_depth).and_then(|()| match tokens.peek().0 {
        end if end == text.len() && !tokens.is_string_fault(end) => Ok(()),
        at => Err((at, Expected::End)),
    });
    match outcome {
        Ok(()) => Ok(Raw::trusted(text.trim_ascii())),
        Err((at, _)) if tokens.is_string_fault(at) => {
            Err(explain(text, (at, Expected::StringByte)))
        }
        Err(fault) => Err(explain(text, fault)),
    }
}

#[inline(always)]
fn pass_value(tokens: &mut Tokens, max_depth: usize) -> Result<(), Fault> {
    let mut token = tokens.take();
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
            (at, _) => tokens.skip_to(atom::end(tokens.text(), at)?),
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

#[inline(always)]
fn pass_key(tokens: &mut Tokens, (at, first): Token) -> Result<(), Fault> {
    if first != b'"' {
        return Err((at, Expected::Key));
    }
    match tokens.take() {
        (_, b':') => Ok(()),
        (at, _) => Err((at, Expected::Colon)),
    }
}
