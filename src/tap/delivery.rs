//! What a handler is given, and how the outcome of each event is recorded.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::time::Duration;

use super::outlet::MAX_ERROR_BYTES;
use super::sampler::Sampler;
use super::{Outlet, Setback};
use crate::event::{Envelope, Event, Events, Selection};
use crate::publish::{Emitter, Handling, IntoPayload, PublishError, Typed};
use crate::taxonomy::{EventPayload, LambdaFailed, LambdaKind};

/// What a tap's handler returns. An error counts the event as failed and emits `lambda.failed`.
/// A durable tap tries again first: see [`HandlerError`](crate::HandlerError).
pub type HandlerResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// Consumes a tap's events. It is called on one thread at a time, and may block.
pub(crate) trait Handler: Send + 'static {
    /// Settles one or more of the delivery's events. It is called again with those that are left.
    fn handle(&mut self, delivery: &mut Delivery);

    /// Whether it can publish events of its own choosing, and so needs the loop protections.
    fn emits(&self) -> bool;

    /// For a handler that [defers](Delivery::defer): how long it retries if it is not durable.
    fn retries_for(&self) -> Option<Duration> {
        None
    }

    /// For a handler that defers: how soon it has a [chore](Self::chore) if no event comes.
    fn next_chore(&self) -> Option<Duration> {
        None
    }

    /// Work that settles no event. It is also asked for after the last delivery.
    fn chore(&mut self, _is_last: bool) -> Option<Deferred<Result<(), String>>> {
        None
    }
}

/// Work that goes on elsewhere. Dropping it calls the work off.
pub(crate) type Deferred<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// How sending went: the first events that got through, and what stopped the next.
pub(crate) struct Sent {
    pub delivered: usize,
    pub setback: Option<Setback>,
}

impl Sent {
    pub fn all_or_none(events: usize, setback: Option<Setback>) -> Self {
        Self { delivered: if setback.is_none() { events } else { 0 }, setback }
    }
}

/// Why a handler's call ended before its events were settled.
pub(super) enum Interruption {
    Setback(Setback),
    Deferred(Deferred<Sent>),
}

/// A host's closure as a handler.
pub(crate) struct EachEvent<F>(pub F);

impl<F: FnMut(&Event, &TapContext) -> HandlerResult + Send + 'static> Handler for EachEvent<F> {
    fn handle(&mut self, delivery: &mut Delivery) {
        delivery.each(&mut self.0);
    }

    fn emits(&self) -> bool {
        true
    }
}

/// A handler's way to react. What it emits has the source `lambda:<the tap's lambda or name>`,
/// and the loop and turn of the event being handled.
pub struct TapContext<'a> {
    outlet: &'a Outlet,
    event: &'a Event,
}

impl TapContext<'_> {
    /// Publishes a `custom.*` event, without blocking.
    pub fn emit(&self, event_type: &str, payload: impl IntoPayload) -> Result<(), PublishError> {
        self.emitter().emit(event_type, payload)
    }

    /// The same ability, to take to another thread or task.
    pub fn emitter(&self) -> Emitter {
        self.outlet.scope.caused_by(self.event).emitter()
    }
}

impl fmt::Debug for TapContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("TapContext").field(&self.outlet.name).finish()
    }
}

/// A tap's next events, in order. Each is settled once, as delivered or failed.
///
/// For a durable tap a failure settles nothing. The delivery is empty from then on, and the failed
/// event comes first in a later one.
pub(crate) struct Delivery<'a> {
    pub(super) outlet: &'a Outlet,
    pub(super) pending: &'a mut VecDeque<Events>,
    pub(super) sampler: &'a mut Sampler,
    /// The most events that a handler that defers may send together.
    pub limit: usize,
    /// With the events that were left.
    interruption: Option<(Interruption, VecDeque<Events>)>,
}

impl<'a> Delivery<'a> {
    pub(super) fn new(
        outlet: &'a Outlet,
        pending: &'a mut VecDeque<Events>,
        sampler: &'a mut Sampler,
    ) -> Self {
        Self { outlet, pending, sampler, limit: usize::MAX, interruption: None }
    }

