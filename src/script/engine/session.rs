//! The event loop, for as long as an engine has a thread.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use rquickjs::promise::PromiseState;
use rquickjs::{Ctx, Error, Function, Object, Promise, Value};

use super::agenda::{Agenda, Cause, Id};
use super::argument::Arguments;
use super::bridge::{Bridge, Engine, driver};
use super::job::Job;
use super::life::{Life, Mail};
use super::loader::{MEMORY_BYTES, entry};
use super::script::Script;
use super::watch::Exit;
use crate::event::{Event, Events};
use crate::publish::Scope;
use crate::script::io::millis_since;
use crate::sync::lock;
use crate::taxonomy::{AgentUnloaded, EventPayload};

/// How long an idle engine keeps its thread.
const LINGER: Duration = Duration::from_millis(100);
/// After this long a job reports, so that counters move and timers get their turn.
const SLICE: Duration = Duration::from_millis(20);

pub(super) struct Session<'a, 'js> {
    ctx: Ctx<'js>,
    driver: Object<'js>,
    /// `None` until the module has been evaluated.
    lambda: Option<Function<'js>>,
    bridge: &'a Bridge,
    life: &'a Life,
    script: &'a Script,
    own_scope: Scope,
    timeout: Duration,
    scratch: (u128, String),
    failed_after_ms: Option<f64>,
}

struct Failure {
    message: String,
    /// The engine cannot go on.
    is_fatal: bool,
}

impl Failure {
    fn fatal(message: String) -> Self {
        Self { message, is_fatal: true }
    }
}

/// A timer that is due, or the answer to an `adf` call.
struct Wake {
    id: Id,
    answer: Option<String>,
    cause: Cause,
}

/// The call that is being awaited.
struct Awaited<'a> {
    scope: &'a Scope,
    call: u64,
    deadline: Instant,
}

impl<'a, 'js> Session<'a, 'js> {
    pub fn new(ctx: Ctx<'js>, engine: &'a Engine, life: &'a Arc<Life>) -> Result<Self, String> {
        let (driver, script) = (driver(&ctx), &*life.script);
        Ok(Self {
            lambda: driver.get("lambda").map_err(|error| error.to_string())?,
            ctx,
            driver,
            bridge: &engine.bridge,
            life,
            script,
            own_scope: script.scope(),
            timeout: script.world.settings().timeout,
            scratch: Default::default(),
            failed_after_ms: None,
        })
    }

    /// Returns when it has been idle for a while. An error ends the life.
    pub fn serve(mut self) -> Result<(), String> {
        loop {
            let now = Instant::now();
            let rest_at = if self.lambda.is_some() { now + LINGER } else { now };
            let due = self.agenda().next_due().filter(|&due| due <= rest_at);
            let mail = self.life.mail(due.unwrap_or(rest_at), true);
            self.timeout = self.script.world.settings().timeout;
            match mail {
                Some(Mail::Ended(reason)) => return Err(reason),
                Some(Mail::Job(job)) => {
                    self.work(job)?;
                    // Its rejections are reported in its own scope, before a timer changes that.
                    self.on_its_own(|_| Ok(()))?;
                }
                Some(Mail::Reply(id, answer)) => {
                    self.on_its_own(|own| own.take_reply(id, answer, None))?
                }
                None if self.lambda.is_none() => self.on_its_own(|own| own.load().map(drop))?,
                None if due.is_none() => return Ok(()),
                None => {}
            }
            self.on_its_own(|own| own.run_timers(None))?;
        }
    }

