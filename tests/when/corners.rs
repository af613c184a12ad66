//! Places where a plausible implementation gives an answer other than JavaScript's.

use crate::support::run;

const PAYLOAD: &str = include_str!("corners.json");

fn on_payload(source: &str) -> Result<bool, String> {
    run(&source.replace("$.", "event.payload."), PAYLOAD)
}

#[test]
fn what_is_true_in_javascript_is_true() {
    let lines = include_str!("corners.txt").lines();
    for source in lines.filter(|line| !line.is_empty() && !line.starts_with("//")) {
        assert_eq!(on_payload(source), Ok(true), "{source}");
    }
}

#[test]
fn half_of_a_pair_reads_as_the_replacement_character() {
    let source = r"event.payload.cut === 'a\ufffd' && '🚀'[1] === '\ufffd' && /^.$/.test('🚀')";
    assert_eq!(run(source, r#"{"cut": "a\ud83d"}"#), Ok(true));
}

#[test]
fn a_throw_says_why() {
    for (source, message) in [
        ("!$.missing.deep", "TypeError: Cannot read properties of undefined (reading 'deep')"),
        ("event.agent_id.trim()", "Cannot read properties of null (reading 'trim')"),
        ("($.missing?.a).b", "undefined (reading 'b')"),
        ("$.missing[$.lines]", "(reading 'one  two\u{fffd}three ')"),
        ("$.b.includes('x')", "TypeError: event.payload.b.includes is not a function"),
        ("$.tricky.toString()", "is not a function"),
        ("$.tricky == 'x'", "Cannot convert object to primitive value"),
        ("'a' in $.word", "Cannot use 'in' operator"),
        ("Object.keys($.missing)", "Cannot convert undefined or null to object"),
        ("JSON.parse($.word)", "SyntaxError: JSON.parse: expected a value at byte 1"),
        ("$.empty.reduce((a, b) => a)", "Reduce of empty array"),
        ("$.word.includes(/a/)", "must not be a regular expression"),
        ("$.word.replaceAll(/a/, '')", "global RegExp"),
        ("$.list.some(([first]) => first)", "not iterable"),
    ] {
        let thrown = on_payload(source).expect_err(source);
        assert!(thrown.contains(message), "{source}: {thrown}");
    }
}
