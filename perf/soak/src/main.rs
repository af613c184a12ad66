//! Works one hub from many threads for a long time. The first broken promise ends it with exit 1.

mod life;
mod memory;
mod readers;
mod taps;
mod totals;
mod traffic;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::RecvTimeoutError::Disconnected;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{panic, process, thread};

use clap::Parser;
use fastrand::Rng;
use umbilical::{Clock, Hub, StateFolder};

use crate::life::Life;
use crate::memory::Lap;
use crate::totals::Totals;

const START_MS: u64 = 1_800_000_000_000;
const DAY_MS: u64 = 86_400_000;
const TICK: Duration = Duration::from_millis(10);
const LAP: Duration = Duration::from_secs(20);
/// Long enough for rings to shrink and idle handler threads to end.
const REST: Duration = Duration::from_millis(2500);
/// How long a lap may take to end.
const PATIENCE: Duration = Duration::from_secs(120);

/// Runs until both the time and the number of events have been reached.
#[derive(Parser)]
struct Options {
    /// Fixes each thread's choices, but not how the threads interleave
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The least time under load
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
    clock: Clock,
    /// Between laps.
    is_resting: AtomicBool,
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
    let soak = &Soak { hub, totals: Totals::default(), clock, is_resting: false.into() };
    let (mut rng, started) = (Rng::with_seed(options.seed), Instant::now());
    let (lap_ended, ended_laps) = mpsc::channel();
    thread::spawn(move || {
        let mut outcomes = std::iter::repeat_with(|| ended_laps.recv_timeout(LAP + PATIENCE));
        assert_eq!(outcomes.find_map(Result::err), Some(Disconnected), "the run is stuck");
    });
    let laps = thread::scope(|threads| {
        for _ in 0..2 {
            let rng = rng.fork();
            threads.spawn(move || readers::follow_stream(soak, rng));
        }
        let laps = run_laps(soak, &options, &lap_ended, rng);
        assert!(soak.hub.shutdown(), "handlers outlasted the shutdown");
        laps
    });
    println!("seed {}, {:.0?}\n{:#?}", options.seed, started.elapsed(), soak.totals);
    let on_stream = soak.hub.stream(u64::MAX).cursor();
    assert_eq!(on_stream, soak.totals.published.get(), "events on the stream");
    memory::check(&laps);
    Ok(())
}

/// One agent lives through all laps, which shows what leaks while it does.
fn run_laps(soak: &Soak, options: &Options, lap_ended: &Sender<()>, mut rng: Rng) -> Vec<Lap> {
    let mut resident = Life::begin(soak, "resident", 0, &mut rng);
    let mut guests = [("guest-a", 0), ("guest-b", 0)];
    let (mut laps, mut left) = (Vec::new(), Duration::from_secs(options.seconds));
    while !left.is_zero() || soak.totals.accepted.get() < options.events {
        let length = if left.is_zero() { LAP } else { left.min(LAP) };
        left = left.saturating_sub(length);
        let before = soak.totals.accepted.get();
        soak.is_resting.store(false, Relaxed);
        let mut lap = thread::scope(|threads| {
            let (resident, resident_rng) = (&mut resident, rng.fork());
            threads.spawn(move || resident.work(u64::MAX, resident_rng));
            for (id, last_seq) in &mut guests {
                let rng = rng.fork();
                threads.spawn(move || *last_seq = life::come_and_go(soak, id, *last_seq, rng));
            }
            supervise(soak, length, rng.fork())
        });
        assert!(soak.totals.accepted.get() > before, "nothing is being published");
        soak.hub.flush().expect("no tap is durable");
        thread::sleep(REST);
        lap.note_rest();
        eprintln!("{} events; {lap}", soak.totals.accepted.get());
        laps.push(lap);
        lap_ended.send(()).expect("the watchdog outlives the run");
    }
    resident.end();
    laps
}

/// Moves the clock and watches memory, then ends the lap.
fn supervise(soak: &Soak, length: Duration, mut rng: Rng) -> Lap {
    let (started, mut lap, clock) = (Instant::now(), Lap::default(), &soak.clock);
    while started.elapsed() < length {
        thread::sleep(TICK);
        clock.advance(TICK);
        match rng.u8(..100) {
            0 => clock.advance(Duration::from_secs(rng.u64(..3600))),
            1 => clock.set_date(START_MS - 365 * DAY_MS + rng.u64(..730 * DAY_MS)),
            _ => {}
        }
        lap.note_load();
    }
    soak.is_resting.store(true, Relaxed);
    lap
}
