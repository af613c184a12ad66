//! Where lines end.

use memchr::{memchr, memchr_iter, memchr2, memchr2_iter, memmem, memrchr, memrchr2};

/// JSON allows a carriage return between tokens, so one ends a line only in a text that is known
/// to be written that way.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    #[default]
    LineFeed,
    Either,
}

impl Ending {
    /// Judges a text by its first line, in which no single JSON value could have a `}` and a `{`
    /// with a carriage return between them. The bytes before `from` have been looked at.
    pub fn of(text: &[u8], from: usize) -> Self {
        let from = from.saturating_sub(1);
        let end = memchr(b'\n', &text[from..]).map_or(text.len(), |end| from + end);
        let follows_an_object = |at| text[..from + at].trim_ascii_end().ends_with(b"}");
        let mut starts = memmem::find_iter(&text[from..end], b"\r{");
        if starts.any(follows_an_object) { Self::Either } else { Self::LineFeed }
    }

    #[inline]
    pub fn first(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::LineFeed => memchr(b'\n', bytes),
            Self::Either => memchr2(b'\n', b'\r', bytes),
        }
    }

    pub fn last(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::LineFeed => memrchr(b'\n', bytes),
            Self::Either => memrchr2(b'\n', b'\r', bytes),
        }
    }

    pub fn count(self, bytes: &[u8]) -> u64 {
        match self {
            Self::LineFeed => memchr_iter(b'\n', bytes).count() as u64,
            Self::Either => memchr2_iter(b'\n', b'\r', bytes).count() as u64,
        }
    }
}
