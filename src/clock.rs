//! Time, cheap enough to read on every publish.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

const MILLISECOND: u64 = 1_000_000;

/// Where a hub gets timestamps, token-bucket time and latencies from. Clones share one time.
///
/// A publisher reads only the processor's counter, and the sequencer turns that into a date. The
/// kernel's coarse clock is cheaper still, but it can lag by two scheduler ticks.
#[derive(Debug, Clone)]
pub struct Clock {
    counter: quanta::Clock,
    nanos_per_tick: f64,
    manual: Option<Arc<Manual>>,
}

#[derive(Debug)]
struct Manual {
    /// One to a nanosecond.
    ticks: AtomicU64,
    /// What to add to the ticks, wrapping, for nanoseconds since 1970.
    date_offset: AtomicU64,
}

/// One moment on both the counter and the calendar.
#[derive(Clone, Copy)]
pub(crate) struct Anchor {
    ticks: u64,
    unix_nanos: i64,
    nanos_per_tick: f64,
}

impl Clock {
    /// The machine's time.
    pub fn system() -> Self {
        const SPAN: u64 = 1 << 32;
        let counter = quanta::Clock::new();
        let nanos_per_tick = counter.delta_as_nanos(0, SPAN) as f64 / SPAN as f64;
        Self { counter, nanos_per_tick, manual: None }
    }

    /// A clock for tests, which stands at `unix_ms` until it is [advanced](Self::advance).
    pub fn manual(unix_ms: u64) -> Self {
        // The ticks start from 0, where floating point still counts single nanoseconds.
        let date_offset = unix_ms.saturating_mul(MILLISECOND).into();
        let manual = Some(Arc::new(Manual { ticks: 0.into(), date_offset }));
        Self { nanos_per_tick: 1.0, manual, ..Self::system() }
    }

    /// Moves a manual clock on. The system's clock ignores this.
    pub fn advance(&self, by: Duration) {
        if let Some(manual) = &self.manual {
            manual.ticks.fetch_add(by.as_nanos() as u64, Relaxed);
        }
    }

    /// Steps a manual clock's date either way, with no time passing for token buckets or
    /// latencies. As with the machine's date, timestamps take a moment to follow, in which the
    /// clock must [advance](Self::advance). The system's clock ignores this.
    pub fn set_date(&self, unix_ms: u64) {
        if let Some(manual) = &self.manual {
            let offset = unix_ms.saturating_mul(MILLISECOND).wrapping_sub(self.ticks());
            manual.date_offset.store(offset, Relaxed);
        }
    }

    #[inline(always)]
    pub(crate) fn ticks(&self) -> u64 {
        match &self.manual {
            None => self.counter.raw(),
            Some(manual) => manual.ticks.load(Relaxed),
        }
    }

    /// Nanoseconds from one reading to another; 0 if they are the other way round.
    #[inline]
    pub(crate) fn nanos_between(&self, earlier: u64, later: u64) -> u64 {
        (later.saturating_sub(earlier) as f64 * self.nanos_per_tick) as u64
    }

    pub(crate) fn anchor(&self) -> Anchor {
        loop {
            let ticks = self.ticks();
            let unix_nanos = match &self.manual {
                Some(manual) => ticks.wrapping_add(manual.date_offset.load(Relaxed)) as i64,
                None => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64,
            };
            // Being descheduled between the two readings would shift every date made from them.
            if self.nanos_between(ticks, self.ticks()) < 200_000 {
                return Anchor { ticks, unix_nanos, nanos_per_tick: self.nanos_per_tick };
            }
        }
    }

    pub(crate) fn unix_ms(&self) -> u64 {
        self.anchor().unix_nanos as u64 / MILLISECOND
    }
}

/// Turns ticks into timestamps. Most events fall in the same millisecond as the one before.
#[derive(Clone, Copy, Default)]
pub(crate) struct Calendar {
    unix_ms: u64,
    /// The stretch of ticks that is known to be in that millisecond.
    first_tick: u64,
    ticks: u64,
}

impl Calendar {
    #[inline(always)]
    pub fn unix_ms(&mut self, ticks: u64, anchor: &Anchor) -> u64 {
        if ticks.wrapping_sub(self.first_tick) >= self.ticks {
            *self = self.turned_to(ticks, anchor);
        }
        self.unix_ms
    }

    #[cold]
    fn turned_to(self, ticks: u64, anchor: &Anchor) -> Self {
        let offset = ticks.wrapping_sub(anchor.ticks) as i64 as f64 * anchor.nanos_per_tick;
        let unix_nanos = anchor.unix_nanos.saturating_add(offset as i64).max(0) as u64;
        let (unix_ms, nanos_left) =
            (unix_nanos / MILLISECOND, MILLISECOND - unix_nanos % MILLISECOND);
        // Two anchors differ by some nanoseconds, which must not make time run backwards.
        let unix_ms = unix_ms + u64::from(unix_ms + 1 == self.unix_ms);
        Self {
            unix_ms,
            first_tick: ticks,
            ticks: (nanos_left as f64 / anchor.nanos_per_tick) as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_that_steps_back_moves_timestamps_and_not_ticks() {
        let (clock, mut calendar) = (Clock::manual(9000), Calendar::default());
        let start = clock.ticks();
        assert_eq!(calendar.unix_ms(start, &clock.anchor()), 9000);
        clock.set_date(2000);
        clock.advance(Duration::from_millis(5));
        assert_eq!(calendar.unix_ms(clock.ticks(), &clock.anchor()), 2005);
        assert_eq!(clock.nanos_between(start, clock.ticks()), 5 * MILLISECOND);
    }
}
