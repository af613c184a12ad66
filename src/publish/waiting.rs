//! The ways to publish that keep events until there is room for them.

use super::inbox::Room;
use super::{IntoPayload, PublishBatch, PublishError, Scope, Typed};
use crate::taxonomy::Standalone;

impl Scope {
    /// Like [`publish`](Self::publish), but waits for room in the ring rather than drop the event.
    /// It does not wait for slow taps; [`Agent::flush`](crate::Agent::flush) does.
    #[inline]
    pub fn publish_wait(
        &self,
        event_type: &str,
        payload: impl IntoPayload,
    ) -> Result<(), PublishError> {
        match self.offer_or_keep(event_type, payload)? {
            None => Ok(()),
            Some(mut kept) => kept.publish_wait(),
        }
    }

    /// [`publish_wait`](Self::publish_wait) for async callers, on any runtime.
    pub async fn publish_async(
        &self,
        event_type: &str,
        payload: impl IntoPayload,
    ) -> Result<(), PublishError> {
        match self.offer_or_keep(event_type, payload)? {
            None => Ok(()),
            Some(mut kept) => kept.publish_async().await,
        }
    }

    /// [`publish_wait`](Self::publish_wait) for a typed payload.
    pub fn emit_wait<T: Standalone>(&self, payload: &T) -> Result<(), PublishError> {
        self.publish_wait(T::TYPE, Typed(payload))
    }

    /// [`publish_async`](Self::publish_async) for a typed payload.
    pub async fn emit_async<T: Standalone>(&self, payload: &T) -> Result<(), PublishError> {
        self.publish_async(T::TYPE, Typed(payload)).await
    }

    /// Starts a batch, whose events share one clock reading and few atomic operations.
    pub fn batch(&self) -> PublishBatch {
        PublishBatch::new(self.clone())
    }

    #[inline(always)]
    fn offer_or_keep(
        &self,
        event_type: &str,
        payload: impl IntoPayload,
    ) -> Result<Option<Box<PublishBatch>>, PublishError> {
        self.offer(event_type, payload, Room::WillWait, |_, draft, extra| {
            let mut kept = Box::new(self.batch());
            kept.frames.add(draft, extra);
            Ok(kept)
        })
    }
}
