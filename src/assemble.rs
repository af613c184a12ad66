//! Puts a hub together with the kinds of lambda that this build has. It stands above both, so
//! that the hub need not import them.

use crate::forward;
use crate::hub::{Hub, HubBuilder};

impl Hub {
    /// A hub with the default settings.
    pub fn new() -> Self {
        Self::builder().build()
    }

    /// Starts from the default settings.
    pub fn builder() -> HubBuilder {
        #[cfg(feature = "script")]
        let scripts = Some(Box::new(crate::script::Scripts::default()) as _);
        #[cfg(not(feature = "script"))]
        let scripts = None;
        HubBuilder::new(forward::builtins(), scripts)
    }
}

impl Default for Hub {
    fn default() -> Self {
        Self::new()
    }
}
