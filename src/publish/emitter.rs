use super::{IntoPayload, PublishError, Scope};

/// The handle to give agent code: it emits `custom.*` only, and cannot choose its source.
#[derive(Debug, Clone)]
pub struct Emitter(Scope);

impl Scope {
    /// A handle for agent code, which can emit `custom.*` in this scope and nothing else.
    pub fn emitter(&self) -> Emitter {
        Emitter(self.clone())
    }
}

impl Emitter {
    /// Publishes a `custom.*` event, without blocking.
    pub fn emit(&self, event_type: &str, payload: impl IntoPayload) -> Result<(), PublishError> {
        match event_type.strip_prefix("custom.") {
            None | Some("") => Err(PublishError::NotCustom),
            Some(_) => self.0.publish(event_type, payload),
        }
    }
}
