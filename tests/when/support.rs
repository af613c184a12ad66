use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::value::RawValue;
use umbilical::filter::{Throw, When, WhenSet};
use umbilical::{Envelope, Outline, Payload};

#[derive(Deserialize)]
struct Line<'a> {
    seq: u64,
    event_type: &'a str,
    timestamp: u64,
    source: &'a str,
    agent_id: Option<&'a str>,
    r#loop: Option<&'a str>,
    turn_id: Option<&'a str>,
    payload: &'a RawValue,
}

pub fn events() -> Vec<Envelope<'static>> {
    // A static keeps their outlines reachable, so that a leak checker reports only real leaks.
    static EVENTS: LazyLock<Vec<Envelope>> = LazyLock::new(read_events);
    EVENTS.clone()
}

fn read_events() -> Vec<Envelope<'static>> {
    let envelope = |line| {
        let line: Line = serde_json::from_str(line).unwrap();
        Envelope {
            seq: line.seq,
            timestamp: line.timestamp,
            source: line.source,
            agent_id: line.agent_id,
            loop_name: line.r#loop,
            turn_id: line.turn_id,
            ..Envelope::new(
                line.event_type,
                Payload::outlined(line.payload.get(), Box::leak(Box::default())).unwrap(),
            )
        }
    };
    include_str!("events.jsonl").lines().map(envelope).collect()
}

pub fn compile(source: &str) -> When {
    When::compile(source).unwrap_or_else(|error| panic!("{error}"))
}

/// Each member's outcome, in the form that `When::test` gives it.
pub fn outcomes(set: &mut WhenSet, members: usize, event: &Envelope) -> Vec<Result<bool, Throw>> {
    let mut outcomes = vec![Ok(false); members];
    set.evaluate(event, |index, outcome| {
        assert_eq!(outcomes[index], Ok(false), "member {index} was reported twice");
        outcomes[index] = outcome.map(|()| true).map_err(Throw::clone);
    });
    outcomes
}

pub fn event(payload: &str) -> Envelope<'_> {
    Envelope::new("custom.test", Payload::new(payload).unwrap())
}

/// As a tap sees it: with the places of its members noted.
pub fn outlined<'a>(payload: &'a str, outline: &'a mut Outline) -> Envelope<'a> {
    Envelope::new("custom.test", Payload::outlined(payload, outline).unwrap())
}

/// The answer, or the message of what was thrown.
pub fn run(source: &str, payload: &str) -> Result<bool, String> {
    let mut outline = Outline::default();
    compile(source).test(&outlined(payload, &mut outline)).map_err(|throw| throw.to_string())
}
