//! Evaluates a tree on one event.

mod arrays;
mod budget;
mod calls;
mod containers;
mod convert;
mod functions;
mod operators;
mod properties;
mod search;
mod stringify;
mod strings;
mod value;

pub(super) use budget::Budget;
pub(super) use value::Arena;

use super::Throw;
use super::constant::{Constant, Constants, Scalar, Way};
use super::fields::{Fields, Slot};
use super::tree::{Coercion, Expr, Kind, Link, Logic, OneOf, Step, Unary};
use containers::Heap;
use value::Value;

pub(super) type Outcome<'a, T> = Result<T, &'a Throw>;
type Evaluated<'a> = Outcome<'a, Value<'a>>;

/// The state of one clause's evaluation. It allocates nothing until the clause builds something.
pub(super) struct Machine<'a, 'e> {
    fields: &'a mut Fields<'e>,
    /// The slots in `fields` for the program's own, if they differ.
    slots: Option<&'a [Slot]>,
    arena: &'a Arena,
    budget: &'a mut Budget,
    heap: Option<Box<Heap<'a>>>,
}

impl<'a, 'e> Machine<'a, 'e> {
    #[inline(always)]
    pub fn new(
        fields: &'a mut Fields<'e>,
        slots: Option<&'a [Slot]>,
        arena: &'a Arena,
        budget: &'a mut Budget,
    ) -> Self {
        Self { fields, slots, arena, budget, heap: None }
    }

