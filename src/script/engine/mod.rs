//! One QuickJS engine per lambda, and the thread that runs it.
//!
//! No caller ever runs JavaScript itself, because some built-ins ignore the interrupt hook and
//! their thread has to be given up. A [`Life`] takes a thread while it has work, and a watchdog
//! ends it if that thread overstays a deadline.

mod agenda;
mod argument;
mod bridge;
mod life;
mod loader;
mod script;
mod session;
mod watch;

use bytes::Bytes;

pub(super) use self::life::Life;
pub(super) use self::loader::check;
pub(super) use self::script::{Role, Script};
use crate::event::Events;

pub(super) const UNLOADED: &str = "stopped, because its tap or its agent was unloaded";

#[derive(Clone)]
pub(super) enum Job {
    /// A call for each event.
    Events(Vec<Events>),
    /// A call for a socket's message.
    Message(Data),
    /// No call: `adf` calls in flight are waited for, and timers no longer fire.
    Finish,
}

#[derive(Clone)]
pub(super) enum Data {
    Text(String),
    Bytes(Bytes),
}

/// How far a job got.
pub(super) struct Report {
    /// How many calls returned.
    pub completed: usize,
    /// Why the call after those failed.
    pub failure: Option<String>,
    /// How long that call ran, if it came to an end.
    pub failed_after_ms: Option<f64>,
}
