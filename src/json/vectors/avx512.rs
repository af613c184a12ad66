//! 64 bytes at a time. The tokens of several blocks are packed into one window, so that the grammar
//! of most payloads is checked in a single step.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::array;
use std::mem::transmute;

use super::avx2::Avx2;
use super::{BLOCK, ESCAPE_ENDS, Kinds, Position, Scanned, Vectors, Work};

/// A byte is in [`ESCAPE_ENDS`] if it equals its entry. No other entry can equal its byte.
const ENDS_BY_LOW_BITS: [u8; BLOCK] = {
    let (mut table, mut next) = ([b'n'; BLOCK], 0);
    while next < ESCAPE_ENDS.len() {
        table[ESCAPE_ENDS[next] as usize % BLOCK] = ESCAPE_ENDS[next];
        next += 1;
    }
    table
};

/// Which of these sets a byte is in tells the seven punctuation marks and all other bytes apart.
/// Three masks are less to pack than one for each kind.
const SETS: [[u8; 4]; 3] = [*b"{}[]", *b"{[,\"", *b"{}:\""];

/// For each ASCII byte, a bit for each of the [`SETS`] that it is in.
const SETS_BY_BYTE: [[u8; BLOCK]; 2] = {
    let (mut table, mut next) = ([[0; BLOCK]; 2], 0);
    while next < SETS.as_flattened().len() {
        table.as_flattened_mut()[SETS.as_flattened()[next] as usize] |= 1 << (next / 4);
        next += 1;
    }
    table
};

pub(super) struct Window {
    len: u32,
    /// Its tokens in each of the [`SETS`].
    sets: [u64; 3],
    /// What the positions count from.
    origin: usize,
    /// The two bytes of each token's position.
    low: __m512i,
    high: __m512i,
}

/// Made only on a processor that has the instructions which [`run`](Self::run) enables.
#[derive(Clone, Copy)]
pub(super) struct Avx512(());

impl Avx512 {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        let has_all =
            is_x86_feature_detected!("avx512vbmi") && is_x86_feature_detected!("avx512vbmi2");
        Avx2::detect().and(has_all.then_some(Self(())))
    }

    #[inline(always)]
    pub fn run<W: Work>(self, work: W) -> W::Output {
        #[target_feature(enable = "avx512vbmi,avx512vbmi2,bmi1,bmi2,lzcnt,popcnt")]
        fn enabled<W: Work>(vectors: Avx512, work: W) -> W::Output {
            work.run(vectors)
        }
        // SAFETY: see the type.
        unsafe { enabled(self, work) }
    }
}

#[inline(always)]
fn vector(bytes: [u8; BLOCK]) -> __m512i {
    // SAFETY: both types are 64 plain bytes.
    unsafe { transmute(bytes) }
}

impl Vectors for Avx512 {
    type Block = __m512i;
    type Window = Window;

