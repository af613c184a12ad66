use std::fmt;

use super::Hub;
use crate::agent::{Agent, CodeTap, LoadError};
use crate::config::AgentConfig;
use crate::event::Event;
use crate::tap::{EachEvent, HandlerResult, Tap, TapContext};

/// An agent that is about to be loaded. Less common settings are fields of [`AgentConfig`].
#[must_use = "call `load` to start the agent"]
pub struct AgentBuilder<'a> {
    hub: &'a Hub,
    config: AgentConfig,
    taps: Vec<CodeTap>,
}

impl<'a> AgentBuilder<'a> {
    pub(super) fn new(hub: &'a Hub, config: AgentConfig) -> Self {
        Self { hub, config, taps: Vec::new() }
    }

    /// Like [`Agent::tap`], but the tap is there in time for `agent.loaded`.
    pub fn tap(
        mut self,
        tap: Tap,
        handler: impl FnMut(&Event, &TapContext) -> HandlerResult + Send + 'static,
    ) -> Self {
        self.taps.push((tap, Box::new(EachEvent(handler))));
        self
    }

    /// Keeps the latest `max_events` for [`Agent::replay`].
    pub fn replay_window(mut self, max_events: usize) -> Self {
        (self.config.log.enabled, self.config.log.max_events) = (true, max_events);
        self
    }

    /// Carries `turn.delta` events, which are otherwise left out.
    pub fn stream_deltas(mut self) -> Self {
        self.config.stream_deltas = true;
        self
    }

    /// Starts the agent, and emits `agent.loaded`.
    pub fn load(self) -> Result<Agent, LoadError> {
        self.hub.load_with(self.config, self.taps)
    }
}

impl fmt::Debug for AgentBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("AgentBuilder").field("id", &self.config.id).finish_non_exhaustive()
    }
}
