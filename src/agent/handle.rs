use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;

use super::flush::flush;
use super::registry::Registry;
use super::{Runtime, Services};
use crate::config::AgentConfig;
use crate::dispatch::Ledger;
use crate::log::LogEntry;
use crate::publish::{CommitError, Scope};
use crate::replay::ReplayPage;
use crate::sync::lock;
use crate::tap::TapCounters;
use crate::wait::{block_on, block_until, deadline_in};

/// A loaded agent. Clones are cheap handles to the same one, which lives until its [`Hub`](crate::Hub)
/// unloads it.
///
/// It derefs to a [`Scope`] with the source `system:host`, which is how it publishes.
#[derive(Clone)]
pub struct Agent(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub runtime: Arc<Runtime>,
    pub ledger: Arc<Ledger>,
    pub scope: Scope,
    pub services: Option<Box<dyn Services>>,
    pub registry: Mutex<Registry>,
    pub reconfiguring: Mutex<()>,
}

/// What became of an agent's events before they reached its taps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct AgentCounters {
    /// Events given a `seq` since the agent was loaded.
    pub published: u64,
    /// Events given up on at the byte cap.
    pub dropped: u64,
    /// The latest `seq`.
    pub last_seq: u64,
}

impl Agent {
    /// The `agent_id` of its events.
    pub fn id(&self) -> &str {
        self.inbox().agent_id.as_deref().unwrap_or_default()
    }

    /// The config that it was loaded or last reconfigured with.
    pub fn config(&self) -> Arc<AgentConfig> {
        lock(&self.0.registry).config.clone()
    }

    /// Waits until handlers have handled all that was published before the call, and all that they
    /// emitted in doing so. For a subscription it is enough that the events are in its queue.
    ///
    /// For a [durable](crate::Tap::durable) tap it waits for the commit, and not for the handler.
    /// It fails only if such a tap cannot commit, or has overflowed since the last flush.
    pub fn flush(&self) -> Result<(), CommitError> {
        block_on(self.flush_async())
    }

    /// Like [`flush`](Self::flush), but gives `false` if that fails or outlasts `timeout`.
    pub fn flush_timeout(&self, timeout: Duration) -> bool {
        block_until(deadline_in(timeout), self.flush_async()) == Some(Ok(()))
    }

    /// [`flush`](Self::flush) for async callers.
    pub async fn flush_async(&self) -> Result<(), CommitError> {
        flush(&[&self.0.ledger]).await
    }

    /// Reads the replay window: up to `limit` (1 to 2,000) events with a `seq` above `since_seq`.
    pub fn replay(&self, since_seq: Option<u64>, limit: usize) -> ReplayPage {
        lock(&self.0.ledger.window).page(since_seq, limit)
    }

    /// Its own counters.
    pub fn counters(&self) -> AgentCounters {
        let ledger = &self.0.ledger;
        AgentCounters {
            published: ledger.published(),
            dropped: ledger.inbox.dropped(),
            last_seq: ledger.latest_seq(),
        }
    }

    /// How many events of each type it has published. Types outside the [taxonomy](crate::taxonomy)
    /// count together as `other` once there are 64 of them.
    pub fn events_by_type(&self) -> BTreeMap<String, u64> {
        lock(&self.0.ledger.census).by_type()
    }

    /// Each tap's counters, in the order that they were added. They stay readable after an unload.
    pub fn taps(&self) -> Vec<TapCounters> {
        lock(&self.0.registry).outlets().map(|outlet| outlet.counters()).collect()
    }

    /// The latest 500 entries of its log, oldest first. Each also goes to `tracing`.
    pub fn logs(&self) -> Vec<LogEntry> {
        self.0.ledger.report_losses(false);
        self.inbox().log.entries()
    }

    pub(crate) fn ledger(&self) -> &Arc<Ledger> {
        &self.0.ledger
    }
}

impl Deref for Agent {
    type Target = Scope;

    #[inline]
    fn deref(&self) -> &Scope {
        &self.0.scope
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Agent").field(&self.id()).finish()
    }
}
