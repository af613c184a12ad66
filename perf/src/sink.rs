//! The handler behind every tap, ours and the peers': it counts and checksums what it is given.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use quanta::Clock;

use crate::workload::Event;

/// A count and a checksum.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub count: u64,
    pub checksum: u64,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, digest: u64) {
        self.merge(Self { count: 1, checksum: digest });
    }

    #[inline]
    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.checksum = self.checksum.wrapping_add(other.checksum);
    }
}

/// Tells events apart by their lengths and two samples of the payload. Hashing every byte would
/// cost more than the delivery that is being timed.
#[inline]
pub fn digest(event: &Event) -> u64 {
    let payload = event.payload.as_bytes();
    let word = |bytes: Option<&[u8; 8]>| bytes.map_or(0, |bytes| u64::from_le_bytes(*bytes));
    let lengths = payload.len() as u64
        | (event.event_type.len() as u64) << 32
        | (event.source.len() as u64) << 42
        | (event.turn_id.map_or(0, str::len) as u64) << 52;
    let samples = word(payload[payload.len() / 2..].first_chunk())
        ^ word(payload.last_chunk()).rotate_left(29);
    (samples ^ lengths).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(32)
}

/// What a [`Sink`] has seen so far, readable from another thread.
pub struct Gauge {
    tally: CachePadded<[AtomicU64; 2]>,
    arrivals: Box<[AtomicU64]>,
}

impl Gauge {
    pub fn tally(&self) -> Tally {
        let [count, checksum] = &*self.tally;
        Tally { count: count.load(Acquire), checksum: checksum.load(Relaxed) }
    }

    /// The raw clock at each delivery.
    pub fn arrivals(&self) -> impl Iterator<Item = u64> {
        self.arrivals.iter().map(|arrival| arrival.load(Relaxed))
    }
}

pub struct Sink {
    tally: Tally,
    last_seq: u64,
    clock: Clock,
    gauge: Arc<Gauge>,
}

impl Sink {
    /// A sink that also notes when each of its first `timed` deliveries arrives.
    pub fn new(timed: usize) -> (Self, Arc<Gauge>) {
        // Not zero, so that the pages are touched now and not while being timed.
        let arrivals = (0..timed).map(|_| AtomicU64::new(u64::MAX)).collect();
        let gauge = Arc::new(Gauge { tally: CachePadded::default(), arrivals });
        let (tally, clock) = (Tally::default(), Clock::new());
        (Self { tally, last_seq: 0, clock, gauge: Arc::clone(&gauge) }, gauge)
    }

    #[inline]
    pub fn deliver(&mut self, seq: u64, timestamp: u64, event: &Event) {
        let arrival = self.gauge.arrivals.get(self.tally.count as usize);
        // An event out of order or without a time spoils the checksum.
        let is_faulty = (seq <= self.last_seq) | (timestamp == 0);
        self.last_seq = seq;
        self.tally.add(digest(event).wrapping_add(is_faulty.into()));
        if let Some(arrival) = arrival {
            arrival.store(read_after(self.tally.checksum, &self.clock), Relaxed);
        }
        let [count, checksum] = &*self.gauge.tally;
        checksum.store(self.tally.checksum, Relaxed);
        count.store(self.tally.count, Release);
    }
}

/// Reads the clock once `value` is known. A processor would otherwise read it while the event's
/// bytes are still on their way from the publisher's core.
#[allow(unsafe_code)]
fn read_after(value: u64, clock: &Clock) -> u64 {
    std::hint::black_box(value);
    // SAFETY: every x86-64 processor has SSE2.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_lfence();
    }
    clock.raw()
}
