//! What all typed payloads share: how they are written and read.

mod error;
mod field;
mod json;
mod object;

use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::value::RawValue;

pub(super) use error::Mismatch;
pub use error::ReadError;
pub(super) use field::{Field, Str};
pub use json::Json;
pub use object::Extra;
pub(super) use object::{object_type, read_next, sort_members};

use crate::event::{Envelope, EventError, Payload};

/// The payload of one event type. Implement it, and [`Standalone`], for your own `custom.*` types.
pub trait EventPayload: Serialize {
    /// The event type, such as `db.write`.
    const TYPE: &'static str;

    /// Appends the JSON that `Serialize` gives. The known types do it faster, and allocate
    /// nothing. The payload limits are checked when it is published, not here.
    fn write_json(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
        write_serialized(self, out)
    }
}

/// A payload that may be published by itself: not half of a pair, and not of a reserved type.
///
/// ```compile_fail,E0277
/// use umbilical::taxonomy::{Standalone, ToolCompleted};
/// fn emit(_: &impl Standalone) {}
/// emit(&ToolCompleted::default());
/// ```
///
/// ```compile_fail,E0277
/// use umbilical::taxonomy::{Standalone, UmbilicalCheckpoint};
/// fn emit(_: &impl Standalone) {}
/// emit(&UmbilicalCheckpoint::default());
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be published by itself",
    note = "tool calls, lambdas, approvals, asks and suspends are published by their guards"
)]
pub trait Standalone: EventPayload {}

/// A payload that can be read back from an event, borrowing from it.
pub trait FromPayload<'a>: EventPayload + Sized {
    /// Reads `payload`, whatever event it came from.
    fn from_payload(payload: Payload<'a>) -> Result<Self, ReadError>;
}

impl<'a> Envelope<'a> {
    /// The typed payload, if this is an event of that type and has the fields that it requires.
    ///
    /// Unknown fields are kept in `extra`, and unknown enum values in `Other`. In a text field,
    /// half of a surrogate pair reads as U+FFFD.
    ///
    /// ```
    /// use umbilical::taxonomy::{FileDeleted, FileRead};
    /// use umbilical::{Envelope, Payload};
    ///
    /// let event = Envelope::new("file.read", Payload::new(r#"{"path":"a.md","bytes":12}"#)?);
    /// assert_eq!(event.read::<FileRead>()?.bytes, 12);
    /// assert!(event.read::<FileDeleted>().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn read<T: FromPayload<'a>>(&self) -> Result<T, ReadError> {
        if self.event_type != T::TYPE {
            return Err(ReadError::OtherType { expected: T::TYPE, found: self.event_type.into() });
        }
        T::from_payload(self.payload)
    }
}

pub(super) fn write_serialized(
    value: &(impl Serialize + ?Sized),
    out: &mut Vec<u8>,
) -> Result<(), EventError> {
    serde_json::to_writer(out, value).map_err(|error| EventError::Serialize(error.to_string()))
}

/// Hands serde the JSON that `write` gives, digit for digit.
pub(super) fn serialize_written<S: Serializer>(
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), EventError>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut json = Vec::with_capacity(256);
    write(&mut json).map_err(S::Error::custom)?;
    serde_json::from_slice::<&RawValue>(&json).map_err(S::Error::custom)?.serialize(serializer)
}
