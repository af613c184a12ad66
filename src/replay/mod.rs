//! The replay window: an agent's latest events, for observers who were away for a moment.

mod page;
mod preview;
mod window;

pub use page::{ReplayEvent, ReplayPage};
#[cfg(feature = "server")]
pub(crate) use preview::stand_in;
pub(crate) use window::{Window, WindowSettings};
