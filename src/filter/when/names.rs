//! Looking up a JSON string among some known ones: the keys of an object, or constants.

use std::cell::Cell;
use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use wide::u8x16;

use crate::json::Text;

/// Up to this many short names are compared in turn. That is quicker than hashing, because the
/// processor can guess the outcome and go on.
const FEW: usize = 8;

/// Distinct strings, each with a number.
#[derive(Clone, Default)]
pub(super) struct Names {
    short: HashMap<Short, usize>,
    /// The same, while they are few.
    few: Vec<(Short, usize)>,
    long: HashMap<Box<str>, usize>,
    longest: usize,
}

/// Up to 16 bytes, read as their two ends, which may overlap. That takes no loop.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Short {
    ends: [u64; 2],
    len: usize,
}

impl Names {
    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    /// The name's number, which is `next` if it is new.
    pub fn add(&mut self, name: &str, next: usize) -> usize {
        self.longest = self.longest.max(name.len());
        let Some(short) = Short::of(name) else {
            return *self.long.entry(name.into()).or_insert(next);
        };
        let number = *self.short.entry(short).or_insert(next);
        if self.short.len() > FEW {
            self.few = Vec::new();
        } else if self.short.len() > self.few.len() {
            self.few.push((short, number));
        }
        number
    }

    #[inline(always)]
    pub fn find(&self, text: Text) -> Option<usize> {
        match Short::of(text.escaped()) {
            Some(short) if !short.has_backslash() => self.find_short(short),
            _ => self.find_long_or_escaped(text),
        }
    }

    #[inline]
    pub fn find_plain(&self, name: &str) -> Option<usize> {
        match Short::of(name) {
            Some(short) => self.find_short(short),
            None if name.len() > self.longest => None,
            None => self.long.get(name).copied(),
        }
    }

    #[inline(always)]
    fn find_short(&self, short: Short) -> Option<usize> {
        if self.few.is_empty() {
            return self.short.get(&short).copied();
        }
        self.few.iter().find(|entry| entry.0 == short).map(|entry| entry.1)
    }

    #[inline(never)]
    fn find_long_or_escaped(&self, text: Text) -> Option<usize> {
        thread_local!(static BUFFER: Cell<String> = const { Cell::new(String::new()) });
        // An escape takes at most six bytes for each byte that it stands for.
        if text.escaped().len() > 6 * self.longest {
            return None;
        }
        if !text.has_escapes() {
            return self.find_plain(text.escaped());
        }
        // A thread that is ending has no buffer.
        let mut plain = BUFFER.try_with(Cell::take).unwrap_or_default();
        plain.clear();
        text.decode_into(&mut plain);
        let found = self.find_plain(&plain);
        _ = BUFFER.try_with(|buffer| buffer.set(plain));
        found
    }
}

impl Short {
    #[inline(always)]
    fn of(text: &str) -> Option<Self> {
        let bytes = text.as_bytes();
        let ends = if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            [*first, *last].map(u64::from_ne_bytes)
        } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            [*first, *last].map(|end| u32::from_ne_bytes(end).into())
        } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            [*first, *last].map(|end| u16::from_ne_bytes(end).into())
        } else {
            [bytes.first().map_or(0, |&only| only.into()), 0]
        };
        (bytes.len() <= 16).then_some(Self { ends, len: bytes.len() })
    }

    #[inline(always)]
    fn has_backslash(self) -> bool {
        let both = u128::from(self.ends[0]) << 64 | u128::from(self.ends[1]);
        u8x16::from_array(both.to_ne_bytes()).simd_eq(u8x16::splat(b'\\')).any()
    }
}

impl Hash for Short {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.ends.into_iter().for_each(|end| hasher.write_u64(end));
    }
}
