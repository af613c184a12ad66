//! What makes it exactly one opening and one closing event.

use std::{mem, thread};

use super::shorten::Half;
use crate::publish::{PublishError, Scope, Typed};
use crate::ring::Refusal;
use crate::taxonomy::{Extra, Json};

#[derive(Debug)]
pub(super) struct Pair {
    pub scope: Scope,
    state: State,
}

#[derive(Debug)]
enum State {
    Open,
    Refused(Box<PublishError>),
    Closed,
}

impl Pair {
    #[inline]
    pub fn open<T: Half>(scope: Scope, opening: T) -> Self {
        let state = match publish_half(opening, |half| scope.publish(T::TYPE, Typed(half))) {
            Ok(()) => State::Open,
            Err(PublishError::Full { .. }) => {
                // The closing event is lost with it.
                scope.inbox().give_up(Refusal::Full, 1);
                State::Refused(Box::new(PublishError::Full { dropped: 2 }))
            }
            Err(refusal) => State::Refused(Box::new(refusal)),
        };
        Self { scope, state }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Open)
    }

    #[inline]
    pub fn close<T: Half>(&mut self, closing: T) -> Result<(), PublishError> {
        // It stays open meanwhile: if the host's `Serialize` panics, the guard's drop closes it.
        let published = match self.state {
            State::Open => {
                publish_half(closing, |half| self.scope.publish_closing(T::TYPE, Typed(half)))
            }
            _ => Ok(()),
        };
        match mem::replace(&mut self.state, State::Closed) {
            State::Refused(refusal) => Err(*refusal),
            _ => published,
        }
    }
}

#[inline]
fn publish_half<T: Half>(
    mut half: T,
    publish: impl Fn(&T) -> Result<(), PublishError>,
) -> Result<(), PublishError> {
    match publish(&half) {
        Err(PublishError::Invalid(fault)) => {
            half.shorten(&fault);
            publish(&half)
        }
        other => other,
    }
}

/// Marks a closing event that a drop published.
pub(super) fn abandoned() -> Extra<'static> {
    Extra::default().with("abandoned", Json::of(&true))
}

pub(super) fn why_abandoned() -> &'static str {
    if thread::panicking() { "panicked" } else { "dropped before it ended" }
}
