use std::fmt;
use std::sync::OnceLock;

use super::preview::{WHOLE_PAYLOAD_BYTES, preview, stand_in};
use crate::event::{Envelope, Event, Payload};

/// One read of an agent's replay window. See [`Agent::replay`](crate::Agent::replay).
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ReplayPage {
    /// The events, oldest first.
    pub events: Vec<ReplayEvent>,
    /// What to ask from next: the last event's `seq`, or on an empty page the one asked from.
    pub last_seq: Option<u64>,
    /// Whether the agent has a window.
    pub log_enabled: bool,
    /// The `seq` of the oldest event in the window.
    pub oldest_seq: Option<u64>,
    /// Whether an event of a kept type, after the `seq` asked from, may be missing.
    pub gap: bool,
}

/// An event from the replay window, where a payload over 4,096 bytes is only a preview.
#[derive(Clone)]
pub struct ReplayEvent {
    /// Its payload may be cut short, and so is never handed out as one.
    event: Event,
    stand_in: OnceLock<String>,
}

impl ReplayEvent {
    pub(super) fn new(event: Event) -> Self {
        Self { event, stand_in: OnceLock::new() }
    }

    /// Its place among its agent's events.
    pub fn seq(&self) -> u64 {
        self.event.seq()
    }

    /// Whether its payload was too large to keep.
    pub fn is_truncated(&self) -> bool {
        self.event.payload().as_str().len() > WHOLE_PAYLOAD_BYTES
    }

    /// The first 4,000 bytes or fewer of a truncated payload's JSON text.
    pub fn preview(&self) -> Option<&str> {
        self.is_truncated().then(|| preview(self.event.payload().as_str()))
    }

    /// Its fields. A truncated payload reads as `{"_truncated":true,"preview":"…"}`.
    pub fn envelope(&self) -> Envelope<'_> {
        let mut envelope = self.event.envelope();
        if self.is_truncated() {
            let json = envelope.payload.as_str();
            envelope.payload = Payload::trusted(self.stand_in.get_or_init(|| stand_in(json)));
        }
        envelope
    }
}

impl fmt::Debug for ReplayEvent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.envelope().fmt(f)
    }
}
