//! wirefilter, fed by one sonic-rs pass for each event.
//!
//! A wirefilter value must outlive the compiled filter. So payloads are read where the workload
//! keeps them, and unescaped texts go to an arena that lasts as long as the matcher.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use bumpalo::Bump;
use wirefilter::{ExecutionContext, Filter, LhsValue, Scheme, Type};

use super::fields::{self, Scalar, Wanted};
use crate::predicate::{Field, Predicate};

static SCHEME: LazyLock<Scheme> = LazyLock::new(|| {
    let fields = Field::ALL.map(|field| (field.path().to_owned(), kind(field)));
    Scheme::try_from_iter(fields).expect("the fields have different names")
});

fn kind(field: Field) -> Type {
    match field {
        Field::DurationMs => Type::Int,
        Field::IsError => Type::Bool,
        _ => Type::Bytes,
    }
}

/// Some of a matcher's predicates, and the fields that they read.
#[derive(Default)]
pub struct Plan {
    /// By the fields that they read, without which they cannot hold and are not run.
    groups: Vec<(Wanted, Vec<usize>)>,
    fields: Vec<Field>,
    wanted: Wanted,
}

impl Plan {
    pub fn new<'p>(predicates: impl IntoIterator<Item = (usize, &'p Predicate)>) -> Self {
        let mut plan = Self::default();
        for (index, predicate) in predicates {
            let needs = predicate.0.iter().fold(Wanted::default(), |all, test| all.with(test.0));
            match plan.groups.iter_mut().find(|group| group.0 == needs) {
                Some((_, group)) => group.push(index),
                None => plan.groups.push((needs, vec![index])),
            }
            for &(field, _) in &predicate.0 {
                if !plan.fields.contains(&field) {
                    plan.fields.push(field);
                    plan.wanted = plan.wanted.with(field);
                }
            }
        }
        plan
    }
}

pub struct Matcher<'a> {
    filters: Vec<Filter<'a>>,
    context: ExecutionContext<'a>,
    arena: &'a Bump,
}

impl<'a> Matcher<'a> {
    pub fn new<'p>(
        predicates: impl IntoIterator<Item = &'p Predicate>,
        arena: &'a Bump,
    ) -> Result<Self> {
        let compile = |predicate: &Predicate| match SCHEME.parse(&predicate.wirefilter()) {
            Ok(tree) => Ok(tree.compile()),
            Err(error) => Err(anyhow!("{error}")),
        };
        let filters = predicates.into_iter().map(compile).collect::<Result<_>>()?;
        Ok(Self { filters, context: ExecutionContext::new(&SCHEME), arena })
    }

    /// Validates `payload`, and calls `matched` with each of the plan's predicates that holds.
    #[inline]
    pub fn run(
        &mut self,
        plan: &Plan,
        payload: &'a str,
        mut matched: impl FnMut(usize),
    ) -> Result<()> {
        let found = fields::read(payload, plan.wanted, self.arena)?;
        let mut present = Wanted::default();
        for &field in &plan.fields {
            let Some(value) = found[field as usize] else { continue };
            let value = match (kind(field), value) {
                (Type::Int, Scalar::Number(number)) => LhsValue::Int(number as i32),
                (Type::Bool, Scalar::Bool(flag)) => LhsValue::Bool(flag),
                (Type::Bytes, Scalar::Text(text)) => text.into(),
                _ => continue,
            };
            self.context.set_field_value(field.path(), value).map_err(|e| anyhow!("{e}"))?;
            present = present.with(field);
        }
        for (_, group) in plan.groups.iter().filter(|group| present.includes(group.0)) {
            for &index in group {
                if self.filters[index].execute(&self.context) == Ok(true) {
                    matched(index);
                }
            }
        }
        Ok(())
    }
}
