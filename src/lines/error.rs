use crate::event::EventError;
use crate::json::JsonError;

/// Why a line is not an event.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LineError {
    /// It is not JSON.
    #[error("not valid JSON: {0}")]
    Json(#[from] JsonError),
    /// It is JSON, but not an object.
    #[error("an event must be a JSON object")]
    NotAnObject,
    /// It starts a JSON array or an indented object.
    #[error("each event must be one object on one line; convert with `jq -c 'arrays[], objects'`")]
    NotOnePerLine,
    /// It has no `event_type`.
    #[error("event_type is missing")]
    NoEventType,
    /// An envelope field holds the wrong kind of value.
    #[error("{field} must be {expected}")]
    Field {
        /// Its name on the wire.
        field: &'static str,
        /// What it should hold.
        expected: &'static str,
    },
    /// It breaks a rule that holds for all events.
    #[error(transparent)]
    Event(#[from] EventError),
    /// It is longer than any event can be.
    #[error("the line is too long; a payload can be at most 16 MiB")]
    TooLong,
}
