//! `PUT` and `DELETE /agents/:id`.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::snapshots::{Summary, Taps};
use crate::agent::LoadError;
use crate::config::{AgentConfig, ConfigWarning};
use crate::server::error::{ApiError, Code};
use crate::server::params::AgentPath;
use crate::server::{Daemon, off_the_workers};
use crate::tap::TapError;

#[derive(Serialize, ToSchema)]
struct Loaded {
    #[serde(flatten)]
    agent: Summary,
    /// `false` if it was reconfigured.
    created: bool,
    #[serde(flatten)]
    warnings: Warnings,
}

#[derive(Serialize, ToSchema)]
struct Warnings {
    /// Likely mistakes in the config.
    warnings: Vec<String>,
}

impl Warnings {
    fn new(warnings: &[ConfigWarning]) -> Self {
        Self { warnings: warnings.iter().map(ToString::to_string).collect() }
    }
}

#[derive(Serialize, ToSchema)]
pub(in crate::server) struct Unloaded {
    success: bool,
    /// Its final counters.
    #[serde(flatten)]
    taps: Taps,
}

/// Load an agent, or replace its config
#[utoipa::path(put, path = "/agents/{agent_id}", params(AgentPath), request_body = Object, responses(
    (status = 200, description = "It runs with this config", body = Loaded),
))]
pub(in crate::server) async fn put(
    State(daemon): State<Arc<Daemon>>,
    AgentPath { agent_id }: AgentPath,
    body: Body,
) -> Result<Response, ApiError> {
    let body = daemon.bodies.read(body).await?;
    off_the_workers(move || {
        let text = str::from_utf8(&body).map_err(|error| {
            Code::InvalidConfig.because(format!("the config is not UTF-8: {error}"))
        })?;
        let config = AgentConfig::from_json(&agent_id, text).map_err(LoadError::Config);
        match config.and_then(|config| daemon.roster.put(config)) {
            Ok((agent, created)) => {
                let config = agent.config();
                let (agent, warnings) = (Summary::of(&config), Warnings::new(&config.warnings));
                Ok(Json(Loaded { agent, created, warnings }).into_response())
            }
            Err(LoadError::Config(error)) => {
                Ok(Code::InvalidConfig.because(&error).with(Warnings::new(error.warnings())))
            }
            Err(LoadError::Tap(error @ TapError::Durable(..))) if daemon.hub.state().is_some() => {
                Err(Code::StateFailure.because(error))
            }
            Err(error) => Err(error.into()),
        }
    })
    .await
}

/// Unload an agent
#[utoipa::path(delete, path = "/agents/{agent_id}", params(AgentPath), responses(
    (status = 200, description = "Its taps have drained", body = Unloaded),
))]
pub(in crate::server) async fn delete(
    State(daemon): State<Arc<Daemon>>,
    AgentPath { agent_id }: AgentPath,
) -> Result<Json<Unloaded>, ApiError> {
    off_the_workers(move || match daemon.roster.remove(&agent_id) {
        Some(agent) => Ok(Json(Unloaded { success: true, taps: Taps::of(&agent) })),
        None => Err(ApiError::unknown_agent(&agent_id)),
    })
    .await
}
