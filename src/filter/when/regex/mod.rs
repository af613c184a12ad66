//! JavaScript's regexes, run in linear time by the `regex-automata` crate.

mod class;
mod engine;
mod haystack;
mod translate;

use std::ops::Range;

use super::error::{Compiled, refuse};
use engine::{Engine, Pay};
pub(super) use haystack::Haystack;
use translate::Translation;

/// The size that the regexes of one expression may still take, with their repeats written out.
pub(super) struct Allowance(usize);

impl Allowance {
    pub fn new() -> Self {
        Self(100_000)
    }
}

pub(super) struct Regex {
    engine: Engine,
    pub source: Box<str>,
    /// In alphabetical order.
    pub flags: Box<str>,
    /// For each capturing group, its name if it has one.
    pub groups: Box<[Option<Box<str>>]>,
    /// Which of them each group of the engine is.
    kept_groups: Box<[usize]>,
    facts: translate::Facts,
    marks_lines: bool,
}

/// What an expression does with a regex literal.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// Asks at once whether it matches.
    Test,
    /// Asks at once where it matches.
    Search,
    /// Anything, perhaps more than once.
    Value,
}

impl Regex {
    /// `offset` is where the pattern stands in the expression.
    pub fn new(
        pattern: &str,
        flags: &str,
        offset: usize,
        allowance: &mut Allowance,
    ) -> Compiled<Self> {
        for (at, flag) in flags.char_indices() {
            if !"gimsu".contains(flag) || flags[..at].contains(flag) {
                let message = format!("the regex flag `{flag}` is not supported here");
                let hint = "the flags are g, i, m, s and u, once each; a `/` in a pattern is `\\/`";
                return refuse(offset + pattern.len() + 1 + at, &message, hint);
            }
        }
        let Translation { pattern: translated, groups, kept_groups, facts, marks_lines, cost } =
            translate::translate(pattern, flags, offset)?;
        let engine = allowance.0.checked_sub(cost).and_then(|left| {
            allowance.0 = left;
            Engine::new(&translated, marks_lines, facts.width)
        });
        let Some(engine) = engine else {
            return refuse(
                offset,
                "this regex is too large",
                "use smaller counts in `{n,m}`, or not both `i` and `u`",
            );
        };
        let flags = "gimsu".chars().filter(|&flag| flags.contains(flag)).collect();
        Ok(Self {
            engine,
            source: pattern.into(),
            flags,
            groups: groups.into(),
            kept_groups: kept_groups.into(),
            facts,
            marks_lines,
        })
    }

    /// Refuses the uses in which this regex would not behave as it does in JavaScript.
    pub fn check(&self, usage: Use, offset: usize) -> Compiled<()> {
        if usage == Use::Value && self.is_global() {
            let message = "a regex with the `g` flag remembers where it last matched";
            return refuse(offset, message, "drop the `g`, or write the regex where it is used");
        }
        if usage != Use::Test && self.facts.depends_on_backtracking {
            let message = "what this regex matches depends on how JavaScript backtracks";
            let hint = "inside a repeat, make optional groups `(?:…)` and let nothing match \
                empty text; `/…/.test(text)` has no such limit";
            return refuse(offset, message, hint);
        }
        Ok(())
    }

    pub fn is_global(&self) -> bool {
        self.flags.starts_with('g')
    }

    /// The steps that a search of this many bytes is charged.
    #[inline]
    pub fn cost(&self, bytes: usize) -> usize {
        4 + bytes.saturating_mul(2 + self.facts.size / translate::CLASS_SIZE) / 32
    }

    /// Whether a search may read far past the match that it settles on.
    pub fn may_overshoot(&self) -> bool {
        self.facts.may_overshoot
    }

    pub fn haystack<'t>(&self, text: &'t str) -> Haystack<'t> {
        Haystack::new(text, self.marks_lines)
    }

    /// This and the searches below `pay` for what they need beyond their [`cost`](Self::cost).
    #[inline]
    pub fn is_match<E>(&self, text: &str, pay: &mut impl Pay<E>) -> Result<bool, E> {
        if self.facts.may_be_empty || self.marks_lines {
            return Ok(self.find(&self.haystack(text), 0, pay)?.is_some());
        }
        self.engine.is_match(text.as_bytes(), pay)
    }

    /// The first match at or after `from`.
    pub fn find<E>(
        &self,
        haystack: &Haystack,
        from: usize,
        pay: &mut impl Pay<E>,
    ) -> Result<Option<Range<usize>>, E> {
        let mut from = haystack.place_of(from);
        while let Some(found) = self.engine.find(haystack.bytes(), from, pay)? {
            // An empty match can fall inside a character or between marks.
            match haystack.in_text(found.clone()) {
                None => from = found.start + 1,
                range => return Ok(range),
            }
        }
        Ok(None)
    }

    /// What each group captured in the match that was `found`.
    pub fn captures<'t, E>(
        &self,
        haystack: &Haystack<'t>,
        found: &Range<usize>,
        pay: &mut impl Pay<E>,
    ) -> Result<Vec<Option<&'t str>>, E> {
        let mut texts = vec![None; self.groups.len()];
        if !self.kept_groups.is_empty() {
            let found = haystack.place_of(found.start)..haystack.place_of(found.end);
            let captures = self.engine.captures(haystack.bytes(), found, pay)?;
            for (&group, range) in self.kept_groups.iter().zip(captures) {
                texts[group] = range.and_then(|range| haystack.text.get(haystack.in_text(range)?));
            }
        }
        Ok(texts)
    }
}
