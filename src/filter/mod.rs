//! Choosing events: by type, and by a `when` expression.

mod pattern;

pub use pattern::{PatternError, TypePattern};
