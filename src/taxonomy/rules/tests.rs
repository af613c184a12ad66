use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::keys::{DEFAULT_CREDENTIALS, INTERNAL_FLAGS};
use super::*;
use crate::taxonomy::CONTENT_BYTES;

/// The new payload, if it changed. Also checks what holds for every use of a rule.
fn apply_with(rules: &Rules, rule: Rule, json: &str) -> Option<String> {
    let mut out = String::from("left over");
    if !rules.apply(rule, Payload::new(json).unwrap(), &mut out) {
        assert_eq!(out, "left over");
        return None;
    }
    assert_ne!(out, json);
    assert!(!rules.apply(rule, Payload::new(&out).unwrap(), &mut String::new()), "changed twice");
    Some(out)
}

fn apply(rule: Rule, json: &str) -> Option<String> {
    apply_with(&Rules::new(None), rule, json)
}

#[track_caller]
fn assert_cleans(input: &str, expected: &str) {
    let payload = |input| format!(r#"{{"token":1e400, "input":{input} ,"_full":"\ud83d"}}"#);
    let expected = (input != expected).then(|| payload(expected));
    assert_eq!(apply(Rule::CleanInput, &payload(input)), expected);
}

fn result(content: &str, more: &str) -> String {
    format!(r#"{{"result":{{"content":{content}{more}}},"isError":false}}"#)
}

const MARK: &str = r#","truncated":true"#;

#[test]
fn five_types_have_a_rule() {
    let ruled: Vec<_> = crate::taxonomy::types()
        .filter_map(|info| Some((info.name, Rule::for_type(info.name)?)))
        .collect();
    let expected = [
        ("tool.started", Rule::CleanInput),
        ("tool.completed", Rule::CutResult),
        ("tool.failed", Rule::CutResult),
        ("hil.requested", Rule::CleanInput),
        ("ask.resolved", Rule::CutPreview),
    ];
    assert_eq!(ruled, expected);
}

#[test]
fn flags_go_from_any_place_in_the_top_level() {
    assert_cleans(r#"{"_full":true}"#, "{}");
    assert_cleans(r#"{ "_full":1 , "_async":{"token":2} }"#, "{  }");
    assert_cleans(r#"{"_full":1,"_full":2, "a" : 1.50}"#, r#"{"a" : 1.50}"#);
    assert_cleans(r#"{"a":1,"_authorized":1,"_async":1,"b":2,"_full":1}"#, r#"{"a":1,"b":2}"#);
    assert_cleans(r#"{"\u005fprotection_overrid\u0065":1}"#, "{}");
    for kept in [r#"{"a":{"_full":1},"full":1,"_FULL":1}"#, r#"[{"_full":1}]"#, r#""_full""#] {
        assert_cleans(kept, kept);
    }
}

#[test]
fn credentials_are_redacted_at_any_depth() {
    assert_cleans(
        r#"[{"h":[{"X_Api-KEY" : {"token":"\ud83d"} , "n":12345678901234567890}]},{"secret":1e400}]"#,
        r#"[{"h":[{"X_Api-KEY" : "[redacted]" , "n":12345678901234567890}]},{"secret":"[redacted]"}]"#,
    );
    assert_cleans(
        r#"{"token":1,"toke\u006e":null,"a":{"to\u212Aen_":[]}}"#,
        r#"{"token":"[redacted]","toke\u006e":"[redacted]","a":{"to\u212Aen_":"[redacted]"}}"#,
    );
    let nested = |inner| format!("{}{inner}{}", r#"{"a":["#.repeat(63), "]}".repeat(63));
    assert_cleans(&nested(r#"{"cookie":1}"#), &nested(r#"{"cookie":"[redacted]"}"#));
}

#[test]
fn only_whole_keys_are_credentials() {
    let input = r#"{"max_token":1,"a":["token",{"tokens":"token"}],"b":["{\"token\":1}"]}"#;
    assert_cleans(input, input);
}

#[test]
fn every_copy_of_a_field_is_treated() {
    assert_eq!(
        apply(Rule::CleanInput, r#"{"input":{"token":1},"\u0069nput":{"_full":1}}"#).unwrap(),
        r#"{"input":{"token":"[redacted]"},"\u0069nput":{}}"#
    );
    let payload = |text: &str, mark: &str| {
        let result = format!(
            r#"{{"truncated":{mark},"content":"{text}","c\u006fntent":"{text}","truncated":{mark}}}"#
        );
        format!(r#"{{"result":{result},"result":{result}}}"#)
    };
    let cut = apply(Rule::CutResult, &payload(&"x".repeat(20_000), "false"));
    assert_eq!(cut, Some(payload(&"x".repeat(CONTENT_BYTES), "true")));
}

#[test]
fn redact_keys_replaces_the_list() {
    let rules = Rules::new(Some(&["Session-ID".into()]));
    assert!(rules.is_credential_key("sessionId") && !rules.is_credential_key("token"));
    let json = r#"{"input":{"token":1,"session_id":2,"_full":3}}"#;
    assert_eq!(
        apply_with(&rules, Rule::CleanInput, json).unwrap(),
        r#"{"input":{"token":1,"session_id":"[redacted]"}}"#
    );
    assert_eq!(
        apply_with(&Rules::new(Some(&[])), Rule::CleanInput, json).unwrap(),
        r#"{"input":{"token":1,"session_id":2}}"#
    );
}

#[test]
fn content_is_measured_without_its_escapes() {
    for (unit, bytes) in [("x", 1), ("\\n", 1), ("\\u00e9", 2), ("😀", 4), ("\\ud83d\\ude00", 4)]
    {
        let full = unit.repeat(CONTENT_BYTES / bytes);
        assert_eq!(apply(Rule::CutResult, &result(&format!("\"{full}\""), "")), None);
        let over = result(&format!("\"{full}{unit}\""), "");
        assert_eq!(apply(Rule::CutResult, &over), Some(result(&format!("\"{full}\""), MARK)));
    }
}

#[test]
fn a_cut_splits_nothing() {
    let start = "x".repeat(CONTENT_BYTES - 2);
    for unit in ["€", "\\u20ac", "😀", "\\ud83d\\ude00", "\\ud83d"] {
        let cut = apply(Rule::CutResult, &result(&format!("\"{start}{unit}\""), ""));
        assert_eq!(cut, Some(result(&format!("\"{start}\""), MARK)), "{unit}");
    }
}

#[test]
fn large_content_of_another_kind_becomes_the_start_of_its_json() {
    let start = format!("[\"{}", "x".repeat(CONTENT_BYTES - 5));
    let cut = apply(Rule::CutResult, &result(&format!("{start}\\u00e9\"]"), ""));
    assert_eq!(cut, Some(result(&json!(start).to_string(), MARK)));
}

#[test]
fn only_content_is_cut() {
    let large = json!("x".repeat(20_000));
    let beside = result("[1]", &format!(r#","truncated":false,"image":{large}"#));
    assert_eq!(apply(Rule::CutResult, &beside), None);
    assert_eq!(
        apply(Rule::CutResult, &json!({"result": large, "content": large}).to_string()),
        None
    );
}

#[test]
fn a_preview_keeps_200_characters() {
    for unit in ["x", "é", "\\n", "\\ud83d\\ude00", "\\ud83d"] {
        let payload = |count| format!(r#"{{"preview":"{}","n":1}}"#, unit.repeat(count));
        assert_eq!(apply(Rule::CutPreview, &payload(200)), None);
        assert_eq!(apply(Rule::CutPreview, &payload(201)), Some(payload(200)));
    }
}

const ODD_CREDENTIALS: [&str; 7] = ["k", "id", "clé", "ключ", "a\\", "a\"", "a:b/"];

fn keys() -> impl Strategy<Value = String> {
    let names = [&DEFAULT_CREDENTIALS[..], &ODD_CREDENTIALS, &["name", "tokens", ""]].concat();
    let respelt = (prop::sample::select(names), any::<[u8; 32]>()).prop_map(|(name, dice)| {
        let respell = |(char, die): (char, u8)| match die % 8 {
            0 => char.to_uppercase().to_string(),
            1 => format!("{char}_"),
            2 => format!("-{char}"),
            _ => char.to_string(),
        };
        name.chars().zip(dice).map(respell).collect()
    });
    let flags = prop::sample::select(&INTERNAL_FLAGS[..]).prop_map(String::from);
    prop_oneof![2 => respelt, 1 => flags, 3 => "[a-e:\"\\\\_]{0,4}"]
}

fn values() -> impl Strategy<Value = Value> {
    let leaves = prop_oneof![any::<i8>().prop_map(Value::from), keys().prop_map(Value::from)];
    leaves.prop_recursive(4, 16, 4, |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            3 => prop::collection::vec((keys(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// Writes JSON with white space and escapes wherever the dice say.
fn write(value: &Value, dice: &mut impl FnMut() -> u8) -> String {
    let json = match value {
        Value::String(text) => {
            let escape = |char: char| match dice() % 8 {
                0 => char.encode_utf16(&mut [0; 2]).iter().map(|u| format!("\\u{u:04x}")).collect(),
                _ => Some(json!(char).to_string()).map(|s| s[1..s.len() - 1].to_owned()).unwrap(),
            };
            format!("\"{}\"", text.chars().map(escape).collect::<String>())
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|v| write(v, dice)).collect::<Vec<_>>().join(","))
        }
        Value::Object(members) => {
            let member = |(key, value)| write(&json!(key), dice) + ":" + &write(value, dice);
            format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    };
    if dice().is_multiple_of(4) { format!(" {json}\r\n") } else { json }
}

fn redact_tree(value: &mut Value, credentials: &[&str]) {
    let fold = |name: &str| name.to_lowercase().replace(['-', '_'], "");
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| redact_tree(item, credentials)),
        Value::Object(members) => {
            for (key, value) in members {
                if credentials.iter().any(|name| fold(name) == fold(key)) {
                    *value = json!("[redacted]");
                }
                redact_tree(value, credentials);
            }
        }
        _ => {}
    }
}

/// What a tree parser finds in the payload after the rule.
fn tree_after(rules: &Rules, rule: Rule, payload: &Value, dice: &[u8]) -> Value {
    let mut dice = dice.iter().copied().cycle();
    let json = write(payload, &mut || dice.next().unwrap());
    serde_json::from_str(&apply_with(rules, rule, &json).unwrap_or(json)).unwrap()
}

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn cleaning_agrees_with_a_tree(mut input in values(), dice: [u8; 31], odd: bool) {
        let credentials: &[&str] = if odd { &ODD_CREDENTIALS } else { &DEFAULT_CREDENTIALS };
        let names: Vec<String> = credentials.iter().map(|name| name.to_string()).collect();
        let rules = Rules::new(odd.then_some(&names));
        let actual = tree_after(&rules, Rule::CleanInput, &json!({"input": input}), &dice);
        if let Value::Object(members) = &mut input {
            members.retain(|key, _| !INTERNAL_FLAGS.contains(&key.as_str()));
        }
        redact_tree(&mut input, credentials);
        prop_assert_eq!(actual, json!({"input": input}));
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn cutting_agrees_with_a_tree(unit in "[aé€😀\n\"\\\\]{1,9}", over in 0..9usize, dice: [u8; 31]) {
        let mut text = unit.repeat(CONTENT_BYTES / unit.len() + 9);
        text.truncate(text.floor_char_boundary(CONTENT_BYTES + over));
        let payload = json!({"result": {"content": text}});
        let actual = tree_after(&Rules::new(None), Rule::CutResult, &payload, &dice);
        let kept = &text[..text.floor_char_boundary(CONTENT_BYTES)];
        let cut = json!({"result": {"content": kept, "truncated": true}});
        prop_assert_eq!(actual, if kept == text { payload } else { cut });
    }
}
