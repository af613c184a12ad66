//! Delivery that may have to wait: for a receiver's answer, a retry, the tap's rate or its spool.
//!
//! A courier is a future that the pool runs in a task's place, so it holds no thread while it
//! waits. Its waker is its outlet.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_timer::Delay;

use super::backlog::{Backlog, Pacer};
use super::delivery::{Deferred, Interruption, Sent, announce_failure};
use super::sampler::Sampler;
use super::setback::{Cause, Setback, Trouble};
use super::{Delivery, Handler, Outlet};
use crate::event::Events;
use crate::log::LogLevel;

/// Large, so that the wait for a receiver's answer is spread over many events.
const DELIVERY_BYTES: usize = 2 << 20;

pub(super) struct Courier {
    outlet: Arc<Outlet>,
    handler: Box<dyn Handler>,
    /// `None` if the events come straight from the queue.
    spooled: Option<(Box<dyn Backlog>, Pacer)>,
    pending: VecDeque<Events>,
    sampler: Sampler,
    trouble: Trouble,
    /// The most events to send at once. It is halved to find the one that a receiver refuses.
    limit: usize,
    /// Only after a success is much read at once, lest it all wait in memory for a dead receiver.
    has_delivered: bool,
}

impl Courier {
    pub fn new(
        outlet: Arc<Outlet>,
        handler: Box<dyn Handler>,
        spooled: Option<(Box<dyn Backlog>, Pacer)>,
    ) -> Self {
        let (pending, sampler, trouble) = Default::default();
        let (limit, has_delivered) = (usize::MAX, false);
        Self { outlet, handler, spooled, pending, sampler, trouble, limit, has_delivered }
    }

    pub async fn run(mut self) {
        if let Some((backlog, _)) = &mut self.spooled {
            backlog.open();
        }
        // The first poll is on the dispatcher, and the rest are in the pool.
        yield_now().await;
        let outlet = self.outlet.clone();
        unless(|| outlet.queue.is_abandoned(), pin!(self.carry())).await;
        match &mut self.spooled {
            Some((backlog, _)) => {
                backlog.advance(None);
                poll_fn(|_| backlog.poll_close()).await;
            }
            None => outlet.queue.count_discarded(self.delivery().len() as u64),
        }
    }

    async fn carry(&mut self) {
        while !self.must_leave() {
            let idle_since = self.trouble.has_begun().then(Instant::now);
            let refilled = self.refill().await;
            // After a long quiet spell, an outage that was given up on may be long over.
            let limit = self.handler.retries_for().filter(|_| self.spooled.is_none());
            if idle_since.zip(limit).is_some_and(|(since, limit)| since.elapsed() > limit) {
                self.trouble = Trouble::default();
            }
            let setback = match refilled {
                Ok(true) => self.attempt().await,
                Ok(false) => break,
                Err(error) => Some(Setback::unavailable(error)),
            };
            if let Some(setback) = setback {
                self.cope(setback).await;
            }
            self.outlet.progress.notify();
            yield_now().await;
        }
        self.do_chore(true).await;
    }

    /// Whether a durable tap is to leave the rest in its spool.
    fn must_leave(&self) -> bool {
        self.spooled.as_ref().is_some_and(|(backlog, _)| must_leave(&self.outlet, &**backlog))
    }

