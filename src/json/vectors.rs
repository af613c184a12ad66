//! The two steps of scanning that use vector instructions, with the widest that the processor has.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use wide::u8x16;

pub(super) const BLOCK: usize = 64;

/// What nearly all escapes end in. No two have the same low six bits.
const ESCAPE_ENDS: [u8; 5] = *b"\"\\nrt";

/// Bit `n` of each mask is about byte `n`. Bytes past the end of the text read as spaces.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Classes {
    pub quotes: u64,
    pub backslashes: u64,
    /// Below U+0020, which includes tabs and line breaks.
    pub controls: u64,
    pub spaces: u64,
    /// Those of [`ESCAPE_ENDS`].
    pub escape_ends: u64,
}

pub(super) trait Vectors: Copy {
    /// Sorts the first block of `text`.
    fn classify(self, text: &[u8]) -> Classes;

    /// Appends the bytes that `mask` picks from the block at `base`. The list must admit it.
    fn gather(self, text: &[u8], base: usize, mask: u64, list: &mut ByteList);
}

/// Work that is compiled once for each kind of vector.
pub(super) trait Work {
    fn run(&mut self, vectors: impl Vectors);
}

#[inline(always)]
pub(super) fn run_with_best_vectors(work: &mut impl Work) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vbmi2") && is_x86_feature_detected!("bmi2") {
        // SAFETY: the processor has those, and every one that does has the rest.
        return unsafe { avx512::run(work) };
    }
    run_with_16_bytes(work);
}

#[inline(never)]
fn run_with_16_bytes(work: &mut impl Work) {
    work.run(SixteenBytes);
}

const LIST_CAPACITY: usize = 2 * BLOCK;

/// Bytes with their positions, which are less than 64 KiB apart. It is small because recursive
/// readers have one on each level, and not zeroed because that would cost as much as filling it.
#[derive(Clone)]
pub(super) struct ByteList {
    len: usize,
    /// What the positions count from.
    origin: usize,
    bytes: [MaybeUninit<u8>; LIST_CAPACITY],
    positions: [MaybeUninit<u16>; LIST_CAPACITY],
}

impl ByteList {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            len: 0,
            origin: 0,
            bytes: [const { MaybeUninit::uninit() }; _],
            positions: [const { MaybeUninit::uninit() }; _],
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Whether all of the block at `base` fits. If so, the list is ready for it.
    #[inline(always)]
    pub fn admits(&mut self, base: usize) -> bool {
        if self.len == 0 {
            self.origin = base;
        }
        self.len <= LIST_CAPACITY - BLOCK && base - self.origin < usize::from(u16::MAX) - BLOCK
    }

    #[inline(always)]
    pub fn push(&mut self, position: usize, byte: u8) {
        self.bytes[self.len].write(byte);
        self.positions[self.len].write((position - self.origin) as u16);
        self.len += 1;
    }

    /// Four entries at once, if they are in the list and it starts the text.
    #[inline(always)]
    pub fn four_from(&self, index: usize) -> Option<([u16; 4], [u8; 4])> {
        let is_there = index.checked_add(4).is_some_and(|end| end <= self.len) && self.origin == 0;
        // SAFETY: the first `len` entries of both arrays have been written.
        is_there.then(|| unsafe {
            let positions = self.positions.as_ptr().add(index).cast::<[u16; 4]>();
            (positions.read(), self.bytes.as_ptr().add(index).cast::<[u8; 4]>().read())
        })
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<(usize, u8)> {
        // SAFETY: the first `len` entries of both arrays have been written.
        (index < self.len).then(|| unsafe {
            let position = self.positions.get_unchecked(index).assume_init();
            (self.origin + usize::from(position), self.bytes.get_unchecked(index).assume_init())
        })
    }
}

#[derive(Clone, Copy)]
struct SixteenBytes;

impl Vectors for SixteenBytes {
    #[inline(always)]
    fn classify(self, text: &[u8]) -> Classes {
        let mut padded = [b' '; BLOCK];
        let block = text.first_chunk().unwrap_or_else(|| {
            padded[..text.len()].copy_from_slice(text);
            &padded
        });
        let mut classes = Classes::default();
        for (index, lane) in block.as_chunks().0.iter().enumerate() {
            let lane = u8x16::from_array(*lane);
            let is = |byte| lane.simd_eq(u8x16::splat(byte));
            let bits = |hits: u8x16| u64::from(hits.to_bitmask()) << (16 * index);
            classes.quotes |= bits(is(b'"'));
            classes.backslashes |= bits(is(b'\\'));
            classes.controls |= bits(lane.min(u8x16::splat(b' ' - 1)).simd_eq(lane));
            classes.spaces |= bits(is(b' '));
            classes.escape_ends |=
                bits(ESCAPE_ENDS.into_iter().fold(u8x16::ZERO, |any, end| any | is(end)));
        }
        classes
    }

