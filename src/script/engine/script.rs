//! What stays the same from one engine of a lambda to the next, and its `lambda.*` events.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::event::Payload;
use crate::log::LogLevel;
use crate::publish::{Scope, Typed};
use crate::script::source::Program;
use crate::script::world::World;
use crate::sync::lock;
use crate::taxonomy::{EventPayload, LambdaCompleted, LambdaFailed, LambdaKind, LambdaStarted};

/// The least time between two lines about failures.
const LOG_PAUSE: Duration = Duration::from_secs(10);

/// What a lambda is called as, with the tap's name or the connection's id.
#[derive(PartialEq)]
pub(in crate::script) enum Role {
    Tap(String),
    Socket(String),
}

pub(in crate::script) struct Script {
    pub program: Arc<Program>,
    pub world: Arc<World>,
    /// Its share of the hub's stuck threads.
    pub stuck: AtomicUsize,
    pub role: Role,
    /// The payload of `lambda.started`. Each call has two events, so they are written ahead.
    started: String,
    /// When a failure was last logged, and how many have come since.
    logged: Mutex<Option<(Instant, u64)>>,
}

impl Script {
    pub fn new(program: Program, role: Role, world: Arc<World>) -> Self {
        let (program, stuck) = (Arc::new(program), AtomicUsize::new(0));
        let script =
            Self { program, world, stuck, role, started: String::new(), logged: Mutex::default() };
        let started = serde_json::to_string(&script.identity()).expect("it holds only strings");
        Self { started, ..script }
    }

    fn identity(&self) -> LambdaStarted<'_> {
        let (kind, tap, connection_id) = match &self.role {
            Role::Tap(name) => (LambdaKind::Tap, Some(name.into()), None),
            Role::Socket(id) => (LambdaKind::Ws, None, Some(id.into())),
        };
        LambdaStarted {
            lambda_path: Some(self.program.path.as_str().into()),
            function_name: Some(self.program.function.as_str().into()),
            kind,
            tap,
            connection_id,
            ..Default::default()
        }
    }

    /// The scope of what no event caused.
    pub fn scope(&self) -> Scope {
        self.world.scope_of(&format!("lambda:{}:{}", self.program.path, self.program.function))
    }

    pub(super) fn log(&self, level: LogLevel, text: &str) {
        let (Role::Tap(name) | Role::Socket(name)) = &self.role;
        self.world.log(level, &format!("[{name}] {text}"));
    }

    /// Says whether it was published. A full ring counts the drop itself.
    pub(super) fn report_start(&self, scope: &Scope) -> bool {
        scope.publish(LambdaStarted::TYPE, Payload::trusted(&self.started)).is_ok()
    }

    /// `last` keeps a duration in microseconds and its payload, as quick calls take equally long.
    pub(super) fn report_completion(
        &self,
        scope: &Scope,
        took: Duration,
        last: &mut (u128, String),
    ) {
        let (micros, json) = last;
        if std::mem::replace(micros, took.as_micros()) != *micros || json.is_empty() {
            json.clear();
            json.push_str(&self.started[..self.started.len() - 1]);
            json.push_str(",\"duration_ms\":");
            json.push_str(ryu_js::Buffer::new().format_finite(*micros as u64 as f64 / 1000.0));
            json.push('}');
        }
        let _ = scope.publish_closing(LambdaCompleted::TYPE, Payload::trusted(json));
    }

    pub(super) fn report_restart(&self) {
        self.log(LogLevel::Warn, "the script's state is gone; its next call starts it afresh");
    }

    fn log_failure(&self, error: &str) {
        let mut logged = lock(&self.logged);
        let unlogged = match &mut *logged {
            Some((at, unlogged)) if at.elapsed() < LOG_PAUSE => return *unlogged += 1,
            Some((_, count @ 1..)) => format!("after {count} more failures: "),
            _ => String::new(),
        };
        *logged = Some((Instant::now(), 0));
        self.log(LogLevel::Error, &format!("{unlogged}{error}"));
    }

    /// For a failure that no tap's counters have a place for.
    pub fn report_failure(&self, scope: &Scope, error: &str) {
        self.report_failure_after(None, scope, error);
    }

    pub fn report_failure_after(&self, duration_ms: Option<f64>, scope: &Scope, error: &str) {
        self.log_failure(error);
        let LambdaStarted { lambda_path, function_name, kind, tap, connection_id, .. } =
            self.identity();
        let failed = LambdaFailed {
            lambda_path,
            function_name,
            kind,
            tap,
            connection_id,
            duration_ms,
            error: error.into(),
            ..Default::default()
        };
        let _ = scope.publish(LambdaFailed::TYPE, Typed(&failed));
    }
}
