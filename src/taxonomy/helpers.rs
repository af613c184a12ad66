//! The payloads that are worked out for the host, so that they cannot carry what they must not.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::limits::PREVIEW_CHARS;
use super::{AskResolved, ConfigChanged, ContextInjected, HilResolved};
use super::{BindingDirection, BindingEndpoint, BindingError};
use super::{EventPayload, Extra, Json, Standalone};
use crate::event::{EventError, Payload};
use crate::json::{Kind, Raw};

impl<'a> ConfigChanged<'a> {
    /// Names the top-level keys that were added, removed or changed, in sorted order.
    ///
    /// Each config is anything that serializes as an object; [`Json::new`] wraps JSON text. White
    /// space, the order of keys and the spelling of escapes do not count as changes.
    ///
    /// ```
    /// use serde_json::json;
    /// use umbilical::taxonomy::ConfigChanged;
    ///
    /// let old = json!({"name": "scout", "providers": [{"api_key": "old"}]});
    /// let new = json!({"name": "scout", "providers": [{"api_key": "new"}]});
    /// let changed = ConfigChanged::between(&old, &new, "2026-03-01T10:00:00Z")?;
    /// assert_eq!(changed.changed_keys(), ["providers"]);
    /// # Ok::<(), umbilical::EventError>(())
    /// ```
    ///
    /// There is no way to add a value:
    ///
    /// ```compile_fail,E0616
    /// use umbilical::taxonomy::{ConfigChanged, Extra, Json};
    /// fn leak(mut changed: ConfigChanged) {
    ///     changed.extra = Extra::default().with("api_key", Json::string("new"));
    /// }
    /// ```
    pub fn between(
        old: &(impl Serialize + Sync),
        new: &(impl Serialize + Sync),
        updated_at: impl Into<Cow<'a, str>>,
    ) -> Result<Self, EventError> {
        let (old, new) = (Json::of(old).to_text()?, Json::of(new).to_text()?);
        let mut old = Comparable::members(Payload::new(&old)?.raw());
        let mut new = Comparable::members(Payload::new(&new)?.raw());
        new.retain(|key, value| old.remove(key).as_ref() != Some(value));
        new.append(&mut old);
        let changed_keys = new.into_keys().map(|key| key.into_owned().into()).collect();
        Ok(Self { updated_at: updated_at.into(), changed_keys, extra: Extra::default() })
    }

    /// When the config was saved.
    pub fn updated_at(&self) -> &str {
        &self.updated_at
    }

    /// The top-level keys that differ.
    pub fn changed_keys(&self) -> &[Cow<'a, str>] {
        &self.changed_keys
    }
}

