//! Reads valid JSON in place.

use super::Text;
use super::tokens::Tokens;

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
        Children { json, tokens: Tokens::new(json.as_bytes()) }
    }
}

/// The values between a container's brackets.
#[derive(Clone)]
pub(crate) struct Children<'a> {
    json: &'a str,
    /// The next token is the opening bracket, or the comma, colon or bracket after a value.
    tokens: Tokens<'a>,
}

impl<'a> Iterator for Children<'a> {
    type Item = Raw<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Raw<'a>> {
        let tokens = &mut self.tokens;
        tokens.take();
        let (start, first) = tokens.take();
        match first {
            b'"' => {}
            b'{' | b'[' => {
                let mut depth = 1usize;
                while depth > 0 {
                    match tokens.take().1 {
                        b'{' | b'[' => depth += 1,
                        b'}' | b']' => depth -= 1,
                        0 => return None,
                        _ => {}
                    }
                }
            }
            b'}' | b']' | 0 => return None,
            _ => {
                while !matches!(tokens.peek().1, b',' | b'}' | b']' | 0) {
                    tokens.take();
                }
            }
        }
        let next = tokens.peek().0;
        self.json.get(start..tokens.end_before(next)).map(Raw)
    }
}

#[derive(Clone)]
pub(crate) struct Members<'a>(Children<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (Text<'a>, Raw<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let Children { json, tokens } = &mut self.0;
        tokens.take();
        let (quote, b'"') = tokens.take() else { return None };
        let colon = tokens.peek().0;
        let key = Text::trusted(json.get(quote + 1..tokens.end_before(colon) - 1)?);
        Some((key, self.0.next()?))
    }
}
