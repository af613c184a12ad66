//! What goes into a call, and what comes out.

use std::borrow::Cow;
use std::fmt::Display;

use crate::event::Payload;
use crate::json::{Kind, Raw};

/// A call's value as JSON text.
pub(super) type Outcome = Result<String, CallError>;

/// What a call rejects with.
#[derive(Debug)]
pub(super) struct CallError {
    pub code: &'static str,
    pub message: String,
}

impl CallError {
    pub fn new(code: &'static str, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn input(message: impl Display) -> Self {
        Self::new("INVALID_INPUT", message)
    }
}

/// A call's one argument. It is read like a payload, because a script that cuts a string can leave
/// half of a surrogate pair in it.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'a>(Payload<'a>);

impl<'a> Arguments<'a> {
    pub fn new(json: &'a str) -> Result<Self, CallError> {
        let refuse =
            |error| CallError::input(format!("the argument is held to a payload's rules: {error}"));
        Payload::new(json).map(Self).map_err(refuse)
    }

    pub fn payload(self) -> Payload<'a> {
        self.0
    }

    /// `null` counts as left out.
    pub fn get(self, key: &str) -> Option<Raw<'a>> {
        self.0.raw().get(key).filter(|value| value.kind() != Kind::Null)
    }

    pub fn of_kind(self, key: &str, kind: Kind, name: &str) -> Result<Option<Raw<'a>>, CallError> {
        match self.get(key) {
            Some(value) if value.kind() != kind => Err(must_be(key, name)),
            value => Ok(value),
        }
    }

    pub fn optional_text(self, key: &str) -> Result<Option<Cow<'a, str>>, CallError> {
        let value = self.of_kind(key, Kind::String, "a string")?;
        Ok(value.and_then(Raw::as_text).map(|text| text.decode()))
    }

    pub fn text(self, key: &str) -> Result<Cow<'a, str>, CallError> {
        self.optional_text(key)?.ok_or_else(|| must_be(key, "a string"))
    }
}

pub(super) fn must_be(key: &str, what: &str) -> CallError {
    CallError::input(format!("`{key}` must be {what}"))
}

pub(super) fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
