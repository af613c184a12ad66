//! What a script is waiting for, and on whose behalf.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use crate::publish::Scope;
use crate::script::io::Owned;

/// Calls in flight live outside the engine's memory cap, so they have one of their own.
const MAX_FLYING_BYTES: usize = 64 << 20;
const CALL_OVERHEAD_BYTES: usize = 4 << 10;

/// The script's own number for a timer or an `adf` call.
pub(super) type Id = u64;

/// On whose behalf JavaScript runs. A timer or a call inherits it from the code that began it.
#[derive(Clone)]
pub(super) struct Cause {
    pub scope: Scope,
    /// Which call of the lambda; 0 is the module's own code.
    pub call: u64,
}

pub(super) struct Agenda {
    cause: Cause,
    /// While older work runs during a call: that call's scope. The work may be what resumes it.
    waiting: Option<Scope>,
    timers: HashMap<Id, Timer>,
    by_time: BTreeSet<(Instant, Id)>,
    flying: HashMap<Id, Flying>,
    flying_bytes: usize,
}

struct Timer {
    due: Instant,
    every: Option<Duration>,
    cause: Cause,
}

struct Flying {
    cause: Cause,
    bytes: usize,
    _task: Owned,
}

impl Agenda {
    pub fn new(cause: Cause) -> Self {
        let (timers, by_time, flying) = Default::default();
        Self { cause, waiting: None, timers, by_time, flying, flying_bytes: 0 }
    }

    pub fn act_for(&mut self, scope: &Scope, call: u64, waiting: Option<&Scope>) {
        // Neighbouring calls mostly share their scope.
        if !std::ptr::eq(self.cause.scope.origin(), scope.origin()) {
            self.cause.scope = scope.clone();
        }
        (self.cause.call, self.waiting) = (call, waiting.cloned());
    }

    /// Where to publish now. A chain must not grow shorter by passing through an older timer.
    pub fn scope(&self) -> Scope {
        let scope = &self.cause.scope;
        self.waiting.as_ref().map_or_else(|| scope.clone(), |call| scope.as_deep_as(call))
    }

    pub fn set_timer(&mut self, id: Id, delay: Duration, repeats: bool) {
        let (due, every) = (Instant::now() + delay, repeats.then_some(delay));
        self.add_timer(id, Timer { due, every, cause: self.cause.clone() });
    }

    fn add_timer(&mut self, id: Id, timer: Timer) {
        self.by_time.insert((timer.due, id));
        self.timers.insert(id, timer);
    }

    pub fn clear_timer(&mut self, id: Id) {
        if let Some(timer) = self.timers.remove(&id) {
            self.by_time.remove(&(timer.due, id));
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.by_time.first().map(|&(due, _)| due)
    }

    /// Takes the first timer if it is due. An interval is set again.
    pub fn take_due(&mut self, now: Instant) -> Option<(Id, Cause)> {
        self.next_due().filter(|&due| due <= now)?;
        let (_, id) = self.by_time.pop_first()?;
        let timer = self.timers.remove(&id)?;
        let cause = timer.cause.clone();
        if let Some(every) = timer.every {
            self.add_timer(id, Timer { due: Instant::now() + every, ..timer });
        }
        Some((id, cause))
    }

    pub fn is_crowded(&self) -> bool {
        self.flying_bytes >= MAX_FLYING_BYTES
    }

    pub fn begin_call(&mut self, id: Id, argument_bytes: usize, task: Owned) {
        let bytes = argument_bytes + CALL_OVERHEAD_BYTES;
        self.flying_bytes += bytes;
        self.flying.insert(id, Flying { cause: self.cause.clone(), bytes, _task: task });
    }

    pub fn end_call(&mut self, id: Id) -> Option<Cause> {
        let call = self.flying.remove(&id)?;
        self.flying_bytes -= call.bytes;
        Some(call.cause)
    }

    pub fn has_calls(&self) -> bool {
        !self.flying.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.timers.is_empty() && self.flying.is_empty()
    }

    /// Whether anything could still resume the lambda's call of this number.
    pub fn has_work_of(&self, call: u64) -> bool {
        self.timers.values().any(|timer| timer.cause.call == call)
            || self.flying.values().any(|flying| flying.cause.call == call)
    }
}
