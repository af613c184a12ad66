//! `test`, `match`, `split` and `replace`: the methods that take a pattern.

use std::ops::Range;

use super::properties::REFLECTION;
use super::strings::find;
use super::value::Arguments;
use super::{Evaluated, Machine, Outcome, Value};
use crate::filter::when::regex::{Haystack, Regex};
use crate::filter::when::tree::{Call, Method};
use crate::filter::when::{Throw, number, utf16};

/// What finding one match costs, apart from the text that is read.
const MATCH_STEPS: usize = 8;

static NOT_GLOBAL: Throw =
    Throw::fixed("TypeError: replaceAll must be called with a global RegExp");

/// A search through one text, from match to match.
struct Search<'a> {
    text: &'a str,
    pattern: Pattern<'a>,
    from: usize,
}

enum Pattern<'a> {
    Text(&'a str),
    Regex(&'a Regex, Haystack<'a>),
}

struct Found<'a> {
    range: Range<usize>,
    captures: Vec<Value<'a>>,
}

impl<'a> Search<'a> {
    fn group_names(&self) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
        let groups: &'a [_] = match self.pattern {
            Pattern::Regex(regex, _) => &regex.groups,
            Pattern::Text(_) => &[],
        };
        groups.iter().enumerate().filter_map(|(index, name)| Some((index, name.as_deref()?)))
    }
}

