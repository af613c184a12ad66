//! `lambda.started`, then `lambda.completed` or `lambda.failed`.

use std::fmt::Display;

use super::names::Names;
use super::pair::{Pair, abandoned, why_abandoned};
use crate::publish::{PublishError, Scope};
use crate::taxonomy::{Extra, LambdaCompleted, LambdaFailed, LambdaKind, LambdaStarted};

/// Which lambda is called, and as what. Each kind takes the fields that it has, and no others.
#[derive(Debug, Clone)]
pub struct Lambda<'a> {
    kind: LambdaKind,
    path_and_function: Option<(&'a str, &'a str)>,
    connection_id: Option<&'a str>,
    trigger: Option<&'a str>,
    tap: Option<&'a str>,
}

impl<'a> Lambda<'a> {
    fn new(kind: LambdaKind, path_and_function: Option<(&'a str, &'a str)>) -> Self {
        Self { kind, path_and_function, connection_id: None, trigger: None, tap: None }
    }

    /// A function that the agent calls.
    pub fn sys_lambda(path: &'a str, function: &'a str) -> Self {
        Self::new(LambdaKind::SysLambda, Some((path, function)))
    }

    /// Inline code, which has no file. Its source is `lambda:sys_code`.
    pub fn sys_code() -> Self {
        Self::new(LambdaKind::SysCode, None)
    }

    /// The handler of a WebSocket's messages.
    pub fn ws(path: &'a str, function: &'a str, connection_id: &'a str) -> Self {
        let connection_id = Some(connection_id);
        Self { connection_id, ..Self::new(LambdaKind::Ws, Some((path, function))) }
    }

    /// A middleware.
    pub fn middleware(path: &'a str, function: &'a str) -> Self {
        Self::new(LambdaKind::Middleware, Some((path, function)))
    }

    /// The handler of an API route.
    pub fn api_route(path: &'a str, function: &'a str) -> Self {
        Self::new(LambdaKind::ApiRoute, Some((path, function)))
    }

    /// The target of a trigger or timer.
    pub fn system_scope(path: &'a str, function: &'a str, trigger: &'a str) -> Self {
        let trigger = Some(trigger);
        Self { trigger, ..Self::new(LambdaKind::SystemScope, Some((path, function))) }
    }

    /// The handler of a tap.
    pub fn tap(path: &'a str, function: &'a str, tap: &'a str) -> Self {
        Self { tap: Some(tap), ..Self::new(LambdaKind::Tap, Some((path, function))) }
    }
}

/// A running lambda, from [`Scope::lambda_call`]. Dropping it publishes `lambda.failed`.
#[derive(Debug)]
#[must_use = "dropping it at once publishes `lambda.failed`"]
pub struct LambdaCall {
    pair: Pair,
    kind: LambdaKind,
    names: Names<5>,
    started_ticks: u64,
}

/// One of the three payloads, from the fields that they share and its own.
macro_rules! payload {
    ($type:ident, $kind:expr, $names:expr, $($own:tt)+) => {{
        let [lambda_path, function_name, connection_id, trigger, tap] = $names.get();
        let kind = $kind.clone();
        $type { lambda_path, function_name, kind, connection_id, trigger, tap, $($own)+ }
    }};
}

impl Scope {
    /// Publishes `lambda.started`. Both events, and all in the call's [scope](LambdaCall::scope),
    /// have the source `lambda:<path>:<function>`.
    ///
    /// ```
    /// use umbilical::guard::Lambda;
    ///
    /// # let hub = umbilical::Hub::new();
    /// # let agent = hub.agent("coder").load()?;
    /// let call = agent.turn("t1").lambda_call(Lambda::sys_lambda("lib/sync.ts", "run"));
    /// assert_eq!(call.scope().source(), "lambda:lib/sync.ts:run");
    /// assert_eq!(call.scope().turn_id(), Some("t1"));
    /// call.complete()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn lambda_call(&self, lambda: Lambda) -> LambdaCall {
        let Lambda { kind, path_and_function, connection_id, trigger, tap } = lambda;
        let scope = match path_and_function {
            Some((path, function)) => self.with_source(&["lambda", path, function].join(":")),
            None => self.with_source("lambda:sys_code"),
        };
        let (path, function) = path_and_function.unzip();
        let names = Names::keep([path, function, connection_id, trigger, tap]);
        let pair = Pair::open(scope, payload!(LambdaStarted, kind, names, extra: Extra::default()));
        LambdaCall { pair, kind, names, started_ticks: self.inbox().clock.ticks() }
    }
}

impl LambdaCall {
    /// The scope of the lambda's own work.
    pub fn scope(&self) -> &Scope {
        &self.pair.scope
    }

    /// Publishes `lambda.completed`, with the time since the start.
    pub fn complete(mut self) -> Result<(), PublishError> {
        let (duration_ms, extra) = (self.elapsed_ms(), Extra::default());
        self.pair.close(payload!(LambdaCompleted, self.kind, self.names, duration_ms, extra))
    }

    /// Publishes `lambda.failed`, with the time since the start.
    pub fn fail(mut self, error: impl Display) -> Result<(), PublishError> {
        self.close_failed(&error.to_string(), Extra::default())
    }

    fn close_failed(&mut self, error: &str, extra: Extra) -> Result<(), PublishError> {
        let (duration_ms, error) = (Some(self.elapsed_ms()), error.into());
        self.pair.close(payload!(LambdaFailed, self.kind, self.names, duration_ms, error, extra))
    }

    /// To the microsecond.
    fn elapsed_ms(&self) -> f64 {
        let clock = &self.scope().inbox().clock;
        (clock.nanos_between(self.started_ticks, clock.ticks()) / 1000) as f64 / 1000.0
    }
}

impl Drop for LambdaCall {
    fn drop(&mut self) {
        if self.pair.is_open() {
            let _ = self.close_failed(why_abandoned(), abandoned());
        }
    }
}
