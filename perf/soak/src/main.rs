//! Works one hub from many threads for a long time. The first broken promise ends it with exit 1.

mod life;
mod readers;
mod taps;
mod totals;
mod traffic;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{panic, process, thread};

use cap::Cap;
use clap::Parser;
use fastrand::Rng;
use mimalloc::MiMalloc;
use umbilical::{Clock, Hub, StateFolder};

use crate::life::Span;
use crate::totals::Totals;

const START_MS: u64 = 1_800_000_000_000;
const DAY_MS: u64 = 86_400_000;
const TICK: Duration = Duration::from_millis(10);
/// Patience goes by ticks, so that a suspended process does not look like a stuck one.
const STUCK_TICKS: u32 = 12_000;
const REPORT_TICKS: usize = 3000;
/// Memory takes a while to settle, so a shorter run says nothing about it.
const MEMORY_TICKS: usize = 6000;
/// About one full queue.
const SLACK_MIB: usize = 3;

#[global_allocator]
static HEAP: Cap<MiMalloc> = Cap::new(MiMalloc, usize::MAX);

/// Runs until both the time and the number of events have been reached.
#[derive(Parser)]
struct Options {
    /// Fixes each thread's choices, but not how the threads interleave
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The least time to run
    #[arg(long, default_value_t = 600)]
    seconds: u64,
    /// The least number of events to publish
    #[arg(long, default_value_t = 1_000_000_000)]
    events: u64,
}

/// What all threads share.
struct Soak {
    hub: Hub,
    totals: Totals,
    is_over: AtomicBool,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let options = Options::parse();
    // The hub catches a handler's panic, which must not hide a failed check.
    panic::set_hook(Box::new(|fault| {
        eprintln!("FAILED: {fault}");
        process::exit(1);
    }));
    let (folder, clock) = (tempfile::tempdir()?, Clock::manual(START_MS));
    // Small caps, so that each of them is met often.
    let hub = Hub::builder()
        .state(StateFolder::open(&folder)?)
        .clock(clock.clone())
        .dispatchers(2)
        .backlog_bytes(2 << 20)
        .tap_queue_bytes(2 << 20)
        .stream_bytes(4 << 20)
        .drain_timeout(Duration::from_secs(3600))
        .build();
    let soak = &Soak { hub, totals: Totals::default(), is_over: false.into() };
    let (mut rng, started) = (Rng::with_seed(options.seed), Instant::now());
    let memory = thread::scope(|threads| {
        let spans =
            [("resident", Span::WholeRun), ("guest-a", Span::Brief), ("guest-b", Span::Brief)];
        let lives = spans.map(|(id, span)| {
            let rng = rng.fork();
            threads.spawn(move || life::repeat(soak, id, span, rng))
        });
        for _ in 0..2 {
            let rng = rng.fork();
            threads.spawn(move || readers::follow_stream(soak, rng));
        }
        let memory = supervise(soak, &options, &clock, rng);
        soak.is_over.store(true, Relaxed);
        lives.into_iter().for_each(|life| life.join().expect("a panic ends the process"));
        assert!(soak.hub.shutdown(), "handlers outlasted the shutdown");
        memory
    });
    println!("seed {}, {:.0?}\n{:#?}", options.seed, started.elapsed(), soak.totals);
    let on_stream = soak.hub.stream(u64::MAX).cursor();
    assert_eq!(on_stream, soak.totals.published.get(), "events on the stream");
    check_memory(memory);
    Ok(())
}

/// Bytes at each tick. An allocator keeps some of what is freed, so the two differ.
#[derive(Default)]
struct Memory {
    allocated: Vec<usize>,
    resident: Vec<usize>,
}

/// Moves the clock until the run is long enough.
fn supervise(soak: &Soak, options: &Options, clock: &Clock, mut rng: Rng) -> Memory {
    let (started, mut memory) = (Instant::now(), Memory::default());
    let (mut events, mut quiet_ticks) = (0, 0);
    while started.elapsed().as_secs() < options.seconds || events < options.events {
        thread::sleep(TICK);
        clock.advance(TICK);
        match rng.u8(..100) {
            0 => clock.advance(Duration::from_secs(rng.u64(..3600))),
            1 => clock.set_date(START_MS - 365 * DAY_MS + rng.u64(..730 * DAY_MS)),
            _ => {}
        }
        let before = std::mem::replace(&mut events, soak.totals.accepted.get());
        quiet_ticks = if events == before { quiet_ticks + 1 } else { 0 };
        assert!(quiet_ticks < STUCK_TICKS, "nothing is being published");
        let resident = memory_stats::memory_stats().map_or(0, |memory| memory.physical_mem);
        memory.allocated.push(HEAP.allocated());
        memory.resident.push(resident);
        if memory.resident.len().is_multiple_of(REPORT_TICKS) {
            eprintln!("{:.0?}: {events} events, {} MiB", started.elapsed(), resident >> 20);
        }
    }
    memory
}

fn check_memory(Memory { allocated, resident }: Memory) {
    if resident.len() < MEMORY_TICKS {
        return println!("too short a run to judge memory");
    }
    let quarter = resident.len() / 4;
    for (kind, mut bytes) in [("allocated", allocated), ("resident", resident)] {
        // Queues fill and empty with the traffic, but a leak raises the low points.
        let low = |bytes: &mut [usize]| *bytes.select_nth_unstable(quarter / 100).1 >> 20;
        let mib: Vec<_> = bytes.chunks_exact_mut(quarter).map(low).collect();
        println!("{kind} MiB at the low points of each quarter of the run: {mib:?}");
        assert!(mib[3] > 0, "this system does not tell a process its memory");
        assert!(mib[3] <= mib[1] + (mib[1] / 4).max(SLACK_MIB), "{kind} memory grows");
    }
}