    /// Calls the handler once. A panic is a failure of all that it has not settled.
    pub(super) fn give_to(&mut self, handler: &mut dyn Handler) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| handler.handle(self))) {
            self.settle(self.len(), Err(&describe_panic(&*panic)));
        }
    }

    /// How many of the tap's events were settled before the first of these.
    pub fn position(&self) -> u64 {
        self.outlet.settled()
    }

    /// Leaves the outcome to `sending`. See [`Handler::retries_for`].
    pub fn defer(&mut self, sending: impl Future<Output = Sent> + Send + 'static) {
        self.interrupt(Interruption::Deferred(Box::pin(sending)));
    }

    /// Fails all the events through no fault of theirs, so a durable tap keeps trying them.
    pub fn unavailable(&mut self, error: &dyn Display) {
        if self.outlet.is_durable() {
            self.interrupt(Interruption::Setback(Setback::unavailable(error)));
        } else {
            self.give_up(usize::MAX, error, None);
        }
    }

    fn interrupt(&mut self, interruption: Interruption) {
        self.pending.retain(|events| events.len() > 0);
        if !self.pending.is_empty() {
            self.interruption = Some((interruption, std::mem::take(self.pending)));
        }
    }

    /// Takes the interruption, if there was one, and puts its events back.
    pub(super) fn resume(self) -> Option<Interruption> {
        let (interruption, left) = self.interruption?;
        *self.pending = left;
        Some(interruption)
    }

    #[cold]
    fn keep_for_retry(&mut self, event: Event, setback: Setback) {
        let mut only = Selection::default();
        only.insert(event.index);
        self.pending.push_front(Events::new(event.batch, only));
        self.interrupt(Interruption::Setback(setback));
    }

    pub fn len(&self) -> usize {
        self.pending.iter().map(Events::len).sum()
    }

    /// The events that are not settled yet.
    pub fn envelopes(&self) -> impl Iterator<Item = Envelope<'_>> {
        self.pending.iter().flat_map(Events::envelopes)
    }

    /// The same events, to take to another thread.
    #[cfg(feature = "script")]
    pub fn events(&self) -> impl Iterator<Item = Events> {
        self.pending.iter().cloned()
    }

    /// Calls `handle` on the events one by one, and settles each by its result.
    #[inline]
    pub fn each(&mut self, mut handle: impl FnMut(&Event, &TapContext) -> HandlerResult) {
        let outlet = self.outlet;
        let mut handling = Handling::begin(outlet.id());
        while let Some(events) = self.pending.front_mut() {
            // One handle moves along the batch, which spares a reference count per event.
            let mut event = Event { batch: events.batch.clone(), index: 0 };
            while let Some((first, bits)) = events.indexes.word() {
                let count = bits.count_ones() as usize;
                let (sample, mut left) =
                    (self.sampler.pick(&event.batch, first, bits, count), bits);
                let sampled = sample.map_or(usize::MAX, |sample| sample.index);
                let outcome = catch_unwind(AssertUnwindSafe(|| {
                    while left != 0 && !outlet.queue.is_abandoned() {
                        event.index = first + left.trailing_zeros() as usize;
                        left &= left - 1;
                        if event.index == sampled {
                            sample.inspect(|&sample| outlet.note_latency(&event.batch, sample));
                        }
                        handling.event_at_depth(event.depth());
                        let context = TapContext { outlet, event: &event };
                        handle(&event, &context).map_err(|error| Setback::of(&*error))?;
                        outlet.queue.count_delivered(1);
                    }
                    Ok(())
                }));
                events.leave(left);
                let setback = match outcome {
                    Ok(Ok(())) if left == 0 => continue,
                    Ok(Ok(())) => return,
                    Ok(Err(setback)) => setback,
                    Err(panic) => Setback::failed(describe_panic(&*panic), None),
                };
                if outlet.is_durable() {
                    return self.keep_for_retry(event, setback);
                }
                fail(outlet, &event, 1, setback.error, None);
            }
            self.pending.pop_front();
        }
    }

    /// Settles the first `count` events together. A failure emits one `lambda.failed`.
    pub fn settle(&mut self, count: usize, outcome: Result<(), &dyn Display>) {
        match outcome {
            Ok(()) => self.outlet.queue.count_delivered(self.pass(count, |_, _| ())),
            Err(error) => self.fail(count, error, None),
        }
    }

    /// Fails the first event, whose call ran for so long.
    #[cfg(feature = "script")]
    pub fn fail_after(&mut self, duration_ms: Option<f64>, error: &dyn Display) {
        self.fail(1, error, duration_ms);
    }

    fn fail(&mut self, count: usize, error: &dyn Display, after_ms: Option<f64>) {
        if self.outlet.is_durable() {
            self.interrupt(Interruption::Setback(Setback::failed(error, after_ms)));
        } else {
            self.give_up(count, error, after_ms);
        }
    }

    /// Fails up to `count` events for good.
    pub(super) fn give_up(&mut self, count: usize, error: &dyn Display, after_ms: Option<f64>) {
        // The deepest event stands for all, so that failures cannot feed each other.
        let mut deepest = None::<Event>;
        let count = self.pass(count, |events, count| {
            for event in events.clone().take(count) {
                if deepest.as_ref().is_none_or(|deepest| event.depth() > deepest.depth()) {
                    deepest = Some(event);
                }
            }
        });
        deepest.inspect(|event| fail(self.outlet, event, count, error.to_string(), after_ms));
    }

    /// Takes up to `count` events off the front, and says how many. `visit` sees each run of them.
    fn pass(&mut self, count: usize, mut visit: impl FnMut(&Events, usize)) -> u64 {
        let mut left = count;
        while let Some(events) = self.pending.front_mut().filter(|_| left > 0) {
            let run = events.len().min(left);
            self.outlet.sample_latencies(self.sampler, events, run);
            visit(events, run);
            left -= run;
            if run == events.len() {
                self.pending.pop_front();
            } else {
                events.skip_to_nth(run - 1);
            }
        }
        (count - left) as u64
    }
}

/// Publishes before it counts, so that a flush that sees the count also waits for the event.
#[cold]
fn fail(outlet: &Outlet, event: &Event, count: u64, error: String, after_ms: Option<f64>) {
    announce_failure(outlet, event, &error, after_ms);
    outlet.note_error(error);
    outlet.queue.count_failed(count);
}

pub(super) fn announce_failure(outlet: &Outlet, event: &Event, error: &str, after_ms: Option<f64>) {
    let error = &error[..error.floor_char_boundary(MAX_ERROR_BYTES)];
    let lambda = outlet.scope.source().strip_prefix("lambda:").unwrap_or_default();
    let (path, function) = lambda.rsplit_once(':').unwrap_or((lambda, lambda));
    let failed = LambdaFailed {
        lambda_path: Some(path.into()),
        function_name: Some(function.into()),
        kind: LambdaKind::Tap,
        tap: Some(outlet.name.as_str().into()),
        duration_ms: after_ms,
        error: error.into(),
        ..Default::default()
    };
    // A full ring counts the drop itself, and a closed one has no one left to tell.
    let _ = outlet.scope.caused_by(event).publish(LambdaFailed::TYPE, Typed(&failed));
}

fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    format!("panicked: {}", message.or(panic.downcast_ref().copied()).unwrap_or("no message"))
}
