//! How much is kept of a tool's result, and of an answer.

/// Counted in the UTF-8 of the text itself, not of its escapes.
pub(crate) const CONTENT_BYTES: usize = 16_384;
/// Counted in code points.
pub(super) const PREVIEW_CHARS: usize = 200;
