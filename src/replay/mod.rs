//! The replay window: an agent's latest events, for observers who were away for a moment.

mod page;
mod window;

pub use page::{ReplayEvent, ReplayPage};
pub(crate) use window::{Window, WindowSettings};

/// A payload over this many bytes is replayed as a preview of at most `PREVIEW_BYTES`.
const WHOLE_PAYLOAD_BYTES: usize = 4096;
const PREVIEW_BYTES: usize = 4000;
