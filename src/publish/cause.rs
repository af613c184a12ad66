//! What the current thread is handling. A handler's events are then links of a chain whichever
//! handle it publishes them through.

use std::cell::Cell;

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
