//! Runs a pattern, and asks to be paid before any search that could be slow.
//!
//! A search is quick while the states of its automaton fit in a cache. Text can be made to visit
//! millions of them, and then each byte costs as much as the pattern is wide. The library makes
//! that switch unseen, so for a wide pattern the automaton is run here.

use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use regex_automata::hybrid::dfa::DFA;
use regex_automata::hybrid::regex::{Cache, Regex as Lazy};
use regex_automata::nfa::thompson;
use regex_automata::util::look::LookMatcher;
use regex_automata::util::pool::Pool;
use regex_automata::util::prefilter::Prefilter;
use regex_automata::util::syntax;
use regex_automata::{Anchored, Input, MatchError, MatchKind, meta};

use super::haystack::MARK;

/// No text can make a pattern of up to this width slow.
const NARROW: usize = 10;
/// What it may have cost to fill a cache.
const FULL_CACHE_STEPS: usize = 400_000;

type NewCache = Box<dyn Fn() -> Cache + Send + Sync + UnwindSafe + RefUnwindSafe>;

pub(super) struct Engine {
    any_way: meta::Regex,
    /// For a wide pattern. It gives up when its cache is full.
    automaton: Option<(Arc<Lazy>, Pool<Cache, NewCache>)>,
    /// The characters and sets in the pattern, with its repeats written out.
    width: usize,
}

/// Takes some steps from a budget.
pub(in crate::filter::when) trait Pay<E>:
    FnMut(usize) -> Result<(), E>
{
}

impl<E, F: FnMut(usize) -> Result<(), E>> Pay<E> for F {}

impl Engine {
    /// `None` if it is too large.
    pub fn new(pattern: &str, marks_lines: bool, width: usize) -> Option<Self> {
        let syntax =
            syntax::Config::new().utf8(false).multi_line(marks_lines).line_terminator(MARK);
        let tree = syntax::parse_with(pattern, &syntax).ok()?;
        let config = meta::Config::new().utf8_empty(false).line_terminator(MARK);
        let any_way = meta::Builder::new().configure(config).build_from_hir(&tree).ok()?;
        if width <= NARROW {
            return Some(Self { any_way, automaton: None, width });
        }
        let mut looks = LookMatcher::new();
        looks.set_line_terminator(MARK);
        let prefilter = Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, &tree);
        let config = DFA::config()
            .prefilter(prefilter.filter(|it| {
                it.is_fast() && !tree.properties().look_set_prefix().contains_anchor_haystack()
            }))
            .skip_cache_capacity_check(true)
            .minimum_cache_clear_count(Some(0));
        let states = thompson::Config::new().utf8(false).look_matcher(looks);
        let lazy = Arc::new(
            Lazy::builder().syntax(syntax).thompson(states).dfa(config).build(pattern).ok()?,
        );
        let owner = Arc::clone(&lazy);
        let caches = Pool::new(Box::new(move || owner.create_cache()) as NewCache);
        Some(Self { any_way, automaton: Some((lazy, caches)), width })
    }

    #[inline]
    pub fn is_match<E>(&self, bytes: &[u8], pay: &mut impl Pay<E>) -> Result<bool, E> {
        let input = Input::new(bytes).earliest(true);
        let quickly = |lazy: &Lazy, cache: &mut Cache| {
            Ok(lazy.forward().try_search_fwd(cache.forward_mut(), &input)?.is_some())
        };
        Ok(self.try_quickly(&input, quickly, pay)?.unwrap_or_else(|| self.any_way.is_match(input)))
    }

    /// The first match at or after `from`.
    pub fn find<E>(
        &self,
        bytes: &[u8],
        from: usize,
        pay: &mut impl Pay<E>,
    ) -> Result<Option<Range<usize>>, E> {
        let input = Input::new(bytes).range(from..);
        let found = self.try_quickly(&input, |lazy, cache| lazy.try_search(cache, &input), pay)?;
        Ok(found.unwrap_or_else(|| self.any_way.search(&input)).map(|found| found.range()))
    }

    /// What each group captured in the match that was `found`.
    pub fn captures<E>(
        &self,
        bytes: &[u8],
        found: Range<usize>,
        pay: &mut impl Pay<E>,
    ) -> Result<impl Iterator<Item = Option<Range<usize>>>, E> {
        pay(found.len() * self.width / 4)?;
        let mut captures = self.any_way.create_captures();
        self.any_way.search_captures(
            &Input::new(bytes).range(found).anchored(Anchored::Yes),
            &mut captures,
        );
        Ok((1..self.any_way.captures_len())
            .map(move |group| Some(captures.get_group(group)?.range())))
    }

    /// `None` if the search is left to `any_way`, which has then been paid for.
    #[inline]
    fn try_quickly<T, E>(
        &self,
        input: &Input,
        search: impl Fn(&Lazy, &mut Cache) -> Result<T, MatchError>,
        pay: &mut impl Pay<E>,
    ) -> Result<Option<T>, E> {
        let Some((lazy, caches)) = &self.automaton else { return Ok(None) };
        let mut cache = caches.get();
        // The first time, the cache may have been filled by earlier texts.
        for _ in 0..2 {
            if let Ok(found) = search(lazy, &mut cache) {
                return Ok(Some(found));
            }
            cache.reset(lazy);
            pay(FULL_CACHE_STEPS)?;
        }
        pay(input.get_span().len() * self.width).map(|()| None)
    }
}
