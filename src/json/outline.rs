//! Where an object's members are, noted while it is validated so that readers need not scan it.

use super::{JsonError, MAX_DEPTH, Raw, Text, Validator};

const MAX_MEMBERS: usize = 12;

/// Four `u16`: where a member's key starts and ends, and where its value does.
pub(crate) type Span = [u8; 8];

#[derive(Default)]
pub(crate) struct Outline {
    spans: [Span; MAX_MEMBERS],
    len: usize,
}

impl Outline {
    /// [`validate`](super::validate), which also gives the value's spans. There are none unless it
    /// is an object with few members, under 64 KiB.
    #[inline(always)]
    pub fn validate<'a>(&'a mut self, text: &'a str) -> Result<(Raw<'a>, &'a [Span]), JsonError> {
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

/// The member of `object` that `span` was noted for.
#[inline(always)]
pub(crate) fn member_at<'a>(object: Raw<'a>, span: &Span) -> (Text<'a>, Raw<'a>) {
    let at = |index: usize| usize::from(u16::from_le_bytes([span[2 * index], span[2 * index + 1]]));
    let json = object.json();
    (Text::trusted(&json[at(0)..at(1)]), Raw::trusted(&json[at(2)..at(3)]))
}
