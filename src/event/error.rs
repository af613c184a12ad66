use crate::json::JsonError;

/// Why an event was refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EventError {
    /// The event type breaks the stated rule.
    #[error("event_type {0}")]
    Type(&'static str),
    /// The payload is not valid JSON.
    #[error("payload is not valid JSON: {0}")]
    Json(#[from] JsonError),
    /// The payload is JSON, but not an object.
    #[error("payload must be a JSON object")]
    NotAnObject,
    /// The payload has this many bytes, which is over 16 MiB.
    #[error("payload has {0} bytes; the limit is 16 MiB")]
    TooLarge(usize),
    /// The named envelope field is over 2,048 bytes.
    #[error("{0} is longer than 2048 bytes")]
    FieldTooLong(&'static str),
    /// The value's `Serialize` implementation failed with this message.
    #[error("payload cannot be written as JSON: {0}")]
    Serialize(String),
}
