//! An engine with the prelude in it, and the few functions through which that reaches outside.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex, Once};
use std::time::{Duration, Instant};

use rquickjs::{Context, Ctx, Exception, Function, Module, Object, Value};

use super::agenda::{Agenda, Cause, Id};
use super::loader::new_context;
use super::script::Script;
use super::watch::Watch;
use crate::log::LogLevel;
use crate::script::adf::{self, Answer, Call};
use crate::script::io::bounded;
use crate::script::source::{self, transpile};
use crate::sync::lock;

const PRELUDE_NAME: &str = "umbilical:prelude.ts";

static PRELUDE: LazyLock<Result<source::Module, String>> =
    LazyLock::new(|| transpile(PRELUDE_NAME, include_str!("prelude.ts")));

pub(super) struct Engine {
    pub context: Context,
    pub bridge: Arc<Bridge>,
}

/// Takes the answer to an `adf` call, on any thread.
pub(super) type Reply = Arc<dyn Fn(Id, String) + Send + Sync>;

pub(super) struct Bridge {
    pub agenda: Mutex<Agenda>,
    /// The prelude has rejected promises on its list.
    pub has_rejections: AtomicBool,
    /// The latest call is for `agent.unloaded`.
    pub is_last_call: AtomicBool,
    too_late: Once,
    script: Arc<Script>,
    watch: Arc<Watch>,
    reply: Reply,
}

impl Engine {
    pub fn new(script: Arc<Script>, watch: Arc<Watch>, reply: Reply) -> Result<Self, String> {
        let agenda = Mutex::new(Agenda::new(Cause { scope: script.scope(), call: 0 }));
        let has_rejections = AtomicBool::new(false);
        let (is_last_call, too_late) = (AtomicBool::new(false), Once::new());
        let bridge = Arc::new(Bridge {
            agenda,
            has_rejections,
            is_last_call,
            too_late,
            script,
            watch,
            reply,
        });
        let prelude = PRELUDE.as_ref()?;
        let refused = |error| format!("the engine did not start: {error}");
        let context = new_context(&bridge.script.program).map_err(refused)?;
        context.with(|ctx| bridge.install(&ctx, &prelude.code)).map_err(refused)?;
        let (watch, tracker) = (bridge.watch.clone(), bridge.clone());
        let runtime = context.runtime();
        runtime.set_interrupt_handler(Some(Box::new(move || watch.time_left().is_none())));
        runtime.set_host_promise_rejection_tracker(Some(Box::new(
            move |ctx, promise, reason, is_handled| tracker.track(ctx, promise, reason, is_handled),
        )));
        Ok(Self { context, bridge })
    }

    pub fn next_due(&self) -> Option<Instant> {
        lock(&self.bridge.agenda).next_due()
    }
}

/// The prelude's `Driver`.
pub(super) fn driver<'js>(ctx: &Ctx<'js>) -> Object<'js> {
    ctx.userdata::<Object>().expect("every engine has the prelude").clone()
}

impl Bridge {
    fn install<'js>(self: &Arc<Self>, ctx: &Ctx<'js>, prelude: &str) -> rquickjs::Result<()> {
        let host = Object::new(ctx.clone())?;
        host.set("callNames", adf::names(&self.script.world))?;
        let bridge = self.clone();
        let call = move |ctx: Ctx<'js>, id: Id, name: String, arguments: String| {
            bridge.call(&ctx, id, &name, &arguments)
        };
        host.set("call", Function::new(ctx.clone(), call))?;
        let bridge = self.clone();
        let log = move |level: String, text: String| bridge.log(&level, &text);
        host.set("log", Function::new(ctx.clone(), log))?;
        let bridge = self.clone();
        let set_timer = move |id: Id, millis: f64, repeats: bool| {
            let delay = bounded(Duration::from_millis((millis as u64).max(1)));
            lock(&bridge.agenda).set_timer(id, delay, repeats);
        };
        host.set("setTimer", Function::new(ctx.clone(), set_timer))?;
        let bridge = self.clone();
        let clear_timer = move |id: Id| lock(&bridge.agenda).clear_timer(id);
        host.set("clearTimer", Function::new(ctx.clone(), clear_timer))?;

        let (module, evaluated) = Module::declare(ctx.clone(), PRELUDE_NAME, prelude)?.eval()?;
        evaluated.finish::<()>()?;
        let driver: Object = module.get::<_, Function>("install")?.call((host,))?;
        ctx.store_userdata(driver)?;
        Ok(())
    }

    /// Gives the answer, or `None` if it will come by mail.
    fn call(
        &self,
        ctx: &Ctx,
        id: Id,
        name: &str,
        arguments: &str,
    ) -> rquickjs::Result<Option<String>> {
        // A script that is out of time has no more effects, even before the interrupt reaches it.
        let out_of_time = || Exception::throw_message(ctx, "the call is out of time");
        let deadline = self.watch.time_left().ok_or_else(out_of_time)?;
        let mut agenda = lock(&self.agenda);
        let (world, scope, is_crowded) = (&self.script.world, &agenda.scope(), agenda.is_crowded());
        let too_late = self.is_last_call.load(Relaxed).then_some(&self.too_late);
        match (Call { world, scope, name, arguments, deadline, is_crowded, too_late }).make() {
            Answer::Now(answer) => {
                self.watch.time_left().map(|_| Some(answer)).ok_or_else(out_of_time)
            }
            Answer::Later(answer) => {
                let reply = self.reply.clone();
                let task = world.commons.io.spawn(async move { reply(id, answer.await) });
                agenda.begin_call(id, arguments.len(), task);
                Ok(None)
            }
        }
    }

    fn log(&self, level: &str, text: &str) {
        let level = match level {
            "error" => LogLevel::Error,
            "warn" => LogLevel::Warn,
            _ => LogLevel::Info,
        };
        if self.watch.time_left().is_some() {
            self.script.log(level, &self.script.program.with_true_places(text));
        }
    }

    fn track<'js>(&self, ctx: Ctx<'js>, promise: Value<'js>, reason: Value<'js>, is_handled: bool) {
        let track = driver(&ctx).get::<_, Function>("track");
        match track.and_then(|track| track.call((promise, reason, is_handled))) {
            Ok(has_rejections) => self.has_rejections.store(has_rejections, Relaxed),
            // The engine expects no exception from here.
            Err(_) => drop(ctx.catch()),
        }
    }
}
