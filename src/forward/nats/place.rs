//! A follower's place in a fleet's stream, and what it makes of the messages there.

use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::{fmt, mem};

use async_nats::jetstream::{Message, stream};

use super::subject;
use crate::event::{Batch, Events};
use crate::lines::ParsedEvent;

/// About how much of the stream's past comes first: as much as a daemon keeps.
const REPLAY_BYTES: u64 = 64 << 20;
/// Between this many and twice as many of the latest events are known again when repeated.
const REMEMBERED_EVENTS: usize = 400_000;

/// What a [`Fleet`](crate::Fleet) gives. It displays as a line for a log.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum FleetItem {
    /// Events of one agent, each with the `seq` that it was given where it was published.
    Events(Box<Events>),
    /// Reading has started, or has started again.
    Connected,
    /// Reading has stopped or cannot start, and will be tried again. The same cause is told once.
    Disconnected(String),
    /// Messages left the stream unread. The count is unknown if the stream was made anew.
    Missed(Option<u64>),
    /// A message that is not an agent's own event was passed over.
    Skipped(String),
}

impl fmt::Display for FleetItem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Events(events) => write!(f, "{} event(s) from the fleet", events.len()),
            Self::Connected => write!(f, "following the fleet"),
            Self::Disconnected(cause) => write!(f, "cannot follow {cause}; trying again"),
            Self::Missed(Some(count)) => write!(f, "missed {count} of the fleet's events"),
            Self::Missed(None) => write!(f, "the fleet's stream is new, so events may be missed"),
            Self::Skipped(why) => write!(f, "passing over what is not an event, first on {why}"),
        }
    }
}

/// What is kept from one connection to the next.
#[derive(Default)]
pub(super) struct Place {
    /// When the stream was made, and its next message for us.
    stream: Option<(i128, u64)>,
    /// Read, and not yet passed on.
    pub unsent: VecDeque<FleetItem>,
    pub skips_past: bool,
    is_connected: bool,
    told_cause: Option<String>,
    has_skipped: bool,
    seen: [HashSet<u64>; 2],
    hasher: RandomState,
}

impl Place {
    pub fn note_cause(&mut self, cause: String) {
        self.is_connected = false;
        if self.told_cause.replace(cause.clone()).as_ref() != Some(&cause) {
            self.unsent.push_back(FleetItem::Disconnected(cause));
        }
    }

    pub fn note_connected(&mut self) {
        self.told_cause = None;
        if !mem::replace(&mut self.is_connected, true) {
            self.unsent.push_back(FleetItem::Connected);
        }
    }

    pub fn start_in(&mut self, info: &stream::Info) -> u64 {
        let (created, state) = (info.created.unix_timestamp_nanos(), &info.state);
        let first = state.first_sequence.max(1);
        let next = match self.stream {
            Some((known, next)) if known == created && next <= state.last_sequence + 1 => {
                self.unsent.extend((next < first).then(|| FleetItem::Missed(Some(first - next))));
                next
            }
            Some(_) => {
                self.unsent.push_back(FleetItem::Missed(None));
                first
            }
            None if self.skips_past => state.last_sequence + 1,
            None => {
                let average_bytes = state.bytes.checked_div(state.messages).unwrap_or(0).max(1);
                (state.last_sequence + 1).saturating_sub(REPLAY_BYTES / average_bytes)
            }
        };
        self.stream.insert((created, next.max(first))).1
    }

    /// Turns messages into items. In a stream that is read whole, a jump means missed messages.
    pub fn take(&mut self, messages: &[Message], is_whole: bool) {
        let mut events = Vec::with_capacity(messages.len());
        for message in messages {
            if let (Ok(info), Some((_, next))) = (message.info(), &mut self.stream) {
                let missed = info.stream_sequence.saturating_sub(*next);
                self.unsent
                    .extend((is_whole && missed > 0).then_some(FleetItem::Missed(Some(missed))));
                *next = info.stream_sequence + 1;
            }
            match read_event(message) {
                Ok(event) => events.extend(self.is_new(&event).then_some(event)),
                Err(_) if mem::replace(&mut self.has_skipped, true) => {}
                Err(why) => self.unsent.push_back(FleetItem::Skipped(why)),
            }
        }
        let envelopes: Vec<_> = events.iter().map(|event| (event.envelope(), 0)).collect();
        for run in envelopes.chunk_by(|a, b| a.0.agent_id == b.0.agent_id) {
            let batch = Batch::of_sequenced(run[0].0.agent_id.map(Into::into), run, 0);
            self.unsent.push_back(FleetItem::Events(Box::new(Events::all(Arc::new(batch)))));
        }
    }

    /// The server forgets ids after two minutes, and a restart can take longer. The timestamp
    /// tells a repeat from an agent that has started again at 1.
    fn is_new(&mut self, event: &ParsedEvent) -> bool {
        let event = event.envelope();
        let key = self.hasher.hash_one((event.agent_id, event.seq, event.timestamp));
        if self.seen[0].len() == REMEMBERED_EVENTS {
            self.seen.swap(0, 1);
            self.seen[0].clear();
        }
        !self.seen[1].contains(&key) && self.seen[0].insert(key)
    }
}

/// Permissions are given by subject, so an envelope may speak only for the agent of its subject.
fn read_event(message: &Message) -> Result<ParsedEvent<'_>, String> {
    let fault = |why: &dyn fmt::Display| format!("{:?}: {why}", message.subject.as_str());
    let text = simdutf8::basic::from_utf8(&message.payload).map_err(|error| fault(&error))?;
    let event = ParsedEvent::parse(text).map_err(|error| fault(&error))?;
    let prefix = event.envelope().agent_id.map(subject::prefix);
    let is_own = prefix.is_some_and(|prefix| message.subject.starts_with(&prefix));
    if is_own { Ok(event) } else { Err(fault(&"its agent_id is not the subject's")) }
}
