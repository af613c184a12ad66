//! What a handler is given, and how the outcome of each event is recorded.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::Outlet;
use super::outlet::Sampler;
use crate::event::{Envelope, Event, Events};
use crate::publish::{Emitter, Handling, IntoPayload, PublishError, Typed};
use crate::taxonomy::{EventPayload, LambdaFailed, LambdaKind};

const MAX_ERROR_BYTES: usize = 2048;

/// What a tap's handler returns. An error counts the event as failed and emits `lambda.failed`.
pub type HandlerResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// Consumes a tap's events. It is called on one thread at a time, and may block.
pub(crate) trait Handler: Send + 'static {
    /// Settles one or more of the delivery's events. It is called again with those that are left.
    fn handle(&mut self, delivery: &mut Delivery);

    /// Whether it can publish events of its own choosing, and so needs the loop protections.
    fn emits(&self) -> bool;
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

/// A tap's next events, in order. Each is settled once, as delivered or failed.
pub(crate) struct Delivery<'a> {
    pub(super) outlet: &'a Outlet,
    pub(super) pending: &'a mut VecDeque<Events>,
    pub(super) sampler: &'a mut Sampler,
}

impl Delivery<'_> {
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
            while events.len() > 0 {
                let run = events.len().min(Sampler::RUN);
                let sampled = self.sampler.pick(run);
                for place in 0..run {
                    if outlet.queue.is_abandoned() {
                        return;
                    }
                    event.index = events.next_index().unwrap_or_default();
                    if place == sampled {
                        outlet.sample_latency(&event.batch, event.index, run);
                    }
                    handling.event_at_depth(event.depth());
                    let call = || handle(&event, &TapContext { outlet, event: &event });
                    match catch_unwind(AssertUnwindSafe(call)) {
                        Ok(Ok(())) => outlet.queue.count_delivered(1),
                        Ok(Err(error)) => fail(outlet, &event, 1, &error),
                        Err(panic) => fail(outlet, &event, 1, &describe_panic(&*panic)),
                    }
                }
            }
            self.pending.pop_front();
        }
    }

    /// Settles the first `count` events together. A failure emits one `lambda.failed`.
    pub fn settle(&mut self, count: usize, outcome: Result<(), &dyn Display>) {
        let (mut left, mut last) = (count, None);
        while let Some(events) = self.pending.front_mut().filter(|_| left > 0) {
            let run = events.len().min(left).min(Sampler::RUN);
            let sampled = self.sampler.pick(run);
            for place in 0..run {
                let index = events.next_index().unwrap_or_default();
                if place == sampled {
                    self.outlet.sample_latency(&events.batch, index, run);
                }
                // The deepest event stands for all, so that failures cannot feed each other.
                let is_deeper =
                    |last: &Event| events.batch.record(index).header.depth() > last.depth();
                if outcome.is_err() && last.as_ref().is_none_or(is_deeper) {
                    last = Some(Event { batch: events.batch.clone(), index });
                }
            }
            left -= run;
            if events.len() == 0 {
                self.pending.pop_front();
            }
        }
        match (outcome, last) {
            (Err(error), Some(event)) => fail(self.outlet, &event, (count - left) as u64, error),
            _ => self.outlet.queue.count_delivered((count - left) as u64),
        }
    }
}

/// Publishes before it counts, so that a flush that sees the count also waits for the event.
#[cold]
fn fail(outlet: &Outlet, event: &Event, count: u64, error: &dyn Display) {
    let mut error = error.to_string();
    error.truncate(error.floor_char_boundary(MAX_ERROR_BYTES));
    let lambda = outlet.scope.source().strip_prefix("lambda:").unwrap_or_default();
    let (path, function) = lambda.rsplit_once(':').unwrap_or((lambda, lambda));
    let failed = LambdaFailed {
        lambda_path: Some(path.into()),
        function_name: Some(function.into()),
        kind: LambdaKind::Tap,
        tap: Some(outlet.name.as_str().into()),
        error: error.as_str().into(),
        ..Default::default()
    };
    // A full ring counts the drop itself, and a closed one has no one left to tell.
    let _ = outlet.scope.caused_by(event).publish(LambdaFailed::TYPE, Typed(&failed));
    outlet.note_error(error);
    outlet.queue.count_failed(count);
}

pub(super) fn describe_panic(panic: &(dyn Any + Send)) -> String {
    let message = panic.downcast_ref::<String>().map(String::as_str);
    format!("panicked: {}", message.or(panic.downcast_ref().copied()).unwrap_or("no message"))
}
