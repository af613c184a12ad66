use std::time::Duration;

use serde_json::json;
use umbilical::config::{LogConfig, TapConfig, check_agent_id};

use super::*;

#[test]
fn defaults() {
    let config = parse(&with_tap(DB_WRITES)).unwrap();
    assert_eq!((config.id.as_str(), config.name.as_str()), ("a", "a"));
    assert_eq!(config.log, LogConfig { enabled: false, max_events: 2000, exclude_types: vec![] });
    assert_eq!(config.execution_timeout, Duration::from_secs(60));
    assert!(!config.stream_deltas && !config.allow_local_fetch && config.redact_keys.is_none());
    assert_eq!(
        config.taps,
        [TapConfig::new("t", "builtin:stdout", vec!["db.write".parse().unwrap()])]
    );
    assert!(config.taps[0].exclude_own_origin && !config.taps[0].durable);
}

#[test]
fn a_full_adf_config_is_read_without_warnings() {
    let document = json!({
        "adf_version": "0.2", "name": "Coder", "handle": "coder", "autostart": true, "icon": "x",
        "model": {"provider": "openai"}, "tools": [], "triggers": {}, "metadata": {}, "state": "idle",
        "limits": {"execution_timeout_ms": 5000, "max_file_read_tokens": 1},
        "security": {"allow_local_fetch": true, "allow_unsigned": true},
        "umbilical": {
            "stream_deltas": true, "redact_keys": [],
            "log": {"enabled": true, "max_events": 50.0, "exclude_types": ["mcp.*"]},
        },
        "timers": [{"id": "flush", "every_ms": 250}],
        "ws_connections": [
            {"id": "peer", "url": "wss://example.com", "lambda": "ws.ts:on"},
            {"id": "off", "url": "wss://example.com", "enabled": false},
        ],
    });
    let config = parse(&document.to_string()).unwrap();
    assert_eq!(config.warnings, []);
    assert_eq!(config.document, document);
    assert_eq!((config.name.as_str(), config.handle.as_deref()), ("Coder", Some("coder")));
    assert!(
        config.autostart && config.stream_deltas && config.allow_local_fetch && config.log.enabled
    );
    assert_eq!(config.redact_keys, Some(vec![]));
    assert_eq!((config.log.max_events, config.log.exclude_types[0].as_str()), (50, "mcp.*"));
    assert_eq!(config.execution_timeout, Duration::from_secs(5));
    assert_eq!(config.timers[0].every, Duration::from_millis(250));
    assert_eq!(config.ws_connections.len(), 1);
    assert_eq!(config.ws_connections[0].lambda.as_deref(), Some("ws.ts:on"));
}

#[test]
fn a_rate_is_absent_null_or_a_number() {
    let rate = |member| {
        parse(&with_tap(&format!("{DB_WRITES}{member}"))).unwrap().taps[0].max_rate_per_sec
    };
    assert_eq!(rate(""), None);
    assert_eq!(rate(r#", "max_rate_per_sec": null"#), Some(None));
    assert_eq!(rate(r#", "max_rate_per_sec": 0.5"#), Some(Some(0.5)));
}

#[test]
fn allow_wildcard_alone_selects_everything() {
    let config = parse(&with_tap(r#""filter": {"allow_wildcard": true, "when": " "}"#)).unwrap();
    assert_eq!(config.taps[0].event_types[0].as_str(), "*");
    assert!(config.taps[0].when.is_none());
}

#[test]
fn taps_compare_by_what_was_written() {
    let tap = |when| {
        let filter = format!(r#""filter": {{"allow_wildcard": true, "when": "{when}"}}"#);
        parse(&with_tap(&filter)).unwrap().taps.remove(0)
    };
    assert_eq!(tap("event.seq > 1"), tap("event.seq > 1"));
    assert_ne!(tap("event.seq > 1"), tap("event.seq > 2"));
}

#[test]
fn options_are_expanded_on_request_at_any_depth() {
    let tap = |options| {
        parse(&with_tap(&format!(r#"{DB_WRITES}, "options": {options}"#))).unwrap().taps.remove(0)
    };
    let known = tap(json!({"headers": {"a": ["<${CARGO_PKG_NAME}> $5 ${a b} ${"]}, "n": 1}));
    assert_says(&known.options["headers"], &["${CARGO_PKG_NAME}"]);
    let expanded = known.expanded_options().unwrap();
    assert_eq!(json!(expanded), json!({"headers": {"a": ["<umbilical> $5 ${a b} ${"]}, "n": 1}));
    let missing = tap(json!({"url": "${UMBILICAL_UNSET}"})).expanded_options().unwrap_err();
    assert_says(missing, &["set the environment variable UMBILICAL_UNSET"]);
}

#[test]
fn agent_ids() {
    assert!(["a", "../é *", &"x".repeat(128)].iter().all(|id| check_agent_id(id).is_ok()));
    assert!(["", "a\n", "\u{9b}", &"x".repeat(129)].iter().all(|id| check_agent_id(id).is_err()));
    assert!(AgentConfig::from_json("", "{}").is_err());
}
