//! Loading, reconfiguring and unloading.

use std::collections::HashSet;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::flush::catch_up;
use super::handle::Shared;
use super::registry::{Registered, Registry};
use super::{Agent, Runtime, Start};
use crate::config::{AgentConfig, ConfigError, InvalidAgentId, TapConfig, check_agent_id};
use crate::dispatch::{Change, Ledger, Numbering, Settings};
use crate::log::LogLevel;
use crate::publish::{PublishError, Scope};
use crate::replay::WindowSettings;
use crate::sync::lock;
use crate::tap::{Consumer, Handler, Tap, TapError};
use crate::taxonomy::{AgentLoaded, ConfigChanged, Rules};
use crate::wait::{block_until, deadline_in};

/// Why an agent cannot be loaded or reconfigured. Nothing has changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// Its id is not one.
    #[error(transparent)]
    Id(#[from] InvalidAgentId),
    /// The hub has an agent with this id.
    #[error("agent {0:?} is already loaded")]
    AlreadyLoaded(String),
    /// A new config has the id of another agent.
    #[error("the config is for agent {0:?}; an agent's id cannot change")]
    OtherId(String),
    /// A tap of its config has no handler.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// A tap is at fault.
    #[error(transparent)]
    Tap(#[from] TapError),
    /// Its `seq` cannot be read from or saved to the store.
    #[error("cannot reserve seq numbers: {0}")]
    Store(#[from] io::Error),
    /// The hub has shut down, or the agent is unloaded.
    #[error("the agent is unloaded, or its hub has shut down")]
    Closed,
}

/// A tap from code that is to be there before `agent.loaded`.
pub(crate) type CodeTap = (Tap, Box<dyn Handler>);

impl Agent {
    /// The caller sees to it that no other agent has this id.
    pub(crate) fn load(
        runtime: &Arc<Runtime>,
        config: AgentConfig,
        taps: Vec<CodeTap>,
    ) -> Result<Self, LoadError> {
        check_agent_id(&config.id)?;
        let services = runtime.services_for(&config);
        let handler = |tap| runtime.handler_for(&config, tap, services.as_deref()).map(Some);
        let handlers = config.taps.iter().map(handler).collect::<Result<_, _>>()?;
        let id: Arc<str> = config.id.as_str().into();
        let numbering = Numbering::open(id.clone(), runtime.seq_store.clone())?;
        let ledger = runtime.seat(Some(id), Some(numbering));
        let registry =
            Registry { config: Arc::new(AgentConfig::new(&config.id)), taps: Vec::new() };
        let scope = Scope::root(ledger.inbox.clone(), "system:host");
        services.iter().for_each(|services| services.attach(&scope));
        let agent = Self(Arc::new(Shared {
            runtime: runtime.clone(),
            ledger,
            scope,
            services,
            registry: Mutex::new(registry),
            reconfiguring: Mutex::default(),
        }));
        let started = agent.start(Arc::new(config), handlers, taps);
        if started.is_err() {
            unload_all(std::slice::from_ref(&agent), None, Duration::from_secs(1));
        }
        started.map(|()| agent)
    }

    fn start(
        &self,
        config: Arc<AgentConfig>,
        handlers: Vec<Option<Box<dyn Handler>>>,
        taps: Vec<CodeTap>,
    ) -> Result<(), LoadError> {
        let start_services = self.prepare_services(&config)?;
        self.apply(config.clone(), handlers)?;
        for (tap, handler) in taps {
            self.add(tap, Consumer::Handler(handler), false)?;
        }
        let loaded = AgentLoaded {
            file_path: config.file_path().map(Into::into),
            name: config.name.as_str().into(),
            handle: config.handle.as_deref().map(Into::into),
            autostart: config.autostart,
            ..Default::default()
        };
        self.with_source("system:lifecycle").emit_wait(&loaded).map_err(|error| match error {
            PublishError::Invalid(fault) => config
                .error(format!("shorten `name` and `handle`: in agent.loaded, {fault}"))
                .into(),
            _ => LoadError::Closed,
        })?;
        start_services();
        Ok(())
    }

    fn prepare_services(&self, config: &AgentConfig) -> Result<Start<'_>, ConfigError> {
        match &self.0.services {
            Some(services) => services.prepare(config),
            None => Ok(Box::new(|| ())),
        }
    }

    /// Puts a new config in force for the events published from now on, and emits `config.changed`.
    /// Taps that it leaves as they were keep their handlers and counters, as do taps from code.
    /// A script whose files have been edited starts afresh.
    pub fn reconfigure(&self, config: AgentConfig) -> Result<(), LoadError> {
        if config.id != self.id() {
            return Err(LoadError::OtherId(config.id));
        }
        let _one_at_a_time = lock(&self.0.reconfiguring);
        let is_running = |tap: &TapConfig| {
            !self.0.services.iter().any(|services| services.is_outdated(&tap.name))
                && lock(&self.0.registry).taps.iter().any(|old| old.config.as_ref() == Some(tap))
        };
        let resolve = |tap| self.0.runtime.handler_for(&config, tap, self.0.services.as_deref());
        let handler = |tap| (!is_running(tap)).then(|| resolve(tap)).transpose();
        let handlers = config.taps.iter().map(handler).collect::<Result<_, _>>()?;
        let start_services = self.prepare_services(&config)?;
        let (old, config) = (self.config(), Arc::new(config));
        self.apply(config.clone(), handlers)?;
        let now = SystemTime::UNIX_EPOCH + Duration::from_millis(self.0.runtime.clock.unix_ms());
        let updated_at = humantime::format_rfc3339_millis(now).to_string();
        if let Ok(changed) = ConfigChanged::between(&old.document, &config.document, updated_at) {
            // A full ring counts the drop itself.
            let _ = self.with_source("system:config").emit(&changed);
        }
        start_services();
        Ok(())
    }

    /// `handlers` has a handler for each of the config's taps that is not running already.
    fn apply(
        &self,
        config: Arc<AgentConfig>,
        handlers: Vec<Option<Box<dyn Handler>>>,
    ) -> Result<(), LoadError> {
        let (mut added, mut entries, mut kept) = (Vec::new(), Vec::new(), HashSet::new());
        for (tap, handler) in config.taps.iter().zip(handlers) {
            let Some(handler) = handler else {
                kept.insert(tap.name.as_str());
                continue;
            };
            let lane = self.lane(tap_for(tap), Consumer::Handler(handler))?;
            entries.push(Registered { outlet: lane.outlet.clone(), config: Some(tap.clone()) });
            added.push(lane);
        }
        let mut registry = lock(&self.0.registry);
        let stays =
            |tap: &Registered| tap.config.is_none() || kept.contains(tap.outlet.name.as_str());
        let mut names = HashSet::new();
        let mut in_force = registry.taps.iter().filter(|tap| stays(tap)).chain(&entries);
        if let Some(twin) = in_force.find(|tap| !names.insert(&tap.outlet.name)) {
            return Err(TapError::Duplicate(twin.outlet.name.clone()).into());
        }
        let removed =
            registry.taps.iter().filter(|tap| !stays(tap)).map(|tap| tap.outlet.clone()).collect();
        if let Err(refused) =
            self.inbox().command(Change { removed, added, settings: Some(settings(&config)) })
        {
            drop((registry, refused));
            return Err(LoadError::Closed);
        }
        self.inbox().stream_deltas.store(config.stream_deltas, Relaxed);
        registry.taps.retain(stays);
        registry.taps.extend(entries);
        registry.config = config;
        Ok(())
    }
}

fn tap_for(config: &TapConfig) -> Tap {
    let tap = Tap::for_lambda(
        &config.name,
        &config.lambda,
        (config.event_types.clone(), config.when.clone()),
    );
    let tap = tap.exclude_own_origin(config.exclude_own_origin);
    let tap = if config.durable { tap.durable() } else { tap };
    config.max_rate_per_sec.into_iter().fold(tap, Tap::max_rate_per_sec)
}

fn settings(config: &AgentConfig) -> Settings {
    let max_events = if config.log.enabled { config.log.max_events } else { 0 };
    Settings {
        rules: Rules::new(config.redact_keys.as_deref()),
        window: WindowSettings { max_events, exclude_types: config.log.exclude_types.clone() },
        file_path: config.file_path(),
    }
}

/// Drains and ends agents, all within one `timeout`. Says whether every handler finished.
pub(crate) fn unload_all(
    agents: &[Agent],
    daemon: Option<&Arc<Ledger>>,
    timeout: Duration,
) -> bool {
    let ledgers: Vec<_> = daemon.into_iter().chain(agents.iter().map(Agent::ledger)).collect();
    let services = || agents.iter().filter_map(|agent| agent.0.services.as_deref());
    // A stuck handler uses up the flush's share. The rest is for the others' `agent.unloaded`.
    let (flushed_by, deadline) = (deadline_in(timeout - timeout / 5), deadline_in(timeout));
    services().for_each(|services| services.wind_down());
    services().for_each(|services| services.wait_idle(flushed_by));
    block_until(flushed_by, catch_up(&ledgers, |_| true));
    ledgers.iter().for_each(|ledger| ledger.inbox.close());
    let mut is_drained = true;
    for ledger in ledgers {
        // However short the timeout, the accounts need the sequencer, which runs no handler.
        let sequenced_by = deadline.map(|deadline| deadline + Duration::from_secs(1));
        is_drained &= block_until(sequenced_by, ledger.finished()).is_some();
        for outlet in ledger.handlers() {
            if block_until(deadline, outlet.finished()).is_none() {
                if outlet.abandon() {
                    block_until(sequenced_by, outlet.finished());
                }
                // What a stuck handler holds is counted only when it returns, which may be never.
                if let left @ 1.. = outlet.counters().queued
                    && !outlet.is_durable()
                {
                    let fate = format!("missed the unload's deadline; events not handled: {left}");
                    outlet.log(LogLevel::Warn, &fate);
                }
                is_drained = false;
            }
        }
        ledger.report_losses(true);
        ledger.close_numbering();
    }
    services().for_each(|services| services.stop());
    is_drained
}
