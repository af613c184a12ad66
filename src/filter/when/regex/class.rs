//! Sets of characters, as JavaScript defines them and as the engine writes them.

use std::fmt::Write;
use std::sync::LazyLock;

/// First and last code point.
type Span = (u32, u32);

const LAST: u32 = char::MAX as u32;
const DIGITS: &[Span] = &[(0x30, 0x39)];
const WORD: &[Span] = &[(0x30, 0x39), (0x41, 0x5a), (0x5f, 0x5f), (0x61, 0x7a)];
/// Under `iu`, the long s and the Kelvin sign are word characters too.
const FOLDED_WORD: &[Span] =
    &[(0x30, 0x39), (0x41, 0x5a), (0x5f, 0x5f), (0x61, 0x7a), (0x17f, 0x17f), (0x212a, 0x212a)];
const LINE_BREAKS: &[Span] = &[(0xa, 0xa), (0xd, 0xd), (0x2028, 0x2029)];
const SPACE: &[Span] = &[
    (0x9, 0xd),
    (0x20, 0x20),
    (0xa0, 0xa0),
    (0x1680, 0x1680),
    (0x2000, 0x200a),
    (0x2028, 0x2029),
    (0x202f, 0x202f),
    (0x205f, 0x205f),
    (0x3000, 0x3000),
    (0xfeff, 0xfeff),
];

/// The non-ASCII characters that are equal under `i` without `u`: those with one upper case.
static CASE_GROUPS: LazyLock<Vec<Vec<u32>>> = LazyLock::new(|| {
    let mut groups = std::collections::BTreeMap::<u32, Vec<u32>>::new();
    for char in '\u{80}'..='\u{ffff}' {
        let mut upper = char.to_uppercase();
        if let (Some(upper), None) = (upper.next(), upper.next())
            && upper != char
            && !upper.is_ascii()
        {
            groups.entry(upper.into()).or_insert_with(|| vec![upper.into()]).push(char.into());
        }
    }
    groups.into_values().collect()
});

/// How letters compare.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Case {
    Exact,
    /// The `i` flag alone.
    Upper,
    /// `i` with `u`: Unicode's simple folding, which is also the engine's.
    Folded,
}

#[derive(Default)]
pub(super) struct Class {
    pub spans: Vec<Span>,
    /// `\p{…}` items, as written.
    pub properties: Vec<String>,
    pub is_negated: bool,
}

impl Class {
    pub fn of(code: u32) -> Self {
        Self { spans: vec![(code, code)], ..Self::default() }
    }

    pub fn dot(matches_line_breaks: bool) -> Self {
        let excluded = if matches_line_breaks { &[] } else { LINE_BREAKS };
        Self { spans: excluded.to_vec(), is_negated: true, ..Self::default() }
    }

    /// `\d`, `\w`, `\s` or one of their capitals.
    pub fn shorthand(letter: char, case: Case) -> Option<Self> {
        let spans = match letter {
            'd' | 'D' => DIGITS,
            'w' | 'W' if case == Case::Folded => FOLDED_WORD,
            'w' | 'W' => WORD,
            's' | 'S' => SPACE,
            _ => return None,
        };
        let spans = if letter.is_lowercase() { spans.to_vec() } else { complement(spans) };
        Some(Self { spans, ..Self::default() })
    }

    /// The code point, if that is all that it holds.
    pub fn single(&self) -> Option<u32> {
        match self.spans[..] {
            [(first, last)] if first == last && self.properties.is_empty() && !self.is_negated => {
                Some(first)
            }
            _ => None,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.spans.extend(other.spans);
        self.properties.extend(other.properties);
    }

    /// The engine folds the case of a class one code point at a time.
    pub fn folding_cost(&self) -> usize {
        let listed: usize = self.spans.iter().map(|&(first, last)| (last - first) as usize).sum();
        listed / 256 + 1024 * self.properties.len()
    }

    fn lists(&self, code: u32) -> bool {
        self.spans.iter().any(|&(first, last)| (first..=last).contains(&code))
    }

    fn add_other_cases(&mut self) {
        let mut others: Vec<u32> = (0x41..=0x5a).chain(0x61..=0x7a).collect();
        others.retain(|letter| self.lists(letter ^ 0x20));
        if self.spans.iter().any(|&(_, last)| last >= 0xb5) {
            let is_listed = |group: &&Vec<u32>| group.iter().any(|&code| self.lists(code));
            others.extend(CASE_GROUPS.iter().filter(is_listed).flatten());
        }
        others.retain(|&code| !self.lists(code));
        self.spans.extend(others.into_iter().map(|code| (code, code)));
    }

    /// Appends it as one atom. With `marks_lines`, a line break is matched with its marks.
    pub fn write(mut self, case: Case, marks_lines: bool, out: &mut String) {
        if case == Case::Upper {
            self.add_other_cases();
        }
        // `[a&&b]` is the engine's way to write the empty set.
        let mut set = String::from(if self.is_negated { "[^[a&&b]" } else { "[[a&&b]" });
        for &(first, last) in &self.spans {
            for (first, last) in [(first, last.min(0xd7ff)), (first.max(0xe000), last)] {
                if first <= last {
                    _ = write!(set, r"\x{{{first:x}}}-\x{{{last:x}}}");
                }
            }
        }
        set.extend(self.properties.iter().map(String::as_str).chain(["]"]));
        let flags = if case == Case::Folded { "i" } else { "" };
        let may_break = self.is_negated
            || !self.properties.is_empty()
            || [0xa, 0xd, 0x2028, 0x2029].into_iter().any(|code| self.lists(code));
        _ = if marks_lines && may_break {
            let (breaks, mark) = (r"[\n\r\x{2028}\x{2029}]", r"(?-u:\xff)");
            write!(out, "(?{flags}:[{set}--{breaks}]|{mark}[{set}&&{breaks}]{mark})")
        } else {
            write!(out, "(?{flags}:{set})")
        };
    }
}

fn complement(spans: &[Span]) -> Vec<Span> {
    let starts = [0].into_iter().chain(spans.iter().map(|span| span.1 + 1));
    starts.zip(spans.iter().map(|span| span.0 - 1).chain([LAST])).collect()
}

/// Whether JavaScript and the engine both know `\p{name}`, and mean the same by it.
pub(super) fn is_property(name: &str) -> bool {
    const NAMES: &str = "L Lu Ll Lt Lm Lo M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po S Sm Sc Sk \
        So Z Zs Zl Zp Cc Cf Co Letter Uppercase_Letter Lowercase_Letter Mark Number Punctuation \
        Symbol Separator Control Alphabetic ASCII Lowercase Uppercase White_Space Emoji \
        Emoji_Presentation Extended_Pictographic Ideographic";
    const SCRIPTS: &str = "Arabic Armenian Bengali Cyrillic Devanagari Georgian Greek Han Hangul \
        Hebrew Hiragana Katakana Latin Tamil Thai";
    match name.split_once('=') {
        Some(("Script" | "sc", script)) => SCRIPTS.split(' ').any(|known| known == script),
        _ => NAMES.split(' ').any(|known| known == name),
    }
}
