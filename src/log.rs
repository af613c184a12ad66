//! An agent's own log: its latest entries, each also sent to `tracing`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde::Serialize;

use crate::clock::Clock;
use crate::sync::lock;

const MAX_ENTRIES: usize = 500;
const MAX_MESSAGE_BYTES: usize = 4096;

/// One line of an agent's log.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LogEntry {
    /// Milliseconds since 1970.
    pub timestamp: u64,
    /// How much it matters.
    pub level: LogLevel,
    /// What happened, cut to 4,096 bytes.
    pub message: String,
}

/// How much a [`LogEntry`] matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    /// Nothing is wrong.
    Info,
    /// Something was lost or ignored.
    Warn,
    /// Something does not work.
    Error,
}

pub(crate) struct Log {
    agent_id: Option<Arc<str>>,
    clock: Clock,
    entries: Mutex<VecDeque<LogEntry>>,
}

impl Log {
    pub fn new(agent_id: Option<Arc<str>>, clock: Clock) -> Self {
        Self { agent_id, clock, entries: Mutex::default() }
    }

    pub fn write(&self, level: LogLevel, message: &str) {
        let message = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let agent = self.agent_id.as_deref();
        match level {
            LogLevel::Info => tracing::info!(agent, "{message}"),
            LogLevel::Warn => tracing::warn!(agent, "{message}"),
            LogLevel::Error => tracing::error!(agent, "{message}"),
        }
        let entry =
            LogEntry { timestamp: self.clock.unix_ms(), level, message: message.to_owned() };
        let mut entries = lock(&self.entries);
        if entries.len() == MAX_ENTRIES {
            entries.pop_front();
        }
        entries.push_back(entry);
    }

    pub fn entries(&self) -> Vec<LogEntry> {
        lock(&self.entries).iter().cloned().collect()
    }
}
