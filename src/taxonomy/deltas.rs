//! Streamed output, gathered into few events.

use std::ops::Range;

use super::{DeltaKind, TurnDelta};

/// Gathers streamed output, and merges adjacent deltas of one kind. It keeps its memory when it is
/// cleared, so a steady stream allocates nothing.
///
/// ```
/// use umbilical::taxonomy::{DeltaBatch, DeltaKind};
///
/// let mut batch = DeltaBatch::default();
/// batch.push(DeltaKind::Thinking, "Hm.");
/// batch.push(DeltaKind::Text, "Hel");
/// batch.push(DeltaKind::Text, "lo");
/// let texts: Vec<_> = batch.deltas().map(|delta| delta.text).collect();
/// assert_eq!(texts, ["Hm.", "Hello"]);
/// ```
#[derive(Debug, Clone, Default)]
pub struct DeltaBatch {
    text: String,
    runs: Vec<(DeltaKind, Range<usize>)>,
}

impl DeltaBatch {
    /// Adds a piece of output. An empty one changes nothing.
    #[inline]
    pub fn push(&mut self, kind: DeltaKind, text: &str) {
        if text.is_empty() {
            return;
        }
        let start = self.text.len();
        self.text.push_str(text);
        match self.runs.last_mut() {
            Some((last, run)) if *last == kind => run.end = self.text.len(),
            _ => self.runs.push((kind, start..self.text.len())),
        }
    }

    /// One payload for each run of one kind, in order.
    pub fn deltas(&self) -> impl ExactSizeIterator<Item = TurnDelta<'_>> {
        self.runs.iter().map(|(kind, run)| TurnDelta {
            kind: kind.clone(),
            text: self.text[run.clone()].into(),
            ..Default::default()
        })
    }

    /// How many bytes of text it holds.
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    /// Forgets what it holds.
    pub fn clear(&mut self) {
        self.text.clear();
        self.runs.clear();
    }
}
