//! From the `lambda` of a config's tap to its handler.

use super::{Runtime, Services};
use crate::config::{AgentConfig, ConfigError, TapConfig};
use crate::state::StateFolder;
use crate::tap::Handler;
use crate::taxonomy::nearest_name;

/// A tap of a config, for which a handler is wanted.
#[allow(dead_code, reason = "which fields are read depends on the features")]
pub(crate) struct TapSite<'a> {
    pub tap: &'a TapConfig,
    pub config: &'a AgentConfig,
    pub state: Option<&'a StateFolder>,
}

/// One kind of lambda: a host's handler, a built-in or a script.
pub(crate) trait Resolver: Send + Sync {
    /// `None` if the lambda is of another kind; otherwise its handler, or a fault and its fix.
    /// A handler that is dropped unused must have had no effect, as that is how configs are checked.
    fn resolve(&self, site: &TapSite) -> Option<Result<Box<dyn Handler>, String>>;

    /// The fixed name that it answers to, if it has one.
    fn name(&self) -> Option<&str>;
}

impl Runtime {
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
