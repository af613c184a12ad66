//! Where an object's members are, noted while it is validated so that readers need not scan it.

use super::glance::{MAX_NOTED, Notes, glance};
use super::validate::walk;
use super::{JsonError, Raw, Text};

const MAX_BYTES: usize = u16::MAX as usize;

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
    /// [`validate`](super::validate()), which also gives the value's spans. There are none unless it
    /// is an object with at most 16 members, under 64 KiB.
    #[inline(always)]
    pub(crate) fn validate<'a, 't>(
        &'a mut self,
        text: &'t str,
        max_depth: usize,
    ) -> Result<(Raw<'t>, &'a [Span]), JsonError> {
        match glance(text, &mut self.notes) {
            Some(noted) => Ok((Raw::trusted(text.trim_ascii_end()), self.spans(noted, text))),
            None => Ok((walk(text, max_depth)?, &[])),
        }
    }

    /// The spans of an object that was checked without noting them. Taking them is quicker than
    /// going through its members once.
    #[inline]
    pub(crate) fn of(&mut self, object: Raw) -> &[Span] {
        let text = object.json();
        let noted = (text.len() <= MAX_BYTES).then(|| glance(text, &mut self.notes)).flatten();
        self.spans(noted.unwrap_or(0), text)
    }

    #[inline(always)]
    fn spans(&self, noted: usize, text: &str) -> &[Span] {
        let fits = noted < MAX_NOTED && text.len() <= MAX_BYTES;
        &self.notes.as_flattened().as_chunks().0[..if fits { noted.div_ceil(2) } else { 0 }]
    }
}

/// The first and the second bytes that some keys can have when written, and a few others.
#[derive(Clone, Copy, Default)]
pub(crate) struct Initials([u64; 2]);

impl Initials {
    pub const ALL: Self = Self([u64::MAX; 2]);

    pub fn add(&mut self, key: &str) {
        let bit = |byte: u8| 1 << (byte % 64);
        let mut written = key.bytes().chain([b'"']);
        for place in &mut self.0 {
            *place |= written.next().map_or(0, bit) | bit(b'\\');
        }
        // Most characters have no escape but `\u`. An empty key may be followed by anything.
        let is_plain = key.starts_with(|first| !matches!(first, '"' | '\\' | '/' | ..' '));
        self.0[1] |= if is_plain { bit(b'u') } else { u64::MAX };
    }

    #[inline(always)]
    fn admit(self, [first, second]: [u8; 2]) -> bool {
        self.0[0] >> (first % 64) & self.0[1] >> (second % 64) & 1 == 1
    }
}

impl<'a> FromIterator<&'a str> for Initials {
    fn from_iter<I: IntoIterator<Item = &'a str>>(keys: I) -> Self {
        let mut initials = Self::default();
        keys.into_iter().for_each(|key| initials.add(key));
        initials
    }
}

/// Visits the members of `object` in written order, repeated keys included, by its `spans` if it
/// has any. Those whose keys have none of the `initials` may be left out.
#[inline(always)]
pub(crate) fn each_member<'a>(
    object: Raw<'a>,
    spans: &[Span],
    initials: Initials,
    mut visit: impl FnMut(Text<'a>, Raw<'a>),
) {
    #[inline(never)]
    fn scan<'a>(object: Raw<'a>, visit: &mut impl FnMut(Text<'a>, Raw<'a>)) {
        object.members().for_each(|(key, value)| visit(key, value));
    }
    if spans.is_empty() {
        return scan(object, &mut visit);
    }
    for nth in 0..spans.len() {
        if let Some((key, value)) = member_at(object, spans, nth, initials) {
            visit(key, value);
        }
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
    let mut quote = if nth == 0 { 1 } else { comma(&spans[nth - 1]) + 1 };
    let mut head = json.as_bytes().get(quote..)?.first_chunk::<3>()?;
    if head[0] != b'"' {
        std::hint::cold_path();
        quote = json.len() - json.as_bytes()[quote..].trim_ascii_start().len();
        head = json.as_bytes()[quote..].first_chunk()?;
    }
    if !initials.admit([head[1], head[2]]) {
        return None;
    }
    let end = if nth + 1 < spans.len() { comma(span) } else { json.len() - 1 };
    let key = json[quote + 1..colon(span)].trim_ascii_end().strip_suffix('"')?;
    Some((Text::trusted(key), Raw::trusted(json[colon(span) + 1..end].trim_ascii())))
}
