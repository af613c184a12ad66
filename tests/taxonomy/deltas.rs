use serde_json::json;
use umbilical::Hub;
use umbilical::taxonomy::DeltaKind::{Text, Thinking};
use umbilical::taxonomy::TurnDelta;

use crate::host::Host;

#[test]
fn only_adjacent_deltas_of_one_kind_merge_and_a_drop_publishes_the_last() {
    let mut host = Host::with(Hub::new(), |agent| agent.stream_deltas());
    let mut deltas = host.agent.deltas();
    for (kind, text) in [(Thinking, "a"), (Text, "b"), (Thinking, ""), (Text, "é"), (Thinking, "d")]
    {
        deltas.push(kind, text).unwrap();
    }
    drop(deltas);
    let expected = [("thinking", "a"), ("text", "bé"), ("thinking", "d")];
    let expected = expected.map(|(kind, text)| json!({"kind": kind, "text": text}));
    assert_eq!(host.expect(["turn.delta"; 3]), expected);
}

#[test]
fn a_long_piece_is_split_between_characters() {
    let mut host = Host::with(Hub::new(), |agent| agent.stream_deltas());
    let long = "a😀".repeat(10_000);
    host.agent.deltas().push(Text, &long).unwrap();
    let events = host.events();
    let texts = events.iter().map(|event| event.envelope().read::<TurnDelta>().unwrap().text);
    assert_eq!((events.len(), texts.collect::<String>()), (7, long));
}

#[test]
fn no_way_in_carries_deltas_unless_they_are_on() {
    let mut host = Host::new();
    host.agent.deltas().push(Text, "a").unwrap();
    host.agent.emit(&TurnDelta::default()).unwrap();
    host.agent.publish("turn.delta", "{}").unwrap();
    let mut batch = host.agent.batch();
    batch.push("turn.delta", "{}").unwrap();
    batch
        .push_envelope(&umbilical::Envelope::new("turn.delta", umbilical::Payload::EMPTY))
        .unwrap();
    batch.publish().unwrap();
    host.expect([]);
}
