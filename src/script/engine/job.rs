//! What an engine is asked to do, and what it answers.

use bytes::Bytes;

use crate::event::Events;

pub(in crate::script) const UNLOADED: &str = "stopped, because its tap or its agent was unloaded";

#[derive(Clone)]
pub(in crate::script) enum Job {
    /// A call for each event.
    Events(Vec<Events>),
    /// A call for a socket's message.
    Message(Data),
    /// No call: `adf` calls in flight are waited for, and timers no longer fire.
    Finish,
}

#[derive(Clone)]
pub(in crate::script) enum Data {
    Text(String),
    Bytes(Bytes),
}

/// How far a job got.
pub(in crate::script) struct Report {
    /// How many calls returned.
    pub completed: usize,
    /// Why the call after those failed.
    pub failure: Option<String>,
    /// How long that call ran, if it came to an end.
    pub failed_after_ms: Option<f64>,
}
