//! Prepares a tree for speed: folds constants, numbers the payload's paths, and finds equalities.

use super::constant::{Constant, Constants};
use super::error::Compiled;
use super::fields::{Fields, Paths, ROOT};
use super::needle::Needle;
use super::number;
use super::probe::Probe;
use super::regex::Use;
use super::run::{Arena, Budget, Machine};
use super::tree::{
    Binary, Coercion, Expr, Field, Function, Kind, Link, Logic, Method, OneOf, Step, Unary,
};
use crate::event::{Envelope, Payload};

/// A longer string is built on each event, where it counts against the budget.
const LONGEST_FOLDED: usize = 16 << 10;

pub(super) struct Program {
    pub source: Box<str>,
    /// The operands of the outermost `&&`: an event matches if each in turn is truthy.
    pub clauses: Vec<Expr>,
    pub paths: Paths,
    /// The shortcut for the first clause, with its choices.
    pub first_probe: Option<(Probe, Constants)>,
}

pub(super) fn plan(source: &str, mut tree: Expr) -> Compiled<Program> {
    check_regexes(&mut tree, Use::Value)?;
    let mut planner = Planner { source, paths: Paths::new(), budget: Budget::for_folding() };
    planner.improve(&mut tree);
    let mut clauses = Vec::new();
    add_clauses(tree, &mut clauses);
    clauses.shrink_to_fit();
    let first_probe = clauses.first().and_then(|clause| {
        let choices = match &clause.kind {
            Kind::OneOf(one_of) => one_of.lookup.clone(),
            _ => Constants::default(),
        };
        Some((Probe::new(clause, &planner.paths, &choices)?, choices))
    });
    Ok(Program { source: source.into(), clauses, paths: planner.paths, first_probe })
}

fn add_clauses(tree: Expr, clauses: &mut Vec<Expr>) {
    match tree.kind {
        Kind::Logic(Logic::And, all) => all.into_iter().for_each(|one| add_clauses(one, clauses)),
        _ => clauses.push(tree),
    }
}

fn check_regexes(expr: &mut Expr, usage: Use) -> Compiled<()> {
    let mut uses = Vec::new();
    match &expr.kind {
        Kind::Regex(regex) => return regex.check(usage, expr.span.start),
        Kind::Chain(base, links) => {
            for (index, link) in links.iter().enumerate() {
                let Step::Call(call) = &link.step else { continue };
                match (call.method, call.arguments.first()) {
                    (Method::Test, _) if index == 0 => uses.push((base.span.start, Use::Test)),
                    (
                        Method::Match | Method::Split | Method::Replace | Method::ReplaceAll,
                        Some(pattern),
                    ) => uses.push((pattern.span.start, Use::Search)),
                    _ => {}
                }
            }
        }
        _ => {}
    }
    expr.kind.children().into_iter().try_for_each(|child| {
        let usage = uses.iter().find(|(start, _)| *start == child.span.start);
        check_regexes(child, usage.map_or(Use::Value, |&(_, usage)| usage))
    })
}

struct Planner<'s> {
    source: &'s str,
    paths: Paths,
    budget: Budget,
}

