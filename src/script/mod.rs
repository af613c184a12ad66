//! TypeScript and JavaScript lambdas, run by a built-in engine.
//!
//! A config's tap names one as `"lambda": "lib/orders.ts:onEvent"`. A Rust host can give scripts
//! calls of its own with [`HubBuilder::adf_call`].

// Imports run down this list:
// services → tap, sockets, timers → lambda → engine → adf's calls, source → world → adf's database
// and gate, io.
mod adf;
mod declarations;
mod engine;
mod io;
mod lambda;
mod services;
mod sockets;
mod source;
mod tap;
mod timers;
mod world;

use std::error::Error;
use std::sync::Arc;

use serde_json::Value;

pub use self::declarations::declarations;
pub(crate) use self::services::Scripts;
use crate::{HubBuilder, Payload, Scope};

impl HubBuilder {
    /// Gives scripts the call `adf.<name>(arguments)`, in place of a built-in one of that name.
    ///
    /// Like those, it is a tool call with its `tool.*` pair, and `call` publishes in the lambda's
    /// scope. It runs on a thread where it may block. An error rejects with the code `TOOL_ERROR`.
    ///
    /// ```
    /// use serde_json::{Value, json};
    ///
    /// let hub = umbilical::Hub::builder()
    ///     .adf_call("price_of", |arguments, _scope| {
    ///         let arguments: Value = serde_json::from_str(arguments.as_str())?;
    ///         let sku = arguments["sku"].as_str().ok_or("`sku` must be a string")?;
    ///         Ok(json!({"sku": sku, "cents": 250}))
    ///     })
    ///     .build();
    /// ```
    pub fn adf_call(
        mut self,
        name: impl Into<String>,
        call: impl Fn(Payload, &Scope) -> Result<Value, Box<dyn Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        self.host.calls.insert(name.into(), Arc::new(call));
        self
    }
}
