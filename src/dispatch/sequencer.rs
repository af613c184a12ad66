//! Turns what one agent's ring holds into numbered batches, and hands them out.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Ledger, Numbering};
use crate::clock::{Anchor, Calendar};
use crate::event::{Batch, Draft, Index, Origin, Payload, Selection, Time};
use crate::publish::{Arrival, Drain};
use crate::replay::WindowSettings;
use crate::ring::CELL;
use crate::stream::Stream;
use crate::sync::lock;
use crate::tap::{Lane, Outlet, Router};
use crate::taxonomy::{AgentUnloaded, EventPayload, Rule, Rules};

/// A change of taps or settings. It travels through the ring, so it applies to exactly the
/// events that are published after it.
#[derive(Default)]
pub(crate) struct Change {
    pub removed: Vec<Arc<Outlet>>,
    pub added: Vec<Lane>,
    pub settings: Option<Settings>,
}

pub(crate) struct Settings {
    pub rules: Rules,
    pub window: WindowSettings,
    /// The `filePath` of `agent.unloaded`.
    pub file_path: Option<String>,
}

#[derive(Clone, Copy)]
struct TypeNote {
    rule: Option<Rule>,
    is_replayed: bool,
    census_slot: usize,
}

impl TypeNote {
    fn new(event_type: &str, settings: &Settings, ledger: &Ledger) -> Self {
        Self {
            rule: Rule::for_type(event_type),
            is_replayed: settings.window.keeps(event_type),
            census_slot: lock(&ledger.census).slot_for(event_type),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// There was nothing to do.
    Quiet,
    CaughtUp,
    Behind,
    /// Events are waiting for the store to reserve their numbers.
    Stalled,
    Finished,
}

pub(crate) struct Sequencer {
    ledger: Arc<Ledger>,
    drain: Drain,
    /// `None` for the daemon's own events, whose `seq` is 0.
    numbering: Option<Numbering>,
    router: Router<TypeNote>,
    stream: Arc<Stream>,
    settings: Settings,
    /// It has been numbered and sorted, and waits for its numbers to be reserved.
    stalled: Option<Arrival>,
    /// How many numbers were skipped for dropped events, and the latest of them or 0.
    skipped: u64,
    last_skipped: u64,
    calendar: Calendar,
}

impl Sequencer {
    pub fn new(
        ledger: Arc<Ledger>,
        drain: Drain,
        numbering: Option<Numbering>,
        stream: Arc<Stream>,
        follow_timestamps: bool,
    ) -> Self {
        Self {
            ledger,
            drain,
            numbering,
            router: Router::new(follow_timestamps),
            stream,
            settings: Settings {
                rules: Rules::new(None),
                window: WindowSettings::default(),
                file_path: None,
            },
            stalled: None,
            skipped: 0,
            last_skipped: 0,
            calendar: Calendar::default(),
        }
    }

    /// Takes batches until their bytes have used `budget` up.
    pub(super) fn take_turn(
        &mut self,
        anchor: &Anchor,
        index: &mut Index,
        budget: &mut usize,
    ) -> Turn {
        let mut turn = Turn::Quiet;
        while *budget > 0 {
            let Some(arrival) = self.stalled.take().or_else(|| self.read(anchor, index)) else {
                turn = if turn == Turn::Quiet { turn } else { Turn::CaughtUp };
                break;
            };
            let batch = arrival.batch.as_ref();
            *budget = budget.saturating_sub(batch.map_or(CELL, Batch::weight));
            turn = if arrival.caught_up { Turn::CaughtUp } else { Turn::Behind };
            match batch.map_or(Some(true), |batch| self.has_reserved(batch.last_seq())) {
                Some(is_reserved) => self.process(arrival, is_reserved),
                None => (self.stalled, turn) = (Some(arrival), Turn::Stalled),
            }
            if turn != Turn::Behind {
                break;
            }
        }
        if turn == Turn::Quiet && self.drain.is_finished() {
            return self.finish();
        }
        if turn != Turn::Quiet && (turn != Turn::Behind || self.drain.has_room()) {
            self.ledger.inbox.progress.notify();
        }
        turn
    }

    /// Numbers and sorts the ring's next events.
    #[inline(never)]
    fn read(&mut self, anchor: &Anchor, index: &mut Index) -> Option<Arrival> {
        let step = u64::from(self.numbering.is_some());
        let (mut seq, mut calendar) = (self.latest_seq(), self.calendar);
        let note_for = |event_type: &str| TypeNote::new(event_type, &self.settings, &self.ledger);
        let arrival = self.drain.next(index, |place, record| {
            self.router.sort(place, record, &note_for);
            if record.header.skipped() > 0 {
                seq += record.header.skipped() * step;
                self.last_skipped = seq;
            }
            seq += step;
            match record.header.time() {
                Time::Given { unix_ms } => (seq, unix_ms),
                Time::Ticks(ticks) => (seq, calendar.unix_ms(ticks, anchor)),
            }
        });
        self.calendar = calendar;
        arrival
    }

    /// Whether the numbers up to `seq` may be used, or `None` if that is worth waiting for.
    fn has_reserved(&mut self, seq: u64) -> Option<bool> {
        let inbox = &self.ledger.inbox;
        let Some(numbering) = &mut self.numbering else { return Some(true) };
        if numbering.covers(seq - numbering.latest, &inbox.log) {
            return Some(true);
        }
        (numbering.is_failing() && inbox.is_closed()).then_some(false)
    }

    fn latest_seq(&self) -> u64 {
        self.numbering.as_ref().map_or(0, |numbering| numbering.latest)
    }

    fn process(&mut self, arrival: Arrival, is_reserved: bool) {
        match arrival.batch {
            Some(batch) if is_reserved => self.distribute(batch, false),
            Some(batch) => {
                self.router.discard();
                self.ledger.inbox.count_dropped(batch.len() as u64);
            }
            None => {}
        }
        if let Some(change) = arrival.command.and_then(|command| command.downcast().ok()) {
            self.apply(*change);
        }
        if let Some(receipt) = arrival.receipt {
            receipt.sign(self.latest_seq());
            self.ledger.inbox.progress.notify();
        }
    }

    /// Hands out the batch that the router has just sorted.
    fn distribute(&mut self, mut batch: Batch, is_last: bool) {
        let (first_seq, last_skipped) = (self.latest_seq(), std::mem::take(&mut self.last_skipped));
        self.skipped += (batch.last_seq() - first_seq).saturating_sub(batch.len() as u64);
        let Settings { rules, window, .. } = &self.settings;
        for (note, indexes) in self.router.sorted() {
            let Some(rule) = note.rule else { continue };
            for index in indexes.clone() {
                let mut rewritten = String::new();
                if rules.apply(rule, batch.payload(index), &mut rewritten) {
                    batch.replace_payload(index, rewritten.into());
                }
            }
        }
        let (ledger, latest_seq, batch) = (&self.ledger, batch.last_seq(), Arc::new(batch));
        if let Some(numbering) = &mut self.numbering {
            numbering.latest = latest_seq;
        }
        ledger.latest_seq.store(latest_seq, Relaxed);
        ledger.published.store(ledger.published() + batch.len() as u64, Relaxed);
        lock(&ledger.census)
            .add(self.router.sorted().map(|(note, indexes)| (note.census_slot, indexes.len())));
        if window.max_events > 0 {
            let mut replayed = Selection::default();
            self.router
                .sorted()
                .filter(|(note, _)| note.is_replayed)
                .for_each(|(_, indexes)| replayed.add(indexes));
            lock(&ledger.window).append(&batch, replayed, last_skipped);
        }
        self.stream.append(&batch);
        self.router.deliver(&batch, &ledger.inbox.clock, is_last);
    }

    fn apply(&mut self, Change { removed, added, settings }: Change) {
        self.ledger.change_taps(&removed, added.iter().map(|lane| &lane.outlet));
        self.router.change(&removed, added);
        if let Some(settings) = settings {
            lock(&self.ledger.window).configure(settings.window.clone(), self.latest_seq());
            self.settings = settings;
        }
    }

    fn finish(&mut self) -> Turn {
        if self.numbering.is_some() && self.ledger.published() > 0 {
            let unskipped = self.ledger.inbox.dropped() - self.skipped;
            match self.has_reserved(self.latest_seq() + unskipped + 1) {
                None => return Turn::Stalled,
                Some(true) => self.announce_unloading(unskipped),
                Some(false) => {}
            }
        }
        self.router.close_all();
        self.ledger.finish(self.numbering.take());
        Turn::Finished
    }

    /// Made here, after the ring has closed, so that no publisher can get in behind it. It skips
    /// at most `reserved` numbers, as a publisher may be giving an event up even now.
    fn announce_unloading(&mut self, reserved: u64) {
        let inbox = &self.ledger.inbox;
        let (mut origin, mut json) = (Origin::default(), Vec::new());
        origin.set("system:lifecycle", None, None, None);
        let unloaded = AgentUnloaded {
            file_path: self.settings.file_path.as_deref().map(Into::into),
            ..Default::default()
        };
        unloaded.write_json(&mut json).expect("a path is plain text");
        let (payload, timestamp) = (&String::from_utf8_lossy(&json), Some(inbox.clock.unix_ms()));
        let payload = Payload::trusted(payload);
        let draft = Draft { event_type: AgentUnloaded::TYPE, origin: &origin, payload, timestamp };
        let skipped = self.drain.take_unskipped().min(reserved);
        let seq = self.latest_seq() + skipped + 1;
        let batch = Batch::of_one(inbox.agent_id.clone(), draft, seq, inbox.clock.ticks());
        let note_for = |event_type: &str| TypeNote::new(event_type, &self.settings, &self.ledger);
        self.router.sort(0, batch.record(0), &note_for);
        self.last_skipped = if skipped > 0 { seq - 1 } else { 0 };
        self.distribute(batch, true);
    }

    /// See [`Drain::try_idle`].
    pub(super) fn try_idle(&self) -> bool {
        self.drain.try_idle()
    }

    /// Gives memory back and logs losses. Says whether that leaves nothing for later.
    pub(super) fn tidy(&mut self) -> bool {
        self.drain.shrink() & !self.ledger.report_losses(false)
    }
}
