//! JSON as text: checked once, then read in place.
//!
//! A payload is never parsed into a tree on its way through. No library does that job with what
//! we must carry (lone surrogates, 20-digit integers, `1e400`, repeated keys), hence this module.
//!
//! The `scanner` checks strings and finds the tokens between them. `glance` accepts a valid object
//! from those in bulk; `validate` and `raw` take them one at a time.

mod atom;
mod error;
mod glance;
mod outline;
mod raw;
mod scanner;
#[cfg(test)]
mod tests;
mod text;
mod tokens;
mod validate;
mod vectors;

pub use error::JsonError;
pub use outline::Outline;
pub(crate) use outline::{Initials, Span, each_member, member_at};
pub(crate) use raw::{Kind, Raw};
pub(crate) use text::{Measure, Text, write_string};
pub(crate) use validate::{MAX_DEPTH, validate};
