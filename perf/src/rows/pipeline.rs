//! The whole job: the mix, validated and stamped, through eight filtered taps and a replay window.

use super::{EVENT_RATE, Row, against_channels};
use crate::job::{Filter, Shape, Taps};
use crate::predicate::{Field, Predicate, Test};

pub const ROW: Row = Row {
    id: "pipeline",
    unit: EVENT_RATE,
    target: 3.0,
    contest: |mix| against_channels(mix, Shape { taps: taps(), ..Shape::ONE_TO_ONE }),
};

fn taps() -> Taps {
    let tap = |types, when| Filter { types, when };
    let runs_python = Predicate::equals(Field::Name, "python");
    let filters = [
        tap(&["db.write"], Predicate::new(Field::Sql, Test::Contains("local_orders"))),
        tap(&["tool.*"], Predicate::equals(Field::Name, "edit")),
        tap(&["tool.started"], runs_python.and(Field::Command, Test::Contains("test"))),
        tap(&["tool.completed", "tool.failed"], Predicate::new(Field::IsError, Test::IsTrue)),
        tap(&["tool.failed"], Predicate::new(Field::Content, Test::Contains("Error"))),
        tap(&["llm.completed"], Predicate::new(Field::DurationMs, Test::Above(4_000))),
        tap(&["agent.state.changed"], Predicate::equals(Field::State, "thinking")),
        tap(&["turn.delta"], Predicate::equals(Field::Kind, "text")),
    ];
    Taps::Filtered(filters.into())
}
