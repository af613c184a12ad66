//! What the run has done, which also shows that each kind of trouble came up.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Debug, Default)]
pub struct Totals {
    /// From the publishers alone; `published` also has what the hub and handlers emitted.
    pub accepted: Count,
    pub published: Count,
    pub dropped: Count,
    pub loads: Count,
    pub tap_changes: Count,
    pub delivered: Count,
    pub failed: Count,
    pub rate_limited: Count,
    pub overflowed: Count,
    pub loop_cut: Count,
    pub stream_gaps: Count,
    pub stream_reconnects: Count,
    pub dates_gone_back: Count,
}

#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn add(&self, more: u64) {
        self.0.fetch_add(more, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl fmt::Debug for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.get().fmt(f)
    }
}
