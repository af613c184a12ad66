//! Finds where strings end, 64 bytes at a time. Strings are most of any payload.

use wide::u8x16;

const BLOCK: usize = 64;

/// A cursor aid over JSON text that remembers the last block it classified.
#[derive(Clone)]
pub(super) struct Scanner<'a> {
    pub bytes: &'a [u8],
    base: usize,
    /// Bit `n` is set if `bytes[base + n]` is a quote, a backslash, a control byte or past the end.
    stops: u64,
}

impl<'a> Scanner<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, base: 0, stops: stops_at(bytes, 0) }
    }

    /// The byte at `at`, or 0 past the end, which no JSON token starts with.
    #[inline(always)]
    pub fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn skip_space(&self, mut at: usize) -> usize {
        while matches!(self.byte(at), b' ' | b'\t' | b'\n' | b'\r') {
            at += 1;
        }
        at
    }

    /// The position after the closing quote of the string whose content starts at `at`, or the
    /// position of the first byte that cannot be in a string.
    #[inline(always)]
    pub fn string_end(&mut self, mut at: usize) -> Result<usize, usize> {
        loop {
            at = self.next_stop(at);
            match self.byte(at) {
                b'"' => return Ok(at + 1),
                b'\\' => at = escape_end(self.bytes, at).ok_or(at)?,
                _ => return Err(at),
            }
        }
    }

    #[inline(always)]
    fn next_stop(&mut self, mut at: usize) -> usize {
        let offset = at.wrapping_sub(self.base);
        if offset < BLOCK {
            let ahead = self.stops >> offset;
            if ahead != 0 {
                return at + ahead.trailing_zeros() as usize;
            }
            at = self.base + BLOCK;
        }
        loop {
            (self.base, self.stops) = (at, stops_at(self.bytes, at));
            if self.stops != 0 {
                return at + self.stops.trailing_zeros() as usize;
            }
            at += BLOCK;
        }
    }
}

#[inline(always)]
fn escape_end(bytes: &[u8], backslash: usize) -> Option<usize> {
    match bytes.get(backslash + 1)? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Some(backslash + 2),
        b'u' => {
            let digits = bytes.get(backslash + 2..backslash + 6)?;
            digits.iter().all(u8::is_ascii_hexdigit).then_some(backslash + 6)
        }
        _ => None,
    }
}

#[inline(always)]
fn stops_at(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    if let Some(block) = rest.first_chunk() {
        return stops_in(block);
    }
    let past_end = u64::MAX << rest.len();
    match bytes.last_chunk() {
        Some(block) => stops_in(block) >> 1 >> (BLOCK - 1 - rest.len()) | past_end,
        None => {
            let mut block = [0; BLOCK];
            block[..rest.len()].copy_from_slice(rest);
            stops_in(&block)
        }
    }
}

#[inline(always)]
fn stops_in(block: &[u8; BLOCK]) -> u64 {
    let mut stops = 0;
    for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
        let lane = u8x16::from_array(*lane);
        let hits = lane.simd_eq(u8x16::splat(b'"'))
            | lane.simd_eq(u8x16::splat(b'\\'))
            | lane.min(u8x16::splat(0x1f)).simd_eq(lane);
        stops |= u64::from(hits.to_bitmask()) << (16 * index);
    }
    stops
}
