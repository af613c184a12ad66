use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use umbilical::lines::{LineError, ParsedEvent};

fn wire(json: &str) -> String {
    ParsedEvent::parse(json).unwrap().envelope().to_string()
}

fn refusal(json: &str) -> String {
    ParsedEvent::parse(json).unwrap_err().to_string()
}

const FULL: &str = r#"{"seq":7,"event_type":"a.b","timestamp":5,"source":"agent:t","agent_id":"x","loop":"l","turn_id":"t","payload":{"n":12345678901234567890,"s":"\ud83d","e":1e400},"sig":"z"}"#;

#[test]
fn an_envelope_and_its_frame_come_back_as_written() {
    assert_eq!(wire(FULL), FULL);
    assert_eq!(wire(&format!("{{ \"cursor\" : 3,\n \"event\" : {FULL} }}")), FULL);
}

#[test]
fn only_the_type_is_required_and_null_is_absent() {
    for json in [
        r#"{"event_type":"a"}"#,
        r#"{"event_type":"a","seq":null,"timestamp":null,"source":null,"payload":null,"other":[1]}"#,
    ] {
        let event = ParsedEvent::parse(json).unwrap();
        let envelope = event.envelope();
        assert_eq!((envelope.seq, envelope.source), (0, "system:ingest"));
        assert_eq!((envelope.agent_id, envelope.payload.as_str()), (None, "{}"));
        assert!(envelope.timestamp > 1_700_000_000_000);
    }
}

#[test]
fn escapes_are_decoded_and_the_last_equal_key_wins() {
    let json = r#"{"event_type":1,"event\u005ftype":"caf\u00e9","source":"a\/b","s\\u0065q":"x"}"#;
    let event = ParsedEvent::parse(json).unwrap();
    assert_eq!((event.envelope().event_type, event.envelope().source), ("café", "a/b"));
}

#[test]
fn an_envelope_with_an_event_key_is_not_a_frame() {
    let event = ParsedEvent::parse(r#"{"event":{"event_type":7},"event_type":"outer"}"#).unwrap();
    assert_eq!(event.envelope().event_type, "outer");
}

#[test]
fn a_timestamp_may_have_a_fraction_or_an_exponent() {
    for written in ["1790000000000.75", "1.79e12"] {
        let json = format!(r#"{{"event_type":"a","timestamp":{written}}}"#);
        assert_eq!(ParsedEvent::parse(&json).unwrap().envelope().timestamp, 1_790_000_000_000);
    }
}

#[test]
fn each_refusal_names_its_cause() {
    let long_source = format!(r#"{{"event_type":"a","source":"{}"}}"#, "s".repeat(2049));
    for (json, cause) in [
        (r#"{"event_type":"a","payload":{"x":NaN}}"#, "NaN is not JSON (write null) at byte 34"),
        (r#"{"event_type":"a""#, "unexpected end"),
        (r#"{"event_type":"a",}"#, "expected a quoted key"),
        (r#"{"event_type":"a"}{"#, "text after the value"),
        ("[]", "must be a JSON object"),
        ("{}", "event_type is missing"),
        (r#"{"cursor":1,"event":{"event":{"event_type":"a"}}}"#, "event_type is missing"),
        (r#"{"event_type":7}"#, "event_type must be a string"),
        (r#"{"event_type":"a b"}"#, "white space"),
        (r#"{"event_type":"stream.gap"}"#, "`stream.` namespace"),
        (r#"{"event_type":"a","payload":[]}"#, "payload must be a JSON object"),
        (r#"{"event_type":"a","timestamp":"2026-01-01"}"#, "timestamp must be a number of milli"),
        (r#"{"event_type":"a","seq":-1}"#, "seq must be"),
        (&long_source, "source is longer"),
    ] {
        assert!(refusal(json).contains(cause), "{json}: {}", refusal(json));
    }
}

#[test]
fn nesting_counts_from_the_payload() {
    let nested = |depth| format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth));
    for (before, after) in [("", ""), (r#"{"cursor":1,"event":"#, "}")] {
        let line =
            |depth| format!(r#"{before}{{"event_type":"a","payload":{}}}{after}"#, nested(depth));
        assert!(ParsedEvent::parse(&line(128)).is_ok());
        assert!(refusal(&line(129)).contains("nesting deeper than 128"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_damaged_line_is_json_exactly_when_serde_says_so(
        at in 0..FULL.len() + 12,
        removed in 0..3usize,
        inserted in r#"[{}\[\]:,"\\ 0a-]{0,2}"#,
    ) {
        let mut json = format!(r#"{{"event":{FULL},"c":1}}"#);
        json.replace_range(at..at + removed, &inserted);
        let is_json = !matches!(ParsedEvent::parse(&json), Err(LineError::Json(_)));
        prop_assert_eq!(is_json, serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok(), "{}", json);
    }
}
