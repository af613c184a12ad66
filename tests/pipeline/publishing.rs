use std::time::{Duration, SystemTime};

use futures::StreamExt;
use futures::executor::block_on;
use proptest::prelude::*;
use umbilical::taxonomy::FileDeleted;
use umbilical::{
    AsJson, Bytes, Clock, Envelope, Event, EventError, Hub, Payload, PublishError, Tap,
};

use crate::support::*;

#[test]
fn the_envelope_has_the_wire_order() {
    let hub = Hub::builder().clock(Clock::manual(1_790_000_000_000)).build();
    let agent = hub.agent("a\"1").load().unwrap();
    let mut all = agent.subscribe(custom("all")).unwrap();
    agent
        .in_loop("side")
        .turn("t1")
        .publish("custom.x", "{\r\n\"id\": 12345678901234567890,\n\"s\":\"\\ud83d\"}\n")
        .unwrap();
    assert_eq!(
        all.recv().unwrap().to_string(),
        r#"{"seq":2,"event_type":"custom.x","timestamp":1790000000000,"source":"agent:t1","agent_id":"a\"1","loop":"side","turn_id":"t1","payload":{"id": 12345678901234567890,"s":"\ud83d"}}"#
    );
}

#[test]
fn every_form_of_payload_arrives_the_same_at_every_size() {
    let (_hub, agent) = hub_with_agent();
    let mut all = agent.subscribe(custom("all")).unwrap();
    for bytes in [8, 100, 8_100, 15_360, 15_361, 70_000, 1 << 20] {
        let json = sized(bytes);
        let value: serde_json::Value = serde_json::from_str(&json).unwrap();
        agent.publish("custom.x", &json).unwrap();
        agent.publish("custom.x", json.as_bytes()).unwrap();
        agent.publish("custom.x", format!(" {json}\n")).unwrap();
        agent.publish_wait("custom.x", Bytes::from(json.clone())).unwrap();
        block_on(agent.publish_async("custom.x", Payload::new(&json).unwrap())).unwrap();
        agent.publish("custom.x", AsJson(&value)).unwrap();
        let mut batch = agent.batch();
        (0..3).for_each(|_| batch.push("custom.x", &value).unwrap());
        batch.publish().unwrap();
        let events = drain(&agent, &mut all);
        assert_eq!(events.len(), 9);
        assert!(events.iter().all(|event| event.payload().as_str() == json), "{bytes} bytes");
    }
}

#[test]
fn a_large_bytes_payload_is_not_copied() {
    let (_hub, agent) = hub_with_agent();
    let mut all = agent.subscribe(custom("all")).unwrap();
    let bytes = Bytes::from(sized(100_000));
    agent.publish("custom.x", bytes.clone()).unwrap();
    assert_eq!(all.recv().unwrap().payload().as_str().as_ptr(), bytes.as_ptr());
}

