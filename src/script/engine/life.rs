//! One engine, from its start to its end, and the mail between its thread and the others.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::agenda::Id;
use super::bridge::Engine;
use super::job::{Job, Report};
use super::loader::STACK_BYTES;
use super::script::Script;
use super::session::Session;
use super::watch::Watch;
use crate::script::io::Owned;
use crate::sync::lock;

/// How long past a deadline the interrupt hook has to take effect.
const GRACE: Duration = Duration::from_millis(250);
const WATCHDOG_PERIOD: Duration = Duration::from_millis(50);

pub(in crate::script) struct Life {
    pub(super) script: Arc<Script>,
    pub(super) watch: Arc<Watch>,
    /// How far the job has come, for its caller to read if the thread never reports.
    completed: AtomicUsize,
    is_in_call: AtomicBool,
    calls: AtomicU64,
    desk: Mutex<Desk>,
    has_mail: Condvar,
    has_report: Condvar,
}

#[derive(Default)]
struct Desk {
    job: Option<Job>,
    report: Option<Report>,
    replies: VecDeque<(Id, String)>,
    /// How many of the replies came before the job. Neither can keep the other waiting.
    replies_ahead: usize,
    has_thread: bool,
    /// The engine while it has no thread, and the task that wakes it for its next timer.
    resting: Option<(Engine, Option<Owned>)>,
    ended: Option<String>,
}

pub(super) enum Mail {
    Job(Job),
    /// The answer to an `adf` call.
    Reply(Id, String),
    Ended(String),
}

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

    /// Waits for the job. An error says why the life ended before the job's first call.
    pub fn report(&self) -> Result<Report, String> {
        let is_working = |desk: &mut Desk| desk.report.is_none() && desk.ended.is_none();
        let desk = self.has_report.wait_while(lock(&self.desk), is_working);
        let mut desk = desk.unwrap_or_else(PoisonError::into_inner);
        if let Some(report) = desk.report.take() {
            return Ok(report);
        }
        let reason = desk.ended.clone().unwrap_or_default();
        match (self.completed.swap(0, Acquire), self.is_in_call.swap(false, Acquire)) {
            (0, false) => Err(reason),
            (completed, is_in_call) => Ok(Report {
                completed,
                failure: is_in_call.then_some(reason),
                failed_after_ms: None,
            }),
        }
    }

    pub fn run(self: &Arc<Self>, job: Job) -> Option<Report> {
        self.offer(job).then(|| self.report().ok())?
    }

    /// Ends the life, without waiting for its thread.
    pub fn end(&self, reason: &str) {
        self.watch.halt();
        let mut desk = lock(&self.desk);
        desk.ended.get_or_insert_with(|| reason.into());
        let leftovers = (desk.resting.take(), desk.job.take());
        drop((desk, leftovers));
        self.has_mail.notify_one();
        self.has_report.notify_one();
    }

    pub(super) fn reply(self: &Arc<Self>, id: Id, answer: String) {
        let mut desk = lock(&self.desk);
        desk.replies.push_back((id, answer));
        self.rouse(desk);
    }

    pub(super) fn is_alive(&self) -> bool {
        lock(&self.desk).ended.is_none() && !self.watch.is_given_up()
    }

    /// Gives the call's number, from 1.
    pub(super) fn begin_call(&self) -> u64 {
        self.is_in_call.store(true, Release);
        let number = self.calls.load(Relaxed) + 1;
        self.calls.store(number, Relaxed);
        number
    }

    pub(super) fn complete_call(&self) {
        self.is_in_call.store(false, Release);
        self.completed.store(self.completed.load(Relaxed) + 1, Release);
    }

    pub(super) fn finish_job(
        &self,
        failure: Option<String>,
        failed_after_ms: Option<f64>,
        is_last: bool,
    ) {
        let mut desk = lock(&self.desk);
        if desk.ended.is_none() && !self.watch.is_given_up() {
            self.is_in_call.store(false, Release);
            desk.ended = failure.clone().filter(|_| is_last);
            desk.report =
                Some(Report { completed: self.completed.load(Relaxed), failure, failed_after_ms });
            drop(desk);
            self.has_report.notify_one();
        }
    }

    /// Waits for mail until `until`. During a call there can be no job.
    pub(super) fn mail(&self, until: Instant, takes_jobs: bool) -> Option<Mail> {
        let mut desk = lock(&self.desk);
        loop {
            if let Some(reason) = &desk.ended {
                return Some(Mail::Ended(reason.clone()));
            }
            let is_next = takes_jobs && desk.replies_ahead == 0;
            if let Some(job) = desk.job.take_if(|_| is_next) {
                return Some(Mail::Job(job));
            }
            if let Some((id, answer)) = desk.replies.pop_front() {
                desk.replies_ahead = desk.replies_ahead.saturating_sub(1);
                return Some(Mail::Reply(id, answer));
            }
            let waited =
                self.has_mail.wait_timeout(desk, until.checked_duration_since(Instant::now())?);
            desk = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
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
        let engine = resting.map_or_else(|| Engine::new(self), |(engine, _)| Ok(engine))?;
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
        let is_unheard = desk.ended.is_none() && !self.is_in_call.load(Acquire);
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
