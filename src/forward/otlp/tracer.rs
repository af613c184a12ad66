//! Pairs an agent's events into spans: a trace per turn, and in it the model and tool calls.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::json;

use super::observed::Observed;
use super::span::{self, Ids, SpanExt, TOKEN_COUNTS, text};
use crate::config::AgentConfig;
use crate::event::Envelope;

/// The most turns, and the most tool calls, that are open at once. The oldest make way.
const MAX_OPEN: usize = 1024;
/// How many ended turns a lambda's late call can still join.
const MAX_ENDED: usize = 64;

type Sink<'a> = &'a mut dyn FnMut(Span);

pub(super) struct Tracer {
    agent_name: String,
    has_content: bool,
    timeout: Duration,
    /// Each in the order of their latest events.
    turns: VecDeque<Turn>,
    calls: VecDeque<Call>,
    ended: VecDeque<(u64, Ids)>,
}

struct Turn {
    key: u64,
    ids: Ids,
    span: Span,
    tokens: [Option<i64>; TOKEN_COUNTS.len()],
    touched: Instant,
}

struct Call {
    key: u64,
    span: Span,
    started: Instant,
}

impl Tracer {
    pub fn new(config: &AgentConfig, has_content: bool, timeout: Duration) -> Self {
        let (turns, calls, ended) = Default::default();
        Self { agent_name: config.name.clone(), has_content, timeout, turns, calls, ended }
    }

    /// Gives `sink` the spans that end with this event.
    pub fn observe(&mut self, event: Envelope, now: Instant, sink: Sink) {
        let event = Observed::new(event);
        // What is open when an agent comes or goes will never end.
        let is_break = matches!(event.event_type, "agent.loaded" | "agent.unloaded");
        self.expire((!is_break).then_some(now), sink);
        let is_model_call = matches!(event.event_type, "llm.completed" | "llm.failed");
        let named = (is_model_call && event.turn_id.is_none()).then(|| event.name("turn_id"));
        let named = named.flatten();
        let turn_id = event.turn_id.or(named.as_deref());
        let event = &event.in_turn(turn_id);
        let (parent, mut turn) = self.take_turn(event, now);
        match event.event_type {
            _ if is_model_call => {
                let call = span::model_call(event, parent);
                turn.iter_mut().for_each(|turn| turn.add_model_call(event, &call));
                sink(call);
            }
            "tool.started" => self.start_call(event, parent, now),
            "tool.completed" | "tool.failed" => sink(self.end_call(event, parent)),
            "turn.completed" | "agent.error" => {
                turn.take().into_iter().for_each(|turn| sink(self.end_turn(turn, event)));
            }
            _ => {}
        }
        self.turns.extend(turn);
    }

    /// The ids of the event's turn, and if it is open the turn, which is to be put back.
    fn take_turn(&mut self, event: &Observed, now: Instant) -> (Option<Ids>, Option<Turn>) {
        let Some(key) = event.turn_id.map(span::hash) else { return (None, None) };
        let open = self.turns.iter().rposition(|turn| turn.key == key);
        let mut turn = match open.and_then(|place| self.turns.remove(place)) {
            Some(turn) => turn,
            None => match self.ended.iter().rfind(|(ended, _)| *ended == key) {
                Some(&(_, ids)) if !shows_a_running_turn(event) => return (Some(ids), None),
                _ => self.start_turn(event, key, now),
            },
        };
        turn.touched = now;
        turn.span.cover(event.nanos(), event.nanos());
        (Some(turn.ids), Some(turn))
    }

    fn start_turn(&self, event: &Observed, key: u64, now: Instant) -> Turn {
        let ids = Ids::new(event, "invoke_agent", None);
        let mut span = Span::at(event, ids, "invoke_agent", Some(&self.agent_name));
        span.set("gen_ai.agent.name", text(&self.agent_name));
        Turn { key, ids, span, tokens: Default::default(), touched: now }
    }

