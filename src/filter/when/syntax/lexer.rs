//! Tokens, one at a time. The parser says when a `/` starts a regex and when a template resumes.

use crate::filter::when::error::{Compiled, excerpt, refuse};
use crate::filter::when::escape::{control_escape, hex_escape, is_line_break};
use crate::filter::when::number;

/// Marks of several characters, longest first. Some that the language lacks are refused by name.
const PUNCTUATION: [&str; 32] = [
    "===", "!==", ">>>", "...", "**=", "&&=", "||=", "??=", "==", "!=", "<=", ">=", "&&", "||",
    "??", "?.", "=>", "**", "++", "--", "<<", ">>", "<>", "=~", "+=", "-=", "*=", "/=", "%=", "&=",
    "|=", "^=",
];

#[derive(Clone, PartialEq)]
pub(super) enum Token {
    Number(f64),
    String(String),
    Name,
    Punctuation,
    End,
}

#[derive(Clone)]
pub(super) struct Lexer<'s> {
    pub source: &'s str,
    pub token: Token,
    pub start: usize,
    pub end: usize,
    /// Where the token before this one ended.
    pub previous_end: usize,
    /// A measure of the work in what was read so far: a step per token, more for long literals.
    pub steps: usize,
}

fn is_name_part(char: char) -> bool {
    char.is_alphabetic() || char.is_ascii_digit() || matches!(char, '_' | '$')
}

impl<'s> Lexer<'s> {
    pub fn new(source: &'s str) -> Compiled<Self> {
        let mut lexer =
            Self { source, token: Token::End, start: 0, end: 0, previous_end: 0, steps: 0 };
        lexer.advance()?;
        Ok(lexer)
    }

