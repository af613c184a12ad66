//! The deadline of the JavaScript that is running, as its thread and the watchdog both see it.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

const OUTSIDE: u64 = 0;
const GIVEN_UP: u64 = u64::MAX;

pub(super) struct Watch {
    epoch: Instant,
    /// Nanoseconds from the epoch, or one of the two constants.
    deadline: AtomicU64,
    interrupted: AtomicBool,
    halted: AtomicBool,
}

/// How a stay in JavaScript ended.
#[derive(PartialEq)]
pub(super) enum Exit {
    InTime,
    Interrupted,
    GivenUp,
}

impl Watch {
    pub fn new() -> Self {
        let (interrupted, halted) = Default::default();
        Self { epoch: Instant::now(), deadline: AtomicU64::new(OUTSIDE), interrupted, halted }
    }

    pub fn enter(&self, deadline: Instant) {
        if !self.is_given_up() {
            self.deadline.store(((deadline - self.epoch).as_nanos() as u64).max(1), Release);
        }
    }

    pub fn leave(&self) -> Exit {
        // Either this or `give_up_if_late` succeeds, so a call is settled by exactly one of them.
        let left = self
            .deadline
            .fetch_update(AcqRel, Acquire, |deadline| (deadline != GIVEN_UP).then_some(OUTSIDE));
        match left {
            Err(_) => Exit::GivenUp,
            Ok(_) if !self.interrupted.load(Relaxed) => Exit::InTime,
            Ok(_) => {
                self.interrupted.store(false, Relaxed);
                Exit::Interrupted
            }
        }
    }

    /// The deadline, unless the script must stop now. Then its stay counts as interrupted.
    pub fn time_left(&self) -> Option<Instant> {
        let deadline = Some(self.deadline.load(Relaxed)).filter(|_| !self.halted.load(Relaxed));
        let deadline = deadline.filter(|&nanos| nanos != GIVEN_UP);
        let deadline = deadline.map(|nanos| self.epoch + Duration::from_nanos(nanos));
        let deadline = deadline.filter(|&deadline| Instant::now() < deadline);
        self.interrupted.fetch_or(deadline.is_none(), Relaxed);
        deadline
    }

    /// From now on all its JavaScript is interrupted, and what is running is due at once.
    pub fn halt(&self) {
        self.halted.store(true, Relaxed);
        let now = (self.epoch.elapsed().as_nanos() as u64).max(1);
        let _ = self.deadline.fetch_update(AcqRel, Acquire, |deadline| {
            (deadline != GIVEN_UP && deadline > now).then_some(now)
        });
    }

    pub fn give_up_if_late(&self, grace: Duration) -> bool {
        let cutoff = self.epoch.elapsed().saturating_sub(grace).as_nanos() as u64;
        let give_up = |deadline| (1..cutoff).contains(&deadline).then_some(GIVEN_UP);
        self.deadline.fetch_update(AcqRel, Acquire, give_up).is_ok()
    }

    pub fn is_given_up(&self) -> bool {
        self.deadline.load(Acquire) == GIVEN_UP
    }
}
