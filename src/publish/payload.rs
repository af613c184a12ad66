//! The forms in which a payload can be given.

use std::cell::Cell;

use bytes::Bytes;
use serde::Serialize;

use crate::event::{EventError, Payload, SharedText};
use crate::json::Outline;
use crate::taxonomy::EventPayload;

/// Up to here a copy into the ring costs less than an allocation and a reference count.
const MAX_INLINE_BYTES: usize = 15 << 10;

/// What can be published as a payload.
///
/// - JSON text: `&str`, `String`, `&[u8]`, `Vec<u8>` or [`Bytes`]. Large owned text is not copied.
/// - A [`Payload`], which is not checked again.
/// - A [`serde_json::Value`], or any `Serialize` value inside [`AsJson`].
pub trait IntoPayload: Sealed {}

impl<T: Sealed> IntoPayload for T {}

/// Publishes a `Serialize` value as its JSON.
#[derive(Debug, Clone, Copy)]
pub struct AsJson<T>(pub T);

pub trait Sealed {
    fn check<R>(self, then: impl FnOnce(Checked) -> R) -> Result<R, EventError>;
}

/// A valid payload, on its way to the ring.
#[expect(missing_debug_implementations, reason = "users cannot name it")]
pub struct Checked<'a> {
    /// A stand-in if there is a `large`.
    pub(super) inline: Payload<'a>,
    pub(super) large: Option<SharedText>,
}

impl Sealed for Payload<'_> {
    #[inline(always)]
    fn check<R>(self, then: impl FnOnce(Checked) -> R) -> Result<R, EventError> {
        Ok(then(match self.as_str() {
            inline if inline.len() <= MAX_INLINE_BYTES => Checked { inline: self, large: None },
            large => Checked { inline: Payload::EMPTY, large: Some(large.to_owned().into()) },
        }))
    }
}

impl Sealed for &str {
    #[inline(always)]
    fn check<R>(self, then: impl FnOnce(Checked) -> R) -> Result<R, EventError> {
        Payload::outlined(self, &mut Outline::default())?.check(then)
    }
}

impl Sealed for Bytes {
    #[inline]
    fn check<R>(self, then: impl FnOnce(Checked) -> R) -> Result<R, EventError> {
        if self.len() <= MAX_INLINE_BYTES {
            return self[..].check(then);
        }
        Ok(then(Checked { inline: Payload::EMPTY, large: Some(SharedText::from_payload(&self)?) }))
    }
}

impl Sealed for Vec<u8> {
    #[inline]
    fn check<R>(self, then: impl FnOnce(Checked) -> R) -> Result<R, EventError> {
        if self.len() <= MAX_INLINE_BYTES {
            return self[..].check(then);
        }
        // Spare capacity would be kept without counting towards any cap.
        Bytes::from(self.into_boxed_slice()).check(then)
    }
}

impl<T: Serialize> Sealed for AsJson<T> {
    #[inline]
    fn check<R>(self, then: impl FnOnce(Checked) -> R) -> Result<R, EventError> {
        let as_event_error = |error: serde_json::Error| EventError::Serialize(error.to_string());
        check_written(|json| serde_json::to_writer(json, &self.0).map_err(as_event_error), then)
    }
}

/// One of the taxonomy's payloads, which write themselves.
pub(crate) struct Typed<'a, T>(pub &'a T);

impl<T: EventPayload> Sealed for Typed<'_, T> {
    #[inline]
    fn check<R>(self, then: impl FnOnce(Checked) -> R) -> Result<R, EventError> {
        check_written(|json| self.0.write_json(json), then)
    }
}

#[inline]
fn check_written<R>(
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), EventError>,
    then: impl FnOnce(Checked) -> R,
) -> Result<R, EventError> {
    thread_local!(static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
    // A guard that is dropped while its thread exits finds the buffer gone.
    let mut json = SCRATCH.try_with(Cell::take).unwrap_or_default();
    json.clear();
    write(&mut json)?;
    if json.len() > MAX_INLINE_BYTES {
        return json.check(then);
    }
    let result = json[..].check(then);
    let _ = SCRATCH.try_with(|scratch| scratch.set(json));
    result
}

macro_rules! payload_via {
    ($($(const $len:ident:)? for $form:ty, $value:ident => $other:expr;)*) => {$(
        impl$(<const $len: usize>)? Sealed for $form {
            #[inline(always)]
            fn check<R>(self, then: impl FnOnce(Checked) -> R) -> Result<R, EventError> {
                let $value = self;
                $other.check(then)
            }
        }
    )*};
}

payload_via! {
    for &String, text => text.as_str();
    for String, text => text.into_bytes();
    for &[u8], bytes => Payload::text_of(bytes)?;
    const N: for &[u8; N], bytes => bytes.as_slice();
    for &Vec<u8>, bytes => bytes.as_slice();
    for serde_json::Value, value => AsJson(value);
    for &serde_json::Value, value => AsJson(value);
}
