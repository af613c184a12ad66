use std::fmt;

use super::EventError;
use crate::json::{self, Initials, JsonError, Kind, Outline, Raw, Span, Text};

pub(crate) const MAX_PAYLOAD_BYTES: usize = 16 << 20;

/// The text of a JSON object that is known to be valid and within the limits.
///
/// ```
/// let payload = umbilical::Payload::new(r#"{"id": 12345678901234567890}"#)?;
/// assert_eq!(payload.as_str(), r#"{"id": 12345678901234567890}"#);
/// assert!(umbilical::Payload::new("[1]").is_err());
/// # Ok::<(), umbilical::EventError>(())
/// ```
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    raw: Raw<'a>,
    /// Its members' places, or none if they were not noted.
    pub(crate) outline: &'a [Span],
}

impl<'a> Payload<'a> {
    /// `{}`.
    pub const EMPTY: Payload<'static> = Payload::trusted("{}");

    /// Checks `json`: one object, at most 16 MiB, nested at most 128 deep.
    #[inline]
    pub fn new(json: &'a str) -> Result<Self, EventError> {
        check_size(json.len())?;
        Self::from_raw(json::validate(json, json::MAX_DEPTH)?)
    }

    /// Like [`new`](Self::new), and checks that the bytes are UTF-8.
    #[inline]
    pub fn from_bytes(json: &'a [u8]) -> Result<Self, EventError> {
        Self::new(Self::text_of(json)?)
    }

    #[inline]
    pub(crate) fn text_of(json: &[u8]) -> Result<&str, EventError> {
        check_size(json.len())?;
        Ok(simdutf8::compat::from_utf8(json)
            .map_err(|error| JsonError::not_utf8(error.valid_up_to()))?)
    }

    /// Like [`new`](Self::new), and notes where the members are, so that filters find them without
    /// a second pass. Publishing JSON text does this by itself.
    #[inline(always)]
    pub fn outlined(json: &'a str, outline: &'a mut Outline) -> Result<Self, EventError> {
        check_size(json.len())?;
        let (raw, outline) = outline.validate(json, json::MAX_DEPTH)?;
        Ok(Self { outline, ..Self::from_raw(raw)? })
    }

    /// For a value whose syntax and depth were checked as part of a larger text.
    #[inline]
    pub(crate) fn from_raw(raw: Raw<'a>) -> Result<Self, EventError> {
        check_size(raw.json().len())?;
        if raw.kind() == Kind::Object {
            Ok(Self { raw, outline: &[] })
        } else {
            Err(EventError::NotAnObject)
        }
    }

    #[inline]
    pub(crate) const fn trusted(json: &'a str) -> Self {
        Self { raw: Raw::trusted(json), outline: &[] }
    }

    /// The JSON text, as it was published.
    #[inline]
    pub fn as_str(self) -> &'a str {
        self.raw.json()
    }

    #[inline]
    pub(crate) fn raw(self) -> Raw<'a> {
        self.raw
    }

    /// Visits its members in written order, repeated keys included. Those whose keys cannot have
    /// one of these `initials` may be left out.
    #[inline(always)]
    pub(crate) fn each_member(self, initials: Initials, visit: impl FnMut(Text<'a>, Raw<'a>)) {
        json::each_member(self.raw, self.outline, initials, visit);
    }
}

#[inline]
fn check_size(bytes: usize) -> Result<(), EventError> {
    if bytes > MAX_PAYLOAD_BYTES { Err(EventError::TooLarge(bytes)) } else { Ok(()) }
}

impl PartialEq for Payload<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl Eq for Payload<'_> {}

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
