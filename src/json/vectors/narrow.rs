//! Vectors that take a block in several parts, and cannot read less than their width.

use wide::u8x16;

use super::{BLOCK, ESCAPE_ENDS, Kinds, Position, Scanned, Vectors, Work};

pub trait Narrow: Copy {
    /// The bytes that are one of `wanted` once the `ignored` bits are set.
    fn any_of<const N: usize>(self, bytes: &[u8; BLOCK], wanted: [u8; N], ignored: u8) -> u64;

    fn at_most(self, bytes: &[u8; BLOCK], limit: u8) -> u64;

    #[inline(always)]
    fn parity(self, bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
    }
}

/// The last block of a text is read with the bytes before it, as a padded copy is slow to read.
pub struct Block {
    bytes: [u8; BLOCK],
    /// How many of `bytes` come before the block.
    overlap: usize,
}

impl<N: Narrow> Vectors for N {
    type Block = Block;
    /// The start and the tokens of a single block.
    type Window = (usize, Kinds);

    #[inline(always)]
    fn load(self, text: &[u8], start: usize) -> Block {
        let rest = &text[start..];
        if let Some(&bytes) = text[..text.len().min(start + BLOCK)].last_chunk() {
            return Block { bytes, overlap: BLOCK.saturating_sub(rest.len()) };
        }
        let mut bytes = [b' '; BLOCK];
        bytes[..rest.len()].copy_from_slice(rest);
        Block { bytes, overlap: 0 }
    }

    #[inline(always)]
    fn find(self, block: &Block, byte: u8) -> u64 {
        let past_the_end = if byte == b' ' { !(u64::MAX >> block.overlap) } else { 0 };
        self.any_of(&block.bytes, [byte], 0) >> block.overlap | past_the_end
    }

    #[inline(always)]
    fn controls(self, block: &Block) -> u64 {
        self.at_most(&block.bytes, b' ' - 1) >> block.overlap
    }

    #[inline(always)]
    fn escape_ends(self, block: &Block) -> u64 {
        self.any_of(&block.bytes, ESCAPE_ENDS, 0) >> block.overlap
    }

    #[inline(always)]
    fn running_parity(self, bits: u64) -> u64 {
        self.parity(bits)
    }

    #[inline(always)]
    fn window(self, &Scanned { start, ref block, tokens }: &Scanned<Self>) -> (usize, Kinds) {
        let (bytes, overlap) = (&block.bytes, block.overlap);
        let kinds = Kinds {
            all: tokens,
            quotes: self.find(block, b'"') & tokens,
            colons: self.find(block, b':') & tokens,
            commas: self.find(block, b',') & tokens,
            openers: self.any_of(bytes, [b'{'], b'{' ^ b'[') >> overlap & tokens,
            closers: self.any_of(bytes, [b'}'], b'}' ^ b']') >> overlap & tokens,
            braces: !self.at_most(bytes, b']') >> overlap,
        };
        (start, kinds)
    }

    #[inline(always)]
    fn widen(self, _: &mut (usize, Kinds), scanned: &Scanned<Self>) -> bool {
        scanned.tokens == 0
    }

    #[inline(always)]
    fn kinds(self, &(_, kinds): &(usize, Kinds)) -> Kinds {
        kinds
    }

    #[inline(always)]
    fn position(self, (start, _): &(usize, Kinds), bit: u32) -> usize {
        start + bit as usize
    }

    #[inline(always)]
    fn positions(self, window: &(usize, Kinds), mut mask: u64, out: &mut [Position; BLOCK / 2]) {
        // Four at a time spare most blocks a mispredicted branch.
        for group in out.as_chunks_mut::<4>().0 {
            for place in group {
                *place = (self.position(window, mask.trailing_zeros()) as u16).to_ne_bytes();
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
        }
    }
}

/// What every processor has, or `wide` makes up for.
#[derive(Clone, Copy)]
pub(super) struct SixteenBytes;

impl SixteenBytes {
    #[inline(never)]
    pub fn run<W: Work>(self, work: W) -> W::Output {
        work.run(self)
    }

    #[inline(always)]
    fn mask(block: &[u8; BLOCK], test: impl Fn(u8x16) -> u8x16) -> u64 {
        let bits = |lane: &[u8; 16]| u64::from(test(u8x16::from_array(*lane)).to_bitmask());
        block.as_chunks().0.iter().rev().fold(0, |mask, lane| mask << 16 | bits(lane))
    }
}

impl Narrow for SixteenBytes {
    #[inline(always)]
    fn any_of<const N: usize>(self, block: &[u8; BLOCK], bytes: [u8; N], ignored: u8) -> u64 {
        Self::mask(block, |lane| {
            bytes.into_iter().fold(u8x16::ZERO, |any, byte| {
                any | (lane | u8x16::splat(ignored)).simd_eq(u8x16::splat(byte))
            })
        })
    }

    #[inline(always)]
    fn at_most(self, block: &[u8; BLOCK], limit: u8) -> u64 {
        Self::mask(block, |lane| lane.min(u8x16::splat(limit)).simd_eq(lane))
    }
}
