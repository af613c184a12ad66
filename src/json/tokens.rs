//! Walks over the scanner's tokens one at a time.

use super::scanner::Scanner;
use super::vectors::{BLOCK, Vectors, Work, run_with_best_vectors};

/// A token's position and its byte. After the last comes 0, again and again, at the end of the
/// text or at a fault in a string.
pub(super) type Token = (usize, u8);

/// How many blocks are scanned in one call to the vector code.
const BLOCKS_AHEAD: usize = 8;

#[derive(Clone)]
pub(super) struct Tokens<'a> {
    /// The tokens that are left of the block at `start`. They are kept apart from the buffer so
    /// that they can stay in a register.
    left: u64,
    start: usize,
    buffer: Buffer<'a>,
}

/// The start and the tokens of the next few blocks.
#[derive(Clone)]
struct Buffer<'a> {
    scanner: Scanner<'a>,
    /// Where a string breaks the rules. No token follows that.
    string_fault: Option<usize>,
    next: usize,
    len: usize,
    blocks: [(usize, u64); BLOCKS_AHEAD],
}

impl<'a> Tokens<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8]) -> Self {
        let buffer = Buffer {
            scanner: Scanner::new(text, 0),
            string_fault: None,
            next: 0,
            len: 0,
            blocks: [(0, 0); _],
        };
        Self { left: 0, start: 0, buffer }
    }

    #[inline(always)]
    pub fn text(&self) -> &'a [u8] {
        self.buffer.scanner.text
    }

    #[inline(always)]
    pub fn peek(&mut self) -> Token {
        while self.left == 0 {
            let Some(block) = self.buffer.next_block() else {
                return (self.buffer.string_fault.unwrap_or(self.text().len()), 0);
            };
            (self.start, self.left) = block;
        }
        let at = self.start + self.left.trailing_zeros() as usize;
        (at, self.text()[at])
    }

    #[inline(always)]
    pub fn take(&mut self) -> Token {
        let token = self.peek();
        self.left &= self.left.wrapping_sub(1);
        token
    }

    /// Passes over the rest of a number or a word, each byte of which is a token.
    #[inline(always)]
    pub fn skip_to(&mut self, end: usize) {
        while self.peek().0 < end {
            self.left &= u64::MAX.unbounded_shl((end - self.start).min(BLOCK) as u32);
        }
    }

    /// Where the text that comes before the token at `at` ends.
    #[inline(always)]
    pub fn end_before(&self, mut at: usize) -> usize {
        while self.text().get(at.wrapping_sub(1)).is_some_and(|&byte| byte <= b' ') {
            std::hint::cold_path();
            at -= 1;
        }
        at
    }

    /// Whether the token at `at` is a byte that a string cannot hold, or the end of the text in
    /// the middle of a string.
    #[inline(always)]
    pub fn is_string_fault(&self, at: usize) -> bool {
        self.buffer.string_fault == Some(at)
    }
}

impl Buffer<'_> {
    #[inline(always)]
    fn next_block(&mut self) -> Option<(usize, u64)> {
        if self.next == self.len {
            if self.scanner.is_done() || self.string_fault.is_some() {
                return None;
            }
            self.refill();
        }
        self.next += 1;
        Some(self.blocks[(self.next - 1) % BLOCKS_AHEAD])
    }

    #[inline(never)]
    fn refill(&mut self) {
        run_with_best_vectors(self);
    }
}

impl Work for &mut Buffer<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self, vectors: impl Vectors) {
        // A copy can stay in registers.
        let (mut scanner, mut len, mut fault) = (self.scanner, 0, None);
        while len < BLOCKS_AHEAD && !scanner.is_done() && fault.is_none() {
            scanner.pass_string(vectors);
            let scanned;
            (scanned, fault) = scanner.scan(vectors);
            self.blocks[len] = (scanned.start, scanned.tokens);
            len += 1;
        }
        self.string_fault = fault.or(scanner.unclosed_string().filter(|_| scanner.is_done()));
        (self.scanner, self.next, self.len) = (scanner, 0, len);
    }
}
