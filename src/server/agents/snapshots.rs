//! The routes that read an agent. Their shapes are those of ADF's daemon.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::secrets::Secrets;
use crate::agent::{Agent, AgentCounters};
use crate::config::AgentConfig;
use crate::log::LogEntry;
use crate::replay::ReplayEvent;
use crate::server::Daemon;
use crate::server::error::ApiError;
use crate::server::params::{AgentPath, Integer, Params};
use crate::server::schemas::Envelope;
use crate::tap::TapCounters;

const DEFAULT_PAGE: usize = 500;

/// The agent that a route's `:id` names: by its id, or else by a handle or name that only it has.
pub(in crate::server) struct Named(Agent);

impl FromRequestParts<Arc<Daemon>> for Named {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, daemon: &Arc<Daemon>) -> Result<Self, ApiError> {
        let AgentPath { agent_id: name } = AgentPath::from_request_parts(parts, daemon).await?;
        daemon.roster.get(&name).map(Self).or_else(|unknown| {
            let mut agents = daemon.hub.agents();
            agents.retain(|agent| {
                let config = agent.config();
                config.handle.as_ref() == Some(&name) || config.name == name
            });
            <[Agent; 1]>::try_from(agents).map(|[only]| Self(only)).map_err(|_| unknown)
        })
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::server) struct Summary {
    id: String,
    /// Its folder, if it was loaded from one.
    file_path: Option<String>,
    name: String,
    handle: Option<String>,
    autostart: bool,
}

impl Summary {
    pub(super) fn of(config: &AgentConfig) -> Self {
        Self {
            id: config.id.clone(),
            file_path: config.file_path(),
            name: config.name.clone(),
            handle: config.handle.clone(),
            autostart: config.autostart,
        }
    }
}

/// List the loaded agents
#[utoipa::path(get, path = "/agents", responses(
    (status = 200, description = "By id", body = Vec<Summary>),
))]
pub(in crate::server) async fn list(State(daemon): State<Arc<Daemon>>) -> Json<Vec<Summary>> {
    Json(daemon.hub.agents().iter().map(|agent| Summary::of(&agent.config())).collect())
}

#[derive(Serialize, ToSchema)]
pub(in crate::server) struct Detail {
    #[serde(flatten)]
    summary: Summary,
    /// As it was written, with secrets masked.
    #[schema(value_type = Object)]
    config: Value,
}

/// Read an agent
#[utoipa::path(get, path = "/agents/{agent_id}", params(AgentPath), responses(
    (status = 200, description = "Its entry and config", body = Detail),
))]
pub(in crate::server) async fn agent(Named(agent): Named) -> Json<Detail> {
    let config = agent.config();
    Json(Detail { summary: Summary::of(&config), config: Secrets::of(&config).masked_config })
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::server) struct Config {
    agent_id: String,
    /// As it was written, with secrets masked.
    #[schema(value_type = Object)]
    config: Value,
}

/// Read an agent's config
#[utoipa::path(get, path = "/agents/{agent_id}/config", params(AgentPath), responses(
    (status = 200, description = "With secrets masked", body = Config),
))]
pub(in crate::server) async fn config(Named(agent): Named) -> Json<Config> {
    Json(Config { agent_id: agent.id().into(), config: Secrets::of(&agent.config()).masked_config })
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub(in crate::server) struct LogsQuery {
    /// How many of the latest entries to give.
    #[param(value_type = Option<i64>)]
    limit: Integer,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(in crate::server) struct Logs {
    agent_id: String,
    /// Oldest first.
    logs: Vec<LogRow>,
}

#[derive(Serialize, ToSchema)]
struct LogRow {
    #[serde(flatten)]
    entry: LogEntry,
    /// ADF's name for `timestamp`.
    created_at: u64,
}

/// Read an agent's log
#[utoipa::path(get, path = "/agents/{agent_id}/logs", params(AgentPath, LogsQuery), responses(
    (status = 200, description = "The latest 500 entries at most", body = Logs),
))]
pub(in crate::server) async fn logs(
    Named(agent): Named,
    Params(query): Params<LogsQuery>,
) -> Json<Logs> {
    let (entries, secrets) = (agent.logs(), Secrets::of(&agent.config()));
    let older = entries.len().saturating_sub(query.limit.count_or(usize::MAX).max(1));
    let row = |mut entry: LogEntry| {
        secrets.scrub(&mut entry.message);
        LogRow { created_at: entry.timestamp, entry }
    };
    let logs = entries.into_iter().skip(older).map(row).collect();
    Json(Logs { agent_id: agent.id().into(), logs })
}

