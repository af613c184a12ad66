//! Taps: which events each one gets, the queue that they wait in, and who takes them from it.

mod bucket;
mod counters;
mod delivery;
mod lane;
mod outlet;
mod pool;
mod queue;
mod router;
mod spec;
mod subscription;
mod task;

pub use counters::{Latency, TapCounters};
pub(crate) use delivery::{Delivery, EachEvent, Handler};
pub use delivery::{HandlerResult, TapContext};
pub(crate) use lane::{Consumer, Lane, LaneSettings, MAX_CHAIN};
pub(crate) use outlet::Outlet;
pub(crate) use pool::Pool;
pub(crate) use router::Router;
pub use spec::{Tap, TapError};
pub use subscription::Subscription;
