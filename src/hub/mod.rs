//! The hub: a set of agents, and the threads and stream that they share.

mod agent_builder;
mod builder;

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use self::agent_builder::AgentBuilder;
pub use self::builder::HubBuilder;
use crate::agent::{Agent, CodeTap, LoadError, Runtime, flush, unload_all};
use crate::config::{AgentConfig, ConfigError};
use crate::dispatch::{Dispatcher, Ledger};
use crate::publish::{CommitError, Scope};
use crate::state::StateFolder;
use crate::stream::StreamReader;
use crate::sync::lock;
use crate::wait::block_on;

/// Owns agents and the few threads that serve them all. Hubs share nothing with each other.
///
/// Dropping it [shuts it down](Self::shutdown), so keep it for as long as its agents are in use.
pub struct Hub {
    runtime: Arc<Runtime>,
    daemon: Arc<Ledger>,
    daemon_scope: Scope,
    agents: Mutex<Agents>,
    drain_timeout: Duration,
}

#[derive(Default)]
struct Agents {
    by_id: BTreeMap<String, Entry>,
    closed: bool,
}

enum Entry {
    /// It is being loaded or unloaded, outside the lock. Its id is taken meanwhile.
    Changing,
    Loaded(Agent),
    /// Its sequencer outlasted the unload's deadline, and may still use `seq` numbers.
    Lingering(Arc<Ledger>),
}

impl Entry {
    fn loaded(&self) -> Option<&Agent> {
        if let Self::Loaded(agent) = self { Some(agent) } else { None }
    }
}

impl Hub {
    fn start(runtime: Runtime, drain_timeout: Duration) -> Self {
        let daemon = runtime.seat(None, None);
        let daemon_scope = Scope::root(daemon.inbox.clone(), "system:daemon");
        Self {
            runtime: Arc::new(runtime),
            daemon,
            daemon_scope,
            agents: Mutex::default(),
            drain_timeout,
        }
    }

    /// Starts to describe an agent in code.
    pub fn agent(&self, id: impl Into<String>) -> AgentBuilder<'_> {
        self.agent_from(AgentConfig::new(id))
    }

    /// Starts to describe an agent from a config, to which code can add taps.
    pub fn agent_from(&self, config: AgentConfig) -> AgentBuilder<'_> {
        AgentBuilder::new(self, config)
    }

    /// Loads an agent from a config. Its taps see `agent.loaded` first.
    pub fn load(&self, config: AgentConfig) -> Result<Agent, LoadError> {
        self.load_with(config, Vec::new())
    }

    /// Checks that each lambda of a config works here, and loads nothing.
    pub fn check(&self, config: &AgentConfig) -> Result<(), ConfigError> {
        self.runtime.check(config)
    }

    fn load_with(&self, config: AgentConfig, taps: Vec<CodeTap>) -> Result<Agent, LoadError> {
        let id = config.id.clone();
        self.take_id(&id)?;
        let loaded = Agent::load(&self.runtime, config, taps);
        let mut agents = lock(&self.agents);
        let Ok(agent) = &loaded else {
            agents.by_id.remove(&id);
            return loaded;
        };
        agents.by_id.insert(id.clone(), Entry::Loaded(agent.clone()));
        if !agents.closed {
            return loaded;
        }
        drop(agents);
        self.unload(&id);
        Err(LoadError::Closed)
    }

    fn take_id(&self, id: &str) -> Result<(), LoadError> {
        let mut agents = lock(&self.agents);
        match agents.by_id.get(id) {
            _ if agents.closed => return Err(LoadError::Closed),
            Some(Entry::Lingering(ledger)) if ledger.is_finished() => {}
            Some(_) => return Err(LoadError::AlreadyLoaded(id.into())),
            None => {}
        }
        agents.by_id.insert(id.into(), Entry::Changing);
        Ok(())
    }

    /// The loaded agent with this id.
    pub fn get(&self, id: &str) -> Option<Agent> {
        lock(&self.agents).by_id.get(id)?.loaded().cloned()
    }

    /// The loaded agents, by id.
    pub fn agents(&self) -> Vec<Agent> {
        lock(&self.agents).by_id.values().filter_map(Entry::loaded).cloned().collect()
    }

    /// Unloads an agent: its handlers get what is queued, then `agent.unloaded`. What they have
    /// not taken by the [deadline](HubBuilder::drain_timeout) counts as overflowed. Gives the
    /// agent, whose counters stay readable.
    pub fn unload(&self, id: &str) -> Option<Agent> {
        let mut agents = lock(&self.agents);
        let entry = agents.by_id.get_mut(id)?;
        let agent = entry.loaded()?.clone();
        *entry = Entry::Changing;
        drop(agents);
        let ledger = agent.ledger();
        unload_all(std::slice::from_ref(&agent), None, self.drain_timeout);
        let by_id = &mut lock(&self.agents).by_id;
        by_id.remove(id);
        if !ledger.is_finished() {
            by_id.insert(id.into(), Entry::Lingering(ledger.clone()));
        }
        Some(agent)
    }

    /// Its state folder, if it has one.
    pub fn state(&self) -> Option<&StateFolder> {
        self.runtime.state.as_ref()
    }

    /// Tells the hub of an address that this process listens on. A script's `adf.sys_fetch` never
    /// reaches it, whatever its agent allows.
    pub fn listens_on(&self, address: SocketAddr) {
        lock(&self.runtime.host.addresses).push(address);
    }

    /// The scope of events that belong to no agent. They have `seq` 0, and appear only on the
    /// [stream](Self::stream).
    pub fn daemon(&self) -> &Scope {
        &self.daemon_scope
    }

    /// Reads every agent's events after the cursor `since`: 0 for all that is kept, `u64::MAX`
    /// for new events only. Until a first reader comes, only the latest 1 MiB is kept.
    pub fn stream(&self, since: u64) -> StreamReader {
        self.runtime.stream.reader(since)
    }

    /// [`Agent::flush`] for every agent, and for daemon events.
    pub fn flush(&self) -> Result<(), CommitError> {
        let agents = self.agents();
        block_on(flush(&agents.iter().map(Agent::ledger).chain([&self.daemon]).collect::<Vec<_>>()))
    }

    /// Shows another process's events on the stream. No tap sees them.
    #[cfg(feature = "nats")]
    pub(crate) fn relay(&self, batch: &Arc<crate::event::Batch>) {
        self.runtime.stream.append(batch);
    }

    /// Unloads every agent, all within one [deadline](HubBuilder::drain_timeout), and ends the
    /// stream and the threads. Says whether every handler finished in time.
    pub fn shutdown(&self) -> bool {
        let mut agents = lock(&self.agents);
        if std::mem::replace(&mut agents.closed, true) {
            return true;
        }
        let entries = std::mem::take(&mut agents.by_id);
        drop(agents);
        let loaded = entries.values().filter_map(Entry::loaded).cloned().collect::<Vec<_>>();
        let is_drained = unload_all(&loaded, Some(&self.daemon), self.drain_timeout);
        self.runtime.stream.close();
        self.runtime.dispatchers.iter().for_each(Dispatcher::close);
        is_drained
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.shutdown();
    }
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Hub").field("agents", &self.agents()).finish_non_exhaustive()
    }
}
