//! The binary operators.

use std::cmp::Ordering;

use super::{Evaluated, Machine, Outcome, Value};
use crate::filter::when::tree::Binary;
use crate::filter::when::{Throw, number, utf16};

static IN_PRIMITIVE: Throw =
    Throw::fixed("TypeError: Cannot use 'in' operator to search in a primitive value");

impl<'a> Machine<'a, '_> {
    #[inline]
    pub(super) fn binary(
        &mut self,
        operator: Binary,
        left: Value<'a>,
        right: Value<'a>,
    ) -> Evaluated<'a> {
        let truth = match operator {
            Binary::Identical => self.identical(left, right)?,
            Binary::NotIdentical => !self.identical(left, right)?,
            Binary::Equal => self.equal(left, right)?,
            Binary::NotEqual => !self.equal(left, right)?,
            Binary::Less | Binary::LessOrEqual | Binary::Greater | Binary::GreaterOrEqual => {
                operator.accepts(self.compare(left, right)?)
            }
            Binary::In if right.is_primitive() => return Err(&IN_PRIMITIVE),
            Binary::In => {
                let name = self.string(left)?;
                self.has(right, name)?
            }
            Binary::Add => return self.add(left, right),
            Binary::Subtract => return self.arithmetic(left, right, |a, b| a - b),
            Binary::Multiply => return self.arithmetic(left, right, |a, b| a * b),
            Binary::Divide => return self.arithmetic(left, right, |a, b| a / b),
            Binary::Remainder => return self.arithmetic(left, right, |a, b| a % b),
            Binary::Power => return self.arithmetic(left, right, number::power),
        };
        Ok(Value::bool(truth))
    }

    fn arithmetic(
        &mut self,
        left: Value<'a>,
        right: Value<'a>,
        operation: fn(f64, f64) -> f64,
    ) -> Evaluated<'a> {
        Ok(Value::Number(operation(self.number(left)?, self.number(right)?)))
    }

    fn add(&mut self, left: Value<'a>, right: Value<'a>) -> Evaluated<'a> {
        let (left, right) = (self.primitive(left)?, self.primitive(right)?);
        if !left.is_string() && !right.is_string() {
            return self.arithmetic(left, right, |a, b| a + b);
        }
        let mut text = String::new();
        self.append(&mut text, left)?;
        self.append(&mut text, right)?;
        self.keep(text).map(Value::Str)
    }

    #[inline]
    fn compare(&mut self, left: Value<'a>, right: Value<'a>) -> Outcome<'a, Option<Ordering>> {
        let (left, right) = (self.primitive(left)?, self.primitive(right)?);
        if !left.is_string() || !right.is_string() {
            return Ok(self.number(left)?.partial_cmp(&self.number(right)?));
        }
        let (left, right) = (self.string(left)?, self.string(right)?);
        self.budget.walk(left.len().min(right.len()))?;
        Ok(Some(utf16::compare(left, right)))
    }

    /// `===`.
    pub(super) fn identical(&mut self, left: Value<'a>, right: Value<'a>) -> Outcome<'a, bool> {
        use Value as V;
        Ok(match (left, right) {
            (V::Undefined, V::Undefined) | (V::Null, V::Null) | (V::Event, V::Event) => true,
            (V::True, V::True) | (V::False, V::False) => true,
            (V::Number(left), V::Number(right)) => left == right,
            (V::Str(_) | V::Text(_), V::Str(_) | V::Text(_)) => {
                let (left, right) = (self.string(left)?, self.string(right)?);
                self.budget.skim(left.len().min(right.len()))?;
                left == right
            }
            (V::Object(left), V::Object(right)) | (V::Array(left), V::Array(right)) => {
                std::ptr::eq(left.json(), right.json())
            }
            (V::List(left), V::List(right))
            | (V::Groups(left), V::Groups(right))
            | (V::Regex(_, left), V::Regex(_, right)) => left == right,
            (V::Function(left), V::Function(right)) => left.is(right),
            _ => false,
        })
    }

    /// `==`.
    fn equal(&mut self, left: Value<'a>, right: Value<'a>) -> Outcome<'a, bool> {
        if left.is_nullish() || right.is_nullish() {
            return Ok(left.is_nullish() && right.is_nullish());
        }
        if !left.is_primitive() && !right.is_primitive() {
            return self.identical(left, right);
        }
        Ok(self.compare(left, right)? == Some(Ordering::Equal))
    }
}
