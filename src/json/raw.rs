//! Reads valid JSON in place.

use super::Text;
use super::scan::Scanner;

/// The text of one valid JSON value, with no white space around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Raw<'a>(&'a str);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl<'a> Raw<'a> {
    /// Wraps text that is known to be valid. Other text gives wrong answers, and nothing worse.
    #[inline]
    pub const fn trusted(json: &'a str) -> Self {
        Self(json)
    }

    #[inline]
    pub fn json(self) -> &'a str {
        self.0
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self.0.as_bytes().first() {
            Some(b'"') => Kind::String,
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b't' | b'f') => Kind::Bool,
            Some(b'n') | None => Kind::Null,
            Some(_) => Kind::Number,
        }
    }

    #[inline]
    pub fn as_text(self) -> Option<Text<'a>> {
        Some(Text::trusted(self.0.strip_prefix('"')?.strip_suffix('"')?))
    }

    /// An object's members in written order, repeated keys included. Other kinds have none.
    #[inline]
    pub fn members(self) -> Members<'a> {
        Members(self.children(Kind::Object))
    }

    /// An array's items. Other kinds have none.
    #[inline]
    pub fn items(self) -> Children<'a> {
        self.children(Kind::Array)
    }

    /// The last member named `key`, which is the one that JavaScript keeps.
    pub fn get(self, key: &str) -> Option<Raw<'a>> {
        self.members().filter(|(name, _)| name.is(key)).last().map(|(_, value)| value)
    }

    #[inline]
    fn children(self, of: Kind) -> Children<'a> {
        let json = if self.kind() == of { self.0 } else { "" };
        Children { json, scan: Scanner::new(json.as_bytes()), at: 1 }
    }
}

/// The values between a container's brackets.
#[derive(Clone)]
pub(crate) struct Children<'a> {
    json: &'a str,
    scan: Scanner<'a>,
    at: usize,
}

impl Children<'_> {
    /// Steps over a separator and white space, and gives the first byte of the next token.
    #[inline(always)]
    fn token(&mut self) -> u8 {
        loop {
            match self.scan.byte(self.at) {
                b',' | b':' | 1..=b' ' => self.at += 1,
                byte => return byte,
            }
        }
    }

    #[inline(always)]
    fn container_end(&mut self, mut at: usize) -> Option<usize> {
        let mut depth = 0usize;
        loop {
            let byte = *self.scan.bytes.get(at)?;
            at += 1;
            match byte {
                b'"' => at = self.scan.string_end(at).ok()?,
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return Some(at),
                b'}' | b']' => depth -= 1,
                _ => {}
            }
        }
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = Raw<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Raw<'a>> {
        let first = self.token();
        let start = self.at;
        match first {
            b'"' => self.at = self.scan.string_end(start + 1).ok()?,
            b'{' | b'[' => self.at = self.container_end(start)?,
            b'}' | b']' | 0 => return None,
            _ => {
                while !matches!(self.scan.byte(self.at), b',' | b'}' | b']' | 0..=b' ') {
                    self.at += 1;
                }
            }
        }
        self.json.get(start..self.at).map(Raw)
    }
}

#[derive(Clone)]
pub(crate) struct Members<'a>(Children<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (Text<'a>, Raw<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let children = &mut self.0;
        if children.token() != b'"' {
            return None;
        }
        let start = children.at + 1;
        children.at = children.scan.string_end(start).ok()?;
        let key = Text::trusted(children.json.get(start..children.at - 1)?);
        Some((key, children.next()?))
    }
}
