//! A tap's queue, bounded in bytes, and the account of every event that was meant for it.

use std::collections::VecDeque;
use std::task::{Poll, Waker};

use crossbeam_utils::CachePadded;

use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicBool, AtomicU64};
use crate::sync::{Mutex, lock};

/// One producer and one consumer. The lock is taken once per batch, and never held in user code.
pub(crate) struct Queue<T> {
    state: Mutex<State<T>>,
    progress: CachePadded<Progress>,
    byte_cap: usize,
}

struct State<T> {
    parcels: VecDeque<Parcel<T>>,
    bytes: usize,
    /// `queued` here counts all that was ever let in and not discarded since.
    tally: Tally,
    admitted: u64,
    /// What `tally.queued` was after the latest parcel with a caused event.
    caused_until: u64,
    /// Present only while the consumer waits, so it is woken once.
    consumer: Option<Waker>,
    closed: bool,
}

/// Kept outside the lock, because the consumer writes it after each event.
#[derive(Default)]
struct Progress {
    delivered: AtomicU64,
    failed: AtomicU64,
    abandoned: AtomicBool,
}

pub(crate) struct Parcel<T> {
    pub events: T,
    pub count: u64,
    pub bytes: usize,
    /// Whether a handler caused any of them.
    pub has_caused: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Tally {
    pub matched: u64,
    pub delivered: u64,
    pub failed: u64,
    pub rate_limited: u64,
    pub overflowed: u64,
    pub loop_cut: u64,
    pub queued: u64,
}

/// The queue as its producer has left it.
#[derive(Clone, Copy)]
pub(crate) struct Level {
    /// Events ever let in.
    pub admitted: u64,
    pub overflowed: u64,
    pub bytes: usize,
    pub is_closed: bool,
}

/// The matches of one batch that were turned away before the queue.
#[derive(Clone, Copy, Default)]
pub(crate) struct TurnedAway {
    pub rate_limited: u64,
    pub loop_cut: u64,
}

impl<T> Queue<T> {
    pub fn new(byte_cap: usize) -> Self {
        let state = State {
            parcels: VecDeque::new(),
            bytes: 0,
            tally: Tally::default(),
            admitted: 0,
            caused_until: 0,
            consumer: None,
            closed: false,
        };
        Self { state: Mutex::new(state), progress: CachePadded::default(), byte_cap }
    }

    /// Adds a parcel, or counts it as overflowed. An empty queue takes any parcel, and so does a
    /// full one if it is the `last`. Gives the bytes now queued.
    pub fn push(&self, parcel: Option<Parcel<T>>, turned_away: TurnedAway, last: bool) -> usize {
        let mut state = lock(&self.state);
        let count = parcel.as_ref().map_or(0, |parcel| parcel.count);
        state.tally.matched += count + turned_away.rate_limited + turned_away.loop_cut;
        state.tally.rate_limited += turned_away.rate_limited;
        state.tally.loop_cut += turned_away.loop_cut;
        let Some(parcel) = parcel else { return state.bytes };
        let fits = last || state.parcels.is_empty() || state.bytes + parcel.bytes <= self.byte_cap;
        if !fits || self.is_abandoned() {
            state.tally.overflowed += count;
            return state.bytes;
        }
        state.tally.queued += count;
        state.admitted += count;
        if parcel.has_caused {
            state.caused_until = state.tally.queued;
        }
        state.bytes += parcel.bytes;
        state.parcels.push_back(parcel);
        let bytes = state.bytes;
        wake_consumer(state);
        bytes
    }

    /// Moves parcels to `out`, at least one and up to about `max_bytes`. Gives `false` at the end.
    pub fn poll_take(
        &self,
        consumer: &Waker,
        max_bytes: usize,
        out: &mut VecDeque<T>,
    ) -> Poll<bool> {
        let mut state = lock(&self.state);
        if state.parcels.is_empty() {
            if state.closed {
                return Poll::Ready(false);
            }
            state.parcels.shrink_to(4);
            state.consumer = Some(consumer.clone());
            return Poll::Pending;
        }
        let keep = state.bytes.saturating_sub(max_bytes);
        while let Some(parcel) = state.parcels.pop_front() {
            state.bytes -= parcel.bytes;
            out.push_back(parcel.events);
            if state.bytes < keep {
                break;
            }
        }
        Poll::Ready(true)
    }

    /// Ends the queue after what is in it.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        state.closed = true;
        wake_consumer(state);
    }

    /// Gives up on the consumer: what is queued, and all that comes later, counts as overflowed.
    pub fn abandon(&self) {
        let mut state = lock(&self.state);
        self.progress.abandoned.store(true, Relaxed);
        let parcels = std::mem::take(&mut state.parcels);
        state.bytes = 0;
        drop(state);
        self.count_discarded(parcels.iter().map(|parcel| parcel.count).sum());
    }

    /// Tells the handler to stop, and leaves the parcels to a consumer that will keep them.
    pub fn abandon_handler(&self) {
        self.progress.abandoned.store(true, Relaxed);
    }

    #[inline(always)]
    pub fn is_abandoned(&self) -> bool {
        self.progress.abandoned.load(Relaxed)
    }

    /// For the consumer alone, which is why it needs no atomic addition.
    #[inline(always)]
    pub fn count_delivered(&self, events: u64) {
        let delivered = &self.progress.delivered;
        // Release pairs with the Acquire in `tally`: who sees the count sees the handler's work.
        delivered.store(delivered.load(Relaxed) + events, Release);
    }

    pub fn count_failed(&self, events: u64) {
        self.progress.failed.fetch_add(events, Release);
    }

    /// For events that were let in and will never be handled.
    pub fn count_discarded(&self, events: u64) {
        let tally = &mut lock(&self.state).tally;
        tally.queued -= events;
        tally.overflowed += events;
    }

    /// For events that were waiting elsewhere before there was this queue.
    pub fn count_inherited(&self, events: u64) {
        let mut state = lock(&self.state);
        state.tally.matched += events;
        state.tally.queued += events;
        state.caused_until += events;
    }

    /// How many events will have been delivered or have failed once those here now have, or with
    /// `only_caused` the last one that a handler caused.
    pub fn goal(&self, only_caused: bool) -> u64 {
        let state = lock(&self.state);
        if only_caused { state.caused_until } else { state.tally.queued }
    }

    pub fn level(&self) -> Level {
        let state = lock(&self.state);
        let (admitted, overflowed) = (state.admitted, state.tally.overflowed);
        Level { admitted, overflowed, bytes: state.bytes, is_closed: state.closed }
    }

    pub fn tally(&self) -> Tally {
        let state = lock(&self.state);
        let (delivered, failed) =
            (self.progress.delivered.load(Acquire), self.progress.failed.load(Acquire));
        Tally { delivered, failed, queued: state.tally.queued - delivered - failed, ..state.tally }
    }

    pub fn byte_cap(&self) -> usize {
        self.byte_cap
    }
}

fn wake_consumer<T>(mut state: crate::sync::MutexGuard<State<T>>) {
    let consumer = state.consumer.take();
    drop(state);
    if let Some(consumer) = consumer {
        consumer.wake();
    }
}
