//! What an event is: its limits, its bytes, and the batches that it travels in.

mod batch;
mod envelope;
mod error;
mod payload;
mod record;
mod selection;
mod shared;

pub(crate) use batch::{Batch, Index, SharedText};
pub use envelope::Envelope;
pub(crate) use envelope::check_event_type;
pub use error::EventError;
pub(crate) use payload::MAX_PAYLOAD_BYTES;
pub use payload::Payload;
pub(crate) use record::{Draft, MAX_FIELD_BYTES, Origin, Record, Stamp, Time};
pub(crate) use selection::{Indexes, MAX_BATCH_EVENTS, Selection};
pub use shared::{Event, Events};
