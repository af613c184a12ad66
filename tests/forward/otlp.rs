#![allow(deprecated, reason = "the GenAI names are marked so since they moved repository")]

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_semantic_conventions::attribute::*;
use prost::Message;
use serde_json::{Value, json};
use umbilical::config::AgentConfig;
use umbilical::{Agent, Envelope, Hub, Payload};

use crate::receiver::Receiver;
use crate::{counters, document, eventually, with_state};

fn load(hub: &Hub, durable: bool, options: Value) -> Agent {
    let mut document = document("builtin:otlp", durable, options);
    document["umbilical_taps"][0]["filter"] = json!({"allow_wildcard": true});
    hub.load(AgentConfig::from_json("coder", &document.to_string()).unwrap()).unwrap()
}

/// Each event is its time, turn, type and payload.
fn play(agent: &Agent, events: Value) {
    let mut batch = agent.batch();
    for event in events.as_array().unwrap() {
        let payload = event[3].to_string();
        let envelope = Envelope::new(event[2].as_str().unwrap(), Payload::new(&payload).unwrap());
        let (timestamp, turn_id) = (event[0].as_u64().unwrap(), event[1].as_str());
        batch.push_envelope(&Envelope { timestamp, turn_id, ..envelope }).unwrap();
    }
    batch.publish_wait().unwrap();
}

fn spans(receiver: &Receiver) -> Vec<Span> {
    let taken = receiver.requests().into_iter().filter(|request| request.was_taken);
    let exports = taken.map(|request| {
        assert_eq!(request.path, "/v1/traces");
        assert_eq!(request.headers["content-type"], "application/x-protobuf");
        ExportTraceServiceRequest::decode(&*request.body).unwrap()
    });
    let resources = exports.flat_map(|export| export.resource_spans);
    let resources = resources
        .inspect(|it| assert_eq!(it.resource.as_ref().unwrap().attributes[0].key, SERVICE_NAME));
    resources.flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect()
}

/// The attributes that are not in our own namespace.
fn attributes(span: &Span) -> Value {
    fn plain(value: &Any) -> Value {
        match value {
            Any::StringValue(text) => json!(text),
            Any::IntValue(number) => json!(number),
            Any::ArrayValue(all) => all.values.iter().flat_map(|it| &it.value).map(plain).collect(),
            other => panic!("{other:?}"),
        }
    }
    let standard = span.attributes.iter().filter(|it| !it.key.starts_with("umbilical."));
    standard
        .map(|it| (&*it.key, plain(it.value.as_ref().unwrap().value.as_ref().unwrap())))
        .collect()
}

/// Its name, start, end and whether it failed.
fn outline(span: &Span) -> (&str, u64, u64, bool) {
    let (start, end) = (span.start_time_unix_nano / 1_000_000, span.end_time_unix_nano / 1_000_000);
    (&span.name, start, end, span.status.as_ref().is_some_and(|status| status.code == 2))
}

fn a_turn() -> Value {
    json!([
        [1500, "t1", "llm.completed", {"provider": "openai", "model": "gpt-4", "duration_ms": 500,
            "input_tokens": 100, "output_tokens": 7, "cache_read_tokens": 60,
            "cache_write_tokens": 5, "reasoning_tokens": 2, "stop_reason": "tool_use"}],
        [1600, "t1", "tool.started", {"name": "read", "id": "c1", "input": {"path": "private"}}],
        [1610, "t1", "tool.started", {"name": "read", "id": "c2"}],
        [1620, "t1", "tool.started", {"name": "sh"}],
        [1630, "t2", "tool.started", {"name": "sh"}],
        [1700, "t1", "tool.failed", {"name": "read", "id": "c2", "result": {"content": "private"}}],
        [1710, "t2", "tool.completed", {"name": "sh"}],
        [1720, "t1", "tool.completed", {"name": "sh"}],
        [1800, "t1", "tool.completed", {"name": "read", "id": "c1", "result": {"content": "private"}}],
        [1900, null, "llm.failed", {"model": "gpt-4", "turn_id": "t1", "input_tokens": 20, "duration_ms": 50}],
        [2000, "t1", "turn.completed", {"content": "private"}],
        [2100, "t2", "agent.error", {"event": {"message": "private"}}],
    ])
}

