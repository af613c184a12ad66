//! An event pipeline for AI-agent runtimes, which never blocks its host and never loses anything
//! silently.
//!
//! A [`Hub`] holds [`Agent`]s. Any thread publishes through a [`Scope`] into the agent's lock-free
//! ring. A sequencer numbers the events and fans them out to [`Tap`]s, to the agent's
//! [replay window](Agent::replay) and to the hub's [stream](Hub::stream). The [`taxonomy`] has a
//! typed payload for each event, and a [`guard`] publishes those that come in pairs.
//!
//! ```
#![doc = include_str!("../examples/embed.rs")]
//! ```
#![warn(missing_debug_implementations, missing_docs)]

mod agent;
mod assemble;
mod clock;
pub mod config;
mod dispatch;
mod event;
pub mod filter;
mod forward;
pub mod guard;
mod hub;
mod json;
pub mod lines;
mod log;
mod publish;
mod replay;
mod ring;
#[cfg(feature = "script")]
pub mod script;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "durable")]
pub mod spool;
mod state;
mod stream;
mod sync;
mod tap;
pub mod taxonomy;
mod wait;

pub use agent::{Agent, AgentCounters, LoadError};
pub use bytes::Bytes;
pub use clock::Clock;
pub use event::{Envelope, Event, EventError, Events, Payload};
#[cfg(feature = "nats")]
pub use forward::{Fleet, FleetError, FleetItem};
pub use hub::{AgentBuilder, Hub, HubBuilder};
pub use json::{JsonError, Outline};
pub use log::{LogEntry, LogLevel};
pub use publish::{AsJson, CommitError, Emitter, IntoPayload, PublishBatch, PublishError, Scope};
pub use replay::{ReplayEvent, ReplayPage};
pub use state::{SeqStore, StateError, StateFolder};
pub use stream::{StreamItem, StreamReader};
pub use tap::{
    HandlerError, HandlerResult, Latency, Subscription, Tap, TapContext, TapCounters, TapError,
    TapFilter,
};
