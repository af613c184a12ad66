//! Finds what a grammar needs to see of JSON text, its *tokens*: the opening quote of each string,
//! and each byte outside strings that is not white space. The insides of strings are checked on
//! the way, a block at a time and with no branch for each string or escape.

use super::vectors::{BLOCK, Scanned, Vectors};

#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    pub text: &'a [u8],
    next_block: usize,
    /// All ones inside a string.
    in_string: u64,
    /// 1 after a backslash that starts an escape.
    first_is_escaped: u64,
}

/// What a block's backslashes mean.
struct Escapes {
    /// The quotes that open or close a string.
    quotes: u64,
    /// Control bytes, and the second bytes of the rarer escapes.
    unusual: u64,
    escaped: u64,
    next_is_escaped: u64,
}

impl<'a> Scanner<'a> {
    /// `start` is outside any string.
    #[inline(always)]
    pub fn new(text: &'a [u8], start: usize) -> Self {
        Self { text, next_block: start, in_string: 0, first_is_escaped: 0 }
    }

    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.next_block >= self.text.len()
    }

    /// The next block, of which there must be one. If a string in it has a byte that it cannot
    /// hold, the tokens end before that, and its position is given too.
    #[inline(always)]
    pub fn scan<V: Vectors>(&mut self, vectors: V) -> (Scanned<V>, Option<usize>) {
        let (start, block) = (self.next_block, vectors.load(self.text, self.next_block));
        let escapes = self.escapes(vectors, &block);
        // From an opening quote up to, and not including, its closing quote.
        let strings = vectors.running_parity(escapes.quotes) ^ self.in_string;
        // Of quotes, those in strings are tokens; of other bytes, those outside.
        let mut tokens = !(strings ^ escapes.quotes | vectors.find(&block, b' '));
        self.in_string = (strings as i64 >> 63) as u64;
        let mut fault = None;
        if escapes.unusual != 0 {
            (tokens, fault) =
                check_unusual(self.text, start, escapes.unusual, escapes.escaped, strings, tokens);
        }
        self.advance(&escapes);
        (Scanned { start, block, tokens }, fault)
    }

    /// Once it is done: where the text ends in the middle of a string, or of an escape.
    #[inline(always)]
    pub fn unclosed_string(&self) -> Option<usize> {
        (self.in_string != 0).then(|| self.text.len() - self.first_is_escaped as usize)
    }

    /// Passes the blocks that are wholly inside a string. It leaves the last two, in which a long
    /// string mostly ends: a branch on the length is settled sooner than one on the bytes.
    #[inline(always)]
    pub fn pass_string(&mut self, vectors: impl Vectors) {
        if self.next_block + 2 * BLOCK >= self.text.len() || self.in_string == 0 {
            return;
        }
        for block in self.text[self.next_block..self.text.len() - BLOCK - 1].as_chunks::<BLOCK>().0
        {
            let escapes = self.escapes(vectors, &vectors.load(block, 0));
            if escapes.quotes | escapes.unusual != 0 {
                return;
            }
            self.advance(&escapes);
        }
    }

    #[inline(always)]
    fn advance(&mut self, escapes: &Escapes) {
        (self.next_block, self.first_is_escaped) =
            (self.next_block + BLOCK, escapes.next_is_escaped);
    }

    #[inline(always)]
    fn escapes<V: Vectors>(&self, vectors: V, block: &V::Block) -> Escapes {
        let starts = escape_starts(vectors.find(block, b'\\') & !self.first_is_escaped);
        let escaped = starts << 1 | self.first_is_escaped;
        Escapes {
            quotes: vectors.find(block, b'"') & !escaped,
            unusual: vectors.controls(block) | escaped & !vectors.escape_ends(block),
            escaped,
            next_is_escaped: starts >> 63,
        }
    }
}

/// The first, third, fifth… backslash of each run.
#[inline(always)]
fn escape_starts(backslashes: u64) -> u64 {
    const ODD_BITS: u64 = 0xaaaa_aaaa_aaaa_aaaa;
    // A run that starts on an even bit borrows all through itself, which flips its pattern.
    ((backslashes << 1 | ODD_BITS).wrapping_sub(backslashes) ^ ODD_BITS) & backslashes
}

/// Looks at a block's unusual bytes one by one. Gives its tokens, and the position of a fault
/// in a string, before which they then end.
#[cold]
#[inline(never)]
fn check_unusual(
    text: &[u8],
    start: usize,
    mut unusual: u64,
    escaped: u64,
    strings: u64,
    mut tokens: u64,
) -> (u64, Option<usize>) {
    while unusual != 0 {
        let bit = unusual & unusual.wrapping_neg();
        let at = start + unusual.trailing_zeros() as usize;
        let rest = text.get(at..).unwrap_or_default();
        unusual ^= bit;
        if strings & bit == 0 {
            // Any other stays a token, which each grammar refuses in its own words.
            tokens &= if matches!(rest, [b'\t' | b'\n' | b'\r', ..]) { !bit } else { !0 };
        } else if escaped & bit == 0 {
            return (tokens & (bit - 1), Some(at));
        } else if !ends_a_rare_escape(rest) {
            return (tokens & (bit - 1), Some(at - 1));
        }
    }
    (tokens, None)
}

#[inline(always)]
fn ends_a_rare_escape(text: &[u8]) -> bool {
    match *text {
        [b'u', a, b, c, d, ..] => {
            [a, b, c, d].iter().fold(true, |all, digit| all & digit.is_ascii_hexdigit())
        }
        _ => matches!(text, [b'/' | b'b' | b'f', ..]),
    }
}
