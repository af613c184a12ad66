//! Chains of events, each caused by a handler of the one before. An event's *depth* is its link's
//! number, and follows from what its thread is handling, whichever handle it is published through.

use std::cell::Cell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

/// The most links in a chain.
pub(crate) const MAX_CHAIN: u8 = 16;
/// A subscription sees a chain's last link, and can answer it.
const DEPTHS: usize = MAX_CHAIN as usize + 1;

thread_local! {
    static DEPTH: Cell<u8> = const { Cell::new(0) };
    static TAP: Cell<usize> = const { Cell::new(0) };
}

/// Marks this thread as running a tap's handler, until dropped.
pub(crate) struct Handling {
    /// The depth that `DEPTH` was last set for. That is slower to reach, and seldom changes.
    event_depth: u32,
}

impl Handling {
    /// `tap` is any number other than 0 that only this tap uses.
    pub fn begin(tap: usize) -> Self {
        TAP.set(tap);
        Self { event_depth: u32::MAX }
    }

    #[inline(always)]
    pub fn event_at_depth(&mut self, depth: u8) {
        if self.event_depth != u32::from(depth) {
            self.event_depth = depth.into();
            DEPTH.set(depth.saturating_add(1));
        }
    }

    pub fn is_tap(tap: usize) -> bool {
        TAP.get() == tap
    }

    /// The depth of an event published from this thread now.
    #[inline(always)]
    pub(super) fn depth() -> u8 {
        DEPTH.get()
    }
}

impl Drop for Handling {
    fn drop(&mut self) {
        TAP.set(0);
        DEPTH.set(0);
    }
}

/// How many events an agent has had at each depth from 1 on.
#[derive(Default)]
pub(crate) struct Links([AtomicU32; DEPTHS]);

/// A reading of [`Links`].
pub(crate) struct LinksSeen([u32; DEPTHS]);

impl Links {
    /// For an event that is in the ring, or has been refused.
    #[inline]
    pub(super) fn count(&self, depth: u8) {
        if let Some(place) = usize::from(depth).min(DEPTHS).checked_sub(1) {
            // Release pairs with the Acquire in `read`: who sees the count can wait for the event.
            self.0[place].fetch_add(1, Release);
        }
    }

    pub fn read(&self) -> LinksSeen {
        LinksSeen(self.0.each_ref().map(|count| count.load(Acquire)))
    }

    /// Whether there has been an event deeper than `depth` since that reading.
    pub fn have_grown(&self, seen: &LinksSeen, depth: u8) -> bool {
        self.read().0.iter().zip(&seen.0).skip(depth.into()).any(|(now, then)| now != then)
    }
}
