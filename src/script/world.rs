//! What the scripts of one hub, and of one agent, share.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::Message;

use super::adf::{Database, Fetcher};
use super::io::{Io, bounded};
use crate::agent::{Host, Runtime};
use crate::config::AgentConfig;
use crate::log::LogLevel;
use crate::publish::Scope;
use crate::sync::lock;

/// A message for a socket, and where to say that it is written.
pub(super) type Outgoing = (Message, oneshot::Sender<()>);
pub(super) type Outbox = mpsc::UnboundedSender<Outgoing>;

/// One per hub.
#[derive(Default)]
pub(super) struct Commons {
    pub io: Io,
    pub fetcher: Fetcher,
    /// Threads that were given up on inside a built-in, and have not come out of it.
    pub stuck: AtomicUsize,
}

/// One per agent: all that its scripts can reach.
pub(super) struct World {
    pub commons: Arc<Commons>,
    pub host: Arc<Host>,
    pub database: Database,
    /// By connection id. `None` while it is not connected.
    pub outboxes: Mutex<HashMap<String, Option<Outbox>>>,
    pub scope: OnceLock<Scope>,
    settings: Mutex<Arc<Settings>>,
}

/// The part of the config that running scripts follow.
pub(super) struct Settings {
    pub timeout: Duration,
    pub allow_local_fetch: bool,
    pub file_path: Option<String>,
}

impl Settings {
    pub fn of(config: &AgentConfig) -> Arc<Self> {
        Arc::new(Self {
            timeout: bounded(config.execution_timeout),
            allow_local_fetch: config.allow_local_fetch,
            file_path: config.folder.as_ref().map(|folder| folder.display().to_string()),
        })
    }
}

impl World {
    pub fn new(commons: Arc<Commons>, config: &AgentConfig, runtime: &Runtime) -> Self {
        let folder = runtime.state.as_ref().map(|state| state.agent_path(&config.id));
        Self {
            commons,
            host: runtime.host.clone(),
            database: Database::new(folder),
            outboxes: Mutex::default(),
            scope: OnceLock::new(),
            settings: Mutex::new(Settings::of(config)),
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        lock(&self.settings).clone()
    }

    pub fn follow(&self, settings: Arc<Settings>) {
        *lock(&self.settings) = settings;
    }

    /// A scope that is part of no turn and no chain, whichever thread asks.
    pub fn scope_of(&self, source: &str) -> Scope {
        Scope::root(self.agent().inbox().clone(), source)
    }

    pub fn log(&self, level: LogLevel, message: &str) {
        self.agent().inbox().log.write(level, message);
    }

    fn agent(&self) -> &Scope {
        self.scope.get().expect("services are attached before anything runs")
    }
}
