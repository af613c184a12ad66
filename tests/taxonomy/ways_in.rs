//! The rules hold however an event comes in, and every observer sees the same.

use serde_json::{Value, json};
use umbilical::taxonomy::*;
use umbilical::{AsJson, Bytes, Envelope, Hub, Payload, Scope, StreamItem};

use crate::guards::call;
use crate::host::Host;

/// Publishes `given` by `typed` and in each untyped way, and expects `seen` everywhere.
fn check(event_type: &str, given: Value, seen: Value, typed: impl FnOnce(&Scope)) {
    let mut host = Host::with(Hub::new(), |agent| agent.replay_window(100));
    let (mut stream, text) = (host.hub.stream(0), given.to_string());
    typed(&host.agent);
    host.agent.publish(event_type, &text).unwrap();
    host.agent.publish(event_type, Bytes::from(text.clone())).unwrap();
    host.agent.publish_wait(event_type, AsJson(&given)).unwrap();
    let mut batch = host.agent.batch();
    batch.push(event_type, &text).unwrap();
    batch.push_envelope(&Envelope::new(event_type, Payload::new(&text).unwrap())).unwrap();
    batch.publish().unwrap();

    let mut tapped = host.events();
    tapped.retain(|event| event.event_type() == event_type);
    assert_eq!(tapped.len(), 6);
    let window = host.agent.replay(None, 100).events;
    host.hub.shutdown();
    let mut streamed = Vec::new();
    while let Some(StreamItem::Events { events, .. }) = stream.recv() {
        streamed.extend(*events);
    }
    for event in tapped {
        let payload = event.payload().as_str();
        assert_eq!(serde_json::from_str::<Value>(payload).unwrap(), seen);
        let on_stream = streamed.iter().find(|other| other.seq() == event.seq()).unwrap();
        assert_eq!(on_stream.to_string(), event.to_string());
        let kept = window.iter().find(|other| other.seq() == event.seq()).unwrap();
        match kept.preview() {
            Some(preview) => assert!(payload.starts_with(preview)),
            None => assert_eq!(kept.envelope().payload.as_str(), payload),
        }
    }
}

#[test]
fn inputs_lose_flags_and_credentials() {
    // The larger one travels by reference.
    for padding in [String::new(), "x".repeat(40_000)] {
        let input = json!({"_authorized": true, "headers": [{"X-Api-Key": "k"}], "z": padding});
        let clean = json!({"headers": [{"X-Api-Key": "[redacted]"}], "z": padding});
        let tool = |input| json!({"filePath": null, "name": "", "input": input});
        check("tool.started", tool(&input), tool(&clean), |scope| {
            drop(scope.tool_call(ToolStarted { input: Json::of(&input), ..Default::default() }));
        });
        let hil = |input| json!({"request_id": "", "task_id": "", "tool": "", "reason": "restricted", "input": input, "can_always_approve": false});
        check("hil.requested", hil(&input), hil(&clean), |scope| {
            drop(scope.approval(HilRequested { input: Json::of(&input), ..Default::default() }));
        });
    }
}

#[test]
fn results_are_cut() {
    for (length, kept) in [(5461, 5461), (5462, 5461), (9000, 5461)] {
        let text = "€".repeat(length);
        let mut seen = json!({"content": "€".repeat(kept)});
        if kept < length {
            seen["truncated"] = true.into();
        }
        let given = json!({"content": text});
        let tool = |result, is_error| json!({"filePath": null, "name": "grep", "result": result, "isError": is_error});
        check("tool.completed", tool(&given, false), tool(&seen, false), |scope| {
            call(scope).complete(Json::content(&text)).unwrap();
        });
        check("tool.failed", tool(&given, true), tool(&seen, true), |scope| {
            call(scope).fail(Json::of(&given)).unwrap();
        });
    }
}

#[test]
fn previews_are_cut() {
    let ask = |chars| json!({"request_id": "q", "has_response": true, "response_length": 300, "preview": "é".repeat(chars)});
    check("ask.resolved", ask(300), ask(200), |scope| {
        scope.ask("q", "Why?").answer(&"é".repeat(300)).unwrap();
    });
}

#[test]
fn a_typed_payload_reads_back_with_its_unknown_fields() {
    let mut host = Host::new();
    let write = DbWrite {
        sql: "DELETE FROM \"local_é\"\n".into(),
        params: Json::new("[12345678901234567890123]").unwrap(),
        changes: 3,
        extra: Extra::default().with("shard", Json::string("eu")),
    };
    host.agent.emit(&write).unwrap();
    let mut batch = host.agent.batch();
    batch.push_typed(&write).unwrap();
    batch.publish().unwrap();
    let events = host.events();
    let read: Vec<DbWrite> = events.iter().map(|event| event.envelope().read().unwrap()).collect();
    assert_eq!(read, [write.clone(), write]);
}
