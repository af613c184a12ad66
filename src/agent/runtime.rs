use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Host, Resolver, Services, TapSite};
use crate::clock::Clock;
use crate::config::{AgentConfig, ConfigError, TapConfig};
use crate::dispatch::{Dispatcher, Ledger, Numbering, Sequencer};
use crate::publish::Drain;
use crate::state::{SeqStore, StateFolder};
use crate::stream::Stream;
use crate::tap::{Handler, Spool};
use crate::taxonomy::nearest_name;

/// What the agents of one hub share.
pub(crate) struct Runtime {
    pub clock: Clock,
    pub dispatchers: Vec<Dispatcher>,
    pub agents_seated: AtomicUsize,
    pub stream: Arc<Stream>,
    pub spool: Option<Arc<dyn Spool>>,
    pub state: Option<StateFolder>,
    pub seq_store: Arc<dyn SeqStore>,
    /// Tried in order on each `lambda` of a config.
    pub resolvers: Vec<Box<dyn Resolver>>,
    pub provider: Option<Box<dyn ServiceProvider>>,
    pub host: Arc<Host>,
    pub backlog_bytes: usize,
    pub tap_queue_bytes: usize,
    pub follow_timestamps: bool,
}

/// Gives each agent of one hub its services.
#[allow(dead_code, reason = "only scripts have services")]
pub(crate) trait ServiceProvider: Send + Sync {
    /// Services that are dropped unstarted must have had no effect, as that is how configs are checked.
    fn services(&self, config: &AgentConfig, runtime: &Runtime) -> Box<dyn Services>;
}

impl Runtime {
    /// Makes a ring and puts its sequencer on a dispatcher.
    pub fn seat(&self, agent_id: Option<Arc<str>>, numbering: Option<Numbering>) -> Arc<Ledger> {
        let dispatcher =
            &self.dispatchers[self.agents_seated.fetch_add(1, Relaxed) % self.dispatchers.len()];
        dispatcher.seat(|cord| {
            let (inbox, drain) =
                Drain::open(agent_id, self.clock.clone(), self.backlog_bytes, cord);
            let ledger = Arc::new(Ledger::new(
                inbox,
                dispatcher.pool.clone(),
                numbering.as_ref().map_or(0, |numbering| numbering.latest),
            ));
            (
                Sequencer::new(
                    ledger.clone(),
                    drain,
                    numbering,
                    self.stream.clone(),
                    self.follow_timestamps,
                ),
                ledger,
            )
        })
    }

    pub fn services_for(&self, config: &AgentConfig) -> Option<Box<dyn Services>> {
        self.provider.as_ref().map(|provider| provider.services(config, self))
    }

    /// Finds what loading `config` would, and starts nothing.
    pub fn check(&self, config: &AgentConfig) -> Result<(), ConfigError> {
        let services = self.services_for(config);
        for tap in &config.taps {
            self.handler_for(config, tap, services.as_deref())?;
        }
        services.iter().try_for_each(|services| services.prepare(config).map(drop))
    }

    pub fn handler_for(
        &self,
        config: &AgentConfig,
        tap: &TapConfig,
        services: Option<&dyn Services>,
    ) -> Result<Box<dyn Handler>, ConfigError> {
        let site = TapSite { tap, config, state: self.state.as_ref() };
        let found = self.resolvers.iter().find_map(|resolver| resolver.resolve(&site));
        found
            .or_else(|| services?.resolve(&site))
            .unwrap_or_else(|| Err(self.unknown(&tap.lambda)))
            .map_err(|fault| config.tap_error(&tap.name, fault))
    }

    fn unknown(&self, lambda: &str) -> String {
        let names = || self.resolvers.iter().filter_map(|resolver| resolver.name());
        match nearest_name(lambda, names()) {
            Some(nearest) => format!("unknown lambda {lambda:?}; did you mean {nearest:?}?"),
            None => format!(
                "unknown lambda {lambda:?}; the known ones are: {}",
                names().collect::<Vec<_>>().join(", ")
            ),
        }
    }
}
