use super::*;

#[test]
fn an_error_has_its_line_column_and_key_path() {
    let text = "{\n  \"umbilical_taps\": [{\"name\": \"é\", \"lambda\": \"x\",\n    \"filter\": {\"event_types\": [\"db.write\", \"tool.*\"]}}]\n}";
    let error = parse(text).unwrap_err();
    assert_eq!(error.position(), Some((3, 44)));
    assert_eq!(error.key_path(), "umbilical_taps[0].filter.event_types[1]");
    assert_says(error, &[":3:44: umbilical_taps[0]", "add \"allow_wildcard\": true"]);
}

#[test]
fn bad_taps_are_refused_with_the_fix() {
    let rate = |rate| format!(r#"{DB_WRITES}, "max_rate_per_sec": {rate}"#);
    for (members, parts) in [
        (r#""durable": false"#, &["without `filter`", "allow_wildcard"][..]),
        (r#""filter": {"when": "true"}"#, &["defaults to the wildcard", "allow_wildcard"]),
        (r#""filter": {"event_types": ["*"], "allow_wildcard": "true"}"#, &["true or false"]),
        (r#""filter": {"event_types": []}"#, &["matches nothing"]),
        (r#""filter": {"event_types": "db.write"}"#, &["expected a list"]),
        (r#""filter": {"event_types": ["tool*"]}"#, &["as in `tool.*`"]),
        (r#""filter": {"allow_wildcard": true, "when": "event.seq = 1"}"#, &["filter.when", "^"]),
        (&rate("0"), &["max_rate_per_sec", "above 0, or null"]),
        (&rate("-1"), &["found -1"]),
        (&rate("\"5\""), &["found text"]),
    ] {
        assert_says(parse(&with_tap(members)).unwrap_err(), parts);
    }
}

#[test]
fn bad_documents_are_refused_with_the_fix() {
    let tap = format!(r#"{{"name": "t", "lambda": "x", {DB_WRITES}}}"#);
    let twice = format!(r#"{{"umbilical_taps": [{tap}, {tap}]}}"#);
    for (text, parts) in [
        (twice.as_str(), &["umbilical_taps[1].name", "\"t\" is used twice"][..]),
        ("// nothing", &["empty"]),
        ("[]", &["expected an object"]),
        ("{\n\"a\": 1\n\"b\": 2}", &[":2:", "comma"]),
        (r#"{"timers": [], "timers": []}"#, &[":1:16", "repeated"]),
        (r#"{"timers": [{"id": "t"}]}"#, &["`every_ms` is missing"]),
        (r#"{"umbilical": {"log": {"max_events": 0}}}"#, &["umbilical.log.max_events", "from 1"]),
        (r#"{"ws_connections": [{"id": "p", "url": "example.com"}]}"#, &["ws:// or wss://"]),
        (&"[".repeat(100_000), &["nesting"]),
    ] {
        assert_says(parse(text).unwrap_err(), parts);
    }
}

#[test]
fn likely_mistakes_are_warnings_with_the_nearest_name() {
    for (text, parts) in [
        (with_tap(&format!(r#"{DB_WRITES}, "durabel": true"#)), &["[0].durabel", "`durable`"][..]),
        (with_tap(&format!(r#"{DB_WRITES}, "when": "false""#)), &["inside `filter`"]),
        (with_tap(r#""filter": {"event_types": ["tool.complete"]}"#), &["tool.completed"]),
        (
            with_tap(r#""filter": {"event_types": ["tools.*"], "allow_wildcard": true}"#),
            &["tool.*"],
        ),
        (r#"{"umbilical": {"log": {"exclude_types": ["mcp.logs"]}}}"#.into(), &["`mcp.log`"]),
        (r#"{"umbilicalTaps": []}"#.into(), &["`umbilical_taps`"]),
        (r#"{"security": {"allow_local_fech": true}}"#.into(), &["`allow_local_fetch`"]),
        (r#"{"id": "b"}"#.into(), &["loaded as \"a\""]),
    ] {
        let warnings = parse(&text).unwrap().warnings;
        assert_eq!(warnings.len(), 1, "{text}: {warnings:?}");
        assert_says(&warnings[0], parts);
    }
    let custom =
        r#""filter": {"event_types": ["custom.x", "custom.y.*", "*"], "allow_wildcard": true}"#;
    assert_eq!(parse(&with_tap(custom)).unwrap().warnings, []);
}

#[test]
fn an_error_keeps_the_warning_that_explains_it() {
    let error = parse(r#"{"umbilical_taps": [{"name": "t", "lamda": "x"}]}"#).unwrap_err();
    assert_says(&error, &["`lambda` is missing"]);
    assert_says(&error.warnings()[0], &["lamda", "did you mean `lambda`?"]);
}

#[test]
fn a_later_fault_is_placed_at_its_tap() {
    let error = parse(&with_tap(DB_WRITES)).unwrap().tap_error("t", "no such lambda");
    assert_eq!((error.position(), error.key_path()), (Some((1, 21)), "umbilical_taps[0]"));
    let from_code = AgentConfig::new("a").tap_error("t", "no such lambda");
    assert_eq!(from_code.to_string(), "config of \"a\": tap \"t\": no such lambda");
}

#[test]
fn a_name_that_does_not_fit_in_an_event_is_the_configs_fault() {
    let mut config = AgentConfig::new("a");
    config.name = "x".repeat(16 << 20);
    assert_says(umbilical::Hub::new().load(config).unwrap_err(), &["shorten `name`", "16 MiB"]);
}
