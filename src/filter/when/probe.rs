//! A shortcut for a clause that tests one top-level field, which most clauses do.
//!
//! The answer for a payload without the field is worked out once, by the general evaluator. A
//! string, number or boolean goes straight to the comparison that the general evaluator would reach.

use super::constant::{Constants, Scalar, Way};
use super::fields::{Fields, Paths, Slot};
use super::needle::Needle;
use super::run::{Arena, Budget, Machine};
use super::tree::{Binary, Coercion, Expr, Field, Kind, Link, Step};
use super::{Throw, number};
use crate::event::{Envelope, Payload};
use crate::json::{self, Raw, Text};

pub(super) struct Probe {
    pub slot: Slot,
    pub when_absent: Result<Way, Throw>,
    comparison: Comparison,
}

/// A field's value, read once for all the probes that look at it.
#[derive(Clone, Copy)]
pub(super) enum Reading<'a> {
    Absent,
    Text(Text<'a>),
    Number(f64),
    Bool(bool),
    Other,
}

impl<'a> Reading<'a> {
    #[inline(always)]
    pub fn of(value: Option<Raw<'a>>) -> Self {
        let Some(value) = value else { return Self::Absent };
        match value.as_text() {
            Some(text) => Self::Text(text),
            None if value.kind() == json::Kind::Number => {
                Self::Number(number::from_json(value.json()))
            }
            None if value.kind() == json::Kind::Bool => Self::Bool(value.json() == "true"),
            None => Self::Other,
        }
    }
}

// A tag of its own is quicker to test than one hidden in the needle.
#[repr(u8)]
enum Comparison {
    /// With where `false` and `true` lead.
    Identity([Way; 2]),
    /// `==` with strings.
    Equality,
    Threshold(Binary, f64),
    Search(Needle<'static>),
    Other,
}

impl Probe {
    /// `paths` are those of the clause's own program, and so is the probe's slot.
    pub fn new(clause: &Expr, paths: &Paths, choices: &Constants) -> Option<Self> {
        let (subject, comparison) = match &clause.kind {
            Kind::OneOf(one_of) => {
                let way_of = |bool| choices.find_scalar(Scalar::bool(bool));
                let comparison = match one_of.coercion {
                    Coercion::None => Comparison::Identity([false, true].map(way_of)),
                    Coercion::Primitive => Comparison::Equality,
                    Coercion::Number => Comparison::Other,
                };
                (&one_of.subject, comparison)
            }
            Kind::Threshold(operator, subject, limit) => {
                (&**subject, Comparison::Threshold(*operator, *limit))
            }
            _ => (clause, Comparison::Other),
        };
        let Kind::Chain(base, links) = &subject.kind else { return None };
        let (Kind::Field(Field::Payload), [Link { step: Step::Key(key), .. }, rest @ ..]) =
            (&base.kind, &links[..])
        else {
            return None;
        };
        // An absent field ends the chain at its next link, so only an index there reads more.
        if key.is_inheritable || matches!(rest, [Link { step: Step::Index(_), .. }, ..]) {
            return None;
        }
        let when_absent = Fields::with(paths, &Envelope::new("", Payload::EMPTY), |fields| {
            let (arena, mut budget) = (Arena::default(), Budget::for_folding());
            Machine::new(fields, None, &arena, &mut budget)
                .way(clause, choices)
                .map_err(Throw::clone)
        });
        let comparison = match (comparison, rest) {
            (comparison, []) => comparison,
            (Comparison::Other, [Link { step: Step::Call(call), .. }]) => {
                call.needle.clone().map_or(Comparison::Other, Comparison::Search)
            }
            _ => Comparison::Other,
        };
        Some(Self { slot: key.slot?, when_absent, comparison })
    }

    /// Where the field's `value` leads. `None` if this takes the general evaluator.
    #[inline(always)]
    pub fn way(&self, value: Reading, choices: &Constants) -> Option<Result<Way, &Throw>> {
        Some(Ok(match (value, &self.comparison) {
            (Reading::Absent, _) => return Some(self.when_absent.as_ref().copied()),
            (Reading::Text(text), Comparison::Identity(_) | Comparison::Equality) => {
                choices.strings.find(text)
            }
            (Reading::Text(text), Comparison::Search(needle)) => {
                needle.is_in_escaped(text)?.then_some(0)
            }
            (Reading::Bool(bool), Comparison::Identity(ways)) => ways[usize::from(bool)],
            (Reading::Number(number), Comparison::Identity(_)) => {
                Scalar::number(number).and_then(|it| choices.find_scalar(it))
            }
            (Reading::Number(number), Comparison::Threshold(operator, limit)) => {
                operator.accepts(number.partial_cmp(limit)).then_some(0)
            }
            _ => return None,
        }))
    }
}
