//! The global functions.

use std::time::{SystemTime, UNIX_EPOCH};

use super::value::Arguments;
use super::{Evaluated, Machine, Value};
use crate::filter::when::tree::Function;
use crate::filter::when::{Throw, number};
use crate::json;

impl<'a> Machine<'a, '_> {
    pub(super) fn function(
        &mut self,
        function: Function,
        arguments: Arguments<'_, 'a>,
    ) -> Evaluated<'a> {
        let first = arguments.at(0);
        let finite = match first {
            Value::Number(number) if number.is_finite() => Some(number),
            _ => None,
        };
        let number = match function {
            Function::Keys | Function::Values | Function::Entries => {
                return self.enumerate(function, first);
            }
            Function::HasOwn => return self.has_own(first, arguments.at(1)),
            Function::Stringify => return self.stringify(first, arguments.at(2)),
            Function::Parse => return self.parse(first),
            Function::String if arguments.0.is_empty() => return Ok(Value::Str("")),
            Function::String if first.is_string() => return Ok(first),
            Function::String => return self.string(first).map(Value::Str),
            Function::Boolean => return Ok(Value::bool(first.is_truthy())),
            Function::IsArray => return Ok(Value::bool(first.is_array())),
            Function::IsNaN => return Ok(Value::bool(self.number(first)?.is_nan())),
            Function::IsFinite => return Ok(Value::bool(finite.is_some())),
            Function::IsInteger => return Ok(Value::bool(finite.is_some_and(|n| n.trunc() == n))),
            Function::Abs => self.number(first)?.abs(),
            Function::Floor => self.number(first)?.floor(),
            Function::Ceil => self.number(first)?.ceil(),
            Function::Round => number::round(self.number(first)?),
            Function::Min => return self.extreme(arguments, f64::INFINITY),
            Function::Max => return self.extreme(arguments, f64::NEG_INFINITY),
            Function::Number if arguments.0.is_empty() => 0.0,
            Function::Number => self.number(first)?,
            Function::ParseFloat => self.read(first, number::parse_float)?,
            Function::ParseInt => {
                let radix = number::to_uint32(self.number(arguments.at(1))?);
                self.read(first, |text| number::parse_int(text, radix))?
            }
            Function::Now => {
                SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as f64
            }
        };
        Ok(Value::Number(number))
    }

    /// The argument that is furthest from `start`. Any `NaN` wins, and -0 is below 0.
    fn extreme(&mut self, arguments: Arguments<'_, 'a>, start: f64) -> Evaluated<'a> {
        let (mut best, further) = (start, 0f64.total_cmp(&start));
        for &argument in arguments.0 {
            let number = self.number(argument)?;
            if number.is_nan() || !best.is_nan() && number.total_cmp(&best) == further {
                best = number;
            }
        }
        Ok(Value::Number(best))
    }

    fn enumerate(&mut self, function: Function, object: Value<'a>) -> Evaluated<'a> {
        let mut items = Vec::new();
        for (key, value) in self.entries(object)? {
            let item = match function {
                Function::Keys => Value::Str(key),
                Function::Values => value,
                _ => self.list_of([Value::Str(key), value].into_iter())?,
            };
            self.budget.push(&mut items, item)?;
        }
        self.list(items)
    }

    fn parse(&mut self, text: Value<'a>) -> Evaluated<'a> {
        // Always a copy: the result's address is its identity, and each call makes a new object.
        let text = self.read(text, str::to_owned)?;
        match json::validate(self.pay_and_keep(text)?, json::MAX_DEPTH) {
            Ok(raw) => Ok(Value::from_json(raw)),
            Err(error) => self.throw(Throw::worded(format!("SyntaxError: JSON.parse: {error}"))),
        }
    }
}
