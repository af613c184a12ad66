use std::borrow::Cow;
use std::collections::HashMap;

use serde::Serialize;
use umbilical::taxonomy::*;
use umbilical::{Envelope, EventError, Payload};

use crate::{read, written};

/// A payload with every field that the registry lists, and one that it does not.
fn sample(info: &TypeInfo) -> String {
    let member = |(index, field): (usize, &FieldInfo)| {
        let value = match field.typescript().as_str() {
            constant @ ("true" | "false" | "\"error\"") => constant.into(),
            "number" | "number | null" => index.to_string(),
            "boolean" => "true".into(),
            "string[]" => r#"["a","b"]"#.into(),
            entry if entry.starts_with("{ timestamp") => {
                let second = if entry.contains("level") { "level" } else { "stream" };
                format!(r#"{{"timestamp":1,"{second}":"a","message":"b","new":2}}"#)
            }
            _ => format!(r#""value\n{index}""#),
        };
        format!(r#""{}":{value},"#, field.name)
    };
    let members: String = info.fields.iter().enumerate().map(member).collect();
    format!(r#"{{{members}"new":[1e400, "\ud83d", 123456789012345678901]}}"#)
}

#[test]
fn every_type_reads_and_writes_the_fields_that_it_lists() {
    let mut checked = 0;
    macro_rules! check {
        ($($name:ident)+) => {$(
            let info = lookup($name::TYPE).unwrap();
            assert_eq!(info.struct_name, stringify!($name));
            assert_eq!(written(&read::<$name>(&sample(info)).unwrap()), sample(info));
            checked += 1;
        )+};
    }
    check! {
        ToolStarted ToolCompleted ToolFailed TurnCompleted TurnDelta ChatDelivered ChatDiscarded
        AgentStateChanged AgentError AgentLoaded AgentUnloaded AgentRecovered
        AgentCredentialsUnlocked LlmCompleted LlmFailed LambdaStarted LambdaCompleted LambdaFailed
        DbRead DbWrite FileRead FileWritten FileDeleted MessageReceived MessageQueued MessageSent
        MessageDeliveryFailed TriggerFired TriggerDropped ProviderRetryScheduled
        ProviderRetryStarted ProviderRetryCancelled ErrorRecoveryTrigger ErrorRecoverySuppressed
        TimerFired HilRequested HilResolved AskRequested AskResolved SuspendRequested
        SuspendResolved ConfigChanged ContextInjected LoopCompacted LoopCompactionFailed
        LoopCompactionSuperseded LoopCleared LoopRecovered WsOpened WsClosed BindingCreated
        BindingMaterialized BindingPending BindingReconnecting BindingError BindingThresholdExceeded
        BindingFlowSummary BindingTerminated DaemonStarted DaemonAutostartReport WsReconnecting
        UmbilicalCheckpoint AdapterStatusChanged AdapterLog McpStatusChanged McpToolsDiscovered
        McpLog
    }
    assert_eq!(checked, types().count());
}

#[test]
fn defaults_are_left_out_or_take_their_usual_shape() {
    assert_eq!(written(&WsReconnecting::default()), "{}");
    assert_eq!(written(&DbRead::default()), r#"{"sql":"","params":[],"row_count":0}"#);
    let started = ToolStarted { name: "ls".into(), ..Default::default() };
    assert_eq!(written(&started), r#"{"filePath":null,"name":"ls","input":{}}"#);
    assert_eq!(read::<ToolStarted>(r#"{"name":"ls","id":null,"input":{}}"#), Ok(started));
}

#[test]
fn constant_fields_cannot_be_overruled() {
    let extra = Extra::default().with("isError", Json::of(&false));
    let failed = ToolFailed { result: Json::content("no \"x\""), extra, ..Default::default() };
    let expected = r#"{"filePath":null,"name":"","result":{"content":"no \"x\""},"isError":true}"#;
    assert_eq!(written(&failed), expected);
    assert_eq!(written(&read::<ToolFailed>(&expected.replace("true", "false")).unwrap()), expected);
    assert!(written(&LlmFailed::default()).ends_with(r#""stop_reason":"error"}"#));
}

#[test]
fn reading_borrows_and_takes_the_last_of_equal_keys() {
    let event = read::<FileRead>(r#"{ "path":1, "p\u0061th" : "a.md", "bytes":3.0 }"#).unwrap();
    assert!(matches!(event.path, Cow::Borrowed("a.md")));
    assert_eq!((event.bytes, event.extra), (3, Extra::default()));
}

#[test]
fn what_a_tree_parser_refuses_can_be_read() {
    let json = r#"{"sql":"a\ud83d","params":[1e400,"\udc00"],"changes":1e400,"\ud83d":1}"#;
    let write = read::<DbWrite>(json).unwrap();
    assert_eq!((&*write.sql, write.changes), ("a\u{fffd}", u64::MAX));
    assert_eq!(write.params.to_text().unwrap(), r#"[1e400,"\udc00"]"#);
    assert_eq!(write.extra.get("\u{fffd}"), Some(&Json::of(&1)));
}

#[test]
fn numbers_are_written_as_javascript_writes_them() {
    for (duration_ms, text) in [(12.0, "12"), (0.25, "0.25"), (f64::NAN, "null")] {
        let json = written(&LambdaCompleted { duration_ms, ..Default::default() });
        assert_eq!(json, format!(r#"{{"kind":"sys_lambda","duration_ms":{text}}}"#));
        assert_eq!(written(&read::<LambdaCompleted>(&json).unwrap()), json);
    }
}

#[test]
fn enums_know_their_values_and_carry_others() {
    let kind = |json| read::<TurnDelta>(json).unwrap().kind;
    assert!(matches!(kind(r#"{"kind":"thinking","text":""}"#), DeltaKind::Thinking));
    assert!(matches!(kind(r#"{"kind":"audio","text":""}"#), DeltaKind::Other(k) if k == "audio"));
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let errors = [
        Envelope::new("db.read", Payload::EMPTY).read::<DbWrite>().unwrap_err(),
        read::<FileRead>(r#"{"path":"a"}"#).unwrap_err(),
        read::<FileRead>(r#"{"path":"a","bytes":-1}"#).unwrap_err(),
        read::<FileRead>(r#"{"path":"a","bytes":0.5}"#).unwrap_err(),
        read::<McpLog>(r#"{"name":"a","entry":{"timestamp":"now"}}"#).unwrap_err(),
        read::<ConfigChanged>(r#"{"updated_at":"","changed_keys":["a",null]}"#).unwrap_err(),
    ];
    let expected = [
        "expected an event of type db.write, found db.read",
        "file.read: payload.bytes is missing",
        "file.read: payload.bytes must not be negative",
        "file.read: payload.bytes must be a whole number",
        "mcp.log: payload.entry.timestamp must be a number, not a string",
        "config.changed: payload.changed_keys[1] must be a string, not null",
    ];
    assert_eq!(errors.map(|error| error.to_string()), expected);
}

#[test]
fn free_form_json_is_checked_and_reads_alike_however_it_was_given() {
    assert!(Json::new(r#"1,"sql":"other""#).is_err());
    let tree = serde_json::json!({"content": "a\n"});
    let text = Json::new(r#" {"content":"a\n"} "#).unwrap();
    for json in [text, Json::of(&tree), Json::content("a\n")] {
        assert_eq!(json.get("content").unwrap().to_str().unwrap(), "a\n");
        assert_eq!(json.parse::<serde_json::Value>().unwrap(), tree);
        assert_eq!((json.get("other"), json.to_str()), (None, None));
    }
}

#[test]
fn a_value_that_cannot_be_serialized_is_an_error() {
    let pair_keys = HashMap::from([((1, 2), 3)]);
    let write = DbWrite { params: Json::of(&pair_keys), ..Default::default() };
    assert!(matches!(write.write_json(&mut Vec::new()), Err(EventError::Serialize(_))));
}

#[test]
fn a_host_can_declare_its_own_payload() {
    #[derive(Serialize)]
    struct Suggestion {
        tokens: u32,
    }
    impl EventPayload for Suggestion {
        const TYPE: &'static str = "custom.suggestion";
    }
    assert_eq!(written(&Suggestion { tokens: 9 }), r#"{"tokens":9}"#);
}
