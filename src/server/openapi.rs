//! `GET /openapi.json`. The handlers' annotations make both the router and this description.

use axum::Json;
use axum::extract::NestedPath;
use axum::extract::rejection::NestedPathRejection;
use serde_json::{Map, Value};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, ResponseBuilder, Server};
use utoipa::{OpenApi as _, ToSchema};

use super::error::ApiError;
use super::routes;

/// An event as it goes on the wire.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `Envelope::write_json` writes")]
pub(super) struct Envelope {
    /// Its place among its agent's events, from 1. Daemon events have 0.
    seq: u64,
    event_type: String,
    /// Milliseconds since 1970.
    timestamp: u64,
    source: String,
    /// `null` on daemon events.
    #[schema(required)]
    agent_id: Option<String>,
    #[schema(nullable = false)]
    r#loop: Option<String>,
    #[schema(nullable = false)]
    turn_id: Option<String>,
    #[schema(value_type = Object)]
    payload: Map<String, Value>,
    #[schema(nullable = false)]
    sig: Option<String>,
    /// In the replay window: whether the payload is only a preview.
    #[schema(nullable = false)]
    truncated: Option<bool>,
}

/// An event to publish. Its `seq` and `agent_id` are the daemon's to give.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes what `lines::body` reads")]
pub(super) struct NewEvent {
    #[schema(min_length = 1, max_length = 256, example = "custom.hello")]
    event_type: String,
    /// Milliseconds since 1970; by default, now.
    timestamp: Option<u64>,
    /// By default, `system:ingest`.
    source: Option<String>,
    r#loop: Option<String>,
    turn_id: Option<String>,
    #[schema(value_type = Option<Object>)]
    payload: Map<String, Value>,
    sig: Option<String>,
}

#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it describes what `lines::body` reads")]
pub(super) enum NewEvents {
    One(NewEvent),
    Many(Vec<NewEvent>),
}

#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(ApiError)))]
struct Base;

/// This description
#[utoipa::path(get, path = "/openapi.json", responses(
    (status = 200, description = "OpenAPI 3.1", body = Object),
))]
pub(super) async fn openapi(mount: Result<NestedPath, NestedPathRejection>) -> Json<OpenApi> {
    let mut api = Base::openapi().merge_from(routes::description());
    api.info.contact = None;
    api.servers = mount.ok().map(|mount| vec![Server::new(mount.as_str())]);
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("token", bearer);
    api.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);

    // The checks in front of the handlers can fail any route.
    let body = Content::new(Some(Ref::from_schema_name(ApiError::name())));
    let failure = ResponseBuilder::new().description("A failure").content("application/json", body);
    let failure = failure.build();
    for path in api.paths.paths.values_mut() {
        let operations = [&mut path.get, &mut path.put, &mut path.post, &mut path.delete];
        for operation in operations.into_iter().flatten() {
            operation.responses.responses.insert("default".into(), failure.clone().into());
            operation.tags = None;
        }
    }
    Json(api)
}