    /// The current token as it was written.
    pub fn text(&self) -> &'s str {
        &self.source[self.start..self.end]
    }

    pub fn eat(&mut self, text: &str) -> Compiled<bool> {
        let is_here = self.text() == text;
        if is_here {
            self.advance()?;
        }
        Ok(is_here)
    }

    fn rest(&self) -> &'s str {
        &self.source[self.end..]
    }

    fn next_char(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|char| self.end += char.len_utf8())
    }

    fn skip(&mut self, text: &str) -> bool {
        let is_here = self.rest().starts_with(text);
        self.end += if is_here { text.len() } else { 0 };
        is_here
    }

    fn skip_while(&mut self, belongs: impl Fn(char) -> bool) -> &'s str {
        let rest = self.rest();
        let skipped = &rest[..rest.find(|char| !belongs(char)).unwrap_or(rest.len())];
        self.end += skipped.len();
        skipped
    }

    pub fn advance(&mut self) -> Compiled<()> {
        self.steps += 1 + self.text().len() / 8;
        self.previous_end = self.end;
        self.skip_blank()?;
        self.start = self.end;
        let rest = self.rest();
        let digit_at = |at: usize| rest.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
        self.token = match rest.chars().next() {
            None => Token::End,
            Some(first) if digit_at(0) || first == '.' && digit_at(1) => self.number()?,
            Some(quote @ ('\'' | '"')) => self.string(quote)?,
            Some(first) if is_name_part(first) => {
                self.skip_while(is_name_part);
                Token::Name
            }
            Some(first) => {
                self.end += match PUNCTUATION.iter().find(|mark| rest.starts_with(**mark)) {
                    // `a?.5:1` is a conditional.
                    Some(&"?.") if digit_at(2) => 1,
                    Some(mark) => mark.len(),
                    None => first.len_utf8(),
                };
                Token::Punctuation
            }
        };
        Ok(())
    }

    fn skip_blank(&mut self) -> Compiled<()> {
        loop {
            self.skip_while(number::is_space);
            if self.skip("//") {
                self.skip_while(|char| !is_line_break(char));
            } else if self.skip("/*") {
                let Some(length) = self.rest().find("*/") else {
                    return refuse(self.end - 2, "this comment never ends", "close it with `*/`");
                };
                self.end += length + 2;
            } else {
                return Ok(());
            }
        }
    }

    fn number(&mut self) -> Compiled<Token> {
        let radix = number::radix_prefix(self.rest()).inspect(|_| self.end += 2).unwrap_or(10);
        let digits = |char: char| char.is_digit(radix) || char == '_';
        let mut runs = [self.skip_while(digits), "", ""];
        if radix == 10 && self.skip(".") {
            runs[1] = self.skip_while(digits);
        }
        if radix == 10 && (self.skip("e") || self.skip("E")) {
            _ = self.skip("+") || self.skip("-");
            runs[2] = self.skip_while(digits);
        }
        let value = number::from_text(&self.text().replace('_', ""));
        let is_misgrouped = |run: &&str| run.contains('_') && run.split('_').any(str::is_empty);
        let hint = match self.skip_while(is_name_part) {
            "n" => "there are no BigInts; drop the `n`",
            "" if radix == 10 && runs[0].len() > 1 && runs[0].starts_with('0') => {
                "drop the leading zero, or write `0o` for octal"
            }
            "" if !value.is_nan() && !runs.iter().any(is_misgrouped) => {
                return Ok(Token::Number(value));
            }
            _ => "numbers look like `12`, `0.5`, `1e6`, `100_000` or `0xff`; an index is `[0]`",
        };
        refuse(self.start, &format!("`{}` is not a number", excerpt(self.text())), hint)
    }

    fn string(&mut self, quote: char) -> Compiled<Token> {
        self.end += 1;
        let mut units = Vec::new();
        loop {
            match self.next_char() {
                Some(char) if char == quote => {
                    return Ok(Token::String(String::from_utf16_lossy(&units)));
                }
                Some('\n' | '\r') | None => {
                    let hint = format!("close it with {quote} on the same line");
                    return refuse(self.start, "this string never ends", &hint);
                }
                Some(char) => self.literal_char(char, &mut units)?,
            }
        }
    }

    /// The text that follows the current `` ` `` or `}`, and whether a `${` ends it.
    pub fn template_text(&mut self, opening: usize) -> Compiled<(String, bool)> {
        let mut units = Vec::new();
        let continues = loop {
            match self.next_char() {
                Some('`') => break false,
                Some('$') if self.skip("{") => break true,
                Some('\r') => {
                    self.skip("\n");
                    units.push(b'\n'.into());
                }
                Some(char) => self.literal_char(char, &mut units)?,
                None => {
                    return refuse(opening, "this template never ends", "close it with a backtick");
                }
            }
        };
        self.advance()?;
        Ok((String::from_utf16_lossy(&units), continues))
    }

    fn literal_char(&mut self, char: char, units: &mut Vec<u16>) -> Compiled<()> {
        let code = if char == '\\' { self.escape()? } else { Some(char.into()) };
        match code.map(|code| (code, char::from_u32(code))) {
            Some((_, Some(char))) => units.extend_from_slice(char.encode_utf16(&mut [0; 2])),
            Some((surrogate, None)) => units.push(surrogate as u16),
            None => {}
        }
        Ok(())
    }

    /// What follows a backslash. An escaped line break stands for nothing.
    fn escape(&mut self) -> Compiled<Option<u32>> {
        let backslash = self.end - 1;
        if self.skip("\r\n") {
            return Ok(None);
        }
        if self.rest().starts_with(['x', 'u']) {
            let Some((code, length)) = hex_escape(self.rest(), true) else {
                let hint = r"write `\xe9`, `\u00e9` or `\u{1f680}`, or `\\` for a backslash";
                return refuse(backslash, "this escape is incomplete", hint);
            };
            self.end += length;
            return Ok(Some(code));
        }
        Ok(match self.next_char() {
            Some('0') if number::digit_count(self.rest(), 10) == 0 => Some(0),
            Some('0'..='9') => {
                let hint = r"write `\x01` for a character code, or `\\` for a backslash";
                return refuse(backslash, "octal escapes are not supported", hint);
            }
            Some('b') => Some(8),
            Some(char) if !is_line_break(char) => Some(control_escape(char).unwrap_or(char.into())),
            _ => None,
        })
    }

    /// Reads the current `/` as the start of a regex, and gives its pattern and flags.
    pub fn regex(&mut self) -> Compiled<(&'s str, &'s str)> {
        self.end = self.start + 1;
        let (mut in_class, mut is_escaped) = (false, false);
        loop {
            match self.next_char().filter(|&char| !is_line_break(char)) {
                None => return refuse(self.start, "this regex never ends", "close it with `/`"),
                Some(_) if is_escaped => is_escaped = false,
                Some('\\') => is_escaped = true,
                Some(bracket @ ('[' | ']')) => in_class = bracket == '[',
                Some('/') if !in_class => break,
                Some(_) => {}
            }
        }
        Ok((&self.source[self.start + 1..self.end - 1], self.skip_while(is_name_part)))
    }
}
