//! One thread that takes turns over many agents' sequencers.
//!
//! Waking a thread costs the waker a system call. So while traffic is recent the dispatcher naps
//! on a short timer and polls, and only then sleeps until a publisher rings.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::Sequencer;
use super::sequencer::Turn;
use crate::clock::{Anchor, Clock};
use crate::ring::{Bell, Cord, Flags};
use crate::sync::lock;
use crate::tap::Pool;

const NAP: Duration = Duration::from_micros(50);
/// How long an agent is polled after its last event: when napping, and when spinning.
const WATCH: Duration = Duration::from_millis(3);
const SPINNING_WATCH: Duration = Duration::from_millis(100);
const STALLED_NAP: Duration = Duration::from_millis(1);
const ANCHOR_PERIOD: Duration = Duration::from_millis(1);
const TIDY_PERIOD: Duration = Duration::from_millis(500);
/// Filters and inline handlers run here. Only the part that they use takes memory.
const STACK_BYTES: usize = 8 << 20;
/// In a long round, handlers are started after this many busy agents.
const SUPERVISE_EVERY: usize = 64;

pub(crate) struct Dispatcher {
    bell: Arc<Bell>,
    desk: Arc<Mutex<Desk>>,
}

/// Where the hub leaves things for the thread.
#[derive(Default)]
struct Desk {
    arrivals: Vec<(usize, Sequencer)>,
    flags: Vec<Flags>,
    free_seats: Vec<usize>,
    closed: bool,
}

impl Dispatcher {
    pub fn start(pool: Arc<Pool>, clock: Clock, spin: bool) -> Self {
        let desk = Arc::new(Mutex::default());
        let (give_bell, get_bell) = mpsc::channel();
        let shared_desk = Arc::clone(&desk);
        let run = move || {
            // The default slack of 50 µs would double each nap.
            #[cfg(target_os = "linux")]
            let _ = rustix::thread::set_current_timer_slack(std::num::NonZero::new(1000));
            let Ok(bell) = get_bell.recv() else { return };
            let (seats, watched, untidy) = Default::default();
            Rounds {
                bell,
                desk: shared_desk,
                pool,
                anchor: clock.anchor(),
                clock,
                spin,
                seats,
                watched,
                untidy,
                closed: false,
            }
            .run();
        };
        let thread = thread::Builder::new()
            .name("umbilical".into())
            .stack_size(STACK_BYTES)
            .spawn(run)
            .expect("failed to spawn thread");
        let bell = Arc::new(Bell::new(thread.thread().clone()));
        let _ = give_bell.send(bell.clone());
        Self { bell, desk }
    }

    /// Finds a seat for the sequencer that `make` builds around the seat's cord.
    pub fn seat<T>(&self, make: impl FnOnce(Cord) -> (Sequencer, T)) -> T {
        let mut desk = lock(&self.desk);
        let seat = desk.free_seats.pop().unwrap_or_else(|| {
            let first = desk.flags.len() * Flags::COUNT;
            desk.flags.push(Flags::default());
            desk.free_seats.extend((first + 1..first + Flags::COUNT).rev());
            first
        });
        let flags = desk.flags[seat / Flags::COUNT].clone();
        let (sequencer, made) =
            make(Cord { bell: self.bell.clone(), flags, flag: seat % Flags::COUNT });
        desk.arrivals.push((seat, sequencer));
        drop(desk);
        self.bell.ring();
        made
    }

    /// The thread ends once its last agent has.
    pub fn close(&self) {
        lock(&self.desk).closed = true;
        self.bell.ring();
    }
}

struct Seat {
    sequencer: Sequencer,
    last_event: Instant,
    is_watched: bool,
    is_untidy: bool,
}

