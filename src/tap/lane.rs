//! The router's side of one tap: from a batch's matches to a parcel in its queue.

use std::sync::Arc;

use super::bucket::Bucket;
use super::queue::{Parcel, TurnedAway};
use super::task::Task;
use super::{Handler, Outlet, Pool, Spool};
use crate::clock::Clock;
use crate::event::{Batch, Envelope, Events, Selection, Time};
use crate::filter::{Filter, Throw};
use crate::publish::{Inbox, MAX_CHAIN};

pub(crate) enum Consumer {
    Subscription,
    Handler(Box<dyn Handler>),
}

impl Consumer {
    pub(super) fn emits(&self) -> bool {
        matches!(self, Self::Handler(handler) if handler.emits())
    }
}

/// What all the lanes of an agent have in common.
pub(crate) struct LaneSettings {
    pub inbox: Arc<Inbox>,
    pub pool: Arc<Pool>,
    pub queue_bytes: usize,
    pub spool: Option<Arc<dyn Spool>>,
    pub follow_timestamps: bool,
}

pub(crate) struct Lane {
    pub outlet: Arc<Outlet>,
    pub(super) filter: Filter,
    exclude_own_origin: bool,
    /// How many nanoseconds a recording was last ahead of the clock.
    recording_lead: u64,
    bucket: Option<Bucket>,
    /// The depth from which events are cut. A tap that adds no link may see a chain's last one.
    cut_depth: u8,
    /// Its handler, until the lane is opened.
    task: Option<Arc<Task>>,
    queued_bytes: usize,
    /// The current batch's matches and throws.
    pub(super) matches: Selection,
    throw_count: u64,
    latest_throw: Option<(u64, Throw)>,
}

/// What every lane needs to know of a batch, worked out once.
pub(super) struct Survey<'a> {
    pub batch: &'a Arc<Batch>,
    pub weight: usize,
    /// Events whose source is a lambda, and events that a handler caused. Most batches have none.
    pub from_lambdas: Option<Selection>,
    pub caused: Option<Selection>,
    pub clock: &'a Clock,
    pub follow_timestamps: bool,
    /// This is `agent.unloaded`, which no bucket or full queue may keep from a tap.
    pub is_last: bool,
}

impl Survey<'_> {
    #[inline]
    fn bucket_time(&self, index: usize) -> Option<u64> {
        let ticks = match (self.batch.record(index).header.time(), self.follow_timestamps) {
            (Time::Given { unix_ms }, true) => return Some(unix_ms.saturating_mul(1_000_000)),
            // A handler's event happens at whatever time the recording has reached.
            (Time::Ticks(_), true) => return None,
            (Time::Given { .. }, false) => self.batch.sequenced_at,
            (Time::Ticks(ticks), false) => ticks,
        };
        Some(self.clock.nanos_between(0, ticks))
    }
}

impl Lane {
    pub(super) fn new(
        outlet: Arc<Outlet>,
        filter: Filter,
        exclude_own_origin: bool,
        bucket: Option<Bucket>,
        emits: bool,
        task: Option<Arc<Task>>,
    ) -> Self {
        let cut_depth = MAX_CHAIN + u8::from(!emits);
        let matches = Selection::default();
        Self {
            outlet,
            filter,
            exclude_own_origin,
            bucket,
            cut_depth,
            task,
            // So far ahead that any recording is a fresh start to the bucket.
            recording_lead: 1 << 63,
            queued_bytes: 0,
            matches,
            throw_count: 0,
            latest_throw: None,
        }
    }

    /// Leaves the handler waiting on the empty queue, which keeps it from here on.
    pub(super) fn open(&mut self) {
        if let Some(task) = self.task.take() {
            task.run();
        }
    }

    fn is_own(&self, source: &str) -> bool {
        self.exclude_own_origin && source == self.outlet.scope.source()
    }

    /// Events come type by type, so the latest throw need not be the last one reported.
    pub(super) fn threw(&mut self, event: &Envelope, throw: &Throw) {
        if self.is_own(event.source) {
            return;
        }
        self.throw_count += 1;
        if self.latest_throw.as_ref().is_none_or(|(seq, _)| *seq <= event.seq) {
            self.latest_throw = Some((event.seq, throw.clone()));
        }
    }

    /// Lets the bucket earn credit while a recording plays events that are not for this tap.
    pub(super) fn pass_recorded_time(&mut self, survey: &Survey) {
        let Some(bucket) = &mut self.bucket else { return };
        let (batch, mut indexes) = (survey.batch, 0..survey.batch.len());
        let by_clock = survey.clock.nanos_between(0, batch.sequenced_at);
        if let Some(now) = indexes.clone().rev().find_map(|index| survey.bucket_time(index)) {
            self.recording_lead = now.wrapping_sub(by_clock);
            bucket.refill(now);
        } else if indexes.any(|index| batch.record(index).header.depth() == 0) {
            // Timers and sockets go on while the recording is silent, and so must its time.
            bucket.refill(by_clock.wrapping_add(self.recording_lead));
        }
    }

    /// Puts the matches that get past the loop protections in the queue.
    pub(super) fn deliver(&mut self, survey: &Survey) {
        if let Some((_, latest)) = self.latest_throw.take() {
            self.outlet.note_throws(std::mem::take(&mut self.throw_count), latest);
        }
        let (batch, mut selection) = (survey.batch, std::mem::take(&mut self.matches));
        let mut turned_away = TurnedAway::default();
        if let Some(from_lambdas) = &survey.from_lambdas {
            selection.reject(from_lambdas, |index| self.is_own(batch.record(index).source()));
        }
        if selection.is_empty() {
            return;
        }
        if let Some(caused) = &survey.caused {
            let is_cut = |index| batch.record(index).header.depth() >= self.cut_depth;
            turned_away.loop_cut = selection.reject(caused, is_cut);
        }
        if let Some(bucket) = self.bucket.as_mut().filter(|_| !survey.is_last) {
            turned_away.rate_limited = selection.reject(&selection.clone(), |index| {
                survey.bucket_time(index).into_iter().for_each(|now| bucket.refill(now));
                !bucket.take()
            });
        }
        let parcel = (!selection.is_empty()).then(|| self.parcel(survey, selection));
        self.queued_bytes = self.outlet.queue.push(parcel, turned_away, survey.is_last);
        self.outlet.update_account(|_| ());
    }

    fn parcel(&self, survey: &Survey, selection: Selection) -> Parcel<Events> {
        let has_caused = survey.caused.as_ref().is_some_and(|it| !selection.common(it).is_empty());
        let mut events = Events::new(survey.batch.clone(), selection);
        let mut bytes = survey.weight;
        // A tap that lags must not fill its queue with the events that it did not ask for.
        let is_lagging = self.queued_bytes + bytes > self.outlet.queue.byte_cap() / 4;
        if is_lagging && events.len() < survey.batch.len() {
            let own_share: usize =
                events.indexes.clone().map(|index| survey.batch.weight_of(index, usize::MAX)).sum();
            if own_share < bytes / 2 {
                events = Events::all(Arc::new(survey.batch.copy_of(events.indexes, |_| None)));
                bytes = events.batch.weight();
            }
        }
        Parcel { count: events.len() as u64, events, bytes, has_caused }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.outlet.queue.close();
    }
}
