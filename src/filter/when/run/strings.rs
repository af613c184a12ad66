//! The methods of strings.

use super::convert::from_either_end;
use super::value::Arguments;
use super::{Evaluated, Machine, Outcome, Value};
use crate::filter::when::needle::{Needle, Place};
use crate::filter::when::number::is_space;
use crate::filter::when::tree::{Call, Method};
use crate::filter::when::{Throw, utf16};

static REGEX_AS_TEXT: Throw = Throw::fixed(
    "TypeError: First argument to includes, startsWith or endsWith must not be a regular expression",
);

impl<'a> Machine<'a, '_> {
    #[inline]
    pub(super) fn string_method(
        &mut self,
        receiver: Value<'a>,
        call: &'a Call,
        arguments: Arguments<'_, 'a>,
    ) -> Evaluated<'a> {
        match call.method {
            method if let Some(place) = method.place() => {
                self.contains(receiver, place, arguments).map(Value::bool)
            }
            Method::ToLowerCase => self.recased(receiver, to_lowercase),
            Method::ToUpperCase => self.recased(receiver, to_uppercase),
            _ => {
                let text = self.string(receiver)?;
                self.text_method(text, call, arguments)
            }
        }
    }

    fn contains(
        &mut self,
        mut receiver: Value<'a>,
        place: Place,
        arguments: Arguments<'_, 'a>,
    ) -> Outcome<'a, bool> {
        let part = match arguments.at(0) {
            Value::Regex(..) => return Err(&REGEX_AS_TEXT),
            part => self.string(part)?,
        };
        if !matches!(arguments.at(1), Value::Undefined) {
            let (text, at) = (self.string(receiver)?, self.clamped(arguments.at(1), 0)?);
            let (from, to) = if place == Place::End { (0, at) } else { (at, text.len()) };
            receiver = self.substring(text, from, to)?;
        }
        self.has_needle(receiver, &Needle::new(place, part))
    }

    #[inline(always)]
    pub(super) fn has_needle(&mut self, string: Value<'a>, needle: &Needle) -> Outcome<'a, bool> {
        self.budget.skim(needle.reach(string.written().map_or(0, str::len)))?;
        match string {
            Value::Str(plain) => Ok(needle.is_in(plain)),
            Value::Text(text) if let Some(answer) = needle.is_in_escaped(text) => Ok(answer),
            _ => self.has_needle_decoded(string, needle),
        }
    }

    #[inline(never)]
    fn has_needle_decoded(&mut self, string: Value<'a>, needle: &Needle) -> Outcome<'a, bool> {
        self.read(string, |plain| needle.is_in(plain))
    }

    fn recased(&mut self, receiver: Value<'a>, recase: fn(&str) -> String) -> Evaluated<'a> {
        let recased = self.read(receiver, recase)?;
        if !recased.is_ascii() {
            self.budget.walk(recased.len())?;
        }
        self.pay_and_keep(recased).map(Value::Str)
    }

    /// A position that is 0 when negative.
    fn clamped(&mut self, position: Value<'a>, default: i64) -> Outcome<'a, usize> {
        Ok(self.integer(position, default)?.clamp(0, i32::MAX.into()) as usize)
    }

    fn text_method(
        &mut self,
        text: &'a str,
        call: &'a Call,
        arguments: Arguments<'_, 'a>,
    ) -> Evaluated<'a> {
        let (first, second) = (arguments.at(0), arguments.at(1));
        self.budget.skim(text.len())?;
        let (from, to) = match call.method {
            Method::Trim => return self.trimmed(text, text.trim_matches(is_space)),
            Method::TrimStart => return self.trimmed(text, text.trim_start_matches(is_space)),
            Method::TrimEnd => return self.trimmed(text, text.trim_end_matches(is_space)),
            Method::IndexOf => return self.index_of(text, first, second),
            Method::LastIndexOf => return self.last_index_of(text, first, second),
            Method::Split => return self.split(text, first, second),
            Method::Replace | Method::ReplaceAll => return self.replace(text, call, arguments),
            Method::Match if let Value::Regex(regex, _) = first => {
                return self.matches(text, regex);
            }
            Method::Slice => {
                let length = utf16::len(text);
                (self.relative(first, 0, length)?, self.relative(second, length, length)?)
            }
            Method::Substring => {
                let ends = (self.clamped(first, 0)?, self.clamped(second, i64::MAX)?);
                (ends.0.min(ends.1), ends.0.max(ends.1))
            }
            Method::CharAt => match usize::try_from(self.integer(first, 0)?) {
                Ok(at) => (at, at.saturating_add(1)),
                Err(_) => (0, 0),
            },
            Method::At => {
                let length = utf16::len(text);
                match from_either_end(self.integer(first, 0)?, length) {
                    Some(at) if at < length => (at, at + 1),
                    _ => return Ok(Value::Undefined),
                }
            }
            _ => return Err(&call.not_a_function),
        };
        self.substring(text, from, to)
    }

    fn trimmed(&mut self, text: &str, trimmed: &'a str) -> Evaluated<'a> {
        self.budget.walk(text.len() - trimmed.len())?;
        Ok(Value::Str(trimmed))
    }

    fn index_of(&mut self, text: &'a str, part: Value<'a>, from: Value<'a>) -> Evaluated<'a> {
        let (part, from) = (self.string(part)?, self.clamped(from, 0)?);
        self.budget.walk(text.len())?;
        if part.is_empty() {
            return Ok(Value::count(from.min(utf16::len(text))));
        }
        let (_, start) = utf16::boundaries(text, from);
        let found = find(&text[start..], part);
        Ok(Value::position(found.map(|at| utf16::len(&text[..start + at]))))
    }

    fn last_index_of(&mut self, text: &'a str, part: Value<'a>, from: Value<'a>) -> Evaluated<'a> {
        let (part, from) = (self.string(part)?, self.number(from)?);
        let from = if from.is_nan() { usize::MAX } else { from as usize };
        self.budget.walk(text.len())?;
        if part.is_empty() {
            return Ok(Value::count(from.min(utf16::len(text))));
        }
        let (start, _) = utf16::boundaries(text, from);
        let searched = &text[..text.floor_char_boundary(start + part.len())];
        let found = (part.len() <= searched.len()).then(|| searched.rfind(part)).flatten();
        Ok(Value::position(found.map(|at| utf16::len(&text[..at]))))
    }
}

/// The standard conversions go a character at a time from the first that is not ASCII. Most such
/// text has no other letter that would change.
fn only_ascii_changes<Cased: Iterator<Item = char>>(text: &str, case: fn(char) -> Cased) -> bool {
    let mut blocks = text.as_bytes().chunks(32).enumerate().filter(|(_, block)| !block.is_ascii());
    blocks.all(|(index, block)| {
        let starts = (32 * index..).zip(block).filter(|(_, byte)| **byte >= 0xc0);
        starts.filter_map(|(at, _)| text[at..].chars().next()).all(|char| case(char).eq([char]))
    })
}

fn to_lowercase(text: &str) -> String {
    match only_ascii_changes(text, char::to_lowercase) {
        true => text.to_ascii_lowercase(),
        false => text.to_lowercase(),
    }
}

fn to_uppercase(text: &str) -> String {
    match only_ascii_changes(text, char::to_uppercase) {
        true => text.to_ascii_uppercase(),
        false => text.to_uppercase(),
    }
}

/// Does no work for a part that is too long, so that the text's length bounds the cost.
pub(super) fn find(text: &str, part: &str) -> Option<usize> {
    match part.as_bytes() {
        &[byte] => memchr::memchr(byte, text.as_bytes()),
        part if part.len() > text.len() => None,
        part => memchr::memmem::find(text.as_bytes(), part),
    }
}