    fn delivery(&mut self) -> Delivery<'_> {
        let mut delivery = Delivery::new(&self.outlet, &mut self.pending, &mut self.sampler);
        delivery.limit = self.limit;
        delivery
    }

    /// Waits until there are pending events. Gives `false` at the end.
    async fn refill(&mut self) -> Result<bool, String> {
        while self.pending.is_empty() {
            if let Some((_, pacer)) = self.spooled.as_mut().filter(|(_, pacer)| !pacer.is_empty()) {
                let wait = pacer.release(&self.outlet.scope.inbox().clock, &mut self.pending);
                if self.pending.is_empty() && !self.rest(wait).await {
                    return Ok(false);
                }
                continue;
            }
            let mut chore = self.handler.next_chore().map(Delay::new);
            let arrival = poll_fn(|context| match self.poll_take(context.waker()) {
                Poll::Ready(taken) => Poll::Ready(Some(taken)),
                Poll::Pending => match &mut chore {
                    Some(chore) => pin!(chore).poll(context).map(|()| None),
                    None => Poll::Pending,
                },
            });
            match arrival.await {
                None => self.do_chore(false).await,
                Some(Ok(true)) => {}
                Some(end) => return end,
            }
        }
        Ok(true)
    }

    fn poll_take(&mut self, waker: &std::task::Waker) -> Poll<Result<bool, String>> {
        self.pending.shrink_to(4);
        let Some((backlog, pacer)) = &mut self.spooled else {
            return self.outlet.queue.poll_take(waker, DELIVERY_BYTES, &mut self.pending).map(Ok);
        };
        backlog.poll_read(if self.has_delivered { DELIVERY_BYTES } else { 0 }).map_ok(|batches| {
            pacer.extend(batches);
            !pacer.is_empty()
        })
    }

    async fn do_chore(&mut self, is_last: bool) {
        if let Some(chore) = self.handler.chore(is_last)
            && let Err(error) = chore.await
        {
            self.outlet.log(LogLevel::Warn, &error);
            self.outlet.note_error(error);
        }
    }

    /// Calls the handler once, and waits for what it deferred.
    async fn attempt(&mut self) -> Option<Setback> {
        let mut delivery = Delivery::new(&self.outlet, &mut self.pending, &mut self.sampler);
        delivery.limit = self.limit;
        let before = self.outlet.settled();
        delivery.give_to(&mut *self.handler);
        let setback = match delivery.resume() {
            None => None,
            Some(Interruption::Setback(setback)) => Some(setback),
            Some(Interruption::Deferred(sending)) => self.see_through(sending).await,
        };
        if self.outlet.settled() > before {
            self.note_success();
        }
        setback
    }

    async fn see_through(&mut self, sending: Deferred<Sent>) -> Option<Setback> {
        let Sent { delivered, setback } = sending.await;
        self.delivery().settle(delivered, Ok(()));
        setback
    }

    fn note_success(&mut self) {
        if let Some((backlog, _)) = &mut self.spooled {
            backlog.advance(None);
        }
        if self.trouble.has_begun() {
            self.outlet.log(LogLevel::Info, "is delivering again");
        }
        self.outlet.set_stalled(false);
        (self.trouble, self.has_delivered) = (Trouble::default(), true);
        self.limit = self.limit.saturating_add(self.limit / 2 + 1);
    }

    async fn cope(&mut self, Setback { cause, error }: Setback) {
        self.outlet.note_error(error.clone());
        match cause {
            Cause::Refused { events: events @ 2.. } => return self.limit = events / 2,
            Cause::Refused { .. } => {
                self.trouble = Trouble::default();
                return self.give_up_on_first(&error, None);
            }
            Cause::Failed { after_ms } if self.trouble.exhausts_event() => {
                return self.give_up_on_first(&error, after_ms);
            }
            Cause::Failed { after_ms } => {
                let first = self.pending.front().and_then(|events| events.clone().next());
                first.inspect(|event| announce_failure(&self.outlet, event, &error, after_ms));
            }
            Cause::Unavailable { .. } => {}
        }
        if !self.trouble.has_begun() {
            self.outlet.log(LogLevel::Warn, &format!("cannot deliver, and will retry: {error}"));
        }
        let delay = self.trouble.delay(cause);
        if self.spooled.is_some() {
            self.outlet.set_stalled(self.trouble.is_hopeless(cause, delay));
            self.rest(delay).await;
        } else {
            self.retry_within_limit(cause, delay, &error).await;
        }
    }

    fn give_up_on_first(&mut self, error: &str, after_ms: Option<f64>) {
        let first = self.pending.front().and_then(|events| events.clone().next());
        self.delivery().give_up(1, &error, after_ms);
        if let (Some((backlog, _)), Some(event)) = (&mut self.spooled, first) {
            backlog.advance(Some((&event, error)));
            self.outlet.set_stalled(false);
        }
    }

    /// Without a spool, an outage may hold events only for so long. After that they fail as they
    /// come, until a try succeeds.
    async fn retry_within_limit(&mut self, cause: Cause, delay: Duration, error: &str) {
        let limit = self.handler.retries_for().unwrap_or_default();
        let left = limit.saturating_sub(self.trouble.age());
        let is_asked = matches!(cause, Cause::Unavailable { retry_after: Some(_) });
        if delay <= left || !(is_asked || left.is_zero()) {
            return Delay::new(delay.min(left)).await;
        }
        let mut embargo = is_asked.then(|| Delay::new(delay));
        poll_fn(|context| {
            if embargo.as_mut().is_some_and(|embargo| pin!(embargo).poll(context).is_ready()) {
                return Poll::Ready(());
            }
            let queue = &self.outlet.queue;
            let taken = queue.poll_take(context.waker(), usize::MAX, &mut self.pending);
            self.delivery().give_up(usize::MAX, &error, None);
            self.outlet.progress.notify();
            match taken {
                Poll::Ready(true) if embargo.is_some() => context.waker().wake_by_ref(),
                Poll::Pending if embargo.is_some() => {}
                _ => return Poll::Ready(()),
            }
            Poll::Pending
        })
        .await;
    }

    /// Waits, or gives `false` as soon as a durable tap must leave.
    async fn rest(&mut self, time: Duration) -> bool {
        let (outlet, spooled) = (&self.outlet, &mut self.spooled);
        let leaves = move || spooled.as_ref().is_some_and(|(it, _)| must_leave(outlet, &**it));
        unless(leaves, Delay::new(time)).await.is_some()
    }
}

fn must_leave(outlet: &Outlet, backlog: &dyn Backlog) -> bool {
    backlog.is_superseded() || (outlet.is_stalled() && outlet.queue.level().is_closed)
}

/// Gives `None` if `stop` holds first. Whoever makes it hold must rouse the outlet.
async fn unless<F: Future + Unpin>(mut stop: impl FnMut() -> bool, mut it: F) -> Option<F::Output> {
    poll_fn(
        |context| if stop() { Poll::Ready(None) } else { pin!(&mut it).poll(context).map(Some) },
    )
    .await
}

/// Goes to the back of the pool's line.
async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
