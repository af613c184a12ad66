//! A handler and its queue, as something that a thread can run for a while.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Wake, Waker};

use super::delivery::describe_panic;
use super::outlet::Sampler;
use super::{Delivery, Handler, Outlet, Pool};
use crate::event::Events;
use crate::sync::lock;

/// How much a handler is given at once, and so how long it keeps a thread from other taps.
const DELIVERY_BYTES: usize = 512 << 10;

/// It is either running, waiting in the pool, or waiting in its own queue as the waker.
pub(super) struct Task {
    outlet: Arc<Outlet>,
    /// `None` runs it on the thread that wakes it.
    pool: Option<Arc<Pool>>,
    state: Mutex<State>,
    /// The pool's note that its last run was long.
    pub was_slow: AtomicBool,
}

struct State {
    handler: Option<Box<dyn Handler>>,
    pending: VecDeque<Events>,
    sampler: Sampler,
}

impl Task {
    pub fn new(
        outlet: Arc<Outlet>,
        handler: Box<dyn Handler>,
        pool: Option<Arc<Pool>>,
    ) -> Arc<Self> {
        let state =
            State { handler: Some(handler), pending: VecDeque::new(), sampler: Sampler::default() };
        Arc::new(Self { outlet, pool, state: Mutex::new(state), was_slow: AtomicBool::new(false) })
    }

    /// Makes one delivery, and says whether it must be run again.
    pub fn run(self: &Arc<Self>) -> bool {
        let (waker, queue) = (Waker::from(self.clone()), &self.outlet.queue);
        let state = &mut *lock(&self.state);
        let mut has_delivered = false;
        loop {
            if !state.pending.is_empty() {
                if has_delivered {
                    return true;
                }
                self.deliver(state);
                has_delivered = true;
            }
            match queue.poll_take(&waker, DELIVERY_BYTES, &mut state.pending) {
                Poll::Ready(true) => {}
                Poll::Ready(false) => {
                    let _ = catch_unwind(AssertUnwindSafe(|| state.handler = None));
                    self.outlet.finish();
                    return false;
                }
                Poll::Pending => {
                    state.pending.shrink_to(4);
                    return false;
                }
            }
        }
    }

    fn deliver(&self, State { handler, pending, sampler }: &mut State) {
        let queue = &self.outlet.queue;
        let mut delivery = Delivery { outlet: &self.outlet, pending, sampler };
        while let Some(handler) = handler.as_mut().filter(|_| !delivery.pending.is_empty()) {
            if queue.is_abandoned() {
                queue.count_discarded(delivery.len() as u64);
                delivery.pending.clear();
            } else if let Err(panic) =
                catch_unwind(AssertUnwindSafe(|| handler.handle(&mut delivery)))
            {
                delivery.settle(delivery.len(), Err(&describe_panic(&*panic)));
            }
        }
        self.outlet.progress.notify();
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        match self.pool.clone() {
            Some(pool) => pool.schedule(self),
            None => while self.run() {},
        }
    }
}
