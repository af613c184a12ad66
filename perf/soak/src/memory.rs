//! What the process holds in each lap, and whether that grows.

use std::fmt;

use cap::Cap;
use mimalloc::MiMalloc;

/// A shorter run says nothing about memory.
const LEAST_LAPS: usize = 9;
/// At rest the stream and a replay window still hold batches, whose sizes vary by this many MiB.
const ALLOCATED_SLACK: f64 = 0.5;
const RESIDENT_FACTOR: f64 = 1.1;

#[global_allocator]
static HEAP: Cap<MiMalloc> = Cap::new(MiMalloc, usize::MAX);

/// In MiB. An allocator keeps some of what is freed, so the two differ.
#[derive(Default, Clone, Copy)]
struct Memory {
    allocated: f64,
    resident: f64,
}

impl Memory {
    fn now() -> Self {
        let mib = |bytes| bytes as f64 / f64::from(1 << 20);
        let stats = memory_stats::memory_stats().expect("the system tells a process its memory");
        Self { allocated: mib(HEAP.allocated()), resident: mib(stats.physical_mem) }
    }
}

#[derive(Default)]
pub struct Lap {
    peak: Memory,
    /// With every queue empty, so that a leak stands out.
    rest: Memory,
}

impl Lap {
    pub fn note_load(&mut self) {
        let now = Memory::now();
        self.peak.allocated = self.peak.allocated.max(now.allocated);
        self.peak.resident = self.peak.resident.max(now.resident);
    }

    pub fn note_rest(&mut self) {
        self.rest = Memory::now();
    }
}

impl fmt::Display for Lap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { peak, rest } = self;
        write!(f, "MiB allocated: {:.0} at most, {:.2} at rest; ", peak.allocated, rest.allocated)?;
        write!(f, "resident: {:.0} at most, {:.0} at rest", peak.resident, rest.resident)
    }
}

/// Compares the last third of the run with the first.
pub fn check(laps: &[Lap]) {
    if laps.len() < LEAST_LAPS {
        return println!("too short a run to judge memory");
    }
    let third = laps.len() / 3;
    let medians = |what: &str, read: fn(&Lap) -> f64| {
        let [first, last] = [&laps[..third], &laps[laps.len() - third..]].map(|laps| {
            let mut readings: Vec<_> = laps.iter().map(read).collect();
            *readings.select_nth_unstable_by(third / 2, f64::total_cmp).1
        });
        println!("{what}: {first:.1} MiB in the first third, {last:.1} in the last");
        (first, last)
    };
    let (first, last) = medians("allocated at rest", |lap| lap.rest.allocated);
    assert!(last <= first + ALLOCATED_SLACK, "allocated memory grows");
    let (first, last) = medians("resident under load", |lap| lap.peak.resident);
    assert!(last <= first * RESIDENT_FACTOR, "resident memory grows");
}