    fn end_turn(&mut self, turn: Turn, event: &Observed) -> Span {
        if self.ended.len() == MAX_ENDED {
            self.ended.pop_front();
        }
        self.ended.push_back((turn.key, turn.ids));
        let mut span = turn.into_span();
        if event.event_type == "agent.error" {
            let detail = event.get("event").filter(|_| self.has_content).map(span::content);
            span.fail("agent.error", detail.as_deref().unwrap_or("the turn failed"));
        }
        if event.get("interrupted").is_some_and(|flag| flag.json() == "true") {
            span.set("umbilical.interrupted", Value::BoolValue(true));
        }
        if let Some(content) = event.get("content").filter(|_| self.has_content) {
            let parts = [json!({"type": "text", "content": span::content(content)})];
            let messages = json!([{"role": "assistant", "parts": parts, "finish_reason": "stop"}]);
            span.set("gen_ai.output.messages", text(messages.to_string()));
        }
        span
    }

    fn start_call(&mut self, event: &Observed, parent: Option<Ids>, started: Instant) {
        let mut span = span::tool_call(event, parent);
        let input = self.has_content.then(|| event.get("input")).flatten();
        span.set("gen_ai.tool.call.arguments", input.map(span::content).map(text));
        self.calls.push_back(Call { key: call_key(event), span, started });
    }

    fn end_call(&mut self, event: &Observed, parent: Option<Ids>) -> Span {
        let key = call_key(event);
        let place = self.calls.iter().position(|call| call.key == key);
        let started = place.and_then(|place| self.calls.remove(place));
        let mut span = started.map_or_else(|| span::tool_call(event, parent), |call| call.span);
        span.cover(u64::MAX, event.nanos());
        let result = self.has_content.then(|| event.get("result")).flatten();
        let result = result.map(|result| span::content(result.get("content").unwrap_or(result)));
        if event.event_type == "tool.failed" {
            span.fail("tool.failed", result.as_deref().unwrap_or("the tool call failed"));
        } else {
            span.set("gen_ai.tool.call.result", result.map(text));
        }
        span
    }

    pub fn next_expiry(&self) -> Option<Duration> {
        let call = self.calls.front().map(|call| call.started);
        let oldest = call.into_iter().chain(self.turns.front().map(|turn| turn.touched)).min()?;
        Some(self.timeout.saturating_sub(oldest.elapsed()))
    }

    /// Ends the spans that have been open for too long, or without `now` all of them.
    pub fn expire(&mut self, now: Option<Instant>, sink: Sink) {
        let is_over = |since: Instant, open: usize| {
            open > MAX_OPEN || now.is_none_or(|now| now - since >= self.timeout)
        };
        let mut give_up = |mut span: Span| {
            span.fail("unfinished", "no event ended it");
            sink(span);
        };
        while self.calls.front().is_some_and(|call| is_over(call.started, self.calls.len())) {
            self.calls.pop_front().into_iter().for_each(|call| give_up(call.span));
        }
        while self.turns.front().is_some_and(|turn| is_over(turn.touched, self.turns.len())) {
            self.turns.pop_front().into_iter().for_each(|turn| give_up(turn.into_span()));
        }
    }
}

impl Turn {
    fn add_model_call(&mut self, event: &Observed, call: &Span) {
        self.span.cover(call.start_time_unix_nano, call.end_time_unix_nano);
        self.span.set("gen_ai.provider.name", event.name("provider").map(text));
        for (total, (field, _)) in self.tokens.iter_mut().zip(TOKEN_COUNTS) {
            if let Some(count) = event.number(field) {
                *total = Some(total.unwrap_or(0).saturating_add(count as i64));
            }
        }
    }

    fn into_span(mut self) -> Span {
        for (total, (_, key)) in self.tokens.into_iter().zip(TOKEN_COUNTS) {
            self.span.set(key, total.map(Value::IntValue));
        }
        self.span
    }
}

/// After a turn's end, this tells a new turn with the same id from the old one's echoes.
fn shows_a_running_turn(event: &Observed) -> bool {
    let is_work = matches!(event.event_type, "llm.completed" | "llm.failed" | "tool.started");
    is_work && !event.source.starts_with("lambda:")
}

/// Calls without an id are told apart by who made them, and otherwise end in the order begun.
fn call_key(event: &Observed) -> u64 {
    let id = event.name("id").filter(|id| !id.is_empty());
    let maker = id.is_none().then_some((event.source, event.turn_id));
    span::hash((id, event.name("name"), event.loop_name, maker))
}
