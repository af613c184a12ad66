use std::sync::Arc;

use crate::config::{AgentConfig, TapConfig};
use crate::tap::Outlet;

/// The agent's taps by name. Changes are sent to the sequencer under its lock, so the two agree.
pub(super) struct Registry {
    pub config: Arc<AgentConfig>,
    pub taps: Vec<Registered>,
}

pub(super) struct Registered {
    pub outlet: Arc<Outlet>,
    /// `None` if the host added it from code.
    pub config: Option<TapConfig>,
}

impl Registry {
    pub fn outlets(&self) -> impl Iterator<Item = &Arc<Outlet>> {
        self.taps.iter().map(|tap| &tap.outlet)
    }
}
