//! The thread that a life takes while it has work, and the watchdog over it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use super::agenda::Id;
use super::bridge::Engine;
use super::job::{Job, Report};
use super::life::{Desk, Life};
use super::loader::STACK_BYTES;
use super::script::Script;
use super::session::Session;
use super::watch::Watch;
use crate::script::io::Owned;
use crate::sync::lock;

/// How long past a deadline the interrupt hook has to take effect.
const GRACE: Duration = Duration::from_millis(250);
const WATCHDOG_PERIOD: Duration = Duration::from_millis(50);

impl Life {
    /// Starts an engine, which evaluates the module as part of `job` or else right away.
    pub fn begin(script: Arc<Script>, job: Option<Job>) -> Arc<Self> {
        let (completed, is_in_call, calls, has_mail, has_report) = Default::default();
        let (watch, desk) = (Arc::new(Watch::new()), Mutex::new(Desk { job, ..Desk::default() }));
        let life = Arc::new(Self {
            script,
            watch,
            completed,
            is_in_call,
            calls,
            desk,
            has_mail,
            has_report,
        });
        life.rouse(lock(&life.desk));
        life
    }

    /// Hands over a job, unless the life has ended.
    pub fn offer(self: &Arc<Self>, job: Job) -> bool {
        let mut desk = lock(&self.desk);
        let is_alive = desk.ended.is_none();
        self.completed.store(0, Relaxed);
        if is_alive {
            (desk.job, desk.replies_ahead) = (Some(job), desk.replies.len());
            self.rouse(desk);
        }
        is_alive
    }

    pub fn run(self: &Arc<Self>, job: Job) -> Option<Report> {
        self.offer(job).then(|| self.report().ok())?
    }

    fn reply(self: &Arc<Self>, id: Id, answer: String) {
        let mut desk = lock(&self.desk);
        desk.replies.push_back((id, answer));
        self.rouse(desk);
    }

    /// Sees to it that a thread looks at the desk.
    fn rouse(self: &Arc<Self>, mut desk: MutexGuard<Desk>) {
        let needs_thread = desk.ended.is_none() && !std::mem::replace(&mut desk.has_thread, true);
        drop(desk);
        if !needs_thread {
            return self.has_mail.notify_one();
        }
        let (life, thread) = (self.clone(), thread::Builder::new().name("umbilical-js".into()));
        if let Err(error) = thread.stack_size(STACK_BYTES).spawn(move || life.occupy_thread()) {
            self.end(&format!("the system refused a thread: {error}"));
        }
    }

    fn occupy_thread(self: Arc<Self>) {
        let watchdog = self.clone().watch_over(ThreadId::current());
        let _watchdog = self.script.world.commons.io.spawn(watchdog);
        let served = catch_unwind(AssertUnwindSafe(|| self.serve()));
        if self.watch.is_given_up() {
            // The watchdog counts under this lock.
            let _desk = lock(&self.desk);
            self.script.stuck.fetch_sub(1, Relaxed);
            self.script.world.commons.stuck.fetch_sub(1, Relaxed);
        } else if let Err(reason) = served.unwrap_or_else(|_| Err("the engine panicked".into())) {
            self.end(&reason);
        }
    }

    /// Works until there is nothing to do for a while, then leaves the engine on the desk.
    fn serve(self: &Arc<Self>) -> Result<(), String> {
        let resting = lock(&self.desk).resting.take();
        let engine = resting.map_or_else(|| self.start_engine(), |(engine, _)| Ok(engine))?;
        loop {
            engine.context.with(|ctx| Session::new(ctx, &engine, self)?.serve())?;
            let mut desk = lock(&self.desk);
            if desk.job.is_none() && desk.replies.is_empty() && desk.ended.is_none() {
                let alarm = engine.next_due().map(|due| self.wake_at(due));
                (desk.resting, desk.has_thread) = (Some((engine, alarm)), false);
                return Ok(());
            }
        }
    }

    fn start_engine(self: &Arc<Self>) -> Result<Engine, String> {
        let life = Arc::downgrade(self);
        let reply = move |id, answer| _ = life.upgrade().map(|life| life.reply(id, answer));
        Engine::new(self.script.clone(), self.watch.clone(), Arc::new(reply))
    }

    fn wake_at(self: &Arc<Self>, due: Instant) -> Owned {
        let life = Arc::downgrade(self);
        self.script.world.commons.io.spawn(async move {
            tokio::time::sleep_until(due.into()).await;
            life.upgrade().inspect(|life| life.rouse(lock(&life.desk)));
        })
    }

    async fn watch_over(self: Arc<Self>, thread: ThreadId) {
        while !self.give_up_if_late() {
            tokio::time::sleep(WATCHDOG_PERIOD).await;
        }
        thread.demote();
    }

    fn give_up_if_late(&self) -> bool {
        let desk = lock(&self.desk);
        if !self.watch.give_up_if_late(GRACE) {
            return false;
        }
        let Script { stuck, world, .. } = &*self.script;
        stuck.fetch_add(1, Relaxed);
        world.commons.stuck.fetch_add(1, Relaxed);
        if desk.ended.is_some() {
            return true;
        }
        let is_unheard = !self.is_in_call.load(Acquire);
        drop(desk);
        let timeout_ms = world.settings().timeout.as_millis();
        let reason = format!("timed out after {timeout_ms} ms, inside a built-in function");
        if is_unheard {
            self.script.report_failure(&self.script.scope(), &reason);
        }
        self.script.report_restart();
        self.end(&reason);
        true
    }
}

/// The system's name for a thread, where it has priorities for single threads.
struct ThreadId(#[cfg(target_os = "linux")] rustix::process::Pid);

impl ThreadId {
    fn current() -> Self {
        Self(
            #[cfg(target_os = "linux")]
            rustix::thread::gettid(),
        )
    }

    /// Leaves the thread little more than the processor time that nothing else wants.
    fn demote(self) {
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(Some(self.0), 19);
    }
}
