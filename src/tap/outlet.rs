//! The part of a tap that its router, its consumer and the host all see.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use hdrhistogram::Histogram;

use super::queue::Queue;
use super::{Latency, TapCounters};
use crate::event::{Batch, Events, Time};
use crate::filter::Throw;
use crate::publish::{Handling, Scope};
use crate::sync::lock;
use crate::wait::Signal;

pub(crate) struct Outlet {
    pub name: String,
    /// Where its handler's events come from: `lambda:<its lambda>`.
    pub scope: Scope,
    /// False for a subscription, whose reader may be the very thread that would wait for it.
    pub has_handler: bool,
    pub(super) queue: Queue<Events>,
    /// The handler has finished some events, or has been dropped.
    pub(super) progress: Signal,
    handler_dropped: AtomicBool,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    last_error: Option<String>,
    when_errors: u64,
    last_when_error: Option<Throw>,
    /// In microseconds. Made on first use, as it is most of an idle tap's size.
    latency: Option<Histogram<u64>>,
}

/// Picks the events whose latency is measured: one from each run, at a place that moves.
#[derive(Default)]
pub(super) struct Sampler(usize);

impl Sampler {
    pub const RUN: usize = 64;

    pub fn pick(&mut self, run: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9);
        ((self.0 as u32 as u64 * run as u64) >> 32) as usize
    }
}

impl Outlet {
    pub fn new(name: String, scope: Scope, has_handler: bool, byte_cap: usize) -> Self {
        Self {
            name,
            scope,
            has_handler,
            queue: Queue::new(byte_cap),
            progress: Signal::default(),
            handler_dropped: AtomicBool::new(false),
            notes: Mutex::default(),
        }
    }

    /// Waits until the handler is done with all that has matched so far.
    pub async fn caught_up(&self) {
        if self.can_be_waited_for() {
            let start = self.queue.tally();
            let handled = start.delivered + start.failed + start.queued;
            let is_done = || {
                let now = self.queue.tally();
                (now.queued == 0 || now.delivered + now.failed >= handled).then_some(())
            };
            self.progress.until(is_done).await;
        }
    }

    /// Waits until the queue has ended and the handler has been dropped.
    pub async fn finished(&self) {
        if self.can_be_waited_for() {
            self.progress.until(|| self.is_finished().then_some(())).await;
        }
    }

    fn can_be_waited_for(&self) -> bool {
        self.has_handler && !Handling::is_tap(self.id())
    }

    pub fn is_finished(&self) -> bool {
        !self.has_handler || self.handler_dropped.load(Acquire)
    }

    pub(super) fn finish(&self) {
        self.handler_dropped.store(true, Release);
        self.progress.notify();
    }

    /// See [`Queue::abandon`].
    pub fn abandon(&self) {
        self.queue.abandon();
        self.progress.notify();
    }

    pub(super) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub(super) fn note_error(&self, message: String) {
        lock(&self.notes).last_error = Some(message);
    }

    pub(super) fn note_throws(&self, count: u64, latest: Throw) {
        let mut notes = lock(&self.notes);
        notes.when_errors += count;
        notes.last_when_error = Some(latest);
    }

    /// Records that an event, which stands for `events` of them, is being delivered now.
    pub(super) fn sample_latency(&self, batch: &Batch, index: usize, events: usize) {
        let published = match batch.record(index).header.time() {
            Time::Ticks(ticks) => ticks,
            Time::Given { .. } => batch.sequenced_at,
        };
        let clock = &self.scope.inbox().clock;
        let micros = clock.nanos_between(published, clock.ticks()) / 1000;
        let mut notes = lock(&self.notes);
        let histogram =
            notes.latency.get_or_insert_with(|| Histogram::new(1).expect("1 digit is valid"));
        histogram.record_n(micros, events as u64).expect("the histogram resizes itself");
    }

    pub fn counters(&self) -> TapCounters {
        let tally = self.queue.tally();
        let notes = lock(&self.notes);
        TapCounters {
            name: self.name.clone(),
            matched: tally.matched,
            delivered: tally.delivered,
            failed: tally.failed,
            rate_limited: tally.rate_limited,
            overflowed: tally.overflowed,
            loop_cut: tally.loop_cut,
            queued: tally.queued,
            last_error: notes.last_error.clone(),
            when_errors: notes.when_errors,
            last_when_error: notes.last_when_error.as_ref().map(Throw::to_string),
            latency: notes.latency.as_ref().map_or_else(Latency::default, |histogram| Latency {
                p50_us: histogram.value_at_quantile(0.5),
                p90_us: histogram.value_at_quantile(0.9),
                p99_us: histogram.value_at_quantile(0.99),
                max_us: histogram.max(),
            }),
        }
    }

    /// [`TapCounters::lost`], without the cost of the rest.
    pub fn lost(&self) -> u64 {
        let tally = self.queue.tally();
        tally.matched - tally.delivered - tally.queued
    }
}
