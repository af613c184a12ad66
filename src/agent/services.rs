//! What runs beside an agent's taps for as long as it is loaded: timers, sockets and a database.

use std::collections::BTreeMap;
use std::error::Error;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use super::Resolver;
use crate::config::{AgentConfig, ConfigError};
use crate::event::Payload;
use crate::publish::Scope;

/// One agent's services. They also resolve the lambdas that use them.
pub(crate) trait Services: Resolver {
    /// Gives them the agent's scope, before any of their handlers is called.
    fn attach(&self, scope: &Scope);

    /// Checks a config, and gives the step that puts it in force.
    fn prepare(&self, config: &AgentConfig) -> Result<Start<'_>, ConfigError>;

    /// Whether the code of this running tap has been edited, so that a reconfigure replaces it.
    fn is_outdated(&self, tap: &str) -> bool;

    /// Takes on no more work of their own, so that the taps can drain. Handlers still use them.
    fn wind_down(&self);

    /// Waits for the work that they had taken on before they wound down.
    fn wait_idle(&self, deadline: Option<Instant>);

    /// Ends everything, without waiting.
    fn stop(&self);
}

pub(crate) type Start<'a> = Box<dyn FnOnce() + 'a>;

pub(crate) type HostCall =
    Arc<dyn Fn(Payload, &Scope) -> Result<Value, Box<dyn Error + Send + Sync>> + Send + Sync>;

/// What the Rust host has told its hub for the sake of scripts.
#[derive(Default)]
pub(crate) struct Host {
    /// Its own `adf.*` calls, by name.
    pub calls: BTreeMap<String, HostCall>,
    /// Where it listens, which scripts must not reach.
    pub addresses: Mutex<Vec<SocketAddr>>,
}
