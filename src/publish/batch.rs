use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use super::inbox::{Extra, MAX_FRAME_BYTES, Room};
use super::payload::Sealed;
use super::{IntoPayload, PublishError, Receipt, Scope, Typed};
use crate::event::{Draft, Envelope, EventError, Origin, Payload, Stamp};
use crate::ring::Refusal;
use crate::taxonomy::Standalone;
use crate::wait::{block_on, linger};

/// A dispatcher that is at work makes room within this time.
const LINGER: Duration = Duration::from_micros(200);

/// Events gathered to be published together, in order. Publishing empties it for reuse.
///
/// ```
/// # let hub = umbilical::Hub::new();
/// # let agent = hub.agent("coder").load()?;
/// let mut batch = agent.batch();
/// batch.push("file.read", r#"{"path":"a.md","bytes":10}"#)?;
/// batch.push("file.deleted", r#"{"path":"a.md"}"#)?;
/// batch.publish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "nothing is published until one of the publish methods is called"]
pub struct PublishBatch {
    scope: Scope,
    pub(super) frames: Frames,
    /// Reused by `push_envelope`.
    origin: Origin,
    /// What durable taps had lost when it was made, or last told of a loss.
    lost_before: u64,
}

/// Records, grouped into the frames that each take one claim.
#[derive(Default)]
pub(super) struct Frames {
    records: Vec<u8>,
    unsent: VecDeque<Frame>,
}

struct Frame {
    records: Range<usize>,
    events: u64,
    extra: Option<Box<Extra>>,
}

impl Frames {
    pub fn add(&mut self, draft: Draft, extra: Option<Box<Extra>>) {
        let start = self.records.len();
        draft.append_to(&mut self.records, Stamp::default());
        let end = self.records.len();
        match self.unsent.back_mut() {
            Some(last) if extra.is_none() && end - last.records.start <= MAX_FRAME_BYTES => {
                last.records.end = end;
                last.events += 1;
            }
            _ => self.unsent.push_back(Frame { records: start..end, events: 1, extra }),
        }
    }

    fn add_checked(&mut self, draft: Draft, payload: impl Sealed) -> Result<(), EventError> {
        payload.check(|payload| {
            self.add(Draft { payload: payload.inline, ..draft }, Extra::for_payload(payload.large));
        })
    }

    /// Sends frames until one is refused.
    fn offer(&mut self, scope: &Scope, room: Room) -> Result<(), Refusal> {
        while let Some(frame) = self.unsent.front_mut() {
            let records = &self.records[frame.records.clone()];
            scope.inbox().offer(
                records.len(),
                room,
                scope.depth(),
                &mut frame.extra,
                |out, stamp| {
                    out.copy_from_slice(&records[..out.len()]);
                    stamp.apply(out);
                },
            )?;
            self.unsent.pop_front();
        }
        self.records.clear();
        Ok(())
    }
}

impl PublishBatch {
    pub(super) fn new(scope: Scope) -> Self {
        let lost_before = scope.inbox().commits.lost();
        Self { scope, frames: Frames::default(), origin: Origin::default(), lost_before }
    }

    /// Adds an event of the batch's scope. A refused event leaves the others as they are.
    pub fn push(&mut self, event_type: &str, payload: impl IntoPayload) -> Result<(), EventError> {
        let origin = self.scope.origin();
        if self.scope.admits(event_type, origin)? {
            self.frames.add_checked(
                Draft { event_type, origin, payload: Payload::EMPTY, timestamp: None },
                payload,
            )?;
        }
        Ok(())
    }

    /// [`push`](Self::push) for one of the [`taxonomy`](crate::taxonomy)'s typed payloads.
    pub fn push_typed<T: Standalone>(&mut self, payload: &T) -> Result<(), EventError> {
        self.push(T::TYPE, Typed(payload))
    }

    /// Adds a recorded event. It keeps its fields, but gets this agent's id and a fresh `seq`.
    pub fn push_envelope(&mut self, event: &Envelope) -> Result<(), EventError> {
        self.origin.set(event.source, event.loop_name, event.turn_id, event.sig);
        let (event_type, origin, timestamp) =
            (event.event_type, &self.origin, Some(event.timestamp));
        if self.scope.admits(event_type, origin)? {
            self.frames.add_checked(
                Draft { event_type, origin, payload: Payload::EMPTY, timestamp },
                event.payload,
            )?;
        }
        Ok(())
    }

    /// How many events wait to be published. Deltas that the agent does not stream are not among them.
    pub fn len(&self) -> usize {
        self.frames.unsent.iter().map(|frame| frame.events as usize).sum()
    }

    /// Whether no event waits to be published.
    pub fn is_empty(&self) -> bool {
        self.frames.unsent.is_empty()
    }

    /// Publishes without blocking. At the agent's byte cap the remaining events are dropped.
    pub fn publish(&mut self) -> Result<(), PublishError> {
        self.frames.offer(&self.scope, Room::ToTheCap).map_err(|refusal| {
            let unsent = self.len() as u64;
            self.frames = Frames::default();
            self.scope.inbox().give_up(refusal, unsent)
        })
    }

    /// Publishes, waiting for room in the ring.
    pub fn publish_wait(&mut self) -> Result<(), PublishError> {
        let mut offer = || self.frames.offer(&self.scope, Room::WillWait).is_ok();
        if offer() || linger(LINGER, offer) { Ok(()) } else { block_on(self.publish_async()) }
    }

    /// [`publish_wait`](Self::publish_wait) for async callers. If it is cancelled, the events that
    /// it has not published stay in the batch.
    pub async fn publish_async(&mut self) -> Result<(), PublishError> {
        self.scope.inbox().wait_to(|| self.frames.offer(&self.scope, Room::WillWait)).await
    }

    /// Like [`publish_async`](Self::publish_async), then waits until the events are sequenced, and
    /// committed for every [durable](crate::Tap::durable) tap. Gives the `seq` of the last one, or
    /// for an empty batch the agent's latest.
    pub async fn publish_confirmed(&mut self) -> Result<u64, PublishError> {
        self.scope.inbox().commits.check()?;
        let last_seq = self.publish_sequenced().await?;
        let inbox = self.scope.inbox();
        let committed = inbox.commits.wait(&inbox.progress, self.lost_before).await;
        if committed.is_err() {
            self.lost_before = inbox.commits.lost();
        }
        Ok(committed.map(|()| last_seq)?)
    }

    async fn publish_sequenced(&mut self) -> Result<u64, PublishError> {
        let Some(last) = self.frames.unsent.back_mut() else {
            return self.scope.inbox().sequenced().await;
        };
        let receipt = Receipt::default();
        last.extra.get_or_insert_default().receipt = Some(receipt.clone());
        self.publish_async().await?;
        Ok(self.scope.inbox().signed(receipt).await)
    }
}

impl fmt::Debug for PublishBatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("PublishBatch")
            .field("scope", &self.scope)
            .field("len", &self.len())
            .finish()
    }
}
