//! Rewrites a JavaScript pattern in the engine's syntax, and notes where the two could disagree.

use std::fmt::Write;

use super::class::{Case, Class, is_property};
use crate::filter::when::error::{Compiled, refuse};
use crate::filter::when::escape::{control_escape, hex_escape};
use crate::filter::when::number::digit_count;

const MAX_LEVELS: usize = 32;
const SURROGATES: std::ops::RangeInclusive<u32> = 0xd800..=0xdfff;
/// The size of a set of characters, where that of one character is 1.
pub(super) const CLASS_SIZE: usize = 8;
const PROPERTY_SIZE: usize = 64;

pub(super) struct Translation {
    pub pattern: String,
    pub groups: Vec<Option<Box<str>>>,
    /// Which of them each group of `pattern` is.
    pub kept_groups: Vec<usize>,
    pub facts: Facts,
    pub marks_lines: bool,
    /// The work of compiling it, in the units of a size.
    pub cost: usize,
}

/// What is known about a part of a pattern.
#[derive(Default, Clone, Copy)]
pub(super) struct Facts {
    /// With its repeats written out.
    pub size: usize,
    /// The same, with a set counted as one character.
    pub width: usize,
    pub may_be_empty: bool,
    /// JavaScript clears a repeat's captures each time round, and rejects an empty round. That
    /// can change what is matched, but never whether there is a match.
    pub depends_on_backtracking: bool,
    pub may_overshoot: bool,
    has_choice: bool,
    is_unbounded: bool,
    /// Something after an unbounded repeat can fail.
    may_fail_late: bool,
    has_capture: bool,
    may_skip_capture: bool,
}

impl Facts {
    fn merged(self, other: Self, may_be_empty: bool) -> Self {
        Self {
            size: self.size.saturating_add(other.size),
            width: self.width.saturating_add(other.width),
            may_be_empty,
            depends_on_backtracking: self.depends_on_backtracking | other.depends_on_backtracking,
            may_overshoot: self.may_overshoot | other.may_overshoot,
            has_choice: self.has_choice | other.has_choice,
            is_unbounded: self.is_unbounded | other.is_unbounded,
            may_fail_late: self.may_fail_late | other.may_fail_late,
            has_capture: self.has_capture | other.has_capture,
            may_skip_capture: self.may_skip_capture | other.may_skip_capture,
        }
    }

    fn then(self, next: Self) -> Self {
        let mut both = self.merged(next, self.may_be_empty && next.may_be_empty);
        both.may_fail_late |= self.is_unbounded;
        both
    }

    fn or(self, other: Self) -> Self {
        let mut either = self.merged(other, self.may_be_empty || other.may_be_empty);
        either.may_overshoot |= self.may_fail_late;
        either.may_skip_capture |= either.has_capture;
        either.has_choice = true;
        either
    }

    fn repeated(mut self, min: usize, max: Option<usize>) -> Self {
        let (varies, loops) = (max != Some(min), max.is_none_or(|max| max > 1));
        let repeat = |size: usize| size.max(1).saturating_mul(max.unwrap_or(min).max(1));
        (self.size, self.width) = (repeat(self.size), repeat(self.width));
        self.depends_on_backtracking |=
            varies && self.may_be_empty || loops && self.may_skip_capture;
        self.may_overshoot |= varies && self.may_fail_late;
        self.may_be_empty |= min == 0;
        self.may_skip_capture |= min == 0 && self.has_capture;
        self.has_choice |= varies;
        self.is_unbounded |= max.is_none();
        self
    }
}

pub(super) fn translate(pattern: &str, flags: &str, offset: usize) -> Compiled<Translation> {
    let is_unicode = flags.contains('u');
    let mut translator = Translator {
        rest: pattern,
        end_offset: offset + pattern.len(),
        is_unicode,
        dot_matches_all: flags.contains('s'),
        case: match flags.contains('i') {
            false => Case::Exact,
            true if is_unicode => Case::Folded,
            true => Case::Upper,
        },
        marks_lines: flags.contains('m') && pattern.contains(['^', '$']),
        folding_cost: 0,
        out: String::new(),
        groups: Vec::new(),
        kept_groups: Vec::new(),
    };
    let facts = translator.alternatives(0)?;
    if !translator.rest.is_empty() {
        return refuse(translator.offset(), "this `)` closes nothing", "write `\\)` to match one");
    }
    let Translator { out, groups, kept_groups, marks_lines, folding_cost, .. } = translator;
    Ok(Translation {
        pattern: out,
        groups,
        kept_groups,
        facts,
        marks_lines,
        cost: facts.size.saturating_add(folding_cost),
    })
}

struct Translator<'p> {
    rest: &'p str,
    end_offset: usize,
    is_unicode: bool,
    dot_matches_all: bool,
    case: Case,
    marks_lines: bool,
    folding_cost: usize,
    out: String,
    groups: Vec<Option<Box<str>>>,
    kept_groups: Vec<usize>,
}