    #[inline(always)]
    fn gather(self, text: &[u8], base: usize, mut mask: u64, list: &mut ByteList) {
        while mask != 0 {
            let at = base + mask.trailing_zeros() as usize;
            list.push(at, text[at]);
            mask &= mask - 1;
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    use super::{BLOCK, ByteList, Classes, ESCAPE_ENDS, Vectors, Work};

    /// A byte is in [`ESCAPE_ENDS`] if it equals its entry. No other entry can equal its byte.
    const ENDS_BY_LOW_BITS: [u8; BLOCK] = {
        let (mut table, mut next) = ([b'n'; BLOCK], 0);
        while next < ESCAPE_ENDS.len() {
            table[ESCAPE_ENDS[next] as usize % BLOCK] = ESCAPE_ENDS[next];
            next += 1;
        }
        table
    };

    /// Made only by [`run`], so it proves that the processor has the instructions.
    #[derive(Clone, Copy)]
    struct Avx512;

    #[target_feature(enable = "avx512vbmi,avx512vbmi2,bmi1,bmi2,popcnt")]
    pub fn run(work: &mut impl Work) {
        work.run(Avx512);
    }

    impl Avx512 {
        #[inline(always)]
        fn load(self, text: &[u8]) -> __m512i {
            // SAFETY: see the type. A masked load touches only the bytes that are present.
            unsafe {
                let present = _bzhi_u64(u64::MAX, text.len().min(BLOCK) as u32);
                _mm512_mask_loadu_epi8(_mm512_set1_epi8(b' ' as i8), present, text.as_ptr().cast())
            }
        }

        #[inline(always)]
        fn find(self, block: __m512i, byte: u8) -> u64 {
            // SAFETY: see the type.
            unsafe { _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(byte as i8)) }
        }
    }

    impl Vectors for Avx512 {
        #[inline(always)]
        fn classify(self, text: &[u8]) -> Classes {
            // SAFETY: a prefetch is a hint, which cannot fault.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(text.as_ptr().wrapping_add(16 * BLOCK).cast()) };
            let block = self.load(text);
            Classes {
                quotes: self.find(block, b'"'),
                backslashes: self.find(block, b'\\'),
                // SAFETY: see the type.
                controls: unsafe { _mm512_cmplt_epu8_mask(block, _mm512_set1_epi8(b' ' as i8)) },
                spaces: self.find(block, b' '),
                // SAFETY: see the type.
                escape_ends: unsafe {
                    _mm512_cmpeq_epi8_mask(
                        block,
                        _mm512_permutexvar_epi8(block, self.load(&ENDS_BY_LOW_BITS)),
                    )
                },
            }
        }

        #[inline(always)]
        fn gather(self, text: &[u8], base: usize, mask: u64, list: &mut ByteList) {
            let offsets: [u8; BLOCK] = std::array::from_fn(|offset| offset as u8);
            let bytes = &mut list.bytes[list.len..][..BLOCK];
            let positions = &mut list.positions[list.len..][..BLOCK];
            let count = mask.count_ones() as usize;
            // SAFETY: see the type. Each store is inside those slices, and together they write
            // the `count` entries that the list grows by.
            unsafe {
                _mm512_storeu_si512(
                    bytes.as_mut_ptr().cast(),
                    _mm512_maskz_compress_epi8(mask, self.load(&text[base..])),
                );
                let offsets = _mm512_maskz_compress_epi8(mask, self.load(&offsets));
                let start = _mm512_set1_epi16((base - list.origin) as i16);
                let widen = |half| _mm512_add_epi16(_mm512_cvtepu8_epi16(half), start);
                _mm512_storeu_si512(
                    positions.as_mut_ptr().cast(),
                    widen(_mm512_castsi512_si256(offsets)),
                );
                if count > 32 {
                    _mm512_storeu_si512(
                        positions[32..].as_mut_ptr().cast(),
                        widen(_mm512_extracti64x4_epi64::<1>(offsets)),
                    );
                }
            }
            list.len += count;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct AgreesWithPlainLoops;

    impl Work for AgreesWithPlainLoops {
        fn run(&mut self, vectors: impl Vectors) {
            let bytes: Vec<u8> = (0..=255).collect();
            for (base, end) in (0..256).flat_map(|base| (base..=256).map(move |end| (base, end))) {
                let text = &bytes[base..end];
                let mask = |test: &dyn Fn(u8) -> bool| {
                    (0..BLOCK).map(|at| u64::from(test(*text.get(at).unwrap_or(&b' '))) << at).sum()
                };
                let expected = Classes {
                    quotes: mask(&|byte| byte == b'"'),
                    backslashes: mask(&|byte| byte == b'\\'),
                    controls: mask(&|byte| byte < b' '),
                    spaces: mask(&|byte| byte == b' '),
                    escape_ends: mask(&|byte| ESCAPE_ENDS.contains(&byte)),
                };
                assert_eq!(vectors.classify(text), expected);

                let is_picked = |byte: u8| byte != b' ' && usize::from(byte) % 7 < end % 8;
                let mut list = ByteList::new();
                list.push(9, 9);
                vectors.gather(&bytes[..end], base, mask(&is_picked), &mut list);
                let picked = text.iter().take(BLOCK).filter(|&&byte| is_picked(byte));
                assert!(
                    (1..)
                        .map_while(|index| list.get(index))
                        .eq(picked.map(|&byte| (byte.into(), byte)))
                );
            }
        }
    }

    #[test]
    fn every_kind_of_vector_agrees_with_plain_loops() {
        run_with_best_vectors(&mut AgreesWithPlainLoops);
        run_with_16_bytes(&mut AgreesWithPlainLoops);
    }
}