    #[inline(always)]
    fn load(self, text: &[u8], start: usize) -> __m512i {
        let text = &text[start..];
        // SAFETY: see the type. A prefetch cannot fault, and a masked load touches only the bytes
        // that are present.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(text.as_ptr().wrapping_add(16 * BLOCK).cast());
            let present = _bzhi_u64(u64::MAX, text.len().min(BLOCK) as u32);
            _mm512_mask_loadu_epi8(vector([b' '; _]), present, text.as_ptr().cast())
        }
    }

    #[inline(always)]
    fn find(self, block: &__m512i, byte: u8) -> u64 {
        // SAFETY: see the type.
        unsafe { _mm512_cmpeq_epi8_mask(*block, vector([byte; _])) }
    }

    #[inline(always)]
    fn controls(self, block: &__m512i) -> u64 {
        // SAFETY: see the type.
        unsafe { _mm512_cmplt_epu8_mask(*block, vector([b' '; _])) }
    }

    #[inline(always)]
    fn escape_ends(self, block: &__m512i) -> u64 {
        // SAFETY: see the type.
        unsafe {
            _mm512_cmpeq_epi8_mask(
                *block,
                _mm512_permutexvar_epi8(*block, vector(ENDS_BY_LOW_BITS)),
            )
        }
    }

    #[inline(always)]
    fn running_parity(self, bits: u64) -> u64 {
        const EVEN: u64 = 0x5555_5555_5555_5555;
        // SAFETY: see the type.
        let (starts, ends) = unsafe { (_pdep_u64(EVEN, bits), _pdep_u64(!EVEN, bits)) };
        ends.wrapping_sub(starts)
    }

    #[inline(always)]
    fn window(self, &Scanned { start, block, tokens }: &Scanned<Self>) -> Window {
        // SAFETY: see the type.
        unsafe {
            let ascii = _mm512_min_epu8(block, vector([0x7f; _]));
            let by_byte =
                _mm512_permutex2var_epi8(vector(SETS_BY_BYTE[0]), ascii, vector(SETS_BY_BYTE[1]));
            let mut sets = [0; 3];
            for (index, set) in sets.iter_mut().enumerate() {
                *set = _pext_u64(_mm512_test_epi8_mask(by_byte, vector([1 << index; _])), tokens);
            }
            let low = _mm512_maskz_compress_epi8(tokens, vector(array::from_fn(|at| at as u8)));
            Window { len: tokens.count_ones(), sets, origin: start, low, high: vector([0; _]) }
        }
    }

    #[inline(always)]
    fn widen(self, window: &mut Window, scanned: &Scanned<Self>) -> bool {
        let more = self.window(scanned);
        let len = window.len + more.len;
        let (Ok(distance), ..=64) = (u16::try_from(more.origin - window.origin), len) else {
            std::hint::cold_path();
            return false;
        };
        for (set, more) in window.sets.iter_mut().zip(more.sets) {
            *set |= more.wrapping_shl(window.len);
        }
        // Blocks are a multiple of 64 apart, so the low byte cannot overflow.
        let [low, high] = distance.to_le_bytes();
        // SAFETY: see the type.
        unsafe {
            let free = !_bzhi_u64(u64::MAX, window.len);
            let lows = _mm512_add_epi8(more.low, _mm512_set1_epi8(low as i8));
            window.low = _mm512_mask_expand_epi8(window.low, free, lows);
            window.high = _mm512_mask_set1_epi8(window.high, free, high as i8);
        }
        window.len = len;
        true
    }

    #[inline(always)]
    fn kinds(self, window: &Window) -> Kinds {
        let [brackets, openers_commas_quotes, braces_colons_quotes] = window.sets;
        let commas_quotes = openers_commas_quotes & !brackets;
        Kinds {
            // SAFETY: see the type.
            all: unsafe { _bzhi_u64(u64::MAX, window.len) },
            quotes: commas_quotes & braces_colons_quotes,
            colons: braces_colons_quotes & !(brackets | openers_commas_quotes),
            commas: commas_quotes & !braces_colons_quotes,
            openers: brackets & openers_commas_quotes,
            closers: brackets & !openers_commas_quotes,
            braces: braces_colons_quotes,
        }
    }

    #[inline(always)]
    fn position(self, window: &Window, bit: u32) -> usize {
        // SAFETY: see the type.
        let distance = unsafe {
            let pair = _mm512_set1_epi16((bit * 0x101 + 0x4000) as i16);
            _mm512_cvtsi512_si32(_mm512_permutex2var_epi8(window.low, pair, window.high))
        };
        window.origin + usize::from(distance as u16)
    }

    #[inline(always)]
    fn positions(self, window: &Window, mask: u64, out: &mut [Position; BLOCK / 2]) {
        let pairs = vector(array::from_fn(|at| (at / 2 + at % 2 * BLOCK) as u8));
        // SAFETY: see the type. A vector and the positions are both 64 plain bytes.
        unsafe {
            let low = _mm512_maskz_compress_epi8(mask, window.low);
            let high = _mm512_maskz_compress_epi8(mask, window.high);
            let distances = _mm512_permutex2var_epi8(low, pairs, high);
            let positions = _mm512_add_epi16(distances, _mm512_set1_epi16(window.origin as i16));
            *out = transmute::<__m512i, [Position; _]>(positions);
        }
    }
}