impl Translator<'_> {
    fn offset(&self) -> usize {
        self.end_offset - self.rest.len()
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn next_char(&mut self) -> Option<char> {
        self.rest.chars().next().inspect(|char| self.rest = &self.rest[char.len_utf8()..])
    }

    fn alternatives(&mut self, level: usize) -> Compiled<Facts> {
        let mut facts = self.sequence(level)?;
        let mut shares_choices = false;
        while self.eat("|") {
            self.out.push('|');
            let next = self.sequence(level)?;
            shares_choices |= next.has_choice;
            facts = facts.or(next);
        }
        if shares_choices {
            // The engine rewrites `\w*a|\w*b` as `\w*(a|b)`, which prefers other matches. A last
            // alternative that never matches prevents it.
            self.out.push_str("|[a&&b]");
        }
        Ok(facts)
    }

    fn sequence(&mut self, level: usize) -> Compiled<Facts> {
        let mut facts = Facts { may_be_empty: true, ..Facts::default() };
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            facts = facts.then(self.term(level)?);
        }
        Ok(facts)
    }

    fn term(&mut self, level: usize) -> Compiled<Facts> {
        let at = self.offset();
        let assertions = [("^", "^"), ("$", "$"), (r"\b", r"(?-u:\b)"), (r"\B", r"(?-u:\B)")];
        if let Some((written, translated)) = assertions.into_iter().find(|it| self.eat(it.0)) {
            if written.starts_with('\\') && self.case == Case::Folded {
                let message = "word boundaries are not supported with both `i` and `u`";
                return refuse(at, message, "drop the `u` flag");
            }
            self.out.push_str(translated);
            return Ok(Facts { size: 1, may_be_empty: true, ..Facts::default() });
        }
        if self.quantifier().is_some() {
            return refuse(at, "there is nothing to repeat", "put `\\` before it, or write `.*`");
        }
        let before = (self.out.len(), self.kept_groups.len());
        let facts = if self.eat("(") { self.group(at, level)? } else { self.characters()? };
        let at = self.offset();
        let Some((min, max)) = self.quantifier() else { return Ok(facts) };
        if max.is_some_and(|max| max < min) {
            return refuse(at, "these counts are out of order", "put the smaller one first");
        }
        let lazy = if self.eat("?") { "?" } else { "" };
        _ = write!(self.out, "{{{min},{}}}{lazy}", max.map_or(String::new(), |it| it.to_string()));
        // The library would drop the groups in it too, and lose count of the others.
        if max == Some(0) {
            self.out.truncate(before.0);
            self.kept_groups.truncate(before.1);
        }
        Ok(facts.repeated(min, max))
    }

    fn quantifier(&mut self) -> Option<(usize, Option<usize>)> {
        let marks = [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))];
        if let Some((_, counts)) = marks.into_iter().find(|it| self.eat(it.0)) {
            return Some(counts);
        }
        let (counts, rest) = self.rest.strip_prefix('{')?.split_once('}')?;
        let count = |digits: &str| {
            let is_count = !digits.is_empty() && digit_count(digits, 10) == digits.len();
            is_count.then(|| digits.parse().unwrap_or(usize::MAX))
        };
        let counts = match counts.split_once(',') {
            None => (count(counts)?, count(counts)),
            Some((min, "")) => (count(min)?, None),
            Some((min, max)) => (count(min)?, Some(count(max)?)),
        };
        self.rest = rest;
        Some(counts)
    }

    fn group(&mut self, at: usize, level: usize) -> Compiled<Facts> {
        if level == MAX_LEVELS {
            return refuse(at, "this regex is nested more than 32 levels deep", "flatten it");
        }
        if ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.rest.starts_with(start)) {
            let hint = "use two tests, as in `/a/.test(text) && !/ab/.test(text)`";
            return refuse(at, "look-ahead and look-behind are not supported", hint);
        }
        let captures = !self.eat("?:");
        if captures {
            let name = self.group_name(at)?;
            self.kept_groups.push(self.groups.len());
            self.groups.push(name);
        }
        self.out.push_str(if captures { "(" } else { "(?:" });
        let mut facts = self.alternatives(level + 1)?;
        if !self.eat(")") {
            return refuse(at, "this `(` is never closed", "add `)`, or write `\\(` to match one");
        }
        self.out.push(')');
        facts.has_capture |= captures;
        facts.size = facts.size.saturating_add(usize::from(captures));
        facts.width = facts.width.saturating_add(usize::from(captures));
        Ok(facts)
    }

    fn group_name(&mut self, at: usize) -> Compiled<Option<Box<str>>> {
        if !self.eat("?") {
            return Ok(None);
        }
        let is_part = |char: char| char.is_ascii_alphanumeric() || matches!(char, '_' | '$');
        match self.rest.strip_prefix('<').and_then(|rest| rest.split_once('>')) {
            Some((name, rest))
                if name.starts_with(|first: char| !first.is_ascii_digit())
                    && name.chars().all(is_part)
                    && !self.groups.iter().any(|other| other.as_deref() == Some(name)) =>
            {
                self.rest = rest;
                Ok(Some(name.into()))
            }
            _ => {
                let hint = "write `(?:…)`, or `(?<name>…)` with a new name; flags go last: `/…/i`";
                refuse(at, "this kind of group is not supported", hint)
            }
        }
    }

    fn characters(&mut self) -> Compiled<Facts> {
        let at = self.offset();
        let class = if self.eat(".") {
            Class::dot(self.dot_matches_all)
        } else if self.eat("[") {
            self.bracketed(at)?
        } else if self.is_unicode && self.rest.starts_with(['{', '}', ']']) {
            return refuse(at, "a lone bracket is not allowed with `u`", "put `\\` before it");
        } else {
            self.character(false)?
        };
        let splits_pairs = |&(first, last): &(u32, u32)| {
            (0xd801..=0xdfff).contains(&first) || (0xd800..0xdfff).contains(&last)
        };
        if class.spans.iter().any(splits_pairs) {
            let hint = "write the character itself, or `\\u{1f680}` with the `u` flag";
            return refuse(at, "a regex cannot match half of a surrogate pair", hint);
        }
        let size = match class.single() {
            Some(_) => 1,
            None => CLASS_SIZE + PROPERTY_SIZE * class.properties.len(),
        };
        if self.case == Case::Folded {
            self.folding_cost += class.folding_cost();
        }
        class.write(self.case, self.marks_lines, &mut self.out);
        Ok(Facts { size, width: 1, ..Facts::default() })
    }

    fn bracketed(&mut self, opening: usize) -> Compiled<Class> {
        let mut class = Class { is_negated: self.eat("^"), ..Class::default() };
        while !self.eat("]") {
            let at = self.offset();
            if self.rest.is_empty() {
                return refuse(opening, "this `[` is never closed", "add `]`, or write `\\[`");
            }
            let first = self.character(true)?;
            if self.rest.starts_with("-]") || !self.eat("-") {
                class.add(first);
                continue;
            }
            let last = self.character(true)?;
            match first.single().zip(last.single()) {
                Some((first, last)) if first <= last && (self.is_unicode || last <= 0xffff) => {
                    class.spans.push((first, last));
                    if !self.is_unicode && first <= 0xd800 && last >= 0xdfff {
                        // Every pair is made of these.
                        class.spans.push((0x10000, char::MAX.into()));
                    }
                }
                None if !self.is_unicode => {
                    [first, Class::of('-'.into()), last].into_iter().for_each(|it| class.add(it));
                }
                _ => {
                    let hint = "put the lower end first, or write `\\-`; emoji need the `u` flag";
                    return refuse(at, "this is not a range of characters", hint);
                }
            }
        }
        Ok(class)
    }

    fn character(&mut self, in_brackets: bool) -> Compiled<Class> {
        let at = self.offset();
        let is_escaped = self.eat("\\");
        if is_escaped && let Some(code) = self.code_escape() {
            return Ok(Class::of(code));
        }
        let Some(char) = self.next_char() else {
            return refuse(at, "the pattern ends too early", "write `\\\\` to match a backslash");
        };
        if !is_escaped {
            return Ok(Class::of(char.into()));
        }
        if let Some(class) = Class::shorthand(char, self.case) {
            return Ok(class);
        }
        let code = match char {
            'p' | 'P' if self.is_unicode => return self.property(at, char),
            'b' => 8,
            '0' if digit_count(self.rest, 10) == 0 => 0,
            '0'..='9' | 'k' => {
                let hint = "compare the groups that `match` gives; a character code is `\\x01`";
                return refuse(at, "back-references are not supported", hint);
            }
            'c' if self.rest.starts_with(|letter: char| letter.is_ascii_alphabetic()) => {
                self.next_char().map_or(0, u32::from) % 32
            }
            _ if let Some(code) = control_escape(char) => code,
            _ if r"^$\.*+?()[]{}|/".contains(char) || in_brackets && char == '-' => char.into(),
            _ if !self.is_unicode && char != 'c' => char.into(),
            _ => return refuse(at, "this escape means nothing here", "drop the backslash"),
        };
        Ok(Class::of(code))
    }

    fn code_escape(&mut self) -> Option<u32> {
        let (code, length) = hex_escape(self.rest, self.is_unicode)?;
        let is_braced = self.rest.starts_with("u{");
        self.rest = &self.rest[length..];
        if SURROGATES.contains(&code)
            && !is_braced
            && let Some((low, 5)) =
                self.rest.strip_prefix('\\').and_then(|it| hex_escape(it, false))
            && let Some(Ok(pair)) = char::decode_utf16([code as u16, low as u16]).next()
        {
            self.rest = &self.rest[6..];
            return Some(pair.into());
        }
        Some(code)
    }

    fn property(&mut self, at: usize, letter: char) -> Compiled<Class> {
        match self.rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            Some(_) if letter == 'P' && self.case == Case::Folded => {
                refuse(at, "`\\P` is not supported with the `i` flag", "write `[^\\p{…}]`")
            }
            Some((name, rest)) if is_property(name) => {
                self.rest = rest;
                Ok(Class { properties: vec![format!("\\{letter}{{{name}}}")], ..Class::default() })
            }
            _ => {
                let hint = "use a category such as `\\p{L}`, or a script: `\\p{Script=Han}`";
                refuse(at, "this Unicode property is not supported", hint)
            }
        }
    }
}
