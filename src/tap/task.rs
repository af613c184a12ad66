//! A handler and its queue, as something that a thread can run for a while.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use super::courier::Courier;
use super::pool::Job;
use super::sampler::Sampler;
use super::{Deferred, Delivery, Handler, Outlet, Pool};
use crate::event::Events;
use crate::sync::lock;

/// How much a handler is given at once, and so how long it keeps a thread from other taps.
const DELIVERY_BYTES: usize = 512 << 10;

/// It is either running, waiting in the pool, or waiting for work: in its own queue as the waker,
/// or with a courier in its outlet.
pub(super) struct Task {
    outlet: Arc<Outlet>,
    /// `None` runs it on the thread that wakes it.
    pool: Option<Arc<Pool>>,
    work: Mutex<Work>,
    last_turn: AtomicU64,
}

enum Work {
    Handler(State),
    Courier { future: Option<Deferred<()>>, has_started: bool },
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
        Self::doing(Work::Handler(state), outlet, pool)
    }

    pub fn for_courier(outlet: Arc<Outlet>, courier: Courier, pool: Arc<Pool>) -> Arc<Self> {
        let work = Work::Courier { future: Some(Box::pin(courier.run())), has_started: false };
        Self::doing(work, outlet, Some(pool))
    }

    fn doing(work: Work, outlet: Arc<Outlet>, pool: Option<Arc<Pool>>) -> Arc<Self> {
        Arc::new(Self { outlet, pool, work: Mutex::new(work), last_turn: 0.into() })
    }

    /// Makes one delivery, and says whether it must be run again.
    pub fn run(self: &Arc<Self>) -> bool {
        match &mut *lock(&self.work) {
            Work::Handler(state) => self.run_handler(state),
            Work::Courier { future, has_started } => {
                let runs_again = self.run_courier(future);
                // The first run is the router's, which does not put a task in the pool's line.
                if !std::mem::replace(has_started, true) && runs_again {
                    self.clone().wake();
                }
                runs_again
            }
        }
    }

    fn run_courier(self: &Arc<Self>, future: &mut Option<Deferred<()>>) -> bool {
        let waker = Waker::from(self.outlet.clone());
        let poll = || future.as_mut().map(|it| it.as_mut().poll(&mut Context::from_waker(&waker)));
        // A courier ends by dropping its handler, which can panic.
        if let Ok(Some(Poll::Pending)) = catch_unwind(AssertUnwindSafe(poll)) {
            let task = self.clone();
            return !self.outlet.park(|| task.resume());
        }
        *future = None;
        self.outlet.finish();
        false
    }

    /// Puts a courier back in the pool's line, from any thread.
    fn resume(self: Arc<Self>) {
        let Some(pool) = &self.pool else { return };
        pool.schedule(self.clone());
        if pool.supervise(Instant::now()) {
            self.outlet.scope.inbox().call_dispatcher();
        }
    }

    fn run_handler(self: &Arc<Self>, state: &mut State) -> bool {
        let (waker, queue) = (Waker::from(self.clone()), &self.outlet.queue);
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
        let mut delivery = Delivery::new(&self.outlet, pending, sampler);
        while let Some(handler) = handler.as_mut().filter(|_| !delivery.pending.is_empty()) {
            if queue.is_abandoned() {
                queue.count_discarded(delivery.len() as u64);
                delivery.pending.clear();
            } else {
                delivery.give_to(&mut **handler);
            }
        }
        self.outlet.progress.notify();
    }
}

impl Job for Task {
    fn take_turn(self: Arc<Self>) -> bool {
        self.run()
    }

    fn last_turn(&self) -> &AtomicU64 {
        &self.last_turn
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
