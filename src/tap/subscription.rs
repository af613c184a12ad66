use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, TryRecvError};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::sampler::Sampler;
use super::{Outlet, TapCounters};
use crate::event::{Event, Events};
use crate::wait::{block_on, block_until, deadline_in};

const TAKE_BYTES: usize = 128 << 10;

/// A tap that you read yourself: by blocking calls, or as a [`Stream`](futures_core::Stream) on
/// any runtime. It ends after its agent is unloaded or its tap removed. Dropping it removes the tap.
///
/// ```
/// # let hub = umbilical::Hub::new();
/// # let agent = hub.agent("coder").load()?;
/// let mut files = agent.subscribe(umbilical::Tap::new("files").types(["file.deleted"]))?;
/// agent.publish("file.deleted", r#"{"path":"a.md"}"#)?;
/// assert_eq!(files.recv().unwrap().payload().as_str(), r#"{"path":"a.md"}"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Subscription {
    outlet: Arc<Outlet>,
    /// Taken from the queue and not yet received. None of them is empty.
    taken: VecDeque<Events>,
    sampler: Sampler,
    remove_tap: Option<Box<dyn FnOnce() + Send + Sync>>,
}

impl Subscription {
    pub(crate) fn new(
        outlet: Arc<Outlet>,
        remove_tap: impl FnOnce() + Send + Sync + 'static,
    ) -> Self {
        Self {
            outlet,
            taken: VecDeque::new(),
            sampler: Sampler::default(),
            remove_tap: Some(Box::new(remove_tap)),
        }
    }

    /// Waits for the next event. `None` is the end.
    #[inline]
    pub fn recv(&mut self) -> Option<Event> {
        self.next_taken().or_else(|| block_on(self.recv_async()))
    }

    /// Waits for the next event, for at most `timeout`.
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Event, RecvTimeoutError> {
        let event = block_until(deadline_in(timeout), self.recv_async());
        event.ok_or(RecvTimeoutError::Timeout)?.ok_or(RecvTimeoutError::Disconnected)
    }

    /// The next event, if one is waiting.
    pub fn try_recv(&mut self) -> Result<Event, TryRecvError> {
        match self.poll_recv(Waker::noop()) {
            Poll::Ready(event) => event.ok_or(TryRecvError::Disconnected),
            Poll::Pending => Err(TryRecvError::Empty),
        }
    }

    /// [`recv`](Self::recv) for async callers. Cancelling it loses nothing.
    pub async fn recv_async(&mut self) -> Option<Event> {
        poll_fn(|context| self.poll_recv(context.waker())).await
    }

    /// Waits for the next events that arrived together, which is the fastest way to read.
    pub fn recv_batch(&mut self) -> Option<Events> {
        if self.taken.is_empty() {
            block_on(poll_fn(|context| self.poll_take(context.waker())));
        }
        let events = self.taken.pop_front()?;
        self.outlet.queue.count_delivered(events.len() as u64);
        Some(events)
    }

    /// Calls [`recv`](Self::recv) until the end.
    pub fn iter(&mut self) -> impl Iterator<Item = Event> {
        std::iter::from_fn(|| self.recv())
    }

    /// What became of this tap's events so far.
    pub fn counters(&self) -> TapCounters {
        self.outlet.counters()
    }

    #[inline]
    fn next_taken(&mut self) -> Option<Event> {
        let events = self.taken.front_mut()?;
        let event = events.next();
        if events.len() == 0 {
            self.taken.pop_front();
        }
        self.outlet.queue.count_delivered(1);
        event
    }

    #[inline]
    fn poll_recv(&mut self, waker: &Waker) -> Poll<Option<Event>> {
        if self.taken.is_empty() {
            ready!(self.poll_take(waker));
        }
        Poll::Ready(self.next_taken())
    }

    fn poll_take(&mut self, waker: &Waker) -> Poll<()> {
        ready!(self.outlet.queue.poll_take(waker, TAKE_BYTES, &mut self.taken));
        for events in &self.taken {
            self.outlet.sample_latencies(&mut self.sampler, events, events.len());
        }
        Poll::Ready(())
    }
}

impl futures_core::Stream for Subscription {
    type Item = Event;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Event>> {
        self.get_mut().poll_recv(context.waker())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.remove_tap.take().into_iter().for_each(|remove| remove());
        self.outlet.abandon();
        self.outlet
            .queue
            .count_discarded(self.taken.iter().map(|events| events.len() as u64).sum());
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Subscription").field(&self.outlet.name).finish()
    }
}
