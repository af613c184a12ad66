//! The `adf.*` calls: JSON in, JSON out, and a `tool.*` pair around each.

mod address;
mod arguments;
mod database;
mod fetch;
mod gate;
mod table_rules;

use std::pin::Pin;
use std::sync::{Arc, Once};
use std::time::Instant;

use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio_tungstenite::tungstenite::Message;

use self::arguments::{Arguments, CallError, Outcome, json_string};
pub(super) use self::database::Database;
pub(super) use self::gate::Fetcher;
use super::world::World;
use crate::agent::HostCall;
use crate::event::Payload;
use crate::log::LogLevel;
use crate::publish::{PublishError, Scope};
use crate::sync::lock;
use crate::taxonomy::{Json, ToolStarted};

const BUILT_IN: [&str; 5] = ["emit_event", "db_execute", "db_query", "ws_send", "sys_fetch"];

type Later<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A result, from a call that is done or from one that has begun.
pub(super) enum Answer<T> {
    Now(T),
    Later(Later<T>),
}

pub(super) fn names(world: &World) -> Vec<&str> {
    BUILT_IN.into_iter().chain(world.host.calls.keys().map(String::as_str)).collect()
}

/// One call, as a script made it.
pub(super) struct Call<'a> {
    pub world: &'a Arc<World>,
    pub scope: &'a Scope,
    pub name: &'a str,
    pub arguments: &'a str,
    pub deadline: Instant,
    /// The script has so many calls in flight that it may not begin another.
    pub is_crowded: bool,
    /// While the script handles `agent.unloaded`: its one warning that no event can follow that.
    pub too_late: Option<&'a Once>,
}

impl Call<'_> {
    /// The answer is `{"value": …}` or `{"code": …, "message": …}`.
    pub fn make(&self) -> Answer<String> {
        let host_call = self.world.host.calls.get(self.name);
        let arguments = Arguments::new(self.arguments);
        if self.name == "emit_event" && host_call.is_none() {
            return Answer::Now(reply(arguments.and_then(|arguments| self.emit_event(arguments))));
        }
        let settings = self.world.settings();
        let tool = self.scope.tool_call(ToolStarted {
            file_path: settings.file_path.as_deref().map(Into::into),
            name: self.name.into(),
            input: arguments.as_ref().map_or(Json::EMPTY_OBJECT, |given| given.payload().into()),
            ..Default::default()
        });
        let close = move |outcome: Outcome| {
            // A full ring counts the drop itself.
            let _ = match &outcome {
                Ok(json) => {
                    let text = crate::json::Raw::trusted(json).as_text().map(|text| text.decode());
                    tool.complete(Json::content(text.as_deref().unwrap_or(json)))
                }
                Err(error) => tool.fail(Json::content(&error.message)),
            };
            reply(outcome)
        };
        match arguments.and_then(|arguments| self.begin(arguments, host_call)) {
            Ok(Answer::Later(outcome)) => Answer::Later(Box::pin(async { close(outcome.await) })),
            Ok(Answer::Now(outcome)) => Answer::Now(close(outcome)),
            Err(error) => Answer::Now(close(Err(error))),
        }
    }

    fn begin(
        &self,
        arguments: Arguments,
        host_call: Option<&HostCall>,
    ) -> Result<Answer<Outcome>, CallError> {
        let Self { world, scope, deadline, .. } = *self;
        if self.is_crowded {
            let message = "too many calls are in flight; await some of them first";
            return Err(CallError::new("TOO_MANY_CALLS", message));
        }
        Ok(match (host_call, self.name) {
            (Some(call), _) => Answer::Later(self.call_host(call.clone(), arguments)),
            (_, "db_execute") => Answer::Now(world.database.execute(arguments, scope, deadline)),
            (_, "db_query") => Answer::Now(world.database.query(arguments, scope, deadline)),
            (_, "ws_send") => Answer::Later(self.ws_send(arguments)?),
            (_, "sys_fetch") => Answer::Later(Box::pin(fetch::begin(world.clone(), arguments)?)),
            (_, name) => return Err(CallError::new("NOT_FOUND", format!("no call {name:?}"))),
        })
    }

    fn emit_event(&self, arguments: Arguments) -> Outcome {
        let refuse_type = |message| CallError::new("INVALID_EVENT_TYPE", message);
        let event_type =
            arguments.text("event_type").map_err(|error| refuse_type(error.message))?;
        let payload = arguments.get("payload").map_or(Ok(Payload::EMPTY), Payload::from_raw);
        let payload = payload.map_err(CallError::input)?;
        match self.scope.emitter().emit(&event_type, payload) {
            Ok(()) => Ok(json_string(&format!("Emitted {event_type}."))),
            Err(error @ PublishError::Full { .. }) => Err(CallError::new("BACKLOG_FULL", error)),
            // Failing would keep the script from saving its state, and no retry could succeed.
            Err(PublishError::Closed) if let Some(warning) = self.too_late => {
                let (source, rule) = (self.scope.source(), "no event can follow agent.unloaded");
                let message = format!("{source}: dropped {event_type} and any later ones: {rule}");
                warning.call_once(|| self.world.log(LogLevel::Warn, &message));
                Ok(json_string(&format!("Dropped {event_type}: {rule}.")))
            }
            Err(error @ PublishError::Closed) => Err(CallError::new("AGENT_UNLOADED", error)),
            Err(error) => Err(refuse_type(format!("cannot emit {event_type:?}: {error}"))),
        }
    }

    /// Queues the message at once, so that calls which are not awaited keep their order.
    fn ws_send(&self, arguments: Arguments) -> Result<Later<Outcome>, CallError> {
        let (id, data) = (arguments.text("connection_id")?, arguments.text("data")?);
        let unsent = CallError::new("NOT_CONNECTED", format!("connection {id:?} is not open"));
        let (written, was_written) = oneshot::channel();
        match lock(&self.world.outboxes).get(&*id) {
            Some(Some(outbox)) => _ = outbox.send((Message::text(&*data), written)),
            Some(None) => return Err(unsent),
            None => {
                let message = format!("`ws_connections` has no connection {id:?}");
                return Err(CallError::new("NOT_FOUND", message));
            }
        }
        Ok(Box::pin(async { was_written.await.map(|()| json_string("Sent.")).map_err(|_| unsent) }))
    }

    fn call_host(&self, call: HostCall, arguments: Arguments) -> Later<Outcome> {
        let (arguments, scope) = (arguments.payload().as_str().to_owned(), self.scope.clone());
        Box::pin(async move {
            let called = spawn_blocking(move || call(Payload::trusted(&arguments), &scope)).await;
            let result = called.unwrap_or_else(|panic| Err(panic.into()));
            result.map(|value| value.to_string()).map_err(|e| CallError::new("TOOL_ERROR", e))
        })
    }
}

fn reply(outcome: Outcome) -> String {
    match outcome {
        Ok(json) => format!("{{\"value\":{json}}}"),
        Err(CallError { code, message }) => {
            serde_json::json!({"code": code, "message": message}).to_string()
        }
    }
}
