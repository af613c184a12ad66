//! The threads that run handlers: few while handlers are quick, one more for each that is not.
//!
//! Quick handlers share a thread, which spares a wake-up for each. When the line stops moving,
//! the threads inside handlers are *written off* and another takes over. A handler that was slow
//! last time is written off as it starts, so it holds up the others only once.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, Thread, ThreadId};
use std::time::{Duration, Instant};

use super::stand_in::{Due, Post, QUICK, Spent, StandIn};
use crate::sync::lock;

/// How long the line may stand still, and so what makes a handler slow.
const PATIENCE: Duration = Duration::from_micros(500);
const IDLE_THREAD_LIFE: Duration = Duration::from_secs(2);

/// What waits in the line.
pub(super) trait Job: Send + Sync {
    /// Works for a while, and says whether it must be run again.
    fn take_turn(self: Arc<Self>) -> bool;

    /// Where the pool notes how many nanoseconds its last turn took.
    fn last_turn(&self) -> &AtomicU64;
}

pub(crate) struct Pool {
    state: Mutex<State>,
    call: Condvar,
    /// The most threads that a long but moving line is given.
    width: usize,
    dispatcher: Weak<dyn StandIn>,
}

struct State {
    line: VecDeque<Arc<dyn Job>>,
    /// Threads that can be counted on to take from the line soon.
    serving: usize,
    /// Those of them that were called and have not arrived.
    called: usize,
    idle: usize,
    /// Rises when the threads that are inside handlers or steps are written off.
    epoch: u64,
    last_move: Instant,
    last_empty: Instant,
    post: Post,
    closed: bool,
}

type Guard<'a> = MutexGuard<'a, State>;

impl Pool {
    pub fn new(width: usize, dispatcher: Weak<dyn StandIn>) -> Arc<Self> {
        let now = Instant::now();
        let state = State {
            line: VecDeque::new(),
            serving: 0,
            called: 0,
            idle: 0,
            epoch: 0,
            last_move: now,
            last_empty: now,
            post: Post::default(),
            closed: false,
        };
        Arc::new(Self { state: Mutex::new(state), call: Condvar::new(), width, dispatcher })
    }

    /// Starts a thread that is fit to take a dispatcher's steps.
    pub fn spawn<T>(name: &str, run: impl FnOnce() -> T + Send + 'static) -> io::Result<Thread> {
        let run = || {
            // The default slack of 50 µs would double each nap.
            #[cfg(target_os = "linux")]
            let _ = rustix::thread::set_current_timer_slack(std::num::NonZero::new(1000));
            run();
        };
        let spawned = thread::Builder::new().name(name.into()).spawn(run);
        spawned.map(|handle| handle.thread().clone())
    }

    /// The caller goes on to [`supervise`](Self::supervise), or is the stand-in.
    pub(super) fn schedule(&self, task: Arc<dyn Job>) {
        lock(&self.state).line.push_back(task);
    }

    /// How long the dispatcher can leave its work to a stand-in. One that is overdue is dismissed.
    pub fn stood_in_for(&self, now: Instant) -> Option<Duration> {
        lock(&self.state).post.time_left(now)
    }

    /// Sees that the line is served. Says whether tasks wait, in which case call it again soon.
    pub fn supervise(self: &Arc<Self>, now: Instant) -> bool {
        let mut state = lock(&self.state);
        if state.line.is_empty() {
            state.last_empty = now;
            return false;
        }
        if state.serving > 0 && state.called == 0 && now - state.last_move > PATIENCE {
            (state.serving, state.epoch) = (0, state.epoch + 1);
        }
        let is_crowded = now - state.last_empty > PATIENCE && state.serving < self.width;
        if state.serving == 0 || is_crowded {
            state.last_empty = now;
            self.call_thread(state);
        }
        true
    }

    /// Lets idle threads end. Those inside a handler end when it returns.
    pub fn close(&self) {
        lock(&self.state).closed = true;
        self.call.notify_all();
    }

    fn call_thread(self: &Arc<Self>, mut state: Guard) {
        let has_idle = state.idle > state.called;
        state.serving += 1;
        state.called += 1;
        state.idle += usize::from(!has_idle);
        drop(state);
        if has_idle {
            return self.call.notify_one();
        }
        let pool = self.clone();
        if let Err(error) = Self::spawn("umbilical-tap", move || pool.work()) {
            tracing::debug!("no thread for a tap's handler yet: {error}");
            let state = &mut *lock(&self.state);
            state.idle -= 1;
            if state.called > state.idle {
                (state.serving, state.called) = (state.serving - 1, state.called - 1);
            }
        }
    }

    fn work(self: Arc<Self>) {
        let mut state = lock(&self.state);
        loop {
            let waited = self.call.wait_timeout_while(state, IDLE_THREAD_LIFE, |state| {
                state.called == 0 && !state.closed
            });
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            state.idle -= 1;
            if state.called == 0 {
                return;
            }
            state.called -= 1;
            state = self.serve(state);
            state.line.shrink_to(64);
            state.serving -= 1;
            state.idle += 1;
        }
    }

    /// Empties the line, and stands in for as long as that stays quick.
    fn serve<'a>(self: &'a Arc<Self>, mut state: Guard<'a>) -> Guard<'a> {
        let me = thread::current().id();
        let (mut due, mut stepped) = (None, Instant::now());
        loop {
            let began = Instant::now();
            let mut now = began;
            while let Some(task) = state.line.pop_front() {
                if now - began + last_turn(&*task) > QUICK {
                    self.hand_back(&mut state, me);
                }
                (state, now) = self.run(state, task, now);
            }
            let spent = Spent { in_steps: began - stepped, in_handlers: now - began };
            if !state.post.ask(me, now, due, spent) {
                self.hand_back(&mut state, me);
                return state;
            }
            (state.last_move, state.last_empty) = (now, now);
            let epoch = state.epoch;
            drop(state);
            due = Some(self.dispatcher.upgrade().map_or(Due::Never, |dispatcher| {
                due.inspect(|&due| dispatcher.pause(due));
                stepped = Instant::now();
                dispatcher.step(stepped)
            }));
            state = lock(&self.state);
            state.serving += usize::from(state.epoch != epoch);
        }
    }

    fn hand_back(&self, state: &mut State, me: ThreadId) {
        if state.post.resign(me) {
            self.dispatcher.upgrade().inspect(|dispatcher| dispatcher.hand_back());
        }
    }

    /// Runs a task outside the lock, and says when it ended.
    fn run<'a>(
        self: &'a Arc<Self>,
        mut state: Guard<'a>,
        task: Arc<dyn Job>,
        started: Instant,
    ) -> (Guard<'a>, Instant) {
        let (epoch, is_written_off) = (state.epoch, last_turn(&*task) > PATIENCE);
        state.last_move = started;
        state.serving -= usize::from(is_written_off);
        if state.serving == 0 && !state.line.is_empty() {
            self.call_thread(state);
        } else {
            drop(state);
        }
        let runs_again = task.clone().take_turn();
        let ended = Instant::now();
        task.last_turn().store((ended - started).as_nanos() as u64, Relaxed);
        // Dropping a task can drop a handler, which must not happen under the lock.
        let task = runs_again.then_some(task);
        let mut state = lock(&self.state);
        state.serving += usize::from(is_written_off || state.epoch != epoch);
        state.line.extend(task);
        (state, ended)
    }
}

fn last_turn(task: &dyn Job) -> Duration {
    Duration::from_nanos(task.last_turn().load(Relaxed))
}
