//! The handles through which readers hold sequenced events.

use std::fmt;
use std::sync::Arc;

use super::{Batch, Envelope, Indexes, Payload, Selection};

/// A published event. It displays as its line of JSON.
///
/// Cloning is cheap, because it points into the batch that it came in. It also keeps that batch,
/// of up to 256 KiB, so copy out what you need of events that you keep for long.
#[derive(Clone)]
pub struct Event {
    pub(crate) batch: Arc<Batch>,
    pub(crate) index: usize,
}

impl Event {
    /// All its fields.
    #[inline]
    pub fn envelope(&self) -> Envelope<'_> {
        self.batch.envelope(self.index)
    }

    /// Its place among its agent's events.
    #[inline]
    pub fn seq(&self) -> u64 {
        self.batch.seq(self.index)
    }

    /// Its type, such as `tool.started`.
    #[inline]
    pub fn event_type(&self) -> &str {
        self.batch.record(self.index).event_type()
    }

    /// Its payload.
    #[inline]
    pub fn payload(&self) -> Payload<'_> {
        self.batch.payload(self.index)
    }

    #[inline]
    pub(crate) fn depth(&self) -> u8 {
        self.batch.record(self.index).header.depth()
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.envelope().fmt(f)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&self.envelope(), f)
    }
}

/// Events of one agent that arrived together, in `seq` order.
///
/// [`envelopes`](Self::envelopes) reads them at no cost; iterating gives each as an [`Event`].
#[derive(Clone)]
pub struct Events {
    pub(crate) batch: Arc<Batch>,
    pub(crate) indexes: Indexes,
    len: usize,
}

impl Events {
    #[inline]
    pub(crate) fn new(batch: Arc<Batch>, selection: Selection) -> Self {
        Self { batch, len: selection.len(), indexes: selection.into_iter() }
    }

    pub(crate) fn all(batch: Arc<Batch>) -> Self {
        let selection = Selection::first_n(batch.len());
        Self::new(batch, selection)
    }

    /// Borrows each event in turn.
    #[inline]
    pub fn envelopes(&self) -> impl Iterator<Item = Envelope<'_>> {
        self.indexes.clone().map(|index| self.batch.envelope(index))
    }

    #[inline(always)]
    pub(crate) fn next_index(&mut self) -> Option<usize> {
        let index = self.indexes.next()?;
        self.len -= 1;
        Some(index)
    }

    /// See [`Indexes::leave`].
    #[inline(always)]
    pub(crate) fn leave(&mut self, left: u64) {
        self.len -= self.indexes.leave(left);
    }

    /// Passes over `n` events, and takes the next.
    #[inline]
    pub(crate) fn skip_to_nth(&mut self, n: usize) -> Option<usize> {
        self.len = self.len.saturating_sub(n + 1);
        self.indexes.nth(n)
    }
}

impl Iterator for Events {
    type Item = Event;

    #[inline]
    fn next(&mut self) -> Option<Event> {
        self.next_index().map(|index| Event { batch: self.batch.clone(), index })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl ExactSizeIterator for Events {}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.envelopes()).finish()
    }
}