impl Planner<'_> {
    fn improve(&mut self, expr: &mut Expr) {
        for child in expr.kind.children() {
            self.improve(child);
        }
        if let Some(constant) = self.fold(expr) {
            expr.kind = Kind::Constant(constant);
            return;
        }
        let span = expr.span.clone();
        let better = match &mut expr.kind {
            Kind::Chain(base, links) => self.chain(base, links),
            Kind::Logic(Logic::Or, operands) => self.alternatives(operands),
            Kind::Binary(operator @ (Binary::Identical | Binary::Equal), operands) => {
                equality(operands, *operator == Binary::Equal)
            }
            Kind::Binary(operator @ (Binary::NotIdentical | Binary::NotEqual), operands) => {
                equality(operands, *operator == Binary::NotEqual)
                    .map(|kind| Kind::Unary(Unary::Not, Box::new(Expr { kind, span, height: 0 })))
            }
            Kind::Binary(operator, operands) if operator.is_ordering() => match operands[1].kind {
                Kind::Constant(Constant::Number(limit)) => {
                    Some(Kind::Threshold(*operator, Box::new(operands[0].take()), limit))
                }
                _ => None,
            },
            _ => None,
        };
        if let Some(better) = better {
            expr.kind = better;
        }
    }

    fn fold(&mut self, expr: &mut Expr) -> Option<Constant> {
        let children = expr.kind.children();
        let is_constant =
            !children.is_empty() && children.iter().all(|child| child.constant().is_some());
        if !is_constant || matches!(expr.kind, Kind::Call(Function::Now, _)) {
            return None;
        }
        let folded = Fields::with(&self.paths, &Envelope::new("", Payload::EMPTY), |fields| {
            Machine::new(fields, None, &Arena::default(), &mut self.budget).constant(expr)
        });
        folded.filter(|it| !matches!(it, Constant::String(long) if long.len() > LONGEST_FOLDED))
    }

    fn chain(&mut self, base: &mut Expr, links: &mut Vec<Link>) -> Option<Kind> {
        for link in links.iter_mut() {
            if let Step::Call(call) = &mut link.step
                && let (Some(place), [part]) = (call.method.place(), &call.arguments[..])
                && let Some(Constant::String(part)) = part.constant()
            {
                call.needle = Some(Needle::prepared(place, part));
            }
        }
        match (&base.kind, &mut links[..]) {
            (Kind::Event, [Link { step: Step::Key(key), .. }, rest @ ..]) => {
                let field = Field::named(&key.name)?;
                if field == Field::Payload {
                    self.number_path(rest);
                }
                base.kind = Kind::Field(field);
                links.remove(0);
                links.is_empty().then_some(Kind::Field(field))
            }
            (Kind::Regex(_), [Link { step: Step::Call(call), .. }])
                if call.method == Method::Test =>
            {
                let [subject] = &mut call.arguments[..] else { return None };
                let Kind::Regex(regex) = base.take().kind else { return None };
                Some(Kind::RegexTest(regex, Box::new(subject.take())))
            }
            (Kind::Array(items), [Link { step: Step::Call(call), .. }]) => {
                let choices = items.iter().map(|item| item.constant().cloned());
                match (call.method, &mut call.arguments[..]) {
                    (Method::Includes, [subject]) => {
                        one_of(subject, Coercion::None, choices.collect::<Option<_>>()?)
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn number_path(&mut self, links: &mut [Link]) {
        let mut slot = ROOT;
        for link in links {
            let Step::Key(key) = &mut link.step else { return };
            slot = self.paths.add(slot, &key.name);
            key.slot = Some(slot);
        }
    }

    /// `a === 1 || a === 2` is `[1, 2].includes(a)`.
    fn alternatives(&self, operands: &mut [Expr]) -> Option<Kind> {
        let mut choices = Vec::new();
        let mut shared = None;
        for operand in operands.iter() {
            let Kind::OneOf(one_of) = &operand.kind else { return None };
            let subject = (&self.source[one_of.subject.span.clone()], one_of.coercion);
            if *shared.get_or_insert(subject) != subject {
                return None;
            }
            choices.extend_from_slice(&one_of.choices);
        }
        let Kind::OneOf(first) = &mut operands[0].kind else { return None };
        one_of(&mut first.subject, first.coercion, choices)
    }
}

fn equality([left, right]: &mut [Expr; 2], is_loose: bool) -> Option<Kind> {
    let (subject, other) = if left.constant().is_some() { (right, left) } else { (left, right) };
    let (coercion, choices) = match other.constant()? {
        constant if !is_loose => (Coercion::None, vec![constant.clone()]),
        Constant::Undefined | Constant::Null => {
            (Coercion::None, vec![Constant::Undefined, Constant::Null])
        }
        Constant::Bool(bool) => (Coercion::Number, vec![Constant::Number(f64::from(*bool))]),
        number @ Constant::Number(_) => (Coercion::Number, vec![number.clone()]),
        // A string that reads as a number equals that number too.
        Constant::String(string) if !number::from_text(string).is_nan() => return None,
        string @ Constant::String(_) => (Coercion::Primitive, vec![string.clone()]),
    };
    one_of(subject, coercion, choices)
}

fn one_of(subject: &mut Expr, coercion: Coercion, choices: Vec<Constant>) -> Option<Kind> {
    let mut lookup = Constants::default();
    for choice in &choices {
        lookup.add(choice)?;
    }
    Some(Kind::OneOf(Box::new(OneOf { subject: subject.take(), coercion, choices, lookup })))
}
