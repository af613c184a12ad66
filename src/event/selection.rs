//! Which of a batch's events somebody gets: one bit each.

const WORDS: usize = 16;

/// The most events in a batch.
pub(crate) const MAX_BATCH_EVENTS: usize = WORDS * 64;

#[derive(Debug, Clone, Default)]
pub(crate) struct Selection {
    words: [u64; WORDS],
}

impl Selection {
    pub fn first_n(len: usize) -> Self {
        let bits = |word: usize| len.saturating_sub(word * 64).min(64) as u32;
        Self { words: std::array::from_fn(|word| u64::MAX.unbounded_shr(64 - bits(word))) }
    }

    #[inline(always)]
    pub fn insert(&mut self, index: usize) {
        self.words[index / 64 % WORDS] |= 1 << (index % 64);
    }

    #[inline]
    pub fn remove(&mut self, index: usize) {
        self.words[index / 64] &= !(1 << (index % 64));
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.words.iter_mut().zip(other.words).for_each(|(word, other)| *word |= other);
    }

    #[inline]
    pub fn common(&self, other: &Self) -> Self {
        Self { words: std::array::from_fn(|word| self.words[word] & other.words[word]) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words.iter().fold(0, |any, word| any | word) == 0
    }

    /// Removes those of `among` that `reject` says so of, in order, and counts them.
    #[inline]
    pub fn reject(&mut self, among: &Self, mut reject: impl FnMut(usize) -> bool) -> u64 {
        let rejected = self.common(among).into_iter().filter(|&index| reject(index));
        rejected.map(|index| self.remove(index)).count() as u64
    }
}

impl IntoIterator for Selection {
    type Item = usize;
    type IntoIter = Indexes;

    #[inline]
    fn into_iter(self) -> Indexes {
        Indexes { bits: self.words[0], word: 0, words: self.words }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Indexes {
    words: [u64; WORDS],
    word: usize,
    bits: u64,
}

impl Indexes {
    /// The next indexes that share a word: the first that it could hold, and its bits.
    #[inline(always)]
    pub fn word(&mut self) -> Option<(usize, u64)> {
        while self.bits == 0 {
            self.bits = *self.words.get(self.word + 1)?;
            self.word += 1;
        }
        Some((self.word * 64, self.bits))
    }

    /// Passes over all of the current [`word`](Self::word) but `left`, and says how many that is.
    #[inline(always)]
    pub fn leave(&mut self, left: u64) -> usize {
        (std::mem::replace(&mut self.bits, left) ^ left).count_ones() as usize
    }
}

impl Iterator for Indexes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let (first, bits) = self.word()?;
        self.bits &= bits - 1;
        Some(first + bits.trailing_zeros() as usize)
    }

    #[inline]
    fn nth(&mut self, mut n: usize) -> Option<usize> {
        while let Some(beyond) = n.checked_sub(self.bits.count_ones() as usize) {
            (n, self.bits) = (beyond, 0);
            self.bits = *self.words.get(self.word + 1)?;
            self.word += 1;
        }
        (0..n).for_each(|_| self.bits &= self.bits - 1);
        self.next()
    }
}
