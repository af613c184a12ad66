//! Where an object's members are, noted while it is validated so that readers need not scan it.

use super::{JsonError, MAX_DEPTH, Raw, Text, Validator};

const MAX_MEMBERS: usize = 12;

/// Four `u16`: the positions of a member's key, its colon, its value and the token after.
pub(crate) type Span = [u8; 8];

/// Room for the notes of [`Payload::outlined`](crate::Payload::outlined).
#[derive(Debug, Clone, Default)]
pub struct Outline {
    spans: [Span; MAX_MEMBERS],
}

impl Outline {
    /// [`validate`](super::validate), which also gives the value's spans. There are none unless it
    /// is an object with few members, under 64 KiB.
    #[inline(always)]
    pub(crate) fn validate<'a>(
        &'a mut self,
        text: &'a str,
    ) -> Result<(Raw<'a>, &'a [Span]), JsonError> {
        let mut validator = Validator::new(text);
        if text.len() > usize::from(u16::MAX) || !matches!(text.as_bytes(), [b'{', ..]) {
            return Ok((super::validate(text, MAX_DEPTH)?, &[]));
        }
        let mut len = 0;
        validator.member_positions(|positions| {
            if let Some(span) = self.spans.get_mut(len) {
                span.as_chunks_mut().0.copy_from_slice(&positions.map(u16::to_ne_bytes));
            }
            len += 1;
        })?;
        validator.finish()?;
        Ok((Raw::trusted(text.trim_ascii_end()), self.spans.get(..len).unwrap_or_default()))
    }
}

/// The bytes that some keys can start with when written, and a few others.
#[derive(Clone, Copy, Default)]
pub(crate) struct Initials(u64);

impl Initials {
    pub fn add(&mut self, key: &str) {
        for initial in [key.bytes().next().unwrap_or(b'"'), b'\\'] {
            self.0 |= 1 << (initial % 64);
        }
    }
}

impl<'a> FromIterator<&'a str> for Initials {
    fn from_iter<I: IntoIterator<Item = &'a str>>(keys: I) -> Self {
        let mut initials = Self::default();
        keys.into_iter().for_each(|key| initials.add(key));
        initials
    }
}

/// The member of `object` that `span` was noted for, if its key has one of the `initials`.
#[inline(always)]
pub(crate) fn member_at<'a>(
    object: Raw<'a>,
    span: &Span,
    initials: Initials,
) -> Option<(Text<'a>, Raw<'a>)> {
    let at = |index: usize| usize::from(u16::from_ne_bytes([span[2 * index], span[2 * index + 1]]));
    let json = object.json();
    if initials.0 >> (json.as_bytes()[at(0) + 1] % 64) & 1 == 0 {
        return None;
    }
    let key = json[at(0) + 1..at(1)].trim_ascii_end().strip_suffix('"')?;
    Some((Text::trusted(key), Raw::trusted(json[at(2)..at(3)].trim_ascii_end())))
}
