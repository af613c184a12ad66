//! Where an object's members are, noted while it is validated so that readers need not scan it.

use super::glance::{MAX_NOTED, Notes, glance};
use super::validate::walk;
use super::{JsonError, MAX_DEPTH, Raw, Text};

/// Two `u16`: the positions of a member's colon and of the comma after it. The last member has
/// no comma, and anything in its place.
pub(crate) type Span = [u8; 4];

/// Room for the notes of [`Payload::outlined`](crate::Payload::outlined).
#[derive(Debug, Clone)]
pub struct Outline {
    notes: Notes,
}

impl Default for Outline {
    #[inline]
    fn default() -> Self {
        Self { notes: [[0; 2]; _] }
    }
}

impl Outline {
    /// [`validate`](super::validate), which also gives the value's spans. There are none unless it
    /// is an object with at most 16 members, under 64 KiB.
    #[inline(always)]
    pub(crate) fn validate<'a>(
        &'a mut self,
        text: &'a str,
    ) -> Result<(Raw<'a>, &'a [Span]), JsonError> {
        let Some(noted) = glance(text, &mut self.notes) else {
            return Ok((walk(text, MAX_DEPTH)?, &[]));
        };
        let fits = noted < MAX_NOTED && text.len() <= usize::from(u16::MAX);
        let spans =
            &self.notes.as_flattened().as_chunks().0[..if fits { noted.div_ceil(2) } else { 0 }];
        Ok((Raw::trusted(text.trim_ascii_end()), spans))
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

/// The `nth` member of the `object` that `spans` were noted for, if its key has one of the
/// `initials`.
#[inline(always)]
pub(crate) fn member_at<'a>(
    object: Raw<'a>,
    spans: &[Span],
    nth: usize,
    initials: Initials,
) -> Option<(Text<'a>, Raw<'a>)> {
    let colon = |span: &Span| usize::from(u16::from_ne_bytes([span[0], span[1]]));
    let comma = |span: &Span| usize::from(u16::from_ne_bytes([span[2], span[3]]));
    let (json, span) = (object.json(), &spans[nth]);
    let mut quote = spans[..nth].last().map_or(0, comma) + 1;
    while json.as_bytes()[quote] != b'"' {
        quote += 1;
    }
    if initials.0 >> (json.as_bytes()[quote + 1] % 64) & 1 == 0 {
        return None;
    }
    let end = if nth + 1 < spans.len() { comma(span) } else { json.len() - 1 };
    let key = json[quote + 1..colon(span)].trim_ascii_end().strip_suffix('"')?;
    Some((Text::trusted(key), Raw::trusted(json[colon(span) + 1..end].trim_ascii())))
}
