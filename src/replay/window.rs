use std::collections::VecDeque;
use std::sync::Arc;

use super::page::{ReplayEvent, ReplayPage};
use super::preview::WHOLE_PAYLOAD_BYTES;
use crate::event::{Batch, Events, Selection};
use crate::filter::TypePattern;

const MAX_PAGE: usize = 2000;

/// What a copy keeps of a large payload. It is still too large to pass for a whole one.
const KEPT_BYTES: usize = WHOLE_PAYLOAD_BYTES + 4;

/// A batch is shared while it is at most this many times the size of what the window needs of it.
const MAX_WASTE: usize = 4;

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct WindowSettings {
    /// 0 is no window.
    pub max_events: usize,
    pub exclude_types: Vec<TypePattern>,
}

impl WindowSettings {
    pub fn keeps(&self, event_type: &str) -> bool {
        self.max_events > 0
            && !matches!(event_type, "turn.delta" | "binding.flow_summary")
            && !self.exclude_types.iter().any(|pattern| pattern.matches(event_type))
    }
}

pub(crate) struct Window {
    settings: WindowSettings,
    /// None of them is empty.
    runs: VecDeque<Events>,
    len: usize,
    /// The highest `seq` that may have been of a kept type and is not here.
    missing_up_to: u64,
    latest_seq: u64,
}

impl Window {
    /// `latest_seq` is the highest that the agent may have used before it was loaded.
    pub fn new(latest_seq: u64) -> Self {
        Self {
            settings: WindowSettings::default(),
            runs: VecDeque::new(),
            len: 0,
            missing_up_to: latest_seq,
            latest_seq,
        }
    }

    pub fn configure(&mut self, settings: WindowSettings, latest_seq: u64) {
        let still_excluded = |pattern| settings.exclude_types.contains(pattern);
        if self.settings.max_events == 0 || !self.settings.exclude_types.iter().all(still_excluded)
        {
            self.missing_up_to = latest_seq;
        }
        (self.settings, self.latest_seq) = (settings, latest_seq);
        self.evict();
    }

    /// `last_skipped` is the `seq` of an event that was dropped before it was sequenced, or 0.
    pub fn append(&mut self, batch: &Arc<Batch>, kept: Selection, last_skipped: u64) {
        self.latest_seq = batch.last_seq();
        self.missing_up_to = self.missing_up_to.max(last_skipped);
        let mut run = Events::new(batch.clone(), kept);
        if run.len() == 0 {
            return;
        }
        if pins_too_much(&run) {
            let cut = |payload: &str| {
                (payload.len() > KEPT_BYTES).then(|| payload.floor_char_boundary(KEPT_BYTES))
            };
            run = Events::all(Arc::new(batch.copy_of(run.indexes, cut)));
        }
        self.len += run.len();
        self.runs.push_back(run);
        self.evict();
    }

    fn evict(&mut self) {
        while let Some(oldest) =
            self.runs.front_mut().filter(|_| self.len > self.settings.max_events)
        {
            let count = oldest.len().min(self.len - self.settings.max_events);
            let evicted = oldest.skip_to_nth(count - 1).map_or(0, |index| oldest.batch.seq(index));
            self.missing_up_to = self.missing_up_to.max(evicted);
            self.len -= count;
            if oldest.len() == 0 {
                self.runs.pop_front();
            }
        }
    }

    pub fn page(&self, since_seq: Option<u64>, limit: usize) -> ReplayPage {
        if self.settings.max_events == 0 {
            return ReplayPage::default();
        }
        let since = since_seq.unwrap_or(0);
        let first_run = self.runs.partition_point(|run| run.batch.last_seq() <= since);
        let events: Vec<_> = (self.runs.range(first_run..).flat_map(|run| after(run, since)))
            .take(limit.clamp(1, MAX_PAGE))
            .map(ReplayEvent::new)
            .collect();
        ReplayPage {
            last_seq: events.last().map(ReplayEvent::seq).or(since_seq.filter(|&since| since > 0)),
            events,
            log_enabled: true,
            oldest_seq: self.runs.front().and_then(|run| Some(run.envelopes().next()?.seq)),
            // A cursor from the future comes from before a restart that had no state folder.
            gap: since_seq
                .is_some_and(|since| since < self.missing_up_to || since > self.latest_seq),
        }
    }
}

/// Passes over the earlier events without taking a reference to their batch for each.
fn after(run: &Events, seq: u64) -> Events {
    let earlier = run.indexes.clone().take_while(|&index| run.batch.seq(index) <= seq).count();
    let mut rest = run.clone();
    if let Some(last) = earlier.checked_sub(1) {
        rest.skip_to_nth(last);
    }
    rest
}

fn pins_too_much(run: &Events) -> bool {
    let mut unexplained = run.batch.weight() / MAX_WASTE;
    let is_explained = |index| {
        unexplained = unexplained.saturating_sub(run.batch.weight_of(index, KEPT_BYTES));
        unexplained == 0
    };
    run.batch.pins_foreign_buffer || !run.indexes.clone().any(is_explained)
}
