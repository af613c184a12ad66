//! Events as the API's description shows them.

use serde_json::{Map, Value};
use utoipa::ToSchema;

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