struct Rounds {
    bell: Arc<Bell>,
    desk: Arc<Mutex<Desk>>,
    pool: Arc<Pool>,
    clock: Clock,
    /// Renewed often enough to follow the machine's clock when that is set.
    anchor: Anchor,
    spin: bool,
    seats: Vec<Option<Box<Seat>>>,
    /// The seats whose rings are polled, and those that may hold memory or unlogged losses.
    watched: Vec<usize>,
    untidy: Vec<usize>,
    closed: bool,
}

impl Rounds {
    fn run(mut self) {
        let (mut tidied, mut anchored) = (Instant::now(), Instant::now());
        loop {
            let now = Instant::now();
            if self.bell.answer() {
                self.answer_bell(now);
            }
            if now - anchored >= ANCHOR_PERIOD {
                (anchored, self.anchor) = (now, self.clock.anchor());
            }
            let pause = self.take_turns(now);
            let handlers_wait = self.pool.supervise(now);
            if now - tidied >= TIDY_PERIOD {
                tidied = now;
                self.tidy();
            }
            match pause {
                Some(Duration::ZERO) => {}
                Some(NAP) if self.spin => std::hint::spin_loop(),
                _ if handlers_wait => thread::park_timeout(NAP),
                Some(pause) => thread::park_timeout(pause),
                None if self.closed && self.seats.iter().all(Option::is_none) => return,
                None if self.untidy.is_empty() => self.bell.sleep(thread::park),
                None => self.bell.sleep(|| thread::park_timeout(TIDY_PERIOD)),
            }
        }
    }

    fn answer_bell(&mut self, now: Instant) {
        let mut desk = lock(&self.desk);
        self.closed = desk.closed;
        self.seats.resize_with(desk.flags.len() * Flags::COUNT, || None);
        for (seat, sequencer) in std::mem::take(&mut desk.arrivals) {
            self.seats[seat] = Some(Box::new(Seat {
                sequencer,
                last_event: now,
                is_watched: true,
                is_untidy: false,
            }));
            self.watched.push(seat);
        }
        for (group, flags) in desk.flags.iter().enumerate() {
            for number in flags.take().map(|flag| group * Flags::COUNT + flag) {
                if let Some(seat) = self.seats[number].as_mut().filter(|seat| !seat.is_watched) {
                    (seat.is_watched, seat.last_event) = (true, now);
                    self.watched.push(number);
                }
            }
        }
    }

    /// Gives each watched agent a turn, and says how soon one of them needs the next.
    fn take_turns(&mut self, now: Instant) -> Option<Duration> {
        let watch = if self.spin { SPINNING_WATCH } else { WATCH };
        let (mut pause, mut busy) = (None::<Duration>, 0);
        self.watched.retain(|&number| {
            let Some(seat) = &mut self.seats[number] else { return false };
            let turn = seat.sequencer.take_turn(&self.anchor);
            if turn == Turn::Finished {
                self.seats[number] = None;
                lock(&self.desk).free_seats.push(number);
                return false;
            }
            if turn != Turn::Quiet {
                seat.last_event = now;
                if !std::mem::replace(&mut seat.is_untidy, true) {
                    self.untidy.push(number);
                }
                busy += 1;
                if busy % SUPERVISE_EVERY == 0 {
                    self.pool.supervise(Instant::now());
                }
            } else if now - seat.last_event > watch && seat.sequencer.try_idle() {
                seat.is_watched = false;
                return false;
            }
            let wanted = match turn {
                Turn::Behind => Duration::ZERO,
                Turn::Stalled => STALLED_NAP,
                _ => NAP,
            };
            pause = Some(pause.map_or(wanted, |pause| pause.min(wanted)));
            true
        });
        pause
    }

    fn tidy(&mut self) {
        // A seat that was freed and taken again can be listed twice.
        self.untidy.sort_unstable();
        self.untidy.dedup();
        self.untidy.retain(|&number| {
            self.seats[number].as_mut().is_some_and(|seat| {
                seat.is_untidy = !seat.sequencer.tidy();
                seat.is_untidy
            })
        });
    }
}
