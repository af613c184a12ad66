//! Searching a JSON string without decoding it. `None` means that only decoding can tell.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::json::Text;

/// The longest escape: a surrogate pair.
const LONGEST_ESCAPE: usize = 12;

static UNICODE_ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\\u"));
static ESCAPED_SLASH: LazyLock<Finder> = LazyLock::new(|| Finder::new("\\/"));

/// A constant substring, prepared for searching.
pub(super) struct Needle {
    finder: Finder<'static>,
    /// Whether JSON can write each of its characters as itself.
    is_literal: bool,
    has_slash: bool,
}

impl Needle {
    pub fn new(needle: &str) -> Self {
        Self {
            finder: Finder::new(needle).into_owned(),
            is_literal: !needle.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..b' ')),
            has_slash: needle.contains('/'),
        }
    }

    #[inline]
    pub fn is_in(&self, plain: &str) -> bool {
        self.finder.find(plain.as_bytes()).is_some()
    }

    #[inline]
    pub fn is_in_escaped(&self, text: Text) -> Option<bool> {
        if !self.is_literal {
            return None;
        }
        let bytes = text.escaped().as_bytes();
        if let Some(hit) = self.finder.find(bytes) {
            // The `n` of `\n` is not a letter, nor are the digits of `\u00e9` digits.
            let may_be_in_escape = match &bytes[hit.saturating_sub(5)..hit] {
                [.., b'\\'] => true,
                before => before.windows(2).any(|pair| pair == b"\\u"),
            };
            return (!may_be_in_escape).then_some(true);
        }
        let Some(backslash) = memchr::memchr(b'\\', bytes) else { return Some(false) };
        (!self.may_be_escaped_in(&bytes[backslash..])).then_some(false)
    }

    fn may_be_escaped_in(&self, bytes: &[u8]) -> bool {
        let is_ascii = self.finder.needle().is_ascii();
        let may_be_ours = |escape: usize| match bytes.get(escape + 2..escape + 5) {
            Some([b'0', b'0', b'2'..=b'7']) => true,
            _ => !is_ascii,
        };
        UNICODE_ESCAPE.find_iter(bytes).any(may_be_ours)
            || self.has_slash && ESCAPED_SLASH.find(bytes).is_some()
    }
}

#[inline]
pub(super) fn starts_with(text: Text, prefix: &str) -> Option<bool> {
    let bytes = text.escaped().as_bytes();
    for (at, expected) in prefix.bytes().enumerate() {
        match bytes.get(at) {
            Some(b'\\') => return None,
            Some(&byte) if byte == expected => {}
            _ => return Some(false),
        }
    }
    Some(true)
}

#[inline]
pub(super) fn ends_with(text: Text, suffix: &str) -> Option<bool> {
    let bytes = text.escaped().as_bytes();
    let tail = &bytes[bytes.len().saturating_sub(suffix.len() + LONGEST_ESCAPE)..];
    (!tail.contains(&b'\\')).then(|| tail.ends_with(suffix.as_bytes()))
}
