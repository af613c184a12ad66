//! Streamed output, gathered into few `turn.delta` events.

use crate::publish::{PublishError, Scope};
use crate::taxonomy::{DeltaKind, Extra, TurnDelta};

const MAX_TEXT_BYTES: usize = 8 << 10;

/// Joins adjacent deltas of one kind, from [`Scope::deltas`]. What it holds is published when the
/// kind changes, at 8 KiB, on [`flush`](Self::flush) and when it is dropped.
///
/// ```
/// use umbilical::taxonomy::DeltaKind;
///
/// # let hub = umbilical::Hub::new();
/// let agent = hub.agent("coder").stream_deltas().load()?;
/// let mut deltas = agent.turn("t1").deltas();
/// deltas.push(DeltaKind::Text, "Hel")?;
/// deltas.push(DeltaKind::Text, "lo")?;
/// deltas.flush()?; // one event
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Deltas {
    scope: Scope,
    kind: DeltaKind,
    text: String,
}

impl Scope {
    /// Starts to gather streamed output. Unless the agent streams deltas, nothing is copied,
    /// allocated or published.
    pub fn deltas(&self) -> Deltas {
        Deltas { scope: self.clone(), kind: DeltaKind::default(), text: String::new() }
    }
}

impl Deltas {
    /// Adds a piece of output. An error is that of an event published on the way; the rest of the
    /// piece is still taken.
    #[inline]
    pub fn push(&mut self, kind: DeltaKind, text: &str) -> Result<(), PublishError> {
        if self.scope.streams_deltas() { self.gather(kind, text) } else { Ok(()) }
    }

    fn gather(&mut self, kind: DeltaKind, mut text: &str) -> Result<(), PublishError> {
        let mut published = Ok(());
        if kind != self.kind && !text.is_empty() {
            published = self.flush();
            self.kind = kind;
        }
        while self.text.len() + text.len() > MAX_TEXT_BYTES {
            let room = text.floor_char_boundary(MAX_TEXT_BYTES - self.text.len());
            self.text.push_str(&text[..room]);
            text = &text[room..];
            published = published.and(self.flush());
        }
        self.text.push_str(text);
        published
    }

    /// Publishes what it holds. Call it on your own timer, and before `turn.completed`.
    pub fn flush(&mut self) -> Result<(), PublishError> {
        if self.text.is_empty() {
            return Ok(());
        }
        let (kind, text) = (self.kind.clone(), self.text.as_str().into());
        let published = self.scope.emit(&TurnDelta { kind, text, extra: Extra::default() });
        self.text.clear();
        published
    }
}

impl Drop for Deltas {
    fn drop(&mut self) {
        // A full ring counts the drop itself, and a closed one has no one left to tell.
        let _ = self.flush();
    }
}
