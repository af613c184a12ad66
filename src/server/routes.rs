//! The table of routes.

use std::sync::Arc;

use axum::extract::NestedPath;
use axum::extract::rejection::NestedPathRejection;
use axum::http::Method;
use axum::middleware::map_request_with_state;
use axum::routing::any;
use axum::{Json, Router};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::access::{check_site, check_token};
use super::agents::{changes, snapshots};
use super::error::{ApiError, Code};
use super::openapi::describe;
use super::{Daemon, events, metrics, page, publish, status};

type Routes = Router<Arc<Daemon>>;
type Described = OpenApiRouter<Arc<Daemon>>;

fn open() -> Described {
    Described::default().routes(routes!(health))
}

fn behind_the_token() -> Described {
    Described::default()
        .routes(routes!(events::stream))
        .routes(routes!(events::sample::sample))
        .routes(routes!(snapshots::list))
        .routes(routes!(snapshots::agent, changes::put, changes::delete))
        .routes(routes!(snapshots::config))
        .routes(routes!(snapshots::logs))
        .routes(routes!(snapshots::taps))
        .routes(routes!(snapshots::replay, publish::publish))
        .routes(routes!(status::status))
        .routes(routes!(metrics::metrics))
        .routes(routes!(openapi))
}

/// It leaves `/` and other paths to the app that mounts it.
pub(super) fn mountable(daemon: &Arc<Daemon>) -> Router {
    guard(daemon, behind_the_token().into(), page::routes())
}

pub(super) fn standalone(daemon: &Arc<Daemon>) -> Router {
    let private = behind_the_token().route("/{*rest}", any(not_found));
    guard(daemon, private.into(), page::routes().route("/", page::index())).fallback(not_found)
}

fn guard(daemon: &Arc<Daemon>, private: Routes, page: Routes) -> Router {
    private
        .method_not_allowed_fallback(wrong_method)
        .route_layer(map_request_with_state(daemon.clone(), check_token))
        .merge(page.merge(open()).method_not_allowed_fallback(wrong_method))
        .route_layer(map_request_with_state(daemon.clone(), check_site))
        .with_state(daemon.clone())
}

#[derive(Serialize, ToSchema)]
struct Health {
    ok: bool,
}

/// Whether the daemon is up
#[utoipa::path(get, path = "/health", security(()), responses(
    (status = 200, description = "It is", body = Health),
))]
async fn health() -> Json<Health> {
    Json(Health { ok: true })
}

/// This description
#[utoipa::path(get, path = "/openapi.json", responses(
    (status = 200, description = "OpenAPI 3.1", body = Object),
))]
async fn openapi(mount: Result<NestedPath, NestedPathRejection>) -> Json<OpenApi> {
    let routes = open().merge(behind_the_token()).into_openapi();
    Json(describe(routes, mount.as_ref().ok().map(NestedPath::as_str)))
}

async fn not_found() -> ApiError {
    Code::NotFound.because("there is no such route")
}

async fn wrong_method(method: Method) -> ApiError {
    Code::MethodNotAllowed.because(format!("this route has no {method}; see the Allow header"))
}
