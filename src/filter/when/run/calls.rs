//! Finding the method that a call means, and calling callbacks.

use super::value::Arguments;
use super::{Evaluated, Machine, Outcome, Value};
use crate::filter::when::tree::{Call, Callback, Expr, Method, Pattern};
use crate::filter::when::{Throw, utf16};

static NOT_ITERABLE: Throw = Throw::fixed("TypeError: a destructured argument is not iterable");
static NOT_DESTRUCTURABLE: Throw = Throw::fixed("TypeError: Cannot destructure undefined or null");

impl<'a> Machine<'a, '_> {
    #[inline(always)]
    pub(super) fn with_arguments(
        &mut self,
        arguments: &'a [Expr],
        call: impl FnOnce(&mut Self, Arguments<'_, 'a>) -> Evaluated<'a>,
    ) -> Evaluated<'a> {
        let all: &[Value] = match arguments {
            [] => &[],
            [only] => &[self.value(only)?],
            [first, second] => &[self.value(first)?, self.value(second)?],
            _ => &self.values(arguments)?,
        };
        call(self, Arguments(all))
    }

    /// `None` if `receiver.method?.()` finds no method.
    #[inline(never)]
    pub(super) fn call(
        &mut self,
        receiver: Value<'a>,
        call: &'a Call,
    ) -> Outcome<'a, Option<Value<'a>>> {
        if !self.inherits(receiver, call)? {
            let found = self.key(receiver, &call.key)?;
            if call.is_optional && found.is_nullish() {
                return Ok(None);
            }
            return self
                .with_arguments(&call.arguments, |_, _| Err(&call.not_a_function))
                .map(Some);
        }
        let result = self.with_arguments(&call.arguments, |machine, arguments| {
            match (call.method, receiver) {
                (Method::ToString, _) => machine.string(receiver).map(Value::Str),
                (Method::HasOwnProperty, _) => machine.has_own(receiver, arguments.at(0)),
                (_, Value::Regex(regex, _)) => {
                    machine.regex_test(regex, arguments.at(0)).map(Value::bool)
                }
                _ if receiver.is_string() => machine.string_method(receiver, call, arguments),
                _ => machine.array_method(receiver, call, arguments),
            }
        });
        result.map(Some)
    }

    /// Whether the receiver has the method from its prototype.
    #[inline(always)]
    fn inherits(&mut self, receiver: Value<'a>, call: &Call) -> Outcome<'a, bool> {
        use Method as M;
        Ok(match call.method {
            M::Includes | M::IndexOf | M::LastIndexOf | M::Slice | M::At => {
                receiver.is_string() || receiver.is_array()
            }
            M::ToString | M::HasOwnProperty => match receiver {
                Value::Undefined | Value::Null | Value::Groups(_) => false,
                Value::Object(object) => self.member(object, &call.key.name)?.is_none(),
                _ => true,
            },
            M::Test => matches!(receiver, Value::Regex(..)),
            method if method.iterates() || method == M::Join => receiver.is_array(),
            _ => receiver.is_string(),
        })
    }

    pub(super) fn invoke(&mut self, callback: &'a Callback, all: &[Value<'a>]) -> Evaluated<'a> {
        match callback {
            Callback::Function(function) => {
                self.budget.spend(2 + all.len())?;
                self.function(*function, Arguments(all))
            }
            Callback::Arrow { parameters, body, steps } => {
                self.budget.spend(*steps)?;
                let outer = self.heap().locals.len();
                for (index, parameter) in parameters.iter().enumerate() {
                    self.bind(parameter, Arguments(all).at(index))?;
                }
                let result = self.value(body);
                self.heap().locals.truncate(outer);
                result
            }
        }
    }

    fn bind(&mut self, pattern: &'a Pattern, value: Value<'a>) -> Outcome<'a, ()> {
        match pattern {
            Pattern::Name => self.heap().locals.push(value),
            Pattern::Hole => {}
            Pattern::Object(_) if value.is_nullish() => return Err(&NOT_DESTRUCTURABLE),
            Pattern::Object(members) => {
                for (key, pattern) in members {
                    let member = self.key(value, key)?;
                    self.bind(pattern, member)?;
                }
            }
            Pattern::Array(patterns) if value.is_string() => {
                let mut chars = utf16::code_points(self.string(value)?);
                for pattern in patterns {
                    self.bind(pattern, chars.next().map_or(Value::Undefined, Value::Str))?;
                }
            }
            Pattern::Array(patterns) if value.is_array() => {
                let mut items = self.items(value)?;
                for pattern in patterns {
                    self.bind(pattern, items.next().unwrap_or(Value::Undefined))?;
                }
            }
            Pattern::Array(_) => return Err(&NOT_ITERABLE),
        }
        Ok(())
    }
}
