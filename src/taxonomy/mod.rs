//! Every known event type, with its stability and its typed payload.
//!
//! Each type has one struct, which borrows its text. Fill in what you know, leave the rest to
//! `Default`, and read it back from an event with [`Envelope::read`](crate::Envelope::read).
//!
//! ```
//! use umbilical::taxonomy::{DbWrite, EventPayload, Json};
//! use umbilical::{Envelope, Payload};
//!
//! let mut json = Vec::new();
//! DbWrite {
//!     sql: "DELETE FROM local_orders WHERE id = ?".into(),
//!     params: Json::of(&[7]),
//!     changes: 1,
//!     ..Default::default()
//! }
//! .write_json(&mut json)?;
//!
//! let event = Envelope::new(DbWrite::TYPE, Payload::from_bytes(&json)?);
//! let write = event.read::<DbWrite>()?;
//! assert_eq!(write.params.parse::<Vec<u32>>()?, [7]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod declare;
mod events;
mod helpers;
mod info;
mod limits;
mod nearest;
mod payload;
mod registry;
mod rules;

pub use events::*;
pub use helpers::HilOrphaned;
pub use info::{FieldInfo, Stability, TypeInfo};
pub(crate) use limits::CONTENT_BYTES;
pub(crate) use nearest::nearest_name;
pub use payload::{EventPayload, Extra, FromPayload, Json, ReadError, Standalone};
pub use registry::{is_known, lookup, nearest, types};
pub(crate) use rules::{Rule, Rules};
