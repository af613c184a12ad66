//! Picks the events whose latency is measured: one in 64 or so, and more where they are sparse.

use crate::event::Batch;

const RUN: usize = 64;
/// In milliseconds: how long a tap with few events goes without a sample.
const PERIOD: u64 = 10;

#[derive(Default)]
pub(super) struct Sampler {
    phase: u32,
    unsampled: usize,
    last_timestamp: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub index: usize,
    /// How many events it stands for.
    pub events: usize,
}

impl Sampler {
    /// Is told of `count` events, among those at `first` plus each of the `bits`.
    #[inline]
    pub fn pick(&mut self, batch: &Batch, first: usize, bits: u64, count: usize) -> Option<Sample> {
        self.unsampled += count;
        let start = bits.trailing_zeros();
        let timestamp = batch.timestamp(first + start as usize);
        if self.unsampled < RUN && timestamp.abs_diff(self.last_timestamp) < PERIOD {
            return None;
        }
        // A place that moves, as a batch's first event has waited longer than its last.
        self.phase = self.phase.wrapping_add(0x9e37_79b9);
        let from =
            start + ((u64::from(self.phase) * u64::from(bits.ilog2() + 1 - start)) >> 32) as u32;
        self.last_timestamp = timestamp;
        let index = first + (from + (bits >> from).trailing_zeros()) as usize;
        Some(Sample { index, events: std::mem::take(&mut self.unsampled) })
    }
}
