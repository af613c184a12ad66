//! Searching a JSON string without decoding it.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::json::Text;

/// The longest escape: a surrogate pair.
const LONGEST_ESCAPE: usize = 12;

static UNICODE_ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\\u"));
static ESCAPED_SLASH: LazyLock<Finder> = LazyLock::new(|| Finder::new("\\/"));

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Anywhere,
    Start,
    End,
}

/// A substring to look for in a certain place.
#[derive(Clone)]
pub(super) struct Needle<'n> {
    place: Place,
    part: Cow<'n, str>,
    /// For a constant that can be anywhere.
    searcher: Option<Box<Searcher>>,
}

#[derive(Clone)]
struct Searcher {
    finder: Finder<'static>,
    /// Whether JSON can write each of its characters as itself.
    is_literal: bool,
    is_ascii: bool,
    has_slash: bool,
}

impl<'n> Needle<'n> {
    /// For one search.
    pub fn new(place: Place, part: &'n str) -> Self {
        Self { place, part: part.into(), searcher: None }
    }

    /// For many searches.
    pub fn prepared(place: Place, part: &str) -> Self {
        let searcher = (place == Place::Anywhere).then(|| {
            Box::new(Searcher {
                finder: Finder::new(part).into_owned(),
                is_literal: !part.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..b' ')),
                is_ascii: part.is_ascii(),
                has_slash: part.contains('/'),
            })
        });
        Self { place, part: part.to_owned().into(), searcher }
    }

    /// How many bytes a search reads in a text of this length.
    #[inline]
    pub fn reach(&self, length: usize) -> usize {
        self.part.len() + if self.place == Place::Anywhere { length } else { 0 }
    }

    #[inline]
    pub fn is_in(&self, plain: &str) -> bool {
        match (self.place, &self.searcher) {
            (Place::Start, _) => plain.starts_with(&*self.part),
            (Place::End, _) => plain.ends_with(&*self.part),
            (_, Some(searcher)) => searcher.finder.find(plain.as_bytes()).is_some(),
            (_, None) => plain.contains(&*self.part),
        }
    }

    /// `None` if only decoding can tell.
    #[inline]
    pub fn is_in_escaped(&self, text: Text) -> Option<bool> {
        let (bytes, part) = (text.escaped().as_bytes(), self.part.as_bytes());
        match self.place {
            Place::Start => starts_with(bytes, part),
            Place::End => ends_with(bytes, part),
            Place::Anywhere => self.searcher.as_ref()?.is_in(bytes),
        }
    }
}

impl Searcher {
    fn is_in(&self, bytes: &[u8]) -> Option<bool> {
        // Every escape is longer than what it stands for.
        if bytes.len() < self.finder.needle().len() {
            return Some(false);
        }
        if !self.is_literal {
            return None;
        }
        if let Some(hit) = self.finder.find(bytes) {
            // The `n` of `\n` is not a letter, nor are the digits of `\u00e9` digits.
            let may_be_in_escape = match &bytes[hit.saturating_sub(5)..hit] {
                [.., b'\\'] => true,
                before => before.windows(2).any(|pair| pair == b"\\u"),
            };
            return (!may_be_in_escape).then_some(true);
        }
        (!self.may_be_escaped_in(bytes)).then_some(false)
    }

    fn may_be_escaped_in(&self, bytes: &[u8]) -> bool {
        let Some(backslash) = memchr::memchr(b'\\', bytes) else { return false };
        let bytes = &bytes[backslash..];
        let unicode = UNICODE_ESCAPE.find(bytes);
        unicode.is_some_and(|first| !self.is_ascii || may_escape_ascii(&bytes[first + 1..]))
            || self.has_slash && ESCAPED_SLASH.find(bytes).is_some()
    }
}

/// Looks for `u002` to `u007`, with no branch, so that it runs on many bytes at a time.
fn may_escape_ascii(bytes: &[u8]) -> bool {
    let from = |offset: usize| bytes.get(offset..).unwrap_or_default();
    let windows = bytes.iter().zip(from(2)).zip(from(3));
    windows.fold(false, |found, ((&u, &zero), &digit)| {
        found | (u == b'u') & (zero == b'0') & matches!(digit, b'2'..=b'7')
    })
}

#[inline]
fn starts_with(bytes: &[u8], prefix: &[u8]) -> Option<bool> {
    for (at, &expected) in prefix.iter().enumerate() {
        match bytes.get(at) {
            Some(b'\\') => return None,
            Some(&byte) if byte == expected => {}
            _ => return Some(false),
        }
    }
    Some(true)
}

#[inline]
fn ends_with(bytes: &[u8], suffix: &[u8]) -> Option<bool> {
    let tail = &bytes[bytes.len().saturating_sub(suffix.len() + LONGEST_ESCAPE)..];
    (!tail.contains(&b'\\')).then(|| tail.ends_with(suffix))
}
