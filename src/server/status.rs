//! `GET /status`: every counter of the daemon, in one reply.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::agents::snapshots::Taps;
use super::{Daemon, off_the_workers};
use crate::agent::Agent;

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct Status {
    /// Names this process, as on the stream.
    epoch: String,
    /// When the counters were read, by a clock that never jumps. Take rates from it.
    uptime_ms: u64,
    /// Events put on the stream: the agents', the daemon's and a followed fleet's.
    pub events: u64,
    /// Open streams.
    pub readers: usize,
    pub agents: Vec<AgentStatus>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct AgentStatus {
    #[serde(flatten)]
    pub figures: Taps,
    /// Its events by type. Custom types beyond the first 64 count as `other`.
    pub types: BTreeMap<String, u64>,
}

impl Status {
    pub fn of(daemon: &Daemon) -> Self {
        let status =
            |agent: &Agent| AgentStatus { figures: Taps::of(agent), types: agent.events_by_type() };
        Self {
            epoch: daemon.feed.epoch.clone(),
            uptime_ms: daemon.feed.opened.elapsed().as_millis() as u64,
            events: daemon.feed.position(),
            readers: daemon.feed.readers(),
            agents: daemon.hub.agents().iter().map(status).collect(),
        }
    }
}

impl AgentStatus {
    pub fn id(&self) -> &str {
        &self.figures.agent_id
    }
}

/// Every agent's and tap's counters
#[utoipa::path(get, path = "/status", responses((status = 200, description = "Now", body = Status)))]
pub(super) async fn status(State(daemon): State<Arc<Daemon>>) -> Response {
    off_the_workers(move || Json(Status::of(&daemon)).into_response()).await
}
