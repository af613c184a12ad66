//! What an event is, and the limits that it must keep.

mod envelope;
mod error;
mod payload;

pub use envelope::Envelope;
pub(crate) use envelope::check_event_type;
pub use error::EventError;
pub(crate) use payload::MAX_PAYLOAD_BYTES;
pub use payload::Payload;
