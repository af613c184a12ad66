//! The methods of arrays.

use super::convert::from_either_end;
use super::value::Arguments;
use super::{Evaluated, Machine, Outcome, Value};
use crate::filter::when::Throw;
use crate::filter::when::tree::{Call, Callback, Method};

static EMPTY_REDUCE: Throw = Throw::fixed("TypeError: Reduce of empty array with no initial value");

impl<'a> Machine<'a, '_> {
    pub(super) fn array_method(
        &mut self,
        array: Value<'a>,
        call: &'a Call,
        arguments: Arguments<'_, 'a>,
    ) -> Evaluated<'a> {
        let first = arguments.at(0);
        match (call.method, &call.callback) {
            (Method::Reduce, Some(callback)) => {
                self.reduce(array, callback, arguments.0.first().copied())
            }
            (method, Some(callback)) => self.iterate(array, method, callback),
            (Method::Includes, _) => {
                Ok(Value::bool(self.find_item(array, call.method, arguments)?.is_some()))
            }
            (Method::IndexOf | Method::LastIndexOf, _) => {
                self.find_item(array, call.method, arguments).map(Value::position)
            }
            (Method::Join, _) => {
                let is_default = matches!(first, Value::Undefined);
                let separator = if is_default { "," } else { self.string(first)? };
                let mut text = String::new();
                self.join(&mut text, array, separator, 0)?;
                self.keep(text).map(Value::Str)
            }
            (Method::Slice, _) => {
                let length = self.length(array)?;
                let from = self.relative(first, 0, length)?;
                let to = self.relative(arguments.at(1), length, length)?;
                let items = self.items(array)?;
                self.list_of(items.take(to).skip(from))
            }
            (Method::At, _) => {
                let at = from_either_end(self.integer(first, 0)?, self.length(array)?);
                Ok(self.item(array, at.unwrap_or(usize::MAX))?.unwrap_or(Value::Undefined))
            }
            _ => Err(&call.not_a_function),
        }
    }

    fn find_item(
        &mut self,
        array: Value<'a>,
        method: Method,
        arguments: Arguments<'_, 'a>,
    ) -> Outcome<'a, Option<usize>> {
        let mut places = 0..usize::MAX;
        if let Some(&from) = arguments.0.get(1) {
            let length = self.length(array)?;
            let from =
                if length == 0 { None } else { from_either_end(self.integer(from, 0)?, length) };
            match method {
                Method::LastIndexOf => places.end = from.map_or(0, |at| at.saturating_add(1)),
                _ => places.start = from.unwrap_or(0),
            }
        }
        let wanted = self.decoded(arguments.at(0))?;
        let is_nan = |value| matches!(value, Value::Number(number) if number.is_nan());
        let wants_nan = method == Method::Includes && is_nan(wanted);
        let mut found = None;
        for (at, item) in self.items(array)?.enumerate().take(places.end).skip(places.start) {
            self.budget.spend(1)?;
            if self.identical(item, wanted)? || wants_nan && is_nan(item) {
                found = Some(at);
                if method != Method::LastIndexOf {
                    break;
                }
            }
        }
        Ok(found)
    }

    /// The same value, decoded once if it is a string that will be compared many times.
    fn decoded(&mut self, value: Value<'a>) -> Evaluated<'a> {
        if value.is_string() { self.string(value).map(Value::Str) } else { Ok(value) }
    }

    fn iterate(
        &mut self,
        array: Value<'a>,
        method: Method,
        callback: &'a Callback,
    ) -> Evaluated<'a> {
        let mut kept = Vec::new();
        for (at, item) in self.items(array)?.enumerate() {
            let result = self.invoke(callback, &[item, Value::count(at), array])?;
            match (method, result.is_truthy()) {
                (Method::Map, _) => self.budget.push(&mut kept, result)?,
                (Method::Filter, true) => self.budget.push(&mut kept, item)?,
                (Method::Some, true) => return Ok(Value::True),
                (Method::Every, false) => return Ok(Value::False),
                (Method::Find, true) => return Ok(item),
                (Method::FindIndex, true) => return Ok(Value::count(at)),
                _ => {}
            }
        }
        match method {
            Method::Some | Method::Every => Ok(Value::bool(method == Method::Every)),
            Method::Find => Ok(Value::Undefined),
            Method::FindIndex => Ok(Value::position(None)),
            _ => self.list(kept),
        }
    }

    fn reduce(
        &mut self,
        array: Value<'a>,
        callback: &'a Callback,
        initial: Option<Value<'a>>,
    ) -> Evaluated<'a> {
        let mut items = self.items(array)?.enumerate();
        let first = initial.or_else(|| items.next().map(|(_, item)| item)).ok_or(&EMPTY_REDUCE)?;
        items.try_fold(first, |total, (at, item)| {
            self.invoke(callback, &[total, item, Value::count(at), array])
        })
    }
}