#[test]
fn a_turn_is_a_tree_named_by_the_conventions_even_across_retries() {
    let receiver = Receiver::start(|_, before| if before < 2 { "503 Busy" } else { "200 OK" });
    let folder = tempfile::tempdir().unwrap();
    let hub = with_state(&folder).build();
    let agent = load(&hub, true, json!({"url": receiver.url}));
    play(&agent, a_turn());
    eventually(|| counters(&agent).delivered == 13);
    hub.shutdown();
    let spans = spans(&receiver);
    let expected = [
        ("chat gpt-4", 1000, 1500, false),
        ("execute_tool read", 1610, 1700, true),
        ("execute_tool sh", 1630, 1710, false),
        ("execute_tool sh", 1620, 1720, false),
        ("execute_tool read", 1600, 1800, false),
        ("chat gpt-4", 1850, 1900, true),
        ("invoke_agent coder", 1000, 2000, false),
        ("invoke_agent coder", 1630, 2100, true),
    ];
    assert_eq!(Vec::from_iter(spans.iter().map(outline)), expected);
    for (child, root) in [(0, 6), (1, 6), (2, 7), (3, 6), (4, 6), (5, 6)] {
        assert_eq!(spans[child].trace_id, spans[root].trace_id);
        assert_eq!(spans[child].parent_span_id, spans[root].span_id);
    }
    assert!(spans[6].parent_span_id.is_empty() && spans[6].trace_id != spans[7].trace_id);
    let model_call = json!({
        GEN_AI_OPERATION_NAME: "chat", GEN_AI_AGENT_ID: "coder", GEN_AI_PROVIDER_NAME: "openai",
        GEN_AI_REQUEST_MODEL: "gpt-4", GEN_AI_RESPONSE_FINISH_REASONS: ["tool_use"],
        GEN_AI_USAGE_INPUT_TOKENS: 100, GEN_AI_USAGE_OUTPUT_TOKENS: 7,
        GEN_AI_USAGE_CACHE_READ_INPUT_TOKENS: 60, GEN_AI_USAGE_CACHE_CREATION_INPUT_TOKENS: 5,
        GEN_AI_USAGE_REASONING_OUTPUT_TOKENS: 2,
    });
    let tool_call = json!({
        GEN_AI_OPERATION_NAME: "execute_tool", GEN_AI_AGENT_ID: "coder", GEN_AI_TOOL_NAME: "read",
        GEN_AI_TOOL_CALL_ID: "c2", ERROR_TYPE: "tool.failed",
    });
    assert_eq!([attributes(&spans[0]), attributes(&spans[1])], [model_call, tool_call]);
    assert_eq!(attributes(&spans[6])[GEN_AI_USAGE_INPUT_TOKENS], 120);
    assert_eq!(attributes(&spans[6])[GEN_AI_AGENT_NAME], "coder");
    assert!(!format!("{spans:?}").contains("private"));
}

#[test]
fn a_request_is_not_sent_again_after_an_error_that_the_protocol_makes_final() {
    for (status, durable) in [("500 Oops", true), ("401 Who", false), ("400 Bad", false)] {
        let receiver = Receiver::start(move |it, _| {
            if it.body.windows(7).any(|text| text == b"welcome") { "200 OK" } else { status }
        });
        let folder = tempfile::tempdir().unwrap();
        let hub = with_state(&folder).build();
        let agent = load(&hub, durable, json!({"url": receiver.url}));
        play(&agent, a_turn());
        eventually(|| counters(&agent).failed == 8);
        play(&agent, json!([[3000, null, "llm.completed", {"model": "welcome"}]]));
        eventually(|| counters(&agent).delivered == 6);
        assert!(counters(&agent).last_error.unwrap().contains(&status[..3]));
        let bodies = receiver.requests().into_iter().flat_map(|request| request.body);
        let sent = ExportTraceServiceRequest::decode(&*Vec::from_iter(bodies)).unwrap();
        let scopes = sent.resource_spans.iter().flat_map(|it| &it.scope_spans);
        assert_eq!(scopes.map(|it| it.spans.len()).sum::<usize>(), 9);
    }
}

#[test]
fn content_is_sent_when_asked_for() {
    let (receiver, hub) = (Receiver::start(|_, _| "200 OK"), Hub::new());
    let agent = load(&hub, false, json!({"url": receiver.url, "include_content": true}));
    play(&agent, a_turn());
    agent.flush().unwrap();
    let spans: Vec<_> = spans(&receiver).iter().map(attributes).collect();
    assert_eq!(spans[4][GEN_AI_TOOL_CALL_ARGUMENTS], r#"{"path":"private"}"#);
    assert_eq!(spans[4][GEN_AI_TOOL_CALL_RESULT], "private");
    assert!(spans[6][GEN_AI_OUTPUT_MESSAGES].as_str().unwrap().contains("private"));
}

#[test]
fn unclosed_spans_are_sent_after_a_time_or_when_the_tap_ends() {
    for timeout in [20, 3_600_000] {
        let (receiver, hub) = (Receiver::start(|_, _| "200 OK"), Hub::new());
        let agent = load(&hub, false, json!({"url": receiver.url, "span_timeout_ms": timeout}));
        play(&agent, json!([[5, "t1", "tool.started", {"name": "sh"}]]));
        assert!(timeout == 20 || agent.remove_tap("out"));
        eventually(|| spans(&receiver).len() == 2);
        assert!(spans(&receiver).iter().all(|span| attributes(span)[ERROR_TYPE] == "unfinished"));
    }
}

#[test]
fn open_spans_are_bounded_in_number() {
    let (receiver, hub) = (Receiver::start(|_, _| "200 OK"), Hub::new());
    let agent = load(&hub, false, json!({"url": receiver.url}));
    play(&agent, (0..1500).map(|n| json!([n, null, "tool.started", {"name": "sh"}])).collect());
    agent.flush().unwrap();
    assert!(spans(&receiver).len() > 400);
}
