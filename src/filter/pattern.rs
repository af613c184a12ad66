use std::fmt;
use std::str::FromStr;

use crate::event::{EventError, check_event_type};

/// An exact event type, a namespace (`tool.*`), or everything (`*`).
///
/// ```
/// let tools: umbilical::filter::TypePattern = "tool.*".parse()?;
/// assert!(tools.matches("tool.started") && tools.matches("tool.a.b"));
/// assert!(!tools.matches("tool") && !tools.matches("toolbox.a"));
/// # Ok::<(), umbilical::filter::PatternError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TypePattern(Box<str>);

/// Why some text is not a [`TypePattern`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{pattern:?} is not a type pattern: it {rule}")]
pub struct PatternError {
    pattern: String,
    rule: &'static str,
}

impl TypePattern {
    /// Whether an event of this type is selected.
    #[inline]
    pub fn matches(&self, event_type: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some(namespace) => event_type.starts_with(namespace),
            None => *self.0 == *event_type,
        }
    }

    /// Whether it can select more than one type.
    pub fn is_wildcard(&self) -> bool {
        self.0.ends_with('*')
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for TypePattern {
    type Err = PatternError;

    fn from_str(pattern: &str) -> Result<Self, PatternError> {
        let refuse = |rule| Err(PatternError { pattern: pattern.to_owned(), rule });
        if let Err(EventError::Type(rule)) = check_event_type(pattern) {
            return refuse(rule);
        }
        if pattern != "*" && pattern.strip_suffix(".*").unwrap_or(pattern).contains('*') {
            return refuse("can have `*` only alone or after its last dot, as in `tool.*`");
        }
        Ok(Self(pattern.into()))
    }
}

impl fmt::Display for TypePattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
