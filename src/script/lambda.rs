//! A warm script, through the lives of its engines.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::engine::{self, Job, Life, Report, Role, Script};
use super::source::Program;
use super::world::World;
use crate::sync::lock;

/// A thread that is stuck in a built-in cannot be ended, and keeps its engine's memory. A lambda
/// with this many gets no other until one of them returns.
const MAX_STUCK: usize = 3;
/// With this many in the hub, that goes for every lambda that has one.
const MAX_STUCK_IN_HUB: usize = 8;

pub(super) struct Lambda {
    script: Arc<Script>,
    state: Mutex<State>,
}

enum State {
    Cold,
    Warm(Arc<Life>),
    Stopped,
}

impl Lambda {
    /// Checks the program, and runs none of it.
    pub fn new(program: Program, role: Role, world: Arc<World>) -> Result<Self, String> {
        let script = Arc::new(Script::new(program, role, world));
        engine::check(&script.program)?;
        Ok(Self { script, state: Mutex::new(State::Cold) })
    }

    /// Starts to evaluate the module, unless that has happened.
    pub fn warm(&self) {
        let mut state = lock(&self.state);
        if let State::Cold = *state {
            *state = State::Warm(Life::begin(self.script.clone(), None));
        }
    }

    /// Makes the job's first call and perhaps more, up to the first that fails. One caller at a time.
    pub fn call(&self, job: Job) -> Report {
        let report = self.life().and_then(|life| life.run(job.clone()));
        let report = report.map_or_else(|| self.start_with(job)?.report(), Ok);
        report.unwrap_or_else(|reason| Report {
            completed: 0,
            failure: Some(reason),
            failed_after_ms: None,
        })
    }

    /// Like [`call`](Self::call), for a caller that does not report failures itself.
    pub fn call_once(&self, job: Job) {
        if let Report { failure: Some(error), failed_after_ms, .. } = self.call(job) {
            self.script.report_failure_after(failed_after_ms, &self.script.scope(), &error);
        }
    }

    fn start_with(&self, job: Job) -> Result<Arc<Life>, String> {
        let mut state = lock(&self.state);
        if let State::Stopped = *state {
            return Err(engine::UNLOADED.into());
        }
        // It was warmed after the caller looked.
        if let State::Warm(life) = &*state
            && life.offer(job.clone())
        {
            return Ok(life.clone());
        }
        let stuck = self.script.stuck.load(Relaxed);
        let stuck_in_hub = self.script.world.commons.stuck.load(Relaxed);
        if stuck >= MAX_STUCK || stuck > 0 && stuck_in_hub >= MAX_STUCK_IN_HUB {
            return Err(format!(
                "not called: {stuck} of its earlier calls are still stuck inside a built-in function"
            ));
        }
        let life = Life::begin(self.script.clone(), Some(job));
        *state = State::Warm(life.clone());
        Ok(life)
    }

    /// Lets the `adf` calls that the script did not await come to an end.
    pub fn finish(&self) {
        self.life().and_then(|life| life.run(Job::Finish));
        self.stop();
    }

    fn life(&self) -> Option<Arc<Life>> {
        if let State::Warm(life) = &*lock(&self.state) { Some(life.clone()) } else { None }
    }

    pub fn serves_as(&self, role: &Role) -> bool {
        self.script.role == *role
    }

    /// Whether its files have been edited since it read them.
    pub fn is_outdated(&self) -> bool {
        self.script.program.has_changed()
    }

    /// Ends the engine, and with it a call that is running.
    pub fn stop(&self) {
        if let State::Warm(life) = std::mem::replace(&mut *lock(&self.state), State::Stopped) {
            life.end(engine::UNLOADED);
        }
    }
}

impl Drop for Lambda {
    fn drop(&mut self) {
        self.stop();
    }
}
