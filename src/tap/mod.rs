//! Taps: which events each one gets, the queue that they wait in, and who takes them from it.
#![cfg_attr(
    not(all(feature = "durable", feature = "otlp")),
    allow(dead_code, unused_imports, reason = "the spool and the forwarders are features")
)]

mod backlog;
mod bucket;
mod counters;
mod courier;
mod delivery;
mod lane;
mod outlet;
mod pool;
mod queue;
mod router;
mod sampler;
mod setback;
mod spec;
mod stand_in;
mod subscription;
mod task;

pub(crate) use backlog::{Backlog, Spool};
pub use counters::{Latency, TapCounters, TapFilter};
pub(crate) use delivery::{Deferred, Delivery, EachEvent, Handler, Sent};
pub use delivery::{HandlerResult, TapContext};
pub(crate) use lane::{Consumer, Lane, LaneSettings};
pub(crate) use outlet::Outlet;
pub(crate) use pool::Pool;
pub(crate) use router::Router;
pub use setback::HandlerError;
pub(crate) use setback::{Cause, Setback};
pub use spec::{Tap, TapError};
pub(crate) use stand_in::{Due, StandIn};
pub use subscription::Subscription;
