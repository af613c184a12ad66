//! Free-form JSON inside a typed payload.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Serialize, Serializer};

use super::field::write_token;
use super::{Field, Mismatch, serialize_written, write_serialized};
use crate::event::{EventError, Payload};
use crate::json::{self, JsonError, Raw, write_string};
use crate::taxonomy::CONTENT_BYTES;

/// Any JSON value, borrowed: text that keeps its digits, or a Rust value that is written straight
/// into the event. No tree is built either way. The default is `null`.
///
/// ```
/// use umbilical::taxonomy::Json;
///
/// let input = Json::new(r#"{"path": "a.md", "id": 12345678901234567890123}"#)?;
/// assert_eq!(input.get("id").unwrap().to_text()?, "12345678901234567890123");
/// assert_eq!(input.get("path").unwrap().to_str().unwrap(), "a.md");
/// assert_eq!(Json::of(&(1, "two")).to_text()?, r#"[1,"two"]"#);
/// # Ok::<(), umbilical::EventError>(())
/// ```
#[derive(Clone)]
pub struct Json<'a>(Form<'a>);

#[derive(Clone)]
enum Form<'a> {
    /// Valid JSON with no white space around it.
    Text(Cow<'a, str>),
    String(&'a str),
    Content(&'a str),
    Value(&'a (dyn WriteJson + Sync)),
}

/// `Serialize` cannot be a trait object; this can.
trait WriteJson {
    fn write_to(&self, out: &mut Vec<u8>) -> Result<(), EventError>;
}

impl<T: Serialize> WriteJson for T {
    fn write_to(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
        write_serialized(self, out)
    }
}

impl<'a> Json<'a> {
    /// `null`.
    pub const NULL: Self = Self::trusted("null");
    /// `{}`.
    pub const EMPTY_OBJECT: Self = Self::trusted("{}");
    /// `[]`.
    pub const EMPTY_ARRAY: Self = Self::trusted("[]");

    const fn trusted(json: &'a str) -> Self {
        Self(Form::Text(Cow::Borrowed(json)))
    }

    /// Checks that `json` is one JSON value, and carries it as it is written.
    #[inline]
    pub fn new(json: &'a str) -> Result<Self, JsonError> {
        // The payload around it takes one level.
        Ok(Self::trusted(json::validate(json, json::MAX_DEPTH - 1)?.json()))
    }

    /// A value that is serialized when the payload is written.
    #[inline]
    pub fn of(value: &'a (impl Serialize + Sync)) -> Self {
        Self(Form::Value(value))
    }

    /// The JSON string that holds `text`.
    #[inline]
    pub fn string(text: &'a str) -> Self {
        Self(Form::String(text))
    }

    /// `{"content": text}`, the usual `result` of a tool call.
    #[inline]
    pub fn content(text: &'a str) -> Self {
        Self(Form::Content(text))
    }

    /// For a value whose `Serialize` cannot fail.
    pub(crate) fn owned(value: &impl Serialize) -> Json<'static> {
        Json(Form::Text(serde_json::to_string(value).unwrap_or_else(|_| "null".into()).into()))
    }

    /// Spares a tool's result the writing of text that the rules would cut. Enough stays for them
    /// to see that it is too long.
    #[inline]
    pub(crate) fn without_unread_content(self) -> Self {
        match self.0 {
            Form::Content(text) => {
                Self::content(&text[..text.ceil_char_boundary(CONTENT_BYTES + 1)])
            }
            _ => self,
        }
    }

    /// The JSON text. It fails only for a value whose `Serialize` does.
    pub fn to_text(&self) -> Result<Cow<'a, str>, EventError> {
        if let Form::Text(text) = &self.0 {
            return Ok(text.clone());
        }
        let mut json = Vec::new();
        self.write(&mut json)?;
        Ok(String::from_utf8(json).expect("JSON is written as UTF-8").into())
    }

    /// What it says, if it is a string. Half of a surrogate pair reads as U+FFFD.
    pub fn to_str(&self) -> Option<Cow<'a, str>> {
        self.part(|raw| Some(raw.as_text()?.decode()))
    }

    /// The member named `key`, if it is an object that has one.
    pub fn get(&self, key: &str) -> Option<Json<'a>> {
        self.part(|raw| Some(raw.get(key)?.json().into())).map(|text| Self(Form::Text(text)))
    }

    /// Reads it into a type of your own, or a `serde_json::Value`, under serde_json's limits.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.to_text().map_err(serde_json::Error::custom)?)
    }

    fn part(&self, pick: impl Fn(Raw) -> Option<Cow<str>>) -> Option<Cow<'a, str>> {
        match self.to_text().ok()? {
            Cow::Borrowed(text) => pick(Raw::trusted(text)),
            Cow::Owned(text) => Some(pick(Raw::trusted(&text))?.into_owned().into()),
        }
    }
}

impl Default for Json<'_> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<'a> From<Payload<'a>> for Json<'a> {
    fn from(payload: Payload<'a>) -> Self {
        Self::trusted(payload.as_str())
    }
}

/// Two values are equal if they are written alike.
impl PartialEq for Json<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.to_text() == other.to_text()
    }
}

impl fmt::Debug for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.to_text() {
            Ok(text) => f.write_str(&text),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_written(|out| self.write(out), serializer)
    }
}

impl<'a> Field<'a> for Json<'a> {
    fn typescript() -> String {
        "unknown".into()
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) -> Result<(), EventError> {
        match &self.0 {
            Form::Text(json) => write_token(out, json),
            Form::String(text) => Cow::from(*text).write(out),
            Form::Content(text) => {
                write_token(out, "{\"content\":")?;
                write_string(out, text);
                write_token(out, "}")
            }
            Form::Value(value) => (**value).write_to(out),
        }
    }

    fn read(raw: Raw<'a>) -> Result<Self, Mismatch> {
        Ok(Self::trusted(raw.json()))
    }

    /// JavaScript hosts leave out a value that is `undefined`.
    fn read_absent() -> Result<Self, Mismatch> {
        Ok(Self::NULL)
    }
}
