//! The steps of scanning that use vector instructions, with the widest that the processor has.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod narrow;

/// The bytes that are looked at together. Bit `n` of a mask is about the `n`th of them.
pub(super) const BLOCK: usize = 64;

/// What nearly all escapes end in. No two have the same low six bits.
const ESCAPE_ENDS: [u8; 5] = *b"\"\\nrt";

/// A `u16`, in the form in which it travels with its event.
pub(super) type Position = [u8; 2];

pub(super) trait Vectors: Copy {
    type Block;
    /// Up to 64 tokens in a row.
    type Window;

    /// The block that starts at `start`. Places past the end of the text read as spaces.
    fn load(self, text: &[u8], start: usize) -> Self::Block;

    fn find(self, block: &Self::Block, byte: u8) -> u64;

    /// The bytes below U+0020, which include tabs and line breaks.
    fn controls(self, block: &Self::Block) -> u64;

    /// Those of [`ESCAPE_ENDS`].
    fn escape_ends(self, block: &Self::Block) -> u64;

    /// Each bit becomes the parity of the bits up to it.
    fn running_parity(self, bits: u64) -> u64;

    /// A window of one block.
    fn window(self, scanned: &Scanned<Self>) -> Self::Window;

    /// Adds a later block, or says that there is no room for it.
    fn widen(self, window: &mut Self::Window, scanned: &Scanned<Self>) -> bool;

    fn kinds(self, window: &Self::Window) -> Kinds;

    /// Where the token with this bit is in the text.
    fn position(self, window: &Self::Window, bit: u32) -> usize;

    /// Writes the positions of the first tokens that `mask` picks, and then anything.
    fn positions(self, window: &Self::Window, mask: u64, out: &mut [Position; BLOCK / 2]);
}

/// A block, and the bytes of it that a grammar needs to see.
pub(super) struct Scanned<V: Vectors> {
    pub start: usize,
    pub block: V::Block,
    pub tokens: u64,
}

/// A window's tokens. They have their bits in the order of the text, with or without gaps.
#[derive(Clone, Copy)]
pub(super) struct Kinds {
    pub all: u64,
    pub quotes: u64,
    pub colons: u64,
    pub commas: u64,
    pub openers: u64,
    pub closers: u64,
    /// Right for the brackets only.
    pub braces: u64,
}

/// Work that is compiled once for each kind of vector.
pub(super) trait Work {
    type Output;

    fn run(self, vectors: impl Vectors) -> Self::Output;
}

#[inline(always)]
pub(super) fn run_with_best_vectors<W: Work>(work: W) -> W::Output {
    #[cfg(target_arch = "x86_64")]
    {
        use std::sync::LazyLock;
        static WIDE: LazyLock<(Option<avx512::Avx512>, Option<avx2::Avx2>)> =
            LazyLock::new(|| (avx512::Avx512::detect(), avx2::Avx2::detect()));
        match *WIDE {
            (Some(vectors), _) => return vectors.run(work),
            (_, Some(vectors)) => return vectors.run(work),
            _ => {}
        }
    }
    narrow::SixteenBytes.run(work)
}

/// The outcome with each kind of vector that the processor has.
#[cfg(test)]
pub(super) fn run_with_all_vectors<W: Work>(work: impl Fn() -> W) -> Vec<W::Output> {
    let mut outputs = vec![narrow::SixteenBytes.run(work())];
    #[cfg(target_arch = "x86_64")]
    {
        outputs.extend(avx2::Avx2::detect().map(|vectors| vectors.run(work())));
        outputs.extend(avx512::Avx512::detect().map(|vectors| vectors.run(work())));
    }
    outputs
}
