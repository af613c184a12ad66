//! The part of a tap that its router, its consumer and the host all see.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex};
use std::task::Wake;

use hdrhistogram::Histogram;

use super::queue::Queue;
use super::sampler::{Sample, Sampler};
use super::{Latency, TapCounters, TapFilter};
use crate::event::{Batch, Events, Time};
use crate::filter::Throw;
use crate::log::LogLevel;
use crate::publish::{Account, Handling, Scope, SharedAccount};
use crate::sync::lock;
use crate::wait::Signal;

pub(super) const MAX_ERROR_BYTES: usize = 2048;

pub(crate) struct Outlet {
    pub name: String,
    filter: TapFilter,
    /// Where its handler's events come from: `lambda:<its lambda>`.
    pub scope: Scope,
    /// False for a subscription, whose reader may be the very thread that would wait for it.
    pub has_handler: bool,
    pub queue: Queue<Events>,
    /// The handler has finished some events, or has been dropped.
    pub(super) progress: Signal,
    handler_dropped: AtomicBool,
    notes: Mutex<Notes>,
    durable: Option<Durable>,
    /// `None` unless a courier takes its events.
    berth: Mutex<Option<Berth>>,
}

struct Durable {
    account: SharedAccount,
    /// Publishers who can wait do so while this much is queued and not committed.
    hold_bytes: usize,
    /// Its handler has been getting nowhere for too long to wait for it.
    is_stalled: AtomicBool,
}

/// Where a courier waits to be roused.
#[derive(Default)]
struct Berth {
    resume: Option<Box<dyn FnOnce() + Send>>,
    is_roused: bool,
}

#[derive(Default)]
struct Notes {
    last_error: Option<String>,
    when_errors: u64,
    last_when_error: Option<Throw>,
    /// In microseconds. Made on first use, as it is most of an idle tap's size.
    latency: Option<Histogram<u64>>,
}

impl Outlet {
    pub fn new(
        name: String,
        filter: TapFilter,
        scope: Scope,
        has_handler: bool,
        byte_cap: usize,
    ) -> Self {
        Self {
            name,
            filter,
            scope,
            has_handler,
            queue: Queue::new(byte_cap),
            progress: Signal::default(),
            handler_dropped: AtomicBool::new(false),
            notes: Mutex::default(),
            durable: None,
            berth: Mutex::default(),
        }
    }

    pub(super) fn made_durable(self, hold_bytes: usize) -> Self {
        let (account, is_stalled) = Default::default();
        Self { durable: Some(Durable { account, hold_bytes, is_stalled }), ..self }
    }

    #[inline]
    pub fn is_durable(&self) -> bool {
        self.durable.is_some()
    }

    pub fn account(&self) -> Option<&SharedAccount> {
        self.durable.as_ref().map(|durable| &durable.account)
    }

    /// Brings a durable tap's account up to date with its queue, and tells those who wait on it.
    #[inline]
    pub fn update_account(&self, change: impl FnOnce(&mut Account)) {
        let Some(durable) = &self.durable else { return };
        let inbox = self.scope.inbox();
        inbox.commits.update(&durable.account, |account| {
            change(account);
            let level = self.queue.level();
            (account.admitted, account.lost) = (level.admitted, level.overflowed);
            account.is_full &= level.bytes > 0;
            account.holds_publishers = account.is_full || level.bytes > durable.hold_bytes;
        });
        inbox.progress.notify();
    }

    pub(super) fn set_stalled(&self, is_stalled: bool) {
        self.durable.iter().for_each(|durable| durable.is_stalled.store(is_stalled, Release));
        self.progress.notify();
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.durable.as_ref().is_some_and(|durable| durable.is_stalled.load(Acquire))
    }

    /// Tells an unload that waits for the handler that the spool has failed.
    pub fn note_failed_commit(&self, error: String) {
        self.note_error(error);
        self.progress.notify();
    }

    fn cannot_commit(&self) -> bool {
        self.account().is_some_and(|account| lock(account).failure.is_some())
    }

    /// How many events have been delivered or have failed.
    pub fn settled(&self) -> u64 {
        let tally = self.queue.tally();
        tally.delivered + tally.failed
    }

    pub fn log(&self, level: LogLevel, predicate: &str) {
        self.scope.inbox().log.write(level, &format!("tap {:?} {predicate}", self.name));
    }

    /// Keeps `resume` until the courier is roused. Gives `false` if it was, since its last run.
    pub(super) fn park(&self, resume: impl FnOnce() + Send + 'static) -> bool {
        let mut berth = lock(&self.berth);
        let berth = berth.get_or_insert_default();
        let is_roused = std::mem::take(&mut berth.is_roused);
        berth.resume = (!is_roused).then(|| Box::new(resume) as _);
        !is_roused
    }

    /// Has its courier look again at whatever it waits for.
    pub fn rouse(&self) {
        let mut guard = lock(&self.berth);
        let berth = guard.get_or_insert_default();
        let resume = berth.resume.take();
        berth.is_roused = resume.is_none();
        drop(guard);
        resume.into_iter().for_each(|resume| resume());
    }

    /// Waits until the handler has reached the [goal](Queue::goal) that it has at this call, or is
    /// durable and stuck.
    pub fn caught_up(self: Arc<Self>, only_caused: bool) -> impl Future<Output = ()> {
        let goal = self.queue.goal(only_caused);
        async move {
            let is_done = || {
                let now = self.queue.tally();
                let is_done = now.queued == 0 || now.delivered + now.failed >= goal;
                let is_stuck = || self.is_stalled() || self.cannot_commit() || self.is_finished();
                (is_done || is_stuck() || !self.can_be_waited_for()).then_some(())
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

    /// See [`Queue::abandon`]. A durable tap's events go to its spool instead. Says whether the
    /// tap has a courier, which will now [finish](Self::finished) unless it is inside its handler.
    pub fn abandon(&self) -> bool {
        if self.is_durable() {
            self.queue.abandon_handler()
        } else {
            self.queue.abandon()
        }
        self.progress.notify();
        let has_courier = lock(&self.berth).is_some();
        if has_courier {
            self.rouse();
        }
        has_courier
    }

    pub(super) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub(super) fn note_error(&self, mut message: String) {
        message.truncate(message.floor_char_boundary(MAX_ERROR_BYTES));
        lock(&self.notes).last_error = Some(message);
    }

    pub(super) fn note_throws(&self, count: u64, latest: Throw) {
        let mut notes = lock(&self.notes);
        notes.when_errors += count;
        notes.last_when_error = Some(latest);
    }

    /// Records that the first `count` of `events` are being delivered now.
    pub(super) fn sample_latencies(&self, sampler: &mut Sampler, events: &Events, count: usize) {
        let (mut indexes, mut left) = (events.indexes.clone(), count);
        while let Some((first, bits)) = indexes.word().filter(|_| left > 0) {
            let run = indexes.leave(0).min(left);
            if let Some(sample) = sampler.pick(&events.batch, first, bits, run) {
                self.note_latency(&events.batch, sample);
            }
            left -= run;
        }
    }

    /// Records that the sampled event is being delivered now.
    pub(super) fn note_latency(&self, batch: &Batch, Sample { index, events }: Sample) {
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
            filter: self.filter.clone(),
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

impl Wake for Outlet {
    fn wake(self: Arc<Self>) {
        self.rouse();
    }
}
