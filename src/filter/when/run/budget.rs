//! What one expression may spend on one event. Both allowances grow with the payload, so that a
//! filter which reads it a few times never runs out.

use super::Outcome;
use crate::event::Envelope;
use crate::filter::when::Throw;

const STEPS: usize = 2_000_000;
const STEPS_PER_PAYLOAD_BYTE: usize = 4;
const BYTES: usize = 16 << 20;
const BYTES_PER_PAYLOAD_BYTE: usize = 8;

static OUT_OF_STEPS: Throw = Throw::fixed("RangeError: the filter took too many steps");
static OUT_OF_MEMORY: Throw = Throw::fixed("RangeError: the filter needed too much memory");

/// A step is a few nanoseconds of work.
#[derive(Clone, Copy)]
pub(in crate::filter::when) struct Budget {
    steps: usize,
    bytes: usize,
}

impl Budget {
    #[inline]
    pub fn of(event: &Envelope) -> Self {
        let size = event.payload.as_str().len();
        Self {
            steps: STEPS + STEPS_PER_PAYLOAD_BYTE * size,
            bytes: BYTES + BYTES_PER_PAYLOAD_BYTE * size,
        }
    }

    pub fn for_folding() -> Self {
        Self { steps: STEPS / 16, bytes: BYTES / 16 }
    }

    #[inline]
    pub(super) fn spend(&mut self, steps: usize) -> Outcome<'static, ()> {
        self.steps = self.steps.checked_sub(steps).ok_or(&OUT_OF_STEPS)?;
        Ok(())
    }

    /// A number that this evaluation has not been given before.
    #[inline]
    pub(super) fn serial_number(&mut self) -> Outcome<'static, usize> {
        self.spend(1).map(|()| self.steps)
    }

    /// For searching or comparing text.
    #[inline]
    pub(super) fn skim(&mut self, bytes: usize) -> Outcome<'static, ()> {
        self.spend(bytes / 16)
    }

    /// For going through text or JSON piece by piece.
    #[inline]
    pub(super) fn walk(&mut self, bytes: usize) -> Outcome<'static, ()> {
        self.spend(1 + bytes / 4)
    }

    /// For memory, which is not given back before the event is done.
    #[inline]
    pub(super) fn hold(&mut self, bytes: usize) -> Outcome<'static, ()> {
        self.bytes = self.bytes.checked_sub(bytes).ok_or(&OUT_OF_MEMORY)?;
        self.spend(1 + bytes / 64)
    }

    pub(super) fn append(&mut self, text: &mut String, more: &str) -> Outcome<'static, ()> {
        self.hold(more.len()).map(|()| text.push_str(more))
    }

    pub(super) fn push<T>(&mut self, items: &mut Vec<T>, item: T) -> Outcome<'static, ()> {
        self.hold(size_of::<T>()).map(|()| items.push(item))
    }
}
