//! Spans, named by OpenTelemetry's semantic conventions for generative AI.

use std::hash::{DefaultHasher, Hash, Hasher};

use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, Status};

use super::observed::Observed;
use crate::json::Raw;

const MAX_CONTENT_BYTES: usize = 16 << 10;

/// A model call's payload fields, and their attributes.
pub(super) const TOKEN_COUNTS: [(&str, &str); 5] = [
    ("input_tokens", "gen_ai.usage.input_tokens"),
    ("output_tokens", "gen_ai.usage.output_tokens"),
    ("cache_read_tokens", "gen_ai.usage.cache_read.input_tokens"),
    ("cache_write_tokens", "gen_ai.usage.cache_creation.input_tokens"),
    ("reasoning_tokens", "gen_ai.usage.reasoning.output_tokens"),
];

pub(super) fn hash(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

/// Ids come from the event that starts a span, so an event that is delivered twice gives the same.
#[derive(Clone, Copy)]
pub(super) struct Ids {
    trace: [u64; 2],
    span: u64,
    parent: Option<u64>,
}

impl Ids {
    pub fn new(event: &Observed, operation: &str, parent: Option<Self>) -> Self {
        let id = |salt: u8| hash((event.agent_id, event.seq, event.timestamp, operation, salt));
        let trace = parent.map_or_else(|| [id(0), id(1)], |parent| parent.trace);
        Self { trace, span: id(2), parent: parent.map(|parent| parent.span) }
    }
}

pub(super) fn attribute(key: &str, value: Value) -> KeyValue {
    KeyValue { key: key.into(), value: Some(AnyValue { value: Some(value) }), ..Default::default() }
}

pub(super) fn text(text: impl Into<String>) -> Value {
    Value::StringValue(text.into())
}

/// A string's text, or any other value's JSON.
pub(super) fn content(value: Raw) -> String {
    let text = value.as_text().map_or(value.json().into(), |text| text.decode());
    text[..text.floor_char_boundary(MAX_CONTENT_BYTES)].into()
}

pub(super) trait SpanExt {
    /// A span of no length at the event's time.
    fn at(event: &Observed, ids: Ids, operation: &str, subject: Option<&str>) -> Self;

    fn set(&mut self, key: &str, value: impl Into<Option<Value>>);

    fn fail(&mut self, kind: &str, message: &str);

    /// Widens it to include a stretch of time.
    fn cover(&mut self, start: u64, end: u64);
}

impl SpanExt for Span {
    fn at(event: &Observed, ids: Ids, operation: &str, subject: Option<&str>) -> Self {
        let mut span = Self {
            trace_id: ids.trace.map(u64::to_be_bytes).concat(),
            span_id: ids.span.to_be_bytes().into(),
            parent_span_id: ids.parent.map(|id| id.to_be_bytes().into()).unwrap_or_default(),
            name: subject.map_or(operation.into(), |subject| format!("{operation} {subject}")),
            kind: SpanKind::Internal.into(),
            start_time_unix_nano: event.nanos(),
            end_time_unix_nano: event.nanos(),
            ..Default::default()
        };
        span.set("gen_ai.operation.name", text(operation));
        span.set("gen_ai.agent.id", event.agent_id.map(text));
        span.set("umbilical.turn_id", event.turn_id.map(text));
        span.set("umbilical.loop", event.loop_name.map(text));
        span
    }

    fn set(&mut self, key: &str, value: impl Into<Option<Value>>) {
        if let Some(value) = value.into() {
            self.attributes.retain(|attribute| attribute.key != key);
            self.attributes.push(attribute(key, value));
        }
    }

    fn fail(&mut self, kind: &str, message: &str) {
        self.set("error.type", text(kind));
        self.status = Some(Status { code: StatusCode::Error.into(), message: message.into() });
    }

    fn cover(&mut self, start: u64, end: u64) {
        self.start_time_unix_nano = self.start_time_unix_nano.min(start);
        self.end_time_unix_nano = self.end_time_unix_nano.max(end);
    }
}

/// The span of `llm.completed` or `llm.failed`, which come at the call's end.
pub(super) fn model_call(event: &Observed, parent: Option<Ids>) -> Span {
    let model = event.name("model");
    let mut span = Span::at(event, Ids::new(event, "chat", parent), "chat", model.as_deref());
    span.kind = SpanKind::Client.into();
    let duration = (event.number("duration_ms").unwrap_or(0.0) * 1e6) as u64;
    span.cover(event.nanos().saturating_sub(duration), 0);
    span.set("gen_ai.provider.name", event.name("provider").map(text));
    span.set("gen_ai.request.model", model.map(text));
    for (field, key) in TOKEN_COUNTS {
        span.set(key, event.number(field).map(|count| Value::IntValue(count as i64)));
    }
    let reasons = event.name("stop_reason").map(|it| vec![AnyValue { value: Some(text(it)) }]);
    let reasons = reasons.map(|values| Value::ArrayValue(ArrayValue { values }));
    span.set("gen_ai.response.finish_reasons", reasons);
    span.set("umbilical.call_source", event.name("call_source").map(text));
    span.set("umbilical.cost_usd", event.number("cost_usd").map(Value::DoubleValue));
    if event.event_type == "llm.failed" {
        span.fail("llm.failed", "the model call failed");
    }
    span
}

/// The span of a tool call, as far as any one of its events tells.
pub(super) fn tool_call(event: &Observed, parent: Option<Ids>) -> Span {
    let (tool, ids) = (event.name("name"), Ids::new(event, "execute_tool", parent));
    let mut span = Span::at(event, ids, "execute_tool", tool.as_deref());
    span.set("gen_ai.tool.name", tool.map(text));
    span.set("gen_ai.tool.call.id", event.name("id").map(text));
    span.set("umbilical.source", text(event.source));
    span
}
