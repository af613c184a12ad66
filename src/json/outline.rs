//! Where an object's members are, noted while it is validated so that readers need not scan it.

use super::{JsonError, MAX_DEPTH, Raw, Text, Validator};

const MAX_MEMBERS: usize = 12;

/// Four `u16`: where a member's key starts and ends, and where its value does.
pub(crate) type Span = [u8; 8];

/// Room for the notes of [`Payload::outlined`](crate::Payload::outlined).
#[derive(Debug, Clone, Default)]
pub struct Outline {
    spans: [Span; MAX_MEMBERS],
    len: usize,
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
        let place = |part: &str| {
            let start = (part.as_ptr().addr() - text.as_ptr().addr()) as u64;
            start | (start + part.len() as u64) << 16
        };
        self.len = 0;
        validator.members(
            #[inline(always)]
            |key, validator| {
                let value = validator.value_within(MAX_DEPTH - 1)?;
                if let Some(span) = self.spans.get_mut(self.len) {
                    *span = (place(key.escaped()) | place(value.json()) << 32).to_le_bytes();
                }
                self.len += 1;
                Ok(())
            },
        )?;
        validator.finish()?;
        Ok((Raw::trusted(text.trim_ascii_end()), self.spans.get(..self.len).unwrap_or_default()))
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
    let at = |index: usize| usize::from(u16::from_le_bytes([span[2 * index], span[2 * index + 1]]));
    let json = object.json();
    let is_wanted = initials.0 >> (json.as_bytes()[at(0)] % 64) & 1 == 1;
    is_wanted.then(|| (Text::trusted(&json[at(0)..at(1)]), Raw::trusted(&json[at(2)..at(3)])))
}
