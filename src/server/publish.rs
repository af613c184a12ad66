//! `POST /agents/:id/umbilical/events`.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::error::{ApiError, Code};
use super::params::AgentPath;
use super::schemas::NewEvents;
use super::{Daemon, off_the_workers};
use crate::agent::Agent;
use crate::lines;
use crate::publish::PublishError;
use crate::taxonomy::{AgentLoaded, AgentUnloaded, EventPayload};
use crate::wait::block_on;

/// A larger body would keep an async worker from its other connections for too long.
const INLINE_BYTES: usize = 512 << 10;
/// Events go to the ring in slices, so the sequencer works meanwhile and no body is held twice.
const SLICE_BYTES: usize = 48 << 10;
const MAX_LISTED_REJECTIONS: usize = 10_000;

/// What became of a body.
#[derive(Default, Serialize, ToSchema)]
struct Verdict {
    /// How many events were taken.
    accepted: u64,
    /// The `seq` of the last one published.
    last_seq: Option<u64>,
    rejected: Vec<Rejection>,
    /// How many more lines were rejected than are listed.
    #[serde(skip_serializing_if = "is_zero")]
    unlisted: u64,
    /// How many of the accepted were left out: `agent.loaded`, `agent.unloaded`, and `turn.delta`
    /// if the agent does not stream it.
    #[serde(skip_serializing_if = "is_zero")]
    omitted: u64,
}

#[derive(Serialize, ToSchema)]
struct Rejection {
    /// The line's number, or the item's in an array, from 1.
    line: u64,
    error: String,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// The agent was unloaded or could not commit, having taken this many of a body's events.
#[derive(Serialize)]
struct Interrupted {
    published: u64,
    #[serde(skip)]
    cause: PublishError,
}

/// Publish events as the agent's host
#[utoipa::path(post, path = "/agents/{agent_id}/umbilical/events", params(AgentPath),
    request_body(content((NewEvents = "application/json"), (String = "application/x-ndjson"))),
    responses((status = 200, description = "At least one was taken", body = Verdict)),
)]
pub(super) async fn publish(
    State(daemon): State<Arc<Daemon>>,
    AgentPath { agent_id }: AgentPath,
    body: Body,
) -> Result<Response, ApiError> {
    let _under_way = daemon.publishes.token();
    let agent = daemon.roster.get(&agent_id)?;
    let body = daemon.bodies.read(body).await?;
    if body.len() <= INLINE_BYTES {
        return Ok(answer(&agent, &body).await);
    }
    Ok(off_the_workers(move || block_on(answer(&agent, &body))).await)
}

async fn answer(agent: &Agent, body: &[u8]) -> Response {
    match publish_body(agent, body).await {
        Ok(verdict) if verdict.accepted > 0 => Json(verdict).into_response(),
        Ok(verdict) => nothing_usable(verdict),
        Err(ref so_far @ Interrupted { cause: PublishError::NotCommitted(ref error), .. }) => {
            Code::StateFailure.because(error).with(so_far)
        }
        Err(so_far) => {
            let fault =
                format!("the agent was unloaded after {} of these events", so_far.published);
            Code::Unloaded.because(fault).with(so_far)
        }
    }
}

fn nothing_usable(verdict: Verdict) -> Response {
    let fault = match verdict.rejected.first() {
        Some(Rejection { line, error }) => format!("no usable event; line {line}: {error}"),
        None => "the body holds no event".into(),
    };
    Code::NoUsableEvents.because(fault).with(verdict)
}

async fn publish_body(agent: &Agent, body: &[u8]) -> Result<Verdict, Interrupted> {
    let (mut verdict, mut batch) = (Verdict::default(), agent.batch());
    let (mut pushed, mut slice_bytes) = (0, 0);
    let interrupted = |pushed: u64, unsent: usize, cause| Interrupted {
        published: pushed - unsent as u64,
        cause,
    };
    for line in lines::body(body) {
        let event = match &line.event {
            Ok(event) => event.envelope(),
            Err(error) => {
                verdict.reject(line.number, error);
                continue;
            }
        };
        if is_omitted(agent, event.event_type) {
            verdict.omitted += 1;
            continue;
        }
        // Only when another event follows, as the last slice must bring back its own `seq`.
        if slice_bytes >= SLICE_BYTES {
            batch.publish_async().await.map_err(|cause| interrupted(pushed, batch.len(), cause))?;
            slice_bytes = 0;
        }
        match batch.push_envelope(&event) {
            Ok(()) => (pushed, slice_bytes) = (pushed + 1, slice_bytes + line.bytes.len()),
            Err(error) => verdict.reject(line.number, &error),
        }
    }
    verdict.accepted = pushed + verdict.omitted;
    if verdict.accepted > 0 {
        let confirmed = batch.publish_confirmed().await;
        verdict.last_seq =
            Some(confirmed.map_err(|cause| interrupted(pushed, batch.len(), cause))?);
    }
    Ok(verdict)
}

fn is_omitted(agent: &Agent, event_type: &str) -> bool {
    match event_type {
        // The daemon has its own pair, which taps rely on seeing once, first and last.
        AgentLoaded::TYPE | AgentUnloaded::TYPE => true,
        "turn.delta" => !agent.streams_deltas(),
        _ => false,
    }
}

impl Verdict {
    #[cold]
    fn reject(&mut self, line: u64, error: &impl ToString) {
        if self.rejected.len() < MAX_LISTED_REJECTIONS {
            self.rejected.push(Rejection { line, error: error.to_string() });
        } else {
            self.unlisted += 1;
        }
    }
}