    /// For work that is part of no call.
    fn on_its_own(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), Failure>,
    ) -> Result<(), String> {
        let failure = match work(self).and_then(|()| self.take_rejections()) {
            Ok(None) => return Ok(()),
            Ok(Some(message)) => Failure { message, is_fatal: false },
            Err(failure) => failure,
        };
        if self.life.is_alive() {
            self.script.report_failure(&self.agenda().scope(), &failure.message);
        }
        self.go_on_after(failure)
    }

    fn go_on_after(&self, failure: Failure) -> Result<(), String> {
        if failure.is_fatal && self.lambda.is_some() && self.life.is_alive() {
            self.script.report_restart();
        }
        if failure.is_fatal { Err(failure.message) } else { Ok(()) }
    }

    fn work(&mut self, job: Job) -> Result<(), String> {
        let worked = Arguments::new(&self.driver, &self.script.program)
            .map_err(|error| self.failure(error))
            .and_then(|mut arguments| match job {
                Job::Events(events) => self.call_for_each(events, &mut arguments),
                Job::Message(data) => {
                    let (scope, role) = (self.own_scope.clone(), &self.script.role);
                    self.call(&scope, Instant::now(), || arguments.message(role, &data)).map(drop)
                }
                Job::Finish => self.finish(),
            });
        let message = worked.as_ref().err().map(|failure| failure.message.clone());
        let verdict = worked.or_else(|failure| self.go_on_after(failure));
        self.life.finish_job(message, self.failed_after_ms.take(), verdict.is_err());
        verdict
    }

    fn call_for_each(
        &mut self,
        events: Vec<Events>,
        arguments: &mut Arguments<'js>,
    ) -> Result<(), Failure> {
        let mut now = Instant::now();
        let slice_end = now + SLICE;
        // Neighbours mostly share a turn, and so can share a scope.
        let mut last: Option<(u8, Scope)> = None;
        for mut events in events {
            let mut event = Event { batch: events.batch.clone(), index: 0 };
            while let Some(index) = events.next_index() {
                event.index = index;
                let envelope = event.envelope();
                last.take_if(|(depth, scope)| {
                    (*depth, scope.turn_id(), scope.loop_name())
                        != (event.depth(), envelope.turn_id, envelope.loop_name)
                });
                let (_, scope) =
                    last.get_or_insert_with(|| (event.depth(), self.own_scope.caused_by(&event)));
                self.bridge.is_last_call.store(envelope.event_type == AgentUnloaded::TYPE, Relaxed);
                now = self.call(scope, now, || arguments.event(&envelope))?;
                // Rejections are reported between jobs, in the scope of the last call.
                if now > slice_end || self.bridge.has_rejections.load(Relaxed) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Calls the lambda and awaits it. Gives the time at which it ended.
    fn call(
        &mut self,
        scope: &Scope,
        mut started: Instant,
        argument: impl FnOnce() -> rquickjs::Result<Value<'js>>,
    ) -> Result<Instant, Failure> {
        let number = self.life.begin_call();
        let is_announced = self.script.report_start(scope);
        let lambda = match &self.lambda {
            Some(lambda) => lambda.clone(),
            None => self.load().inspect(|_| started = Instant::now())?,
        };
        let awaited = Awaited { scope, call: number, deadline: started + self.timeout };
        self.agenda().act_for(scope, number, None);
        self.enter(awaited.deadline, || lambda.call::<_, Value>((argument()?,)))
            .and_then(|value| value.into_promise().map_or(Ok(()), |it| self.settle(&it, &awaited)))
            .inspect_err(|_| self.failed_after_ms = Some(millis_since(started)))
            .map_err(|failure| self.after_failed_call(failure, &awaited))?;
        let ended = Instant::now();
        if is_announced {
            self.script.report_completion(scope, ended - started, &mut self.scratch);
        }
        self.life.complete_call();
        Ok(ended)
    }

    fn after_failed_call(&self, mut failure: Failure, awaited: &Awaited) -> Failure {
        if !failure.is_fatal && Instant::now() >= awaited.deadline {
            // Running out of time rejects promises, which is not news. And only a new engine stops
            // what the call has begun.
            failure.is_fatal =
                self.take_rejections().is_err() || self.agenda().has_work_of(awaited.call);
        }
        failure
    }

    /// Evaluates the module. An engine in which that failed is of no use.
    fn load(&mut self) -> Result<Function<'js>, Failure> {
        let program = &self.script.program;
        let awaited =
            Awaited { scope: &self.own_scope, call: 0, deadline: Instant::now() + self.timeout };
        let evaluate = || {
            let (module, evaluated) =
                self.enter(awaited.deadline, || entry(&self.ctx, program, "")?.eval())?;
            self.settle(&evaluated, &awaited)?;
            self.enter(awaited.deadline, || {
                let lambda = module.get::<_, Value>("lambda")?.into_function();
                self.driver.set("lambda", lambda.clone()).map(|()| lambda)
            })
        };
        self.lambda = evaluate().map_err(|failure| Failure::fatal(failure.message))?;
        let (path, function) = (&program.path, &program.function);
        let no_function = || Failure::fatal(format!("{function} in {path} is not a function"));
        self.lambda.clone().ok_or_else(no_function)
    }

    fn finish(&self) -> Result<(), Failure> {
        let deadline = Instant::now() + self.timeout;
        while self.agenda().has_calls() && Instant::now() < deadline {
            self.read_mail(deadline, None)?;
        }
        Ok(())
    }

    /// Runs timers and answers until the promise has settled.
    fn settle(&self, promise: &Promise<'js>, awaited: &Awaited) -> Result<(), Failure> {
        loop {
            match promise.state() {
                PromiseState::Resolved => return Ok(()),
                PromiseState::Rejected => {
                    return self.enter(Instant::now() + self.timeout, || {
                        self.method("track")?.call::<_, ()>((promise.clone(), (), true))?;
                        promise.finish()
                    });
                }
                PromiseState::Pending => {}
            }
            let (due, is_hopeless) = {
                let agenda = self.agenda();
                (agenda.next_due().unwrap_or(awaited.deadline), agenda.is_empty())
            };
            let message = if Instant::now() >= awaited.deadline {
                self.timed_out()
            } else if is_hopeless {
                "its promise can never settle: no timer or adf call is left to resume it".into()
            } else {
                self.read_mail(due.min(awaited.deadline), Some(awaited))?;
                self.run_timers(Some(awaited))?;
                continue;
            };
            return Err(Failure { message, is_fatal: false });
        }
    }

    fn read_mail(&self, until: Instant, awaited: Option<&Awaited>) -> Result<(), Failure> {
        match self.life.mail(until, false) {
            Some(Mail::Ended(reason)) => Err(Failure::fatal(reason)),
            Some(Mail::Reply(id, answer)) => self.take_reply(id, answer, awaited),
            Some(Mail::Job(_)) | None => Ok(()),
        }
    }

    fn take_reply(&self, id: Id, answer: String, awaited: Option<&Awaited>) -> Result<(), Failure> {
        let Some(cause) = self.agenda().end_call(id) else { return Ok(()) };
        self.wake(Wake { id, answer: Some(answer), cause }, awaited)
    }

    fn run_timers(&self, awaited: Option<&Awaited>) -> Result<(), Failure> {
        let now = Instant::now();
        let next = || self.agenda().take_due(now);
        while let Some((id, cause)) = next() {
            self.wake(Wake { id, answer: None, cause }, awaited)?;
        }
        Ok(())
    }

    /// Older work has a deadline of its own, and its errors are not the awaited call's.
    fn wake(&self, wake: Wake, awaited: Option<&Awaited>) -> Result<(), Failure> {
        let own = awaited.filter(|awaited| awaited.call == wake.cause.call);
        let waiting = awaited.filter(|_| own.is_none()).map(|awaited| awaited.scope);
        let deadline = own.map_or_else(|| Instant::now() + self.timeout, |own| own.deadline);
        self.agenda().act_for(&wake.cause.scope, wake.cause.call, waiting);
        match self.enter(deadline, || self.method("wake")?.call((wake.id, wake.answer))) {
            Err(failure) if own.is_some() || failure.is_fatal => Err(failure),
            // An interval would come back and take as long again.
            Err(failure) if Instant::now() >= deadline => Err(Failure::fatal(failure.message)),
            Err(failure) => {
                self.script.report_failure(&self.agenda().scope(), &failure.message);
                Ok(())
            }
            Ok(()) => Ok(()),
        }
    }

    /// Describes the promises that were rejected with no one to hear of it.
    fn take_rejections(&self) -> Result<Option<String>, Failure> {
        if !self.bridge.has_rejections.swap(false, Relaxed) {
            return Ok(None);
        }
        let take = || self.method("takeUnhandled")?.call::<_, Option<String>>(());
        let text = self.enter(Instant::now() + self.timeout, take)?;
        Ok(text.map(|text| self.script.program.with_true_places(&text)))
    }

    /// Runs JavaScript, and then the promise jobs that it has queued, under the watch.
    fn enter<T>(
        &self,
        deadline: Instant,
        run: impl FnOnce() -> rquickjs::Result<T>,
    ) -> Result<T, Failure> {
        self.life.watch.enter(deadline);
        let mut result = run().map_err(|error| self.failure(error));
        if let Err(error) = self.ctx.drain_jobs() {
            let mut failure =
                error.into_value(&self.ctx).map_or_else(|e| self.failure(e), |it| self.thrown(it));
            // Jobs that breed jobs can only be stopped along with the engine.
            failure.is_fatal |= self.ctx.drain_jobs().is_err();
            result = Err(failure);
        }
        match self.life.watch.leave() {
            Exit::InTime => result,
            Exit::GivenUp => Err(Failure::fatal(self.timed_out())),
            Exit::Interrupted if let Some(reason) = self.life.ending() => {
                Err(Failure::fatal(reason))
            }
            Exit::Interrupted => {
                let Failure { message, is_fatal } =
                    result.err().unwrap_or(Failure { message: String::new(), is_fatal: false });
                let frames = message.find("\n    at ").map_or("", |start| &message[start..]);
                Err(Failure { message: self.timed_out() + frames, is_fatal })
            }
        }
    }

    fn failure(&self, error: Error) -> Failure {
        match error {
            Error::Exception => self.thrown(self.ctx.catch()),
            other => Failure::fatal(other.to_string()),
        }
    }

    fn thrown(&self, value: Value<'js>) -> Failure {
        // The engine throws `null` when it has no room for an error.
        let is_null = value.is_null();
        let text =
            self.method("describe").and_then(|describe| describe.call::<_, String>((value,)));
        self.ctx.catch();
        let frames = match text.map(|text| self.script.program.with_true_places(&text)) {
            Ok(message) if !is_null => match message.strip_prefix("InternalError: out of memory") {
                Some(frames) => frames.to_owned(),
                None => return Failure { message, is_fatal: false },
            },
            _ => String::new(),
        };
        Failure::fatal(format!(
            "out of memory: a script can use {} MiB{frames}",
            MEMORY_BYTES >> 20
        ))
    }

    fn timed_out(&self) -> String {
        format!("timed out after {} ms", self.timeout.as_millis())
    }

    fn method(&self, name: &str) -> rquickjs::Result<Function<'js>> {
        self.driver.get(name)
    }

    fn agenda(&self) -> MutexGuard<'a, Agenda> {
        lock(&self.bridge.agenda)
    }
}
