//! From the `lambda` of a config's tap to its handler.

use crate::config::{AgentConfig, TapConfig};
use crate::state::StateFolder;
use crate::tap::Handler;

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
