//! One predicate on every event of the mix, from its raw text.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use bumpalo::Bump;
use umbilical::Outline;
use umbilical::filter::When;

use super::Row;
use super::matching::{Matching, UNIT, our_name};
use crate::contest::{Contender, Contest};
use crate::peers::fields::{self, Scalar, Wanted};
use crate::predicate::{Field, Predicate};
use crate::workload::Events;

pub const ROW: Row = Row { id: "when_one", unit: UNIT, target: 2.0, contest };

fn contest(mix: Events) -> Result<Contest> {
    let matching = Matching::new(mix, vec![Predicate::equals(Field::Name, "edit")])?;
    let peers = vec![
        matching.wirefilter(),
        matching.contender("datalogic-rs", datalogic),
        matching.contender("cel + sonic-rs", cel),
    ];
    Ok(Contest::new(ours(&matching, true), peers).aside(ours(&matching, false)))
}

fn ours(matching: &Rc<Matching>, validate: bool) -> Contender {
    matching.contender(our_name(validate), move |matching, time| {
        let when = When::compile(&matching.predicates[0].javascript())?;
        let mut outline = Outline::default();
        matching.time(time, |mut trial| {
            if matches!(when.test(&trial.envelope(validate, &mut outline)?), Ok(true)) {
                trial.matched(0);
            }
            Ok(())
        })
    })
}

fn datalogic(matching: &Matching, time: Duration) -> Result<f64> {
    let engine = datalogic_rs::Engine::new();
    let rule = engine.compile(r#"{"===": [{"var": "name"}, "edit"]}"#)?;
    let mut session = engine.session();
    matching.time(time, |mut trial| {
        if session.eval_borrowed(&rule, trial.event.payload)?.as_bool() == Some(true) {
            trial.matched(0);
        }
        session.reset();
        Ok(())
    })
}

/// cel is handed just the field that it reads, not a whole tree.
fn cel(matching: &Matching, time: Duration) -> Result<f64> {
    let (wanted, arena) = (Wanted::default().with(Field::Name), Bump::new());
    let env = Arc::new(cel::Env::stdlib());
    let program = env.compile("name == 'edit'").map_err(|error| anyhow!("{error}"))?;
    let mut context = cel::Context::with_env(env);
    matching.time(time, |mut trial| {
        let name = match fields::read(trial.event.payload, wanted, &arena)?[Field::Name as usize] {
            Some(Scalar::Text(name)) => Some(name),
            _ => None,
        };
        context.add_variable_from_value("name", name);
        if matches!(program.execute(&context), Ok(cel::Value::Bool(true))) {
            trial.matched(0);
        }
        Ok(())
    })
}