/// A JSON value without what two writings of it may differ in: a `HashMap` has no fixed order.
#[derive(PartialEq)]
enum Comparable<'a> {
    Object(BTreeMap<Cow<'a, str>, Self>),
    Array(Vec<Self>),
    String(Cow<'a, str>),
    Token(&'a str),
}

impl<'a> Comparable<'a> {
    fn new(raw: Raw<'a>) -> Self {
        match raw.kind() {
            Kind::Object => Self::Object(Self::members(raw)),
            Kind::Array => Self::Array(raw.items().map(Self::new).collect()),
            _ => raw.as_text().map_or(Self::Token(raw.json()), |text| Self::String(text.decode())),
        }
    }

    fn members(object: Raw<'a>) -> BTreeMap<Cow<'a, str>, Self> {
        object.members().map(|(key, value)| (key.decode(), Self::new(value))).collect()
    }
}

impl<'a> ContextInjected<'a> {
    /// Takes the size of `text`, and nothing else from it.
    ///
    /// ```
    /// use umbilical::taxonomy::ContextInjected;
    ///
    /// let injected = ContextInjected::new("system_prompt", "Be brief.").with_origin("owner");
    /// assert_eq!(injected.bytes(), Some(9));
    /// ```
    ///
    /// There is no way to add the text:
    ///
    /// ```compile_fail,E0616
    /// use umbilical::taxonomy::{ContextInjected, Extra, Json};
    /// fn leak(mut injected: ContextInjected) {
    ///     injected.extra = Extra::default().with("text", Json::string("Be brief."));
    /// }
    /// ```
    pub fn new(category: impl Into<Cow<'a, str>>, text: &str) -> Self {
        Self {
            category: category.into(),
            origin: None,
            key: None,
            delivery: None,
            bytes: Some(text.len() as u64),
            extra: Extra::default(),
        }
    }

    /// Says who injected it.
    #[must_use]
    pub fn with_origin(self, origin: impl Into<Cow<'a, str>>) -> Self {
        Self { origin: Some(origin.into()), ..self }
    }

    /// Gives the injection's key.
    #[must_use]
    pub fn with_key(self, key: impl Into<Cow<'a, str>>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Says how it is delivered.
    #[must_use]
    pub fn with_delivery(self, delivery: impl Into<Cow<'a, str>>) -> Self {
        Self { delivery: Some(delivery.into()), ..self }
    }

    /// The kind of text.
    pub fn category(&self) -> &str {
        &self.category
    }

    /// Who injected it.
    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    /// The injection's key.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// How it is delivered.
    pub fn delivery(&self) -> Option<&str> {
        self.delivery.as_deref()
    }

    /// Its size in UTF-8.
    pub fn bytes(&self) -> Option<u64> {
        self.bytes
    }
}

impl<'a> AskResolved<'a> {
    /// Takes the answer's length and its first 200 characters. No answer is an empty one.
    pub fn new(request_id: impl Into<Cow<'a, str>>, answer: &'a str) -> Self {
        let end = answer.char_indices().nth(PREVIEW_CHARS).map_or(answer.len(), |(at, _)| at);
        Self {
            request_id: request_id.into(),
            has_response: !answer.is_empty(),
            response_length: answer.encode_utf16().count() as u64,
            preview: (!answer.is_empty()).then(|| answer[..end].into()),
            extra: Extra::default(),
        }
    }

    pub(crate) fn with_extra(self, extra: Extra<'a>) -> Self {
        Self { extra, ..self }
    }

    /// The `ask.requested` that it closes.
    pub fn request_id(&self) -> &str {
        &self.request_id
    }

    /// Whether there is an answer that is not empty.
    pub fn has_response(&self) -> bool {
        self.has_response
    }

    /// The answer's length in UTF-16 units, as JavaScript counts.
    pub fn response_length(&self) -> u64 {
        self.response_length
    }

    /// The answer's first 200 characters.
    pub fn preview(&self) -> Option<&str> {
        self.preview.as_deref()
    }
}

impl<'a> BindingError<'a> {
    /// One of the binding's endpoints failed.
    pub fn at_endpoint(binding_id: &'a str, endpoint: BindingEndpoint, error: &'a str) -> Self {
        Self { endpoint: Some(endpoint), ..Self::nowhere(binding_id, error) }
    }

    /// The copy between its endpoints failed.
    pub fn in_copy(binding_id: &'a str, direction: BindingDirection, error: &'a str) -> Self {
        Self { direction: Some(direction), ..Self::nowhere(binding_id, error) }
    }

    fn nowhere(binding_id: &'a str, error: &'a str) -> Self {
        let (binding_id, error) = (binding_id.into(), error.into());
        Self { binding_id, endpoint: None, direction: None, error, extra: Extra::default() }
    }

    /// The binding.
    pub fn binding_id(&self) -> &str {
        &self.binding_id
    }

    /// The endpoint that failed.
    pub fn endpoint(&self) -> Option<&BindingEndpoint> {
        self.endpoint.as_ref()
    }

    /// The copy that failed.
    pub fn direction(&self) -> Option<&BindingDirection> {
        self.direction.as_ref()
    }

    /// What went wrong.
    pub fn error(&self) -> &str {
        &self.error
    }
}

/// The `hil.resolved` that closes an approval which an earlier process left open: not approved,
/// and marked `orphaned`. It reads back as a [`HilResolved`].
#[derive(Debug, Clone, PartialEq)]
pub struct HilOrphaned<'a>(HilResolved<'a>);

impl<'a> HilOrphaned<'a> {
    /// Closes the `hil.requested` with this id.
    pub fn new(request_id: &'a str) -> Self {
        Self(HilResolved {
            request_id: request_id.into(),
            task_id: request_id.into(),
            approved: false,
            orphaned: Some(true),
            ..Default::default()
        })
    }
}

impl Serialize for HilOrphaned<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl EventPayload for HilOrphaned<'_> {
    const TYPE: &'static str = HilResolved::TYPE;
}

impl Standalone for HilOrphaned<'_> {}