impl<'a> Machine<'a, '_> {
    #[inline]
    pub(super) fn regex_test(&mut self, regex: &Regex, subject: Value<'a>) -> Outcome<'a, bool> {
        let subject = if subject.is_string() { subject } else { Value::Str(self.string(subject)?) };
        self.budget.spend(regex.cost(subject.written().map_or(0, str::len)))?;
        let (text, budget) = self.plain(subject)?;
        regex.is_match(text, &mut |steps| budget.spend(steps))
    }

    fn search(&mut self, text: &'a str, pattern: Value<'a>) -> Outcome<'a, Search<'a>> {
        self.budget.walk(text.len())?;
        let pattern = match pattern {
            Value::Regex(regex, _) => {
                self.budget.spend(regex.cost(text.len()))?;
                Pattern::Regex(regex, regex.haystack(text))
            }
            _ => Pattern::Text(self.string(pattern)?),
        };
        Ok(Search { text, pattern, from: 0 })
    }

    fn next_match(&mut self, search: &mut Search<'a>) -> Outcome<'a, Option<Found<'a>>> {
        let from = search.from;
        let Some(rest) = search.text.get(from..) else { return Ok(None) };
        let found = match &search.pattern {
            Pattern::Text(part) => {
                self.budget.spend(2)?;
                let range = find(rest, part).map(|at| from + at..from + at + part.len());
                range.map(|range| Found { range, captures: Vec::new() })
            }
            Pattern::Regex(regex, haystack) => {
                self.budget.spend(MATCH_STEPS * (1 + regex.groups.len()))?;
                self.budget.skim(if regex.may_overshoot() { rest.len() } else { 0 })?;
                let pay = &mut |steps| self.budget.spend(steps);
                let Some(range) = regex.find(haystack, from, pay)? else { return Ok(None) };
                let captures = regex.captures(haystack, &range, pay)?.into_iter();
                let captures = captures.map(|it| it.map_or(Value::Undefined, Value::Str));
                Some(Found { range, captures: captures.collect() })
            }
        };
        if let Some(Found { range, .. }) = &found {
            let next_char = search.text[range.end..].chars().next().map_or(1, char::len_utf8);
            search.from = range.end + if range.is_empty() { next_char } else { 0 };
        }
        Ok(found)
    }

    /// A match's `groups`.
    fn groups(&mut self, search: &Search<'a>, found: &Found<'a>) -> Evaluated<'a> {
        let named: Vec<_> =
            search.group_names().map(|(at, name)| (name, found.captures[at])).collect();
        if named.is_empty() {
            return Ok(Value::Undefined);
        }
        self.build(Vec::new(), named).map(Value::Groups)
    }

    pub(super) fn matches(&mut self, text: &'a str, regex: &'a Regex) -> Evaluated<'a> {
        let mut search = self.search(text, Value::Regex(regex, 0))?;
        let mut items = Vec::new();
        while let Some(found) = self.next_match(&mut search)? {
            self.budget.push(&mut items, Value::Str(&text[found.range.clone()]))?;
            if !regex.is_global() {
                let members = vec![
                    ("index", Value::count(utf16::len(&text[..found.range.start]))),
                    ("input", Value::Str(text)),
                    ("groups", self.groups(&search, &found)?),
                ];
                items.extend(self.gather(found.captures.into_iter())?);
                return self.build(items, members).map(Value::List);
            }
        }
        if items.is_empty() { Ok(Value::Null) } else { self.list(items) }
    }

    pub(super) fn split(
        &mut self,
        text: &'a str,
        separator: Value<'a>,
        limit: Value<'a>,
    ) -> Evaluated<'a> {
        let limit = match limit {
            Value::Undefined => usize::MAX,
            limit => number::to_uint32(self.number(limit)?) as usize,
        };
        if matches!(separator, Value::Undefined) {
            return self.list_of([Value::Str(text)].into_iter().take(limit));
        }
        let mut search = self.search(text, separator)?;
        if matches!(search.pattern, Pattern::Text("")) {
            return self.list_of(utf16::units(text).map(Value::Str).take(limit));
        }
        let (mut parts, mut start) = (Vec::new(), 0);
        while parts.len() < limit
            && let Some(Found { range, captures }) = self.next_match(&mut search)?
        {
            if text.is_empty() {
                return self.list(parts);
            }
            // An empty match cuts neither where the last cut was nor at the end.
            if range.end > start && range.start < text.len() {
                for part in [Value::Str(&text[start..range.start])].into_iter().chain(captures) {
                    self.budget.push(&mut parts, part)?;
                }
                start = range.end;
            }
        }
        self.budget.push(&mut parts, Value::Str(&text[start..]))?;
        parts.truncate(limit);
        self.list(parts)
    }

    pub(super) fn replace(
        &mut self,
        text: &'a str,
        call: &'a Call,
        arguments: Arguments<'_, 'a>,
    ) -> Evaluated<'a> {
        let mut search = self.search(text, arguments.at(0))?;
        let is_global = match (&search.pattern, call.method == Method::ReplaceAll) {
            (Pattern::Regex(regex, _), true) if !regex.is_global() => return Err(&NOT_GLOBAL),
            (Pattern::Regex(regex, _), _) => regex.is_global(),
            (Pattern::Text(_), all) => all,
        };
        let template = match arguments.at(1) {
            _ if call.callback.is_some() => "",
            Value::Function(_) => return Err(&REFLECTION),
            template => self.string(template)?,
        };
        let inserts = call.callback.is_some() || !template.is_empty();
        if is_global && inserts && matches!(search.pattern, Pattern::Text("")) {
            // The empty string is also found between the halves of a pair.
            search.text = self.pay_and_keep(utf16::units(text).collect())?;
        }
        let (mut out, mut copied, mut units) = (String::new(), 0, 0);
        while let Some(found) = self.next_match(&mut search)? {
            let (before, matched) =
                (&search.text[copied..found.range.start], &search.text[found.range.clone()]);
            self.budget.append(&mut out, before)?;
            copied = found.range.end;
            if let Some(callback) = &call.callback {
                let index = units + utf16::len(before);
                units = index + utf16::len(matched);
                let mut all = vec![Value::Str(matched)];
                all.extend(found.captures.iter().chain(&[Value::count(index), Value::Str(text)]));
                all.extend(Some(self.groups(&search, &found)?).filter(|it| !it.is_nullish()));
                let replacement = self.invoke(callback, &all)?;
                self.append(&mut out, replacement)?;
            } else {
                self.expand(&mut out, template, &search, &found)?;
            }
            if !is_global {
                break;
            }
        }
        self.budget.append(&mut out, &search.text[copied..])?;
        self.keep(out).map(Value::Str)
    }

    /// Appends `template` with its `$` patterns filled in.
    fn expand(
        &mut self,
        out: &mut String,
        mut template: &str,
        search: &Search<'a>,
        found: &Found<'a>,
    ) -> Outcome<'a, ()> {
        self.budget.walk(template.len())?;
        while let Some((before, after)) = template.split_once('$') {
            self.budget.spend(search.group_names().count())?;
            let (text, length) = reference(after, search, found).unwrap_or(("$", 0));
            self.budget.append(out, before)?;
            self.budget.append(out, text)?;
            if length == 0 && after.starts_with('<') {
                self.budget.skim(after.len())?;
            }
            template = &after[length..];
        }
        self.budget.append(out, template)
    }
}

/// What the pattern after a `$` stands for, and its length.
fn reference<'a>(after: &str, search: &Search<'a>, found: &Found<'a>) -> Option<(&'a str, usize)> {
    let (text, Found { range, captures }) = (search.text, found);
    let captured = |index: usize| Some(captures.get(index)?.written().unwrap_or(""));
    match after.as_bytes().first()? {
        b'$' => Some(("$", 1)),
        b'&' => Some((&text[range.clone()], 1)),
        b'`' => Some((&text[..range.start], 1)),
        b'\'' => Some((&text[range.end..], 1)),
        b'<' if search.group_names().next().is_some() => {
            let (name, _) = after[1..].split_once('>')?;
            let group = search.group_names().find(|group| group.1 == name);
            Some((group.and_then(|(index, _)| captured(index)).unwrap_or(""), name.len() + 2))
        }
        b'0'..=b'9' => [2, 1].into_iter().find_map(|digits| {
            let group: usize = after.get(..digits)?.parse().ok()?;
            Some((captured(group.checked_sub(1)?)?, digits))
        }),
        _ => None,
    }
}
