//! How far apart two threads are. A virtual machine's cores move, and take every row that crosses
//! threads with them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

const TRIPS: u32 = 20;
const TIME: Duration = Duration::from_millis(5);
/// A run this slow shows that the threads take turns on one core, which is worth waiting out.
const SHARED_CORE: Duration = Duration::from_millis(1);
const LONGEST_TIME: Duration = Duration::from_millis(500);

/// Nanoseconds for a cache line to go to another thread and back. The best of several runs counts,
/// as a new thread may start out on this one's core.
pub fn round_trip() -> f64 {
    let (is_away, is_over) = (CachePadded::new(AtomicBool::new(false)), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                if is_away.load(Acquire) {
                    is_away.store(false, Release);
                }
            }
        });
        let (started, mut best) = (Instant::now(), Duration::MAX);
        while started.elapsed() < if best < SHARED_CORE { TIME } else { LONGEST_TIME } {
            let run = Instant::now();
            for _ in 0..TRIPS {
                is_away.store(true, Release);
                while is_away.load(Acquire) {}
            }
            best = best.min(run.elapsed());
        }
        is_over.store(true, Relaxed);
        best.as_nanos() as f64 / f64::from(TRIPS)
    })
}
