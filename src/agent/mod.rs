//! An agent as its host sees it: a place to publish, its taps, and its replay window.

mod flush;
mod handle;
mod lambdas;
mod lifecycle;
mod registry;
mod runtime;
#[allow(dead_code, reason = "only scripts have services")]
mod services;
mod taps;

pub(crate) use flush::flush;
pub use handle::{Agent, AgentCounters};
pub(crate) use lambdas::{Resolver, TapSite};
pub use lifecycle::LoadError;
pub(crate) use lifecycle::{CodeTap, unload_all};
pub(crate) use runtime::Runtime;
#[allow(unused_imports, reason = "only scripts have services")]
pub(crate) use runtime::ServiceProvider;
#[allow(unused_imports, reason = "only scripts have services")]
pub(crate) use services::{Host, HostCall, Services, Start};
