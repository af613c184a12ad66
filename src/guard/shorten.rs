//! The form that each half of a pair takes when it cannot be published as it is.

use std::borrow::Cow;

use crate::event::{EventError, Payload};
use crate::taxonomy::*;

/// A payload with a second form, for when the first is over a limit or cannot be written.
pub(super) trait Half: EventPayload {
    /// Makes it sure to be valid. Names are bounded already, so some have nothing to do.
    fn shorten(&mut self, _fault: &EventError) {}
}

impl Half for LambdaStarted<'_> {}
impl Half for LambdaCompleted<'_> {}
impl Half for AskResolved<'_> {}
impl Half for SuspendResolved<'_> {}

impl Half for ToolStarted<'_> {
    fn shorten(&mut self, fault: &EventError) {
        self.input = input_left_out(fault);
        self.extra = truncated();
    }
}

impl Half for ToolCompleted<'_> {
    fn shorten(&mut self, _: &EventError) {
        self.result = short_result(&self.result);
    }
}

impl Half for ToolFailed<'_> {
    fn shorten(&mut self, _: &EventError) {
        self.result = short_result(&self.result);
    }
}

impl Half for LambdaFailed<'_> {
    fn shorten(&mut self, _: &EventError) {
        cut_texts([&mut self.error], &mut self.extra);
    }
}

impl Half for HilRequested<'_> {
    fn shorten(&mut self, fault: &EventError) {
        self.input = input_left_out(fault);
        self.reason = start_of(self.reason.as_str()).into();
        let texts = self.always_approve_blocked_reason.iter_mut().chain([&mut self.tool]);
        cut_texts(texts, &mut self.extra);
    }
}

impl Half for HilResolved<'_> {
    fn shorten(&mut self, _: &EventError) {
        cut_texts(&mut self.feedback, &mut self.extra);
    }
}

impl Half for AskRequested<'_> {
    fn shorten(&mut self, _: &EventError) {
        cut_texts([&mut self.question], &mut self.extra);
    }
}

impl Half for SuspendRequested<'_> {
    fn shorten(&mut self, _: &EventError) {
        cut_texts([&mut self.reason], &mut self.extra);
    }
}

fn truncated() -> Extra<'static> {
    Extra::default().with("truncated", Json::of(&true))
}

fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(CONTENT_BYTES)]
}

fn cut_texts<'a, 'b: 'a>(texts: impl IntoIterator<Item = &'a mut Cow<'b, str>>, extra: &mut Extra) {
    texts.into_iter().for_each(|text| *text = start_of(text).to_owned().into());
    *extra = truncated();
}

/// No part of the input is kept: inside a string, its credentials would escape redaction.
fn input_left_out(fault: &EventError) -> Json<'static> {
    Json::owned(&serde_json::json!({"_omitted": start_of(&fault.to_string())}))
}

/// The result with its `content` cut, or if that is not enough, the start of its JSON as `content`.
fn short_result(result: &Json) -> Json<'static> {
    let text = match result.to_text() {
        Ok(text) => text,
        Err(fault) => return stand_in_result(&fault.to_string()),
    };
    let (whole, mut cut) = (format!("{{\"result\":{text}}}"), String::new());
    Rules::new(None).apply(Rule::CutResult, Payload::trusted(&whole), &mut cut);
    // Half the limit leaves room for the payload's other fields.
    let fitting = Payload::new(&cut).ok().filter(|_| cut.len() < 8 << 20);
    let kept = fitting.and_then(|cut| Json::from(cut).get("result"));
    kept.map_or_else(|| stand_in_result(&text), |kept| Json::owned(&kept))
}

fn stand_in_result(text: &str) -> Json<'static> {
    Json::owned(&serde_json::json!({"content": start_of(text), "truncated": true}))
}
