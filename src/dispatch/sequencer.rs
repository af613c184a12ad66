//! Turns what one agent's ring holds into numbered batches, and hands them out.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Ledger, Numbering};
use crate::clock::{Anchor, Calendar};
use crate::event::{Batch, Draft, MAX_BATCH_EVENTS, Origin, Payload, Selection, Time};
use crate::publish::{Arrival, Drain};
use crate::replay::WindowSettings;
use crate::stream::Stream;
use crate::sync::lock;
use crate::tap::{Lane, Outlet, Router};
use crate::taxonomy::{AgentUnloaded, EventPayload, Rule, Rules};

/// How many batches an agent gets before the dispatcher turns to the next.
const BATCHES_PER_TURN: usize = 8;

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
    unnumbered: Option<Arrival>,
    skipped: u64,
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
            unnumbered: None,
            skipped: 0,
            calendar: Calendar::default(),
        }
    }

    pub(super) fn take_turn(&mut self, anchor: &Anchor) -> Turn {
        let mut turn = Turn::Quiet;
        for _ in 0..BATCHES_PER_TURN {
            let Some(arrival) = self.unnumbered.take().or_else(|| self.drain.next()) else {
                turn = if turn == Turn::Quiet { turn } else { Turn::CaughtUp };
                break;
            };
            turn = if arrival.caught_up { Turn::CaughtUp } else { Turn::Behind };
            match self.has_numbers() {
                Some(has_numbers) => self.process(arrival, has_numbers, anchor),
                None => (self.unnumbered, turn) = (Some(arrival), Turn::Stalled),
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

    /// Whether another batch can be numbered, or `None` if that is worth waiting for.
    fn has_numbers(&mut self) -> Option<bool> {
        let inbox = &self.ledger.inbox;
        let Some(numbering) = &mut self.numbering else { return Some(true) };
        let most_needed = MAX_BATCH_EVENTS as u64 + inbox.dropped() - self.skipped;
        if numbering.covers(most_needed, &inbox.log) {
            return Some(true);
        }
        (numbering.is_failing() && inbox.is_closed()).then_some(false)
    }

    fn latest_seq(&self) -> u64 {
        self.numbering.as_ref().map_or(0, |numbering| numbering.latest)
    }

    fn process(&mut self, mut arrival: Arrival, has_numbers: bool, anchor: &Anchor) {
        let step = u64::from(self.numbering.is_some());
        let (first_seq, mut last_skipped) = (self.latest_seq(), 0);
        let (mut seq, mut calendar) = (first_seq, self.calendar);
        let batch = arrival.take_batch(&self.ledger.inbox, |header| {
            if header.skipped() > 0 {
                seq += header.skipped() * step;
                last_skipped = seq;
            }
            seq += step;
            match header.time() {
                Time::Given { unix_ms } => (seq, unix_ms),
                Time::Ticks(ticks) => (seq, calendar.unix_ms(ticks, anchor)),
            }
        });
        self.calendar = calendar;
        match batch {
            Some(batch) if has_numbers => {
                self.skipped += (seq - first_seq).saturating_sub(batch.len() as u64);
                self.distribute(batch, last_skipped, false);
            }
            Some(batch) => self.ledger.inbox.count_dropped(batch.len() as u64),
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

    fn distribute(&mut self, mut batch: Batch, last_skipped: u64, is_last: bool) {
        let Settings { rules, window, .. } = &self.settings;
        let note_for = |event_type: &str| TypeNote {
            rule: Rule::for_type(event_type),
            is_replayed: window.keeps(event_type),
            census_slot: lock(&self.ledger.census).slot_for(event_type),
        };
        self.router.sort(&batch, note_for);
        for (note, indexes) in self.router.sorted() {
            let Some(rule) = note.rule else { continue };
            for index in indexes.clone() {
                let mut rewritten = String::new();
                if rules.apply(rule, batch.payload(index), &mut rewritten) {
                    batch.replace_payload(index, rewritten.into());
                }
            }
        }
        let (ledger, latest_seq, batch) =
            (&self.ledger, batch.seq(batch.len() - 1), Arc::new(batch));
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
        match self.has_numbers() {
            None => return Turn::Stalled,
            Some(true) if self.numbering.is_some() && self.ledger.published() > 0 => {
                self.announce_unloading()
            }
            Some(_) => {}
        }
        self.router.close_all();
        self.ledger.finish(self.numbering.take());
        Turn::Finished
    }

    /// Made here, after the ring has closed, so that no publisher can get in behind it.
    fn announce_unloading(&mut self) {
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
        let skipped = self.drain.take_unskipped().min(inbox.dropped() - self.skipped);
        let seq = self.latest_seq() + skipped + 1;
        let batch = Batch::of_one(inbox.agent_id.clone(), draft, seq, inbox.clock.ticks());
        self.distribute(batch, if skipped > 0 { seq - 1 } else { 0 }, true);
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