    /// Whether `expr` is truthy. The common shapes are answered here without making a value.
    pub fn test(&mut self, expr: &'a Expr) -> Outcome<'a, bool> {
        match &expr.kind {
            Kind::OneOf(one_of) => Ok(self.choose(one_of, &one_of.lookup)?.is_some()),
            Kind::Threshold(operator, subject, limit) => {
                let subject = self.operand(subject)?;
                Ok(operator.accepts(self.number(subject)?.partial_cmp(limit)))
            }
            Kind::RegexTest(regex, subject) => {
                let subject = self.operand(subject)?;
                self.regex_test(regex, subject)
            }
            Kind::Chain(base, links) => {
                let (value, rest) = self.leading_keys(base, links)?;
                match rest {
                    [] => Ok(value.is_truthy()),
                    [Link { step: Step::Call(call), .. }]
                        if let Some(needle) = &call.needle
                            && value.is_string() =>
                    {
                        self.has_needle(value, needle)
                    }
                    _ => Ok(self.follow(value, rest)?.is_truthy()),
                }
            }
            Kind::Unary(Unary::Not, operand) => Ok(!self.test(operand)?),
            Kind::Logic(logic @ (Logic::And | Logic::Or), operands) => {
                let decisive = *logic == Logic::Or;
                for operand in operands {
                    if self.test(operand)? == decisive {
                        return Ok(decisive);
                    }
                }
                Ok(!decisive)
            }
            _ => Ok(self.value(expr)?.is_truthy()),
        }
    }

    /// Where `clause` leads, given the choices if it is an equality.
    #[inline(always)]
    pub fn way(&mut self, clause: &'a Expr, choices: &Constants) -> Outcome<'a, Way> {
        match &clause.kind {
            Kind::OneOf(one_of) => self.choose(one_of, choices),
            _ => self.test(clause).map(|holds| holds.then_some(0)),
        }
    }

    /// Which of `choices` the equality's subject is equal to.
    #[inline(always)]
    fn choose(&mut self, one_of: &'a OneOf, choices: &Constants) -> Outcome<'a, Option<usize>> {
        let subject = self.operand(&one_of.subject)?;
        let subject = match one_of.coercion {
            Coercion::Primitive => self.primitive(subject)?,
            Coercion::Number if !subject.is_nullish() => Value::Number(self.number(subject)?),
            _ => subject,
        };
        let scalar = match subject {
            Value::Text(text) => return Ok(choices.strings.find(text)),
            Value::Str(string) => return Ok(choices.strings.find_plain(string)),
            Value::Undefined => Some(Scalar::UNDEFINED),
            Value::Null => Some(Scalar::NULL),
            Value::True | Value::False => Some(Scalar::bool(subject.is_truthy())),
            Value::Number(number) => Scalar::number(number),
            _ => None,
        };
        Ok(scalar.and_then(|scalar| choices.find_scalar(scalar)))
    }

    /// The value of `expr`, if it is a primitive.
    pub fn constant(&mut self, expr: &'a Expr) -> Option<Constant> {
        Some(match self.value(expr).ok()? {
            Value::Undefined => Constant::Undefined,
            Value::Null => Constant::Null,
            bool @ (Value::True | Value::False) => Constant::Bool(bool.is_truthy()),
            Value::Number(number) => Constant::Number(number),
            string if string.is_string() => Constant::String(self.string(string).ok()?.into()),
            _ => return None,
        })
    }

    /// `value`, with paths read in line, so that the result stays in registers.
    #[inline(always)]
    fn operand(&mut self, expr: &'a Expr) -> Evaluated<'a> {
        match &expr.kind {
            Kind::Field(field) => Ok(self.field(*field)),
            Kind::Chain(base, links) => match self.leading_keys(base, links)? {
                (value, []) => Ok(value),
                (value, rest) => self.follow(value, rest),
            },
            _ => self.value(expr),
        }
    }

    fn value(&mut self, expr: &'a Expr) -> Evaluated<'a> {
        Ok(match &expr.kind {
            Kind::Constant(constant) => Value::from_constant(constant),
            Kind::Field(_) | Kind::Chain(..) => self.operand(expr)?,
            Kind::Event => Value::Event,
            Kind::Local(place) => self.heap().locals[*place],
            Kind::Regex(regex) => Value::Regex(regex, self.budget.serial_number()?),
            Kind::Template(parts) => self.template(parts)?,
            Kind::Array(items) => {
                let items = self.values(items)?;
                self.list(items)?
            }
            Kind::OneOf(_)
            | Kind::Threshold(..)
            | Kind::RegexTest(..)
            | Kind::Unary(Unary::Not, _) => Value::bool(self.test(expr)?),
            Kind::Unary(operator, operand) => {
                let operand = self.value(operand)?;
                match operator {
                    Unary::TypeOf => Value::Str(operand.type_name()),
                    Unary::Minus => Value::Number(-self.number(operand)?),
                    _ => Value::Number(self.number(operand)?),
                }
            }
            Kind::Binary(operator, operands) => {
                let (left, right) = (self.value(&operands[0])?, self.value(&operands[1])?);
                self.binary(*operator, left, right)?
            }
            Kind::Logic(logic, operands) => self.logic(*logic, operands)?,
            Kind::Conditional(parts) => {
                let taken = if self.test(&parts[0])? { &parts[1] } else { &parts[2] };
                self.value(taken)?
            }
            Kind::Call(function, arguments) => {
                self.with_arguments(arguments, |machine, all| machine.function(*function, all))?
            }
        })
    }

    /// Follows a chain up to its first index or call, and gives the links that are left.
    #[inline(always)]
    fn leading_keys(
        &mut self,
        base: &'a Expr,
        links: &'a [Link],
    ) -> Outcome<'a, (Value<'a>, &'a [Link])> {
        let value = match base.kind {
            Kind::Field(field) => self.field(field),
            _ => self.value(base)?,
        };
        self.keys(value, links)
    }

    #[inline(always)]
    fn keys(
        &mut self,
        mut value: Value<'a>,
        mut links: &'a [Link],
    ) -> Outcome<'a, (Value<'a>, &'a [Link])> {
        while let [link, rest @ ..] = links {
            let key = match &link.step {
                _ if link.is_optional && value.is_nullish() => return Ok((Value::Undefined, &[])),
                Step::Key(key) => key,
                // This throws, and most events lack the field that a filter calls a method on.
                Step::Call(call) if value.is_nullish() => &call.key,
                _ => break,
            };
            (value, links) = (self.key(value, key)?, rest);
        }
        Ok((value, links))
    }

    /// Follows the links that `keys` left.
    fn follow(&mut self, mut value: Value<'a>, mut links: &'a [Link]) -> Evaluated<'a> {
        while let [link, rest @ ..] = links {
            let next = match &link.step {
                Step::Key(key) => self.key(value, key)?,
                Step::Index(index) => self.index(value, index)?,
                Step::Call(call)
                    if let Some(needle) = &call.needle
                        && value.is_string() =>
                {
                    Value::bool(self.has_needle(value, needle)?)
                }
                Step::Call(call) => match self.call(value, call)? {
                    Some(result) => result,
                    None => return Ok(Value::Undefined),
                },
            };
            (value, links) = self.keys(next, rest)?;
        }
        Ok(value)
    }

    fn logic(&mut self, logic: Logic, operands: &'a [Expr]) -> Evaluated<'a> {
        let mut value = Value::Undefined;
        for operand in operands {
            value = self.value(operand)?;
            let is_decisive = match logic {
                Logic::And => !value.is_truthy(),
                Logic::Or => value.is_truthy(),
                Logic::Coalesce => !value.is_nullish(),
            };
            if is_decisive {
                break;
            }
        }
        Ok(value)
    }

    fn template(&mut self, parts: &'a [Expr]) -> Evaluated<'a> {
        let mut text = String::new();
        for part in parts {
            let part = self.value(part)?;
            self.append(&mut text, part)?;
        }
        self.keep(text).map(Value::Str)
    }

    fn values(&mut self, exprs: &'a [Expr]) -> Outcome<'a, Vec<Value<'a>>> {
        self.budget.hold(exprs.len() * size_of::<Value>())?;
        let mut values = Vec::with_capacity(exprs.len());
        for expr in exprs {
            values.push(self.value(expr)?);
        }
        Ok(values)
    }

    /// Keeps text that was paid for as it was built.
    fn keep(&mut self, text: String) -> Outcome<'a, &'a str> {
        self.budget.hold(Arena::OVERHEAD)?;
        Ok(Arena::keep(&mut self.arena, text))
    }

    fn pay_and_keep(&mut self, text: String) -> Outcome<'a, &'a str> {
        self.budget.hold(text.len())?;
        self.keep(text)
    }

    #[cold]
    fn throw<T>(&mut self, throw: Throw) -> Outcome<'a, T> {
        Err(Arena::keep_throw(&mut self.arena, throw))
    }
}
