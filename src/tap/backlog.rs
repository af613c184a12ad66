//! A durable tap's view of its spool, and the pace at which it takes events from there.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::Outlet;
use super::bucket::Bucket;
use crate::clock::Clock;
use crate::event::{Batch, Event, Events, Selection};

/// Keeps the events of a hub's durable taps.
pub(crate) trait Spool: Send + Sync {
    /// A backlog that is dropped unopened has had no effect.
    fn backlog(&self, outlet: &Arc<Outlet>) -> Result<Box<dyn Backlog>, String>;
}

/// Commits what arrives in one outlet's queue, and gives it back in order after what earlier taps
/// of the same name left. It rouses the outlet whenever one of its answers may have changed.
pub(crate) trait Backlog: Send {
    /// Called on the dispatcher, so it must not touch the disk.
    fn open(&mut self);

    /// The next events, at least one batch and up to about `max_bytes`. None at all is the end.
    fn poll_read(&mut self, max_bytes: usize) -> Poll<Result<Vec<Batch>, String>>;

    /// Removes the events that the outlet has counted as delivered or failed. The last of them is
    /// kept as `set_aside`, with the reason.
    fn advance(&mut self, set_aside: Option<(&Event, &str)>);

    /// Whether a newer tap of the same name waits to take over.
    fn is_superseded(&self) -> bool;

    /// Hands the backlog on, once the queue has ended and all is on disk.
    fn poll_close(&mut self) -> Poll<()>;
}

/// Holds read events until the tap's rate allows them.
pub(super) struct Pacer {
    bucket: Option<Bucket>,
    /// In a recording, the time between its events counts as waited.
    follow_timestamps: bool,
    batches: VecDeque<Arc<Batch>>,
    /// The first batch's next event.
    next: usize,
}

impl Pacer {
    pub fn new(bucket: Option<Bucket>, follow_timestamps: bool) -> Self {
        Self { bucket, follow_timestamps, batches: VecDeque::new(), next: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub fn extend(&mut self, batches: Vec<Batch>) {
        self.batches = batches.into_iter().map(Arc::new).collect();
    }

    /// Moves the events that are due to `out`, and gives the time in which another will be.
    pub fn release(&mut self, clock: &Clock, out: &mut VecDeque<Events>) -> Duration {
        let Some(bucket) = &mut self.bucket else {
            out.extend(self.batches.drain(..).map(Events::all));
            return Duration::ZERO;
        };
        let now = clock.nanos_between(0, clock.ticks());
        while let Some(batch) = self.batches.front() {
            let mut due = Selection::default();
            while self.next < batch.len() {
                let recorded = batch.timestamp(self.next) * u64::from(self.follow_timestamps);
                bucket.refill(now.saturating_add(recorded.saturating_mul(1_000_000)));
                if !bucket.take() {
                    break;
                }
                due.insert(self.next);
                self.next += 1;
            }
            out.extend((!due.is_empty()).then(|| Events::new(batch.clone(), due)));
            if self.next < batch.len() {
                break;
            }
            self.batches.pop_front();
            self.next = 0;
        }
        bucket.until_next()
    }
}
