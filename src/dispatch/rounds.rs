//! Turns over many agents' sequencers, in steps that any one thread at a time can take.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Sequencer;
use super::sequencer::Turn;
use crate::clock::{Anchor, Clock};
use crate::event::Index;
use crate::ring::{Bell, Cord, Flags};
use crate::sync::lock;
use crate::tap::Due;

/// How long an agent is polled after its last event: when napping, and when spinning.
const WATCH: Duration = Duration::from_millis(3);
const SPINNING_WATCH: Duration = Duration::from_millis(100);
const SPINNING_POLLS: usize = 256;
const ANCHOR_PERIOD: Duration = Duration::from_millis(1);
pub(super) const TIDY_PERIOD: Duration = Duration::from_millis(500);
/// A step ends after this much, so that handlers find its batches in the processor's cache.
const STEP_BYTES: usize = 128 << 10;
/// A turn that finds this much is part of a flood.
const FLOOD_BYTES: usize = 32 << 10;
/// What a turn with any work counts as at least.
const TURN_BYTES: usize = STEP_BYTES / 32;

/// Where the hub leaves things for the rounds.
#[derive(Default)]
pub(super) struct Desk {
    arrivals: Vec<(usize, Sequencer)>,
    flags: Vec<Flags>,
    free_seats: Vec<usize>,
    pub closed: bool,
}

impl Desk {
    /// Finds a seat for the sequencer that `make` builds around the seat's cord.
    pub fn seat<T>(&mut self, bell: &Arc<Bell>, make: impl FnOnce(Cord) -> (Sequencer, T)) -> T {
        let seat = self.free_seats.pop().unwrap_or_else(|| {
            let first = self.flags.len() * Flags::COUNT;
            self.flags.push(Flags::default());
            self.free_seats.extend((first + 1..first + Flags::COUNT).rev());
            first
        });
        let flags = self.flags[seat / Flags::COUNT].clone();
        let (sequencer, made) = make(Cord { bell: bell.clone(), flags, flag: seat % Flags::COUNT });
        self.arrivals.push((seat, sequencer));
        made
    }
}

struct Seat {
    sequencer: Sequencer,
    watched_until: Instant,
    is_watched: bool,
    is_untidy: bool,
}

pub(super) struct Rounds {
    bell: Arc<Bell>,
    desk: Arc<Mutex<Desk>>,
    clock: Clock,
    /// Renewed often enough to follow the machine's clock when that is set.
    anchor: Anchor,
    anchored: Instant,
    index: Index,
    tidied: Instant,
    watch: Duration,
    /// How many quiet turns a step may take before it ends with a round.
    polls: usize,
    seats: Vec<Option<Box<Seat>>>,
    /// The seats whose rings are polled, and those that may hold memory or unlogged losses.
    watched: Vec<usize>,
    untidy: Vec<usize>,
    /// The place in `watched` whose turn is next, and what the round so far asks for.
    next: usize,
    due: Due,
    /// What the latest step asked for.
    asked: Due,
    closed: bool,
}

impl Rounds {
    pub fn new(bell: Arc<Bell>, desk: Arc<Mutex<Desk>>, clock: Clock, spin: bool) -> Self {
        let (now, anchor) = (Instant::now(), clock.anchor());
        Self {
            bell,
            desk,
            clock,
            anchor,
            anchored: now,
            index: Index::default(),
            tidied: now,
            watch: if spin { SPINNING_WATCH } else { WATCH },
            polls: if spin { SPINNING_POLLS } else { 0 },
            seats: Vec::new(),
            watched: Vec::new(),
            untidy: Vec::new(),
            next: 0,
            due: Due::WhenRung,
            asked: Due::WhenRung,
            closed: false,
        }
    }

    pub fn step(&mut self, now: Instant) -> Due {
        self.asked = self.give_turns(now);
        self.asked
    }

    /// After traffic has ended the dispatcher may be asleep, and could not watch a stand-in.
    pub fn step_if_busy(&mut self, now: Instant) -> Due {
        if self.asked.is_busy() { self.step(now) } else { self.asked }
    }

    /// Gives watched agents their turns, to the end of the round or of a step.
    fn give_turns(&mut self, now: Instant) -> Due {
        if self.bell.answer() {
            self.answer_bell(now);
        }
        if now - self.anchored >= ANCHOR_PERIOD {
            (self.anchored, self.anchor) = (now, self.clock.anchor());
        }
        let (mut budget, mut polls) = (STEP_BYTES, self.polls);
        while let Some(&number) = self.watched.get(self.next) {
            if budget == 0 {
                return Due::Now;
            }
            match self.give_turn(number, &mut budget, now) {
                Some(due) => (self.due, self.next) = (self.due.min(due), self.next + 1),
                None => _ = self.watched.swap_remove(self.next),
            }
            polls = polls.saturating_sub(1);
            if polls > 0 && budget == STEP_BYTES && self.next == self.watched.len() {
                self.next = 0;
            }
        }
        if now - self.tidied >= TIDY_PERIOD {
            self.tidied = now;
            self.tidy();
        }
        self.next = 0;
        match std::mem::replace(&mut self.due, Due::WhenRung) {
            Due::WhenRung if self.closed && self.seats.iter().all(Option::is_none) => Due::Never,
            Due::WhenRung if !self.untidy.is_empty() => Due::Tidying,
            due => due,
        }
    }

    fn answer_bell(&mut self, now: Instant) {
        let (mut desk, watched_until) = (lock(&self.desk), now + self.watch);
        self.closed = desk.closed;
        self.seats.resize_with(desk.flags.len() * Flags::COUNT, || None);
        for (number, sequencer) in std::mem::take(&mut desk.arrivals) {
            let seat = Seat { sequencer, watched_until, is_watched: true, is_untidy: false };
            self.seats[number] = Some(Box::new(seat));
            self.watched.push(number);
        }
        for (group, flags) in desk.flags.iter().enumerate() {
            for number in flags.take().map(|flag| group * Flags::COUNT + flag) {
                if let Some(seat) = self.seats[number].as_mut().filter(|seat| !seat.is_watched) {
                    (seat.is_watched, seat.watched_until) = (true, watched_until);
                    self.watched.push(number);
                }
            }
        }
    }

    /// Says when the seat needs its next turn, or `None` if it is no longer to be watched.
    fn give_turn(&mut self, number: usize, budget: &mut usize, now: Instant) -> Option<Due> {
        let seat = self.seats[number].as_mut()?;
        let before = *budget;
        let due = match seat.sequencer.take_turn(&self.anchor, &mut self.index, budget) {
            Turn::Finished => {
                self.seats[number] = None;
                lock(&self.desk).free_seats.push(number);
                return None;
            }
            Turn::Quiet => {
                seat.is_watched = now <= seat.watched_until || !seat.sequencer.try_idle();
                return seat.is_watched.then_some(Due::Soon);
            }
            Turn::CaughtUp if before - *budget >= FLOOD_BYTES => Due::Shortly,
            Turn::CaughtUp => Due::Soon,
            Turn::Behind => Due::Now,
            Turn::Stalled => Due::AfterStall,
        };
        *budget = (*budget).min(before.saturating_sub(TURN_BYTES));
        seat.watched_until = now + self.watch;
        if !std::mem::replace(&mut seat.is_untidy, true) {
            self.untidy.push(number);
        }
        Some(due)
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
