use crate::json::{Kind, Raw};

/// Why an event could not be read as a typed payload.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The event is of another type.
    #[error("expected an event of type {expected}, found {found}")]
    OtherType {
        /// The type that was asked for.
        expected: &'static str,
        /// The event's type.
        found: String,
    },
    /// A field is missing or holds the wrong kind of value.
    #[error("{event_type}: payload{path} {problem}")]
    Field {
        /// The event's type.
        event_type: &'static str,
        /// The way to the field, such as `.entry.level` or `.turn_ids[2]`.
        path: String,
        /// What is wrong with it, such as `is missing`. It never quotes the value.
        problem: String,
    },
}

/// A [`ReadError::Field`] on its way out from the value to the event.
pub(in crate::taxonomy) struct Mismatch {
    path: String,
    problem: String,
}

impl Mismatch {
    #[cold]
    pub fn new(problem: impl Into<String>) -> Self {
        Self { path: String::new(), problem: problem.into() }
    }

    #[cold]
    pub fn wrong_kind(expected: &str, found: Raw) -> Self {
        let found = match found.kind() {
            Kind::Null => "null",
            Kind::Bool => "a boolean",
            Kind::Number => "a number",
            Kind::String => "a string",
            Kind::Array => "an array",
            Kind::Object => "an object",
        };
        Self::new(format!("must be {expected}, not {found}"))
    }

    #[cold]
    pub fn inside(self, step: std::fmt::Arguments) -> Self {
        Self { path: format!("{step}{}", self.path), ..self }
    }

    pub fn in_event(self, event_type: &'static str) -> ReadError {
        ReadError::Field { event_type, path: self.path, problem: self.problem }
    }
}
