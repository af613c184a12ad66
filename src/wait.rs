//! Every wait is written once, as a future. The blocking calls run that future here.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Something that changes, and can be waited on.
#[derive(Default)]
pub(crate) struct Signal(event_listener::Event);

impl Signal {
    pub fn notify(&self) {
        self.0.notify(usize::MAX);
    }

    /// Tries `check` now and after each notification, until it gives a value.
    pub async fn until<T>(&self, mut check: impl FnMut() -> Option<T>) -> T {
        let mut listener = None;
        loop {
            if let Some(value) = check() {
                return value;
            }
            // A check comes between listening and waiting, so no notification is missed.
            match listener.take() {
                None => listener = Some(self.0.listen()),
                Some(listener) => listener.await,
            }
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    block_until(None, future).expect("there is no deadline to miss")
}

/// Gives `None` if the deadline passes first.
pub(crate) fn block_until<T>(
    deadline: Option<Instant>,
    future: impl Future<Output = T>,
) -> Option<T> {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(value);
        }
        match deadline {
            None => thread::park(),
            Some(deadline) => {
                thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
            }
        }
    }
}

/// Stays awake until `is_done`, for at most `time`, and says whether it was. Threads that hand a
/// flood to each other by sleeping and waking end up on one core, taking turns.
pub(crate) fn linger(time: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < time {
        thread::yield_now();
        if is_done() {
            return true;
        }
    }
    false
}

/// A timeout too long to express means no deadline.
pub(crate) fn deadline_in(timeout: Duration) -> Option<Instant> {
    Instant::now().checked_add(timeout)
}
