//! Values are `Copy`: they point into the event, the program, or what the evaluation has built.

use std::cell::OnceCell;

use crate::filter::when::constant::Constant;
use crate::filter::when::inherited::Native;
use crate::filter::when::regex::Regex;
use crate::filter::when::{Throw, number};
use crate::json::{Kind, Raw, Text};

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Undefined,
    Null,
    // Not `Bool(bool)`: with a one-byte field, every copy of a value stalls the processor.
    False,
    True,
    Number(f64),
    Str(&'a str),
    /// A string that is still as JSON wrote it.
    Text(Text<'a>),
    /// An object that is still JSON. Its address is its identity.
    Object(Raw<'a>),
    /// An array that is still JSON. Its address is its identity.
    Array(Raw<'a>),
    /// An array that was built, by its number in the heap.
    List(usize),
    /// The `groups` of a match, which has no prototype, by its number in the heap.
    Groups(usize),
    /// With a serial number: each evaluation of a literal makes a new object.
    Regex(&'a Regex, usize),
    Function(Native),
    Event,
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub fn from_json(raw: Raw<'a>) -> Self {
        match raw.kind() {
            Kind::String => raw.as_text().map_or(Self::Undefined, Self::Text),
            Kind::Number => Self::Number(number::from_json(raw.json())),
            Kind::Object => Self::Object(raw),
            Kind::Array => Self::Array(raw),
            Kind::Bool => Self::bool(raw.json().starts_with('t')),
            Kind::Null => Self::Null,
        }
    }

    #[inline]
    pub fn from_constant(constant: &'a Constant) -> Self {
        match constant {
            Constant::Undefined => Self::Undefined,
            Constant::Null => Self::Null,
            Constant::Bool(bool) => Self::bool(*bool),
            Constant::Number(number) => Self::Number(*number),
            Constant::String(string) => Self::Str(string),
        }
    }

    #[inline]
    pub fn bool(bool: bool) -> Self {
        if bool { Self::True } else { Self::False }
    }

    pub fn count(count: usize) -> Self {
        Self::Number(count as f64)
    }

    /// What `indexOf` and its kin give.
    pub fn position(found: Option<usize>) -> Self {
        found.map_or(Self::Number(-1.0), Self::count)
    }

    #[inline]
    pub fn is_truthy(self) -> bool {
        match self {
            Self::True => true,
            Self::Undefined | Self::Null | Self::False => false,
            Self::Number(number) => number != 0.0 && !number.is_nan(),
            _ => self.written() != Some(""),
        }
    }

    #[inline]
    pub fn is_nullish(self) -> bool {
        matches!(self, Self::Undefined | Self::Null)
    }

    #[inline]
    pub fn is_string(self) -> bool {
        self.written().is_some()
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::Array(_) | Self::List(_))
    }

    #[inline]
    pub fn is_primitive(self) -> bool {
        self.is_nullish()
            || self.is_string()
            || matches!(self, Self::True | Self::False | Self::Number(_))
    }

    /// A string as it is stored, with or without escapes.
    #[inline]
    pub fn written(self) -> Option<&'a str> {
        match self {
            Self::Str(plain) => Some(plain),
            Self::Text(text) => Some(text.escaped()),
            _ => None,
        }
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Self::Undefined => "undefined",
            Self::True | Self::False => "boolean",
            Self::Number(_) => "number",
            Self::Str(_) | Self::Text(_) => "string",
            Self::Function(_) => "function",
            _ => "object",
        }
    }
}

/// Evaluated arguments. Those that were not passed are `undefined`.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'v, 'a>(pub &'v [Value<'a>]);

impl<'a> Arguments<'_, 'a> {
    #[inline]
    pub fn at(self, index: usize) -> Value<'a> {
        self.0.get(index).copied().unwrap_or(Value::Undefined)
    }
}

/// Owns the strings that an evaluation builds. It only grows, so they can be borrowed meanwhile.
#[derive(Default)]
pub(in crate::filter::when) struct Arena(OnceCell<Box<Entry>>);

struct Entry {
    text: String,
    throw: OnceCell<Throw>,
    next: Arena,
}

impl Arena {
    /// What an entry costs apart from its text.
    pub(super) const OVERHEAD: usize = size_of::<Entry>();

    /// `end` is the arena's empty end, and is moved on.
    fn add<'a>(end: &mut &'a Self, text: String) -> &'a Entry {
        let entry = Entry { text, throw: OnceCell::new(), next: Self::default() };
        let entry = end.0.get_or_init(|| Box::new(entry));
        *end = &entry.next;
        entry
    }

    pub(super) fn keep<'a>(end: &mut &'a Self, text: String) -> &'a str {
        &Self::add(end, text).text
    }

    pub(super) fn keep_throw<'a>(end: &mut &'a Self, throw: Throw) -> &'a Throw {
        Self::add(end, String::new()).throw.get_or_init(|| throw)
    }

    /// In a loop, as a long chain of boxes would overflow the stack.
    #[cold]
    fn free(&mut self) {
        let mut next = self.0.take();
        while let Some(mut entry) = next {
            next = entry.next.0.take();
        }
    }
}

impl Drop for Arena {
    #[inline]
    fn drop(&mut self) {
        if self.0.get().is_some() {
            self.free();
        }
    }
}
