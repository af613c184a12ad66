//! A hundred taps' predicates on every event of the mix, from its raw text.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use quamina::{MatcherBuildMode, Quamina};
use umbilical::Outline;
use umbilical::filter::{When, WhenSet};

use super::Row;
use super::matching::{Matching, UNIT, our_name};
use crate::contest::{Contender, Contest};
use crate::predicate::{Field, Predicate, Test};
use crate::workload::Events;

pub const ROW: Row = Row { id: "when_100", unit: UNIT, target: 5.0, contest };

/// Ninety equalities, of which some match often, some once and some never; and ten others.
fn predicates() -> Vec<Predicate> {
    let each = |field, texts: &'static str| texts.split(' ').map(move |t| Predicate::equals(field, t));
    let call = |turn| Predicate::equals(Field::Id, format!("call_{turn:03}_02"));
    let tool = |number| Predicate::equals(Field::Name, format!("mcp_tool_{number}"));
    let slow = |floor| Predicate::new(Field::DurationMs, Test::Above(floor));
    let table = |name| Predicate::new(Field::Sql, Test::Contains(name));
    each(Field::Name, "edit python open submit find_file ls create rm grep pip")
        .chain(each(Field::State, "thinking idle error suspended"))
        .chain(each(Field::Model, "large-2 medium-3 small-1 large-1 gpt-4"))
        .chain(each(Field::Kind, "reasoning"))
        .chain((1..=40).map(tool))
        .chain((1..=30).map(call))
        .chain([3_000, 5_000, 5_900, 30_000, 60_000].map(slow))
        .chain(["local_orders", "local_notes", "local_users", "DELETE", "DROP"].map(table))
        .collect()
}

fn contest(mix: Events) -> Result<Contest> {
    let matching = Matching::new(mix, predicates())?;
    let peers = vec![matching.wirefilter(), matching.contender("quamina", quamina)];
    Ok(Contest::new(ours(&matching, true), peers).aside(ours(&matching, false)))
}

fn ours(matching: &Rc<Matching>, validate: bool) -> Contender {
    matching.contender(our_name(validate), move |matching, time| {
        let compile = |predicate: &Predicate| When::compile(&predicate.javascript());
        let whens = matching.predicates.iter().map(compile).collect::<Result<Vec<_>, _>>()?;
        let mut set = WhenSet::new(&whens);
        let mut outline = Outline::default();
        matching.time(time, |mut trial| {
            set.evaluate(&trial.envelope(validate, &mut outline)?, |index, verdict| {
                if verdict.is_ok() {
                    trial.matched(index);
                }
            });
            Ok(())
        })
    })
}

fn quamina(matching: &Matching, time: Duration) -> Result<f64> {
    let mut patterns = Quamina::new();
    patterns.set_matcher_build_mode(MatcherBuildMode::BuiltForSpeed);
    for (index, predicate) in matching.predicates.iter().enumerate() {
        patterns.add_pattern(index, &predicate.quamina())?;
    }
    // Its automaton is built at the first match.
    patterns.matches_for_event(b"{}")?;
    matching.time(time, |mut trial| {
        let matches = patterns.matches_for_event(trial.event.payload.as_bytes())?;
        matches.into_iter().for_each(|index| trial.matched(index));
        Ok(())
    })
}

#[test]
fn there_are_a_hundred() {
    assert_eq!(predicates().len(), 100);
}
