use std::fmt;

use super::EventError;
use crate::json::{self, JsonError, Kind, Raw};

pub(crate) const MAX_PAYLOAD_BYTES: usize = 16 << 20;

/// The text of a JSON object that is known to be valid and within the limits.
///
/// ```
/// let payload = umbilical::Payload::new(r#"{"id": 12345678901234567890}"#)?;
/// assert_eq!(payload.as_str(), r#"{"id": 12345678901234567890}"#);
/// assert!(umbilical::Payload::new("[1]").is_err());
/// # Ok::<(), umbilical::EventError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Payload<'a>(Raw<'a>);

impl<'a> Payload<'a> {
    /// `{}`.
    pub const EMPTY: Payload<'static> = Payload(Raw::trusted("{}"));

    /// Checks `json`: one object, at most 16 MiB, nested at most 128 deep.
    #[inline]
    pub fn new(json: &'a str) -> Result<Self, EventError> {
        check_size(json.len())?;
        Self::from_raw(json::validate(json, json::MAX_DEPTH)?)
    }

    /// Like [`new`](Self::new), and checks that the bytes are UTF-8.
    #[inline]
    pub fn from_bytes(json: &'a [u8]) -> Result<Self, EventError> {
        check_size(json.len())?;
        let text = simdutf8::compat::from_utf8(json);
        Self::new(text.map_err(|error| JsonError::not_utf8(error.valid_up_to()))?)
    }

    /// For a value whose syntax and depth were checked as part of a larger text.
    #[inline]
    pub(crate) fn from_raw(raw: Raw<'a>) -> Result<Self, EventError> {
        check_size(raw.json().len())?;
        if raw.kind() == Kind::Object { Ok(Self(raw)) } else { Err(EventError::NotAnObject) }
    }

    #[inline]
    pub(crate) fn trusted(json: &'a str) -> Self {
        Self(Raw::trusted(json))
    }

    /// The JSON text, as it was published.
    #[inline]
    pub fn as_str(self) -> &'a str {
        self.0.json()
    }

    #[inline]
    pub(crate) fn raw(self) -> Raw<'a> {
        self.0
    }
}

#[inline]
fn check_size(bytes: usize) -> Result<(), EventError> {
    if bytes > MAX_PAYLOAD_BYTES { Err(EventError::TooLarge(bytes)) } else { Ok(()) }
}

impl fmt::Display for Payload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Payload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