#[test]
fn bad_events_are_refused_and_use_no_seq() {
    let (_hub, agent) = hub_with_agent();
    let refusal = |event_type: &str, payload: &[u8]| {
        agent.publish(event_type, payload).unwrap_err().to_string()
    };
    for bad_type in ["", "a b", "a\nb", "a\u{2028}", "a\u{7f}", "stream.hello", &"x".repeat(257)] {
        assert!(refusal(bad_type, b"{}").starts_with("event_type must"), "{bad_type:?}");
    }
    let nested = |depth: usize| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    assert!(refusal("x", br#"{"a":NaN}"#).ends_with("NaN is not JSON (write null) at byte 6"));
    assert!(refusal("x", b"{\"a\":\"\xff\"}").ends_with("invalid UTF-8 at byte 7"));
    assert!(refusal("x", b"[]").contains("must be a JSON object"));
    assert!(refusal("x", nested(129).as_bytes()).contains("deeper than 128"));
    assert!(refusal("x", sized((16 << 20) + 1).as_bytes()).contains("16 MiB"));
    let too_long = agent.in_loop(&"l".repeat(2049)).turn("t").publish("x", "{}");
    assert_eq!(too_long, Err(EventError::FieldTooLong("loop").into()));
    agent.publish("é", nested(128)).unwrap();
    agent.publish(&"x".repeat(256), sized(16 << 20)).unwrap();
    agent.flush().unwrap();
    assert_eq!(agent.counters().last_seq, 3);
}

#[test]
fn the_longest_fields_fit_beside_the_longest_inline_payload() {
    let (_hub, agent) = hub_with_agent();
    let mut all = agent.subscribe(Tap::new("all").allow_wildcard()).unwrap();
    let (event_type, field, json) = ("t".repeat(256), "f".repeat(2048), sized(15 << 10));
    let (source, field) = (field.as_str(), Some(field.as_str()));
    let sent = Envelope {
        source,
        loop_name: field,
        turn_id: field,
        sig: field,
        timestamp: 7,
        ..Envelope::new(&event_type, Payload::new(&json).unwrap())
    };
    let mut batch = agent.batch();
    batch.push_envelope(&sent).unwrap();
    assert_eq!(block_on(batch.publish_confirmed()), Ok(2));
    assert_eq!(all.recv().unwrap().envelope(), Envelope { seq: 2, agent_id: Some("a"), ..sent });
}

#[test]
fn the_timestamp_is_that_of_the_publish_however_late_the_sequencer() {
    let (_hub, agent) = hub_with_agent();
    let mut all = agent.subscribe(custom("all")).unwrap();
    let gate = Gate::on_dispatcher(&agent);
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let before = now();
    agent.publish("custom.x", "{}").unwrap();
    let after = now();
    std::thread::sleep(Duration::from_millis(100));
    drop(gate);
    assert!((before - 5..=after + 5).contains(&all.recv().unwrap().envelope().timestamp));
}

#[test]
fn a_burst_of_100_000_is_kept_even_if_nothing_reads_meanwhile() {
    let (_hub, agent) = hub_with_agent();
    let mut all = agent.subscribe(custom("all")).unwrap();
    let (gate, json) = (Gate::on_dispatcher(&agent), sized(200));
    (0..100_000).for_each(|_| agent.publish("custom.x", &json).unwrap());
    drop(gate);
    assert!(drain(&agent, &mut all).iter().map(Event::seq).eq(3..100_003));
}

#[test]
fn past_the_cap_the_caller_is_told_and_seq_skips_at_that_place() {
    for bytes in [100, 20_000] {
        let hub = Hub::builder().backlog_bytes(100_000).build();
        let agent = hub.agent("a").replay_window(2000).load().unwrap();
        let mut all = agent.subscribe(custom("all")).unwrap();
        let (gate, json) = (Gate::on_dispatcher(&agent), sized(bytes));
        let taken = (0..).take_while(|_| agent.publish("custom.x", &json).is_ok()).count() as u64;
        assert!((100_000 / (2 * bytes as u64)..=100_000 / bytes as u64).contains(&taken));
        let mut batch = agent.batch();
        (0..4).for_each(|_| batch.push("custom.x", &json).unwrap());
        assert_eq!(batch.publish(), Err(PublishError::Full { dropped: 4 }));
        drop(gate);
        agent.flush().unwrap();
        agent.publish("custom.x", "{}").unwrap();
        let expected = (3..3 + taken).chain([3 + taken + 5]);
        assert!(drain(&agent, &mut all).iter().map(Event::seq).eq(expected));
        assert_eq!(agent.counters().dropped, 5);
        assert!(agent.logs()[0].message.starts_with("5 events dropped"));
        assert!(agent.replay(Some(2 + taken), 10).gap);
    }
}

#[test]
fn waiting_publishers_lose_nothing_at_the_cap() {
    let hub = Hub::builder().backlog_bytes(1000).build();
    let agent = hub.agent("a").load().unwrap();
    let all = agent.subscribe(custom("all")).unwrap();
    let mut batch = agent.batch();
    for n in (0..3000).step_by(3) {
        agent.publish_wait("custom.n", numbered(n)).unwrap();
        block_on(agent.publish_async("custom.n", numbered(n + 1))).unwrap();
        batch.push("custom.n", numbered(n + 2)).unwrap();
        batch.publish_wait().unwrap();
    }
    hub.shutdown();
    assert_eq!(
        block_on(all.map(|event| number_in(&event)).collect::<Vec<_>>()),
        Vec::from_iter(0..3000)
    );
    assert_eq!(agent.counters().dropped, 0);
}

#[test]
fn deltas_are_left_out_unless_asked_for() {
    let hub = Hub::new();
    for (agent, expected) in [(hub.agent("off"), 1), (hub.agent("on").stream_deltas(), 3)] {
        let agent = agent.load().unwrap();
        agent.publish("turn.delta", "{}").unwrap();
        let mut batch = agent.batch();
        batch.push("turn.delta", "{}").unwrap();
        assert_eq!(block_on(batch.publish_confirmed()), Ok(expected));
    }
}

fn damaged_json() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        "-?(0|[1-9][0-9]{0,20})(\\.[0-9]{1,3})?([eE][+-]?[0-9])?|true|false|null",
        r#""([a-zé😀 {}:,]{0,70}|\\[nrt"\\/bf]|\\u00[0-9a-f]{2}|(\\\\){0,40}){0,6}""#,
    ];
    let value = leaf.prop_recursive(3, 12, 4, |inner| {
        let items = prop::collection::vec(inner, 0..4);
        prop_oneof![
            items.clone().prop_map(|items| format!("[{}]", items.join(" ,"))),
            items.prop_map(|items| format!(
                "{{{}}}",
                items.iter().map(|item| format!("\"k\":\t{item}")).collect::<Vec<_>>().join(",")
            )),
        ]
    });
    (value, any::<prop::sample::Index>(), 0..2usize, r#"[\\"{}\[\],:.eux0\-\n ]?"#).prop_map(
        |(value, at, cut, with)| {
            let mut json: Vec<char> = format!("{{\"v\":{value}}}").chars().collect();
            let at = 1 + at.index(json.len() - 1);
            json.splice(at..at + cut, with.chars());
            json.into_iter().collect()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn validation_agrees_with_serde_json(json in damaged_json()) {
        prop_assert_eq!(Payload::new(&json).is_ok(), serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok());
    }
}

#[test]
fn a_small_publish_allocates_nothing() {
    let (_hub, agent) = hub_with_agent();
    let (turn, json) = (agent.turn("t1"), sized(200));
    let publish = || {
        turn.publish("custom.x", &json).unwrap();
        turn.publish_wait("custom.x", json.as_bytes()).unwrap();
        turn.emit(&FileDeleted { path: "a.md".into(), ..Default::default() }).unwrap();
    };
    publish();
    for _ in 0..100 {
        agent.flush().unwrap();
        assert_eq!(allocation_counter::measure(publish).count_total, 0);
    }
}
