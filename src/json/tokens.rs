//! Walks over what a grammar needs to see of JSON text: the opening quote of each string, and each
//! byte outside strings that is not white space. The insides of strings are checked on the way,
//! a block at a time and with no branch for each string or escape.

use super::vectors::{BLOCK, ByteList, Vectors, Work, run_with_best_vectors};

/// A token's position and its byte. At the end that is the text's length and 0, again and again.
pub(super) type Token = (usize, u8);

#[derive(Clone)]
pub(super) struct Tokens<'a> {
    /// An index into the scanner's list. It is kept apart so that it can stay in a register.
    next: usize,
    scanner: Scanner<'a>,
}

/// Lists the tokens of the next few blocks.
#[derive(Clone)]
struct Scanner<'a> {
    bytes: &'a [u8],
    next_block: usize,
    /// All ones inside a string.
    in_string: u64,
    /// 1 after a backslash that starts an escape.
    first_is_escaped: u64,
    /// The token at which a string breaks the rules. No other follows it.
    string_fault: Option<usize>,
    list: ByteList,
}

impl<'a> Tokens<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        let list = ByteList::new();
        Self {
            next: 0,
            scanner: Scanner {
                bytes,
                next_block: 0,
                in_string: 0,
                first_is_escaped: 0,
                string_fault: None,
                list,
            },
        }
    }

    #[inline(always)]
    pub fn text(&self) -> &'a [u8] {
        self.scanner.bytes
    }

    #[inline(always)]
    pub fn peek(&mut self) -> Token {
        loop {
            if let Some(token) = self.scanner.list.get(self.next) {
                return token;
            }
            std::hint::cold_path();
            self.next -= self.scanner.list.len();
            self.scanner.refill();
        }
    }

    #[inline(always)]
    pub fn take(&mut self) -> Token {
        let token = self.peek();
        self.next += 1;
        token
    }

    /// Takes a key, a colon and a string if they come next, and gives their positions and that of
    /// the token after. Most members are like that. It may also decline to look.
    #[inline(always)]
    pub fn take_string_member(&mut self) -> Option<[u16; 4]> {
        let (positions, bytes) = self.scanner.list.four_from(self.next)?;
        (u32::from_le_bytes(bytes) << 8 == u32::from_le_bytes(*b"\0\":\"")).then(|| {
            self.next += 3;
            positions
        })
    }

    /// Passes over the rest of a number or a word, each byte of which is a token.
    #[inline(always)]
    pub fn skip(&mut self, count: usize) {
        self.next += count;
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
        self.scanner.string_fault == Some(at)
    }
}

impl Scanner<'_> {
    #[inline(never)]
    fn refill(&mut self) {
        run_with_best_vectors(self);
    }
}

impl Work for Scanner<'_> {
    #[inline(always)]
    fn run(&mut self, vectors: impl Vectors) {
        let Self { bytes, next_block: mut base, mut in_string, mut first_is_escaped, .. } = *self;
        self.list.clear();
        while base < bytes.len() {
            let block = vectors.classify(&bytes[base..]);
            let escapes = escape_starts(block.backslashes & !first_is_escaped);
            let quotes = block.quotes & !(escapes << 1 | first_is_escaped);
            let unusual = block.controls | escapes & !(block.escape_ends >> 1);
            let is_all_string = quotes | unusual | !in_string == 0;
            if !is_all_string && !self.list.admits(base) {
                break;
            }
            (base, first_is_escaped) = (base + BLOCK, escapes >> 63);
            if is_all_string {
                continue;
            }
            // From an opening quote up to, and not including, its closing quote.
            let strings = running_parity(quotes) ^ in_string;
            in_string = (strings as i64 >> 63) as u64;
            let mut tokens = quotes & strings | !(strings | quotes | block.spaces | block.controls);
            let start = base - BLOCK;
            if unusual != 0 {
                let fault;
                (tokens, fault) = check_unusual(&bytes[start..], unusual, strings, tokens);
                if let Some(offset) = fault {
                    (self.string_fault, base, in_string) = (Some(start + offset), bytes.len(), 0);
                }
            }
            vectors.gather(bytes, start, tokens, &mut self.list);
        }
        if base >= bytes.len() && self.list.admits(bytes.len()) {
            self.list.push(bytes.len(), 0);
            if in_string != 0 {
                self.string_fault = Some(bytes.len());
            }
        }
        (self.next_block, self.in_string, self.first_is_escaped) =
            (base, in_string, first_is_escaped);
    }
}

/// The first, third, fifth… backslash of each run.
#[inline(always)]
fn escape_starts(backslashes: u64) -> u64 {
    const ODD_BITS: u64 = 0xaaaa_aaaa_aaaa_aaaa;
    // A run that starts on an even bit borrows all through itself, which flips its pattern.
    ((backslashes << 1 | ODD_BITS).wrapping_sub(backslashes) ^ ODD_BITS) & backslashes
}

#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
}

/// Looks at a block's control bytes and rarer escapes one by one. Gives its tokens, and the
/// offset of a fault in a string, at which they then end.
#[inline(never)]
fn check_unusual(
    from_block: &[u8],
    mut unusual: u64,
    strings: u64,
    mut tokens: u64,
) -> (u64, Option<usize>) {
    while unusual != 0 {
        let bit = unusual & unusual.wrapping_neg();
        let rest = from_block.get(unusual.trailing_zeros() as usize..).unwrap_or_default();
        unusual ^= bit;
        if strings & bit == 0 {
            // No grammar accepts it, and each can say so in its own words.
            tokens |= if matches!(rest, [b'\t' | b'\n' | b'\r', ..]) { 0 } else { bit };
        } else if !starts_with_escape(rest) {
            return (tokens & (bit - 1) | bit, Some(bit.trailing_zeros() as usize));
        }
    }
    (tokens, None)
}

fn starts_with_escape(text: &[u8]) -> bool {
    match *text {
        [b'\\', b'u', a, b, c, d, ..] => {
            [a, b, c, d].iter().fold(true, |all, digit| all & digit.is_ascii_hexdigit())
        }
        _ => matches!(text, [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..]),
    }
}