#[derive(Debug, Serialize, ToSchema)]
pub(in crate::server) struct Taps {
    #[serde(rename = "agentId")]
    pub agent_id: String,
    #[serde(flatten)]
    pub counters: AgentCounters,
    pub taps: Vec<TapCounters>,
}

impl Taps {
    pub fn of(agent: &Agent) -> Self {
        let (mut taps, secrets) = (agent.taps(), Secrets::of(&agent.config()));
        for tap in &mut taps {
            tap.last_error
                .iter_mut()
                .chain(&mut tap.filter.when)
                .for_each(|text| secrets.scrub(text));
        }
        Self { agent_id: agent.id().into(), counters: agent.counters(), taps }
    }
}

/// Read an agent's counters and taps
#[utoipa::path(get, path = "/agents/{agent_id}/umbilical/taps", params(AgentPath), responses(
    (status = 200, description = "Since each was loaded", body = Taps),
))]
pub(in crate::server) async fn taps(Named(agent): Named) -> Json<Taps> {
    Json(Taps::of(&agent))
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub(in crate::server) struct ReplayQuery {
    /// Only events with a higher `seq`.
    #[param(value_type = Option<i64>)]
    since_seq: Integer,
    /// From 1 to 2,000; 500 by default.
    #[param(value_type = Option<i64>)]
    limit: Integer,
}

#[derive(Serialize, ToSchema)]
pub(in crate::server) struct Replay {
    #[serde(rename = "agentId")]
    agent_id: String,
    /// Envelopes, each with a `truncated` flag.
    #[schema(value_type = Vec<Envelope>)]
    events: [(); 0],
    last_seq: Option<u64>,
    log_enabled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    oldest_seq: Option<u64>,
    gap: bool,
}

/// Read an agent's replay window
#[utoipa::path(get, path = "/agents/{agent_id}/umbilical/events", params(AgentPath, ReplayQuery), responses(
    (status = 200, description = "One page", body = Replay),
))]
pub(in crate::server) async fn replay(
    Named(agent): Named,
    Params(query): Params<ReplayQuery>,
) -> impl IntoResponse {
    let page = agent.replay(query.since_seq.0, query.limit.count_or(DEFAULT_PAGE));
    let empty = serde_json::to_string(&Replay {
        agent_id: agent.id().into(),
        events: [],
        last_seq: page.last_seq,
        log_enabled: page.log_enabled,
        oldest_seq: page.oldest_seq,
        gap: page.gap,
    });
    (
        [(CONTENT_TYPE, "application/json")],
        with_events(&empty.expect("it is text and numbers"), &page.events),
    )
}

/// Payloads are JSON already. Through serde, each would be checked and copied again.
fn with_events(empty_page: &str, events: &[ReplayEvent]) -> Vec<u8> {
    const LIST: &str = r#""events":["#;
    let (head, tail) = empty_page.split_once(LIST).expect("a page has a list");
    let bytes = events.iter().map(|event| event.envelope().payload.as_str().len() + 256);
    let mut json = Vec::with_capacity(empty_page.len() + bytes.sum::<usize>());
    json.extend([head, LIST].concat().bytes());
    for (index, event) in events.iter().enumerate() {
        json.extend((index > 0).then_some(b','));
        event.envelope().write_json(&mut json);
        json.pop();
        let flag =
            if event.is_truncated() { r#","truncated":true}"# } else { r#","truncated":false}"# };
        json.extend_from_slice(flag.as_bytes());
    }
    json.extend_from_slice(tail.as_bytes());
    json
}
