//! JavaScript's coercions.

use std::borrow::Cow;

use super::{Budget, Evaluated, Machine, Outcome, Value};
use crate::filter::when::{Throw, number, utf16};

/// How deep arrays and objects may nest when they are written as text.
pub(super) const MAX_DEPTH: usize = 160;

pub(super) static TOO_DEEP: Throw = Throw::fixed("RangeError: a value is nested too deeply");
static NO_PRIMITIVE: Throw = Throw::fixed("TypeError: Cannot convert object to primitive value");

impl<'a> Machine<'a, '_> {
    #[inline]
    pub(super) fn primitive(&mut self, value: Value<'a>) -> Evaluated<'a> {
        if value.is_primitive() { Ok(value) } else { self.string(value).map(Value::Str) }
    }

    #[inline(always)]
    pub(super) fn number(&mut self, value: Value<'a>) -> Outcome<'a, f64> {
        Ok(match value {
            Value::Number(number) => number,
            Value::Undefined => f64::NAN,
            Value::Null | Value::False => 0.0,
            Value::True => 1.0,
            _ => self.number_from_text(value)?,
        })
    }

    #[inline(never)]
    fn number_from_text(&mut self, value: Value<'a>) -> Outcome<'a, f64> {
        self.read(value, number::from_text)
    }

    /// A position argument: truncated, with `NaN` as 0 and `undefined` as `default`.
    pub(super) fn integer(&mut self, value: Value<'a>, default: i64) -> Outcome<'a, i64> {
        if matches!(value, Value::Undefined) { Ok(default) } else { Ok(self.number(value)? as i64) }
    }

    /// A position that counts from the end when negative, kept within `0..=length`.
    pub(super) fn relative(
        &mut self,
        value: Value<'a>,
        default: usize,
        length: usize,
    ) -> Outcome<'a, usize> {
        let position = self.integer(value, default as i64)?;
        Ok(from_either_end(position, length).unwrap_or(0).min(length))
    }

    /// Lends `value` as a string for one pass over it. Nothing is allocated if it is a string.
    #[inline]
    pub(super) fn read<T>(
        &mut self,
        value: Value<'a>,
        read: impl FnOnce(&str) -> T,
    ) -> Outcome<'a, T> {
        self.plain(value).map(|(text, _)| read(text))
    }

    /// The text that [`read`](Self::read) would give, and the budget to go on with meanwhile.
    #[inline(always)]
    pub(super) fn plain(&mut self, value: Value<'a>) -> Outcome<'a, (&str, &mut Budget)> {
        if let Value::Text(text) = value {
            self.budget.walk(text.escaped().len())?;
            return Ok((self.fields.decode(text), self.budget));
        }
        let string = self.string(value)?;
        self.budget.walk(string.len())?;
        Ok((string, self.budget))
    }

    #[inline(always)]
    pub(super) fn string(&mut self, value: Value<'a>) -> Outcome<'a, &'a str> {
        if let Value::Str(plain) = value { Ok(plain) } else { self.make_string(value) }
    }

    fn make_string(&mut self, value: Value<'a>) -> Outcome<'a, &'a str> {
        match value {
            Value::Text(text) => {
                self.budget.skim(text.escaped().len())?;
                match text.decode() {
                    Cow::Borrowed(plain) => Ok(plain),
                    Cow::Owned(plain) => {
                        self.budget.walk(plain.len())?;
                        self.pay_and_keep(plain)
                    }
                }
            }
            // What a regex or a template sees of a missing field, so worth no allocation.
            Value::Undefined => Ok("undefined"),
            _ => {
                let mut text = String::new();
                self.append(&mut text, value)?;
                self.keep(text)
            }
        }
    }

    pub(super) fn substring(&mut self, text: &'a str, from: usize, to: usize) -> Evaluated<'a> {
        self.budget.walk(to.min(text.len()))?;
        match utf16::slice(text, from, to) {
            Cow::Borrowed(part) => Ok(Value::Str(part)),
            Cow::Owned(part) => self.pay_and_keep(part).map(Value::Str),
        }
    }

    /// Appends `String(value)`.
    pub(super) fn append(&mut self, out: &mut String, value: Value<'a>) -> Outcome<'a, ()> {
        let mut digits = ryu_js::Buffer::new();
        let text = match value {
            Value::Undefined => "undefined",
            Value::Null => "null",
            Value::True => "true",
            Value::False => "false",
            Value::Number(number) => {
                self.budget.spend(4)?;
                digits.format(number)
            }
            Value::Str(plain) => plain,
            Value::Text(text) => {
                self.budget.walk(text.escaped().len())?;
                self.fields.decode(text)
            }
            Value::Array(_) | Value::List(_) => return self.join(out, value, ",", 0),
            // Data cannot be called, so an own `toString` leaves no way to convert.
            Value::Object(_) if self.own(value, "toString")?.is_some() => {
                return Err(&NO_PRIMITIVE);
            }
            Value::Groups(_) => return Err(&NO_PRIMITIVE),
            Value::Object(_) | Value::Event => "[object Object]",
            Value::Regex(regex, _) => &format!("/{}/{}", regex.source, regex.flags),
            Value::Function(native) => &format!("function {}() {{ [native code] }}", native.name()),
        };
        self.budget.append(out, text)
    }

    pub(super) fn join(
        &mut self,
        out: &mut String,
        array: Value<'a>,
        separator: &str,
        depth: usize,
    ) -> Outcome<'a, ()> {
        if depth == MAX_DEPTH {
            return Err(&TOO_DEEP);
        }
        for (index, item) in self.items(array)?.enumerate() {
            self.budget.append(out, if index == 0 { "" } else { separator })?;
            if item.is_array() {
                self.join(out, item, ",", depth + 1)?;
            } else if !item.is_nullish() {
                self.append(out, item)?;
            }
        }
        Ok(())
    }
}

/// A negative position counts from the end. `None` if that is before the start.
pub(super) fn from_either_end(position: i64, length: usize) -> Option<usize> {
    let position = if position < 0 { position + length as i64 } else { position };
    (position >= 0).then(|| usize::try_from(position).unwrap_or(usize::MAX))
}
