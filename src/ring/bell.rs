//! Wakes the thread that reads many rings, with a system call only if it is asleep.

use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicU8, AtomicU64};
use crate::sync::thread::{self, Thread};
use crate::sync::{Arc, Mutex, lock};

const QUIET: u8 = 0;
const RUNG: u8 = 1;
const ASLEEP: u8 = 2;

pub(crate) struct Bell {
    state: AtomicU8,
    sleeper: Thread,
    /// Another thread, which reads in the sleeper's place and is between two looks.
    napper: Mutex<Option<Thread>>,
}

impl Bell {
    pub fn new(sleeper: Thread) -> Self {
        Self { state: AtomicU8::new(QUIET), sleeper, napper: Mutex::new(None) }
    }

    #[inline]
    pub fn ring(&self) {
        // Release pairs with the Acquire in `answer`: the reason for ringing is seen with it.
        if self.state.swap(RUNG, Release) == ASLEEP {
            self.sleeper.unpark();
        }
    }

    /// Cuts a nap short, for callers who are about to wait for the reader.
    pub fn hurry(&self) {
        let napper = lock(&self.napper).take();
        napper.as_ref().unwrap_or(&self.sleeper).unpark();
    }

    /// Calls `park`, which must time out, in such a way that [`hurry`](Self::hurry) ends it.
    pub fn nap_in_sleepers_place(&self, park: impl FnOnce()) {
        *lock(&self.napper) = Some(thread::current());
        park();
        lock(&self.napper).take();
    }

    /// Whether the bell rang since the last answer.
    pub fn answer(&self) -> bool {
        self.state.load(Relaxed) != QUIET && self.state.swap(QUIET, Acquire) == RUNG
    }

    /// Calls `park` unless the bell has rung. Follow it with [`answer`](Self::answer).
    pub fn sleep(&self, park: impl FnOnce()) {
        if self.state.compare_exchange(QUIET, ASLEEP, Relaxed, Relaxed).is_ok() {
            park();
        }
    }
}

/// Says which of 64 rings want the reader, so that it need not visit the idle ones.
#[derive(Clone, Default)]
pub(crate) struct Flags(Arc<AtomicU64>);

impl Flags {
    pub const COUNT: usize = 64;

    /// Lowers the raised flags and gives their numbers.
    pub fn take(&self) -> impl Iterator<Item = usize> + use<> {
        let raised = if self.0.load(Relaxed) == 0 { 0 } else { self.0.swap(0, Acquire) };
        (0..Self::COUNT - raised.leading_zeros() as usize)
            .filter(move |flag| raised >> flag & 1 == 1)
    }
}

/// One ring's way to the bell.
pub(crate) struct Cord {
    pub bell: Arc<Bell>,
    pub flags: Flags,
    pub flag: usize,
}

impl Cord {
    #[cold]
    pub fn pull(&self) {
        // Release pairs with the Acquire in `Flags::take`, for a reader that is looking anyway.
        self.flags.0.fetch_or(1 << self.flag, Release);
        self.bell.ring();
    }
}
