//! Choosing events: by type, and by a `when` expression.

mod pattern;
mod when;

pub use pattern::{PatternError, TypePattern};
pub use when::{Throw, When, WhenError, WhenSet};

use crate::event::Envelope;

/// Event types and a `when` expression, both of which an event must pass. The default passes all.
///
/// ```
/// use umbilical::{Envelope, Payload, filter::Filter};
///
/// let filter = Filter::new(vec!["db.*".parse()?], Some("event.payload.changes > 0".parse()?));
/// let payload = Payload::new(r#"{"changes": 3}"#)?;
/// assert!(filter.test(&Envelope::new("db.write", payload))?);
/// assert!(!filter.test(&Envelope::new("file.written", payload))?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Filter {
    types: Vec<TypePattern>,
    when: Option<When>,
}

impl Filter {
    /// With no `types`, every type passes.
    pub fn new(types: Vec<TypePattern>, when: Option<When>) -> Self {
        Self { types, when }
    }

    /// Whether events of this type can pass.
    #[inline]
    pub fn matches_type(&self, event_type: &str) -> bool {
        self.types.is_empty() || self.types.iter().any(|pattern| pattern.matches(event_type))
    }

    /// Whether the event passes. The expression is only run on events of a matching type.
    #[inline]
    pub fn test(&self, event: &Envelope) -> Result<bool, Throw> {
        if !self.matches_type(event.event_type) {
            return Ok(false);
        }
        self.when.as_ref().map_or(Ok(true), |when| when.test(event))
    }

    /// The type patterns.
    pub fn types(&self) -> &[TypePattern] {
        &self.types
    }

    /// The expression.
    pub fn when(&self) -> Option<&When> {
        self.when.as_ref()
    }
}
