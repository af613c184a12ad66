//! The changes made to a payload once, on its way in, so that every observer sees the same.

mod cut;
mod edits;
mod input;
mod keys;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use edits::Edits;
use keys::Keys;

use super::limits::{CONTENT_BYTES, PREVIEW_CHARS};
use super::{AskResolved, EventPayload, HilRequested, ToolCompleted, ToolFailed, ToolStarted};
use crate::event::Payload;

/// What is done to the payloads of one event type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    /// `input` loses its internal flags and its credentials.
    CleanInput,
    /// `result.content` is cut, and `result.truncated` says so.
    CutResult,
    /// `preview` is cut.
    CutPreview,
}

impl Rule {
    pub fn for_type(event_type: &str) -> Option<Self> {
        match event_type {
            ToolStarted::TYPE | HilRequested::TYPE => Some(Self::CleanInput),
            ToolCompleted::TYPE | ToolFailed::TYPE => Some(Self::CutResult),
            AskResolved::TYPE => Some(Self::CutPreview),
            _ => None,
        }
    }
}

/// The rules with one agent's settings.
#[derive(Debug, Clone)]
pub(crate) struct Rules(Arc<Keys>);

impl Rules {
    /// `redact_keys` replaces the default list of credential keys.
    pub fn new(redact_keys: Option<&[String]>) -> Self {
        static DEFAULT: LazyLock<Arc<Keys>> =
            LazyLock::new(|| Arc::new(Keys::new(&keys::DEFAULT_CREDENTIALS)));
        Self(redact_keys.map_or_else(|| DEFAULT.clone(), |names| Arc::new(Keys::new(names))))
    }

    /// Whether the payload must change. If so, the new payload replaces what `out` held, with
    /// every other byte as it was; if not, `out` is left alone and nothing is allocated.
    #[inline]
    pub fn apply(&self, rule: Rule, payload: Payload, out: &mut String) -> bool {
        let json = payload.as_str();
        let may_change = match rule {
            Rule::CleanInput => self.0.may_be_in(json.as_bytes()),
            Rule::CutResult => json.len() > CONTENT_BYTES,
            Rule::CutPreview => json.len() > PREVIEW_CHARS,
        };
        may_change && self.rewrite(rule, payload, out)
    }

    #[cfg(any(feature = "server", test))]
    pub fn is_credential_key(&self, key: &str) -> bool {
        self.0.is_credential(key)
    }

    /// Readers disagree on which of two equal keys counts, so every copy is treated.
    fn rewrite(&self, rule: Rule, payload: Payload, out: &mut String) -> bool {
        let mut edits = Edits::new(payload.as_str(), out);
        for (key, value) in payload.raw().members() {
            match rule {
                Rule::CleanInput if key.is("input") => input::clean(value, &self.0, &mut edits),
                Rule::CutResult if key.is("result") => cut::result(value, &mut edits),
                Rule::CutPreview if key.is("preview") => cut::preview(value, &mut edits),
                _ => {}
            }
        }
        edits.finish()
    }
}
