//! `tool.started`, then `tool.completed` or `tool.failed`.

use super::names::Names;
use super::pair::{Pair, abandoned, why_abandoned};
use crate::publish::{PublishError, Scope};
use crate::taxonomy::{Extra, Json, ToolCompleted, ToolFailed, ToolStarted};

/// A running tool call, from [`Scope::tool_call`]. Dropping it publishes `tool.failed`.
#[derive(Debug)]
#[must_use = "dropping it at once publishes `tool.failed`"]
pub struct ToolCall {
    pair: Pair,
    names: Names<3>,
}

impl Scope {
    /// Publishes `tool.started`. The closing event repeats its `filePath`, `name` and `id`.
    pub fn tool_call(&self, call: ToolStarted) -> ToolCall {
        let names = Names::keep([call.file_path.as_deref(), Some(&call.name), call.id.as_deref()]);
        let [file_path, name, id] = names.get();
        let started = ToolStarted { file_path, name: name.unwrap_or_default(), id, ..call };
        ToolCall { pair: Pair::open(self.clone(), started), names }
    }
}

impl ToolCall {
    /// Publishes `tool.completed`. The usual result is [`Json::content`].
    pub fn complete(mut self, result: Json) -> Result<(), PublishError> {
        let [file_path, name, id] = self.names.get();
        let (name, result) = (name.unwrap_or_default(), result.without_unread_content());
        self.pair.close(ToolCompleted { file_path, name, id, result, extra: Extra::default() })
    }

    /// Publishes `tool.failed`: for an error, and also for a call that was refused.
    pub fn fail(mut self, result: Json) -> Result<(), PublishError> {
        self.close_failed(result, Extra::default())
    }

    fn close_failed(&mut self, result: Json, extra: Extra) -> Result<(), PublishError> {
        let [file_path, name, id] = self.names.get();
        let (name, result) = (name.unwrap_or_default(), result.without_unread_content());
        self.pair.close(ToolFailed { file_path, name, id, result, extra })
    }
}

impl Drop for ToolCall {
    fn drop(&mut self) {
        if self.pair.is_open() {
            let _ = self.close_failed(Json::content(why_abandoned()), abandoned());
        }
    }
}
