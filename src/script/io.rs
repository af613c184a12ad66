//! The one thread on which a hub's timers, sockets and requests wait.

use std::future::pending;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub(super) use crate::forward::worker::Owned;
use crate::forward::worker::Worker;

/// The thread starts on first use, and ends when this is dropped.
#[derive(Default)]
pub(super) struct Io(OnceLock<Worker>);

impl Io {
    pub fn detach(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.worker().runtime.spawn(task);
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> Owned {
        self.worker().spawn(task)
    }

    fn worker(&self) -> &Worker {
        let start = || Worker::start("umbilical-io", pending::<()>());
        self.0.get_or_init(|| start().expect("the system refused a thread or an event loop"))
    }
}

/// Cuts a user's delay to one that can be added to any [`Instant`].
pub(super) fn bounded(delay: Duration) -> Duration {
    delay.min(Duration::from_secs(10 * 365 * 86_400))
}

pub(super) fn millis_since(start: Instant) -> f64 {
    start.elapsed().as_micros() as f64 / 1000.0
}
