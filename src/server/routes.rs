//! The table of routes.

use std::sync::Arc;

use axum::http::Method;
use axum::middleware::map_request_with_state;
use axum::routing::{any, get};
use axum::{Json, Router};
use serde::Serialize;

use super::access::{check_site, check_token};
use super::agents::{changes, snapshots};
use super::error::{ApiError, Code};
use super::{Daemon, events, publish};

type Routes = Router<Arc<Daemon>>;

fn open() -> Routes {
    Router::new().route("/health", get(health))
}

fn behind_the_token() -> Routes {
    Router::new()
        .route("/events", get(events::stream))
        .route("/agents", get(snapshots::list))
        .route(
            "/agents/{agent_id}",
            get(snapshots::agent).put(changes::put).delete(changes::delete),
        )
        .route("/agents/{agent_id}/config", get(snapshots::config))
        .route("/agents/{agent_id}/logs", get(snapshots::logs))
        .route("/agents/{agent_id}/umbilical/taps", get(snapshots::taps))
        .route("/agents/{agent_id}/umbilical/events", get(snapshots::replay).post(publish::publish))
}

/// It leaves other paths to the app that mounts it.
pub(super) fn mountable(daemon: &Arc<Daemon>) -> Router {
    guard(daemon, behind_the_token())
}

pub(super) fn standalone(daemon: &Arc<Daemon>) -> Router {
    guard(daemon, behind_the_token().route("/{*rest}", any(not_found))).fallback(not_found)
}

fn guard(daemon: &Arc<Daemon>, private: Routes) -> Router {
    private
        .method_not_allowed_fallback(wrong_method)
        .route_layer(map_request_with_state(daemon.clone(), check_token))
        .merge(open().method_not_allowed_fallback(wrong_method))
        .route_layer(map_request_with_state(daemon.clone(), check_site))
        .with_state(daemon.clone())
}

#[derive(Serialize)]
struct Health {
    ok: bool,
}

async fn health() -> Json<Health> {
    Json(Health { ok: true })
}

async fn not_found() -> ApiError {
    Code::NotFound.because("there is no such route")
}

async fn wrong_method(method: Method) -> ApiError {
    Code::MethodNotAllowed.because(format!("this route has no {method}; see the Allow header"))
}
