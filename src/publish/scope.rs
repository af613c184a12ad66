use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::inbox::{Extra, Room};
use super::{Handling, Inbox, IntoPayload, PublishError, Typed};
use crate::event::{Draft, Event, EventError, Origin, check_event_type};
use crate::ring::Refusal;
use crate::taxonomy::Standalone;

/// Publishes an agent's events, each with this scope's `source`, `loop` and `turn_id`.
///
/// A clone costs a reference count and can go to any thread or task. Nested work takes a scope
/// made from its parent's, and so inherits all that it does not replace.
///
/// ```
/// # let hub = umbilical::Hub::new();
/// # let agent = hub.agent("coder").load()?;
/// let turn = agent.in_loop("consolidator").turn("t1"); // source `agent:t1`
/// let lambda = turn.with_source("lambda:lib/sync.ts:run"); // same loop and turn
/// std::thread::spawn(move || lambda.publish("file.deleted", r#"{"path":"a.md"}"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Scope(Arc<Provenance>);

struct Provenance {
    inbox: Arc<Inbox>,
    origin: Origin,
    depth: u8,
}

impl Scope {
    pub(crate) fn root(inbox: Arc<Inbox>, source: &str) -> Self {
        let mut origin = Origin::default();
        origin.set(source, None, None, None);
        Self(Arc::new(Provenance { inbox, origin, depth: 0 }))
    }

    /// The scope of one turn: `turn_id` is set, and `source` is `agent:<turn_id>`.
    pub fn turn(&self, turn_id: &str) -> Self {
        self.nested(&format!("agent:{turn_id}"), self.loop_name(), Some(turn_id), 0)
    }

    /// The same scope, inside a side loop.
    pub fn in_loop(&self, loop_name: &str) -> Self {
        self.nested(self.source(), Some(loop_name), self.turn_id(), 0)
    }

    /// The same scope with another `source`, such as `lambda:<file>:<function>`.
    pub fn with_source(&self, source: &str) -> Self {
        self.nested(source, self.loop_name(), self.turn_id(), 0)
    }

    /// The scope of work that reacts to `event`: it has the event's loop and turn, and is the next
    /// link in the event's chain. A handler needs no such step, but a subscription's reader does.
    pub fn caused_by(&self, event: &Event) -> Self {
        let cause = event.envelope();
        self.nested(self.source(), cause.loop_name, cause.turn_id, event.depth().saturating_add(1))
    }

    /// The same scope, at least as far along a chain as `other`.
    #[cfg(feature = "script")]
    pub(crate) fn as_deep_as(&self, other: &Self) -> Self {
        self.nested(self.source(), self.loop_name(), self.turn_id(), other.depth())
    }

    fn nested(
        &self,
        source: &str,
        loop_name: Option<&str>,
        turn_id: Option<&str>,
        depth: u8,
    ) -> Self {
        let mut origin = Origin::default();
        origin.set(source, loop_name, turn_id, None);
        origin.inherit_fault(&self.0.origin);
        let depth = depth.max(self.0.depth).max(Handling::depth());
        Self(Arc::new(Provenance { inbox: self.0.inbox.clone(), origin, depth }))
    }

    /// The `source` of its events.
    pub fn source(&self) -> &str {
        self.0.origin.field(0).unwrap_or_default()
    }

    /// The `loop` of its events.
    pub fn loop_name(&self) -> Option<&str> {
        self.0.origin.field(1)
    }

    /// The `turn_id` of its events.
    pub fn turn_id(&self) -> Option<&str> {
        self.0.origin.field(2)
    }

    /// Publishes an event. This never blocks: past the agent's byte cap it gives
    /// [`PublishError::Full`].
    #[inline]
    pub fn publish(&self, event_type: &str, payload: impl IntoPayload) -> Result<(), PublishError> {
        let refused = |refusal, _: Draft, _| Err(self.inbox().give_up(refusal, 1));
        self.offer::<()>(event_type, payload, Room::ToTheCap, refused).map(drop)
    }

    /// For the closing event of a pair, which is let in over the byte cap. Its opening event was
    /// not, and that bounds the excess.
    #[inline]
    pub(crate) fn publish_closing(
        &self,
        event_type: &str,
        payload: impl IntoPayload,
    ) -> Result<(), PublishError> {
        let refused = |refusal, _: Draft, _| Err(self.inbox().give_up(refusal, 1));
        self.offer::<()>(event_type, payload, Room::PastTheCap, refused).map(drop)
    }

    /// [`publish`](Self::publish) for one of the [`taxonomy`](crate::taxonomy)'s typed payloads.
    #[inline]
    pub fn emit<T: Standalone>(&self, payload: &T) -> Result<(), PublishError> {
        self.publish(T::TYPE, Typed(payload))
    }

    #[inline(always)]
    pub(super) fn offer<T>(
        &self,
        event_type: &str,
        payload: impl IntoPayload,
        room: Room,
        refused: impl FnOnce(Refusal, Draft, Option<Box<Extra>>) -> Result<T, PublishError>,
    ) -> Result<Option<T>, PublishError> {
        let origin = self.origin();
        if !self.admits(event_type, origin)? {
            return Ok(None);
        }
        payload.check(
            #[inline(always)]
            |payload| {
                let draft = Draft { event_type, origin, payload: payload.inline, timestamp: None };
                match payload.large {
                    None => self.offer_draft(draft, None, room, refused),
                    large => self.offer_large(draft, Extra::for_payload(large), room, refused),
                }
            },
        )?
    }

    #[inline(always)]
    fn offer_draft<T>(
        &self,
        draft: Draft,
        mut extra: Option<Box<Extra>>,
        room: Room,
        refused: impl FnOnce(Refusal, Draft, Option<Box<Extra>>) -> Result<T, PublishError>,
    ) -> Result<Option<T>, PublishError> {
        let offered = self.inbox().offer(
            draft.size(),
            room,
            self.depth(),
            &mut extra,
            #[inline(always)]
            |frame, stamp| draft.write(frame, stamp),
        );
        match offered {
            Ok(()) => Ok(None),
            Err(refusal) => refused(refusal, draft, extra).map(Some),
        }
    }

    /// Keeps the accounts of large payloads out of the code that small ones run.
    #[inline(never)]
    fn offer_large<T>(
        &self,
        draft: Draft,
        extra: Option<Box<Extra>>,
        room: Room,
        refused: impl FnOnce(Refusal, Draft, Option<Box<Extra>>) -> Result<T, PublishError>,
    ) -> Result<Option<T>, PublishError> {
        self.offer_draft(draft, extra, room, refused)
    }

    /// Checks all but the payload. `false` means that the agent does not carry this type.
    #[inline(always)]
    pub(super) fn admits(&self, event_type: &str, origin: &Origin) -> Result<bool, EventError> {
        check_event_type(event_type)?;
        origin.check()?;
        Ok(self.streams_deltas() || event_type != "turn.delta")
    }

    #[inline(always)]
    pub(crate) fn streams_deltas(&self) -> bool {
        self.inbox().stream_deltas.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn inbox(&self) -> &Arc<Inbox> {
        &self.0.inbox
    }

    #[inline(always)]
    pub(crate) fn origin(&self) -> &Origin {
        &self.0.origin
    }

    #[inline(always)]
    pub(super) fn depth(&self) -> u8 {
        self.0.depth
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Scope")
            .field("agent_id", &self.inbox().agent_id)
            .field("source", &self.source())
            .field("loop", &self.loop_name())
            .field("turn_id", &self.turn_id())
            .finish()
    }
}
