//! The events kept under one agent and tap name, and the writer's work on them.
//!
//! A shelf outlasts its taps. When one replaces another, both are its *owners* for a while: their
//! queues are committed in that order, and only the oldest reads.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Poll, Wake, Waker};

use rusqlite::Connection;

use super::Fault;
use super::chunk::Chunk;
use super::store::{self, Extent, Label};
use crate::event::Events;
use crate::log::LogLevel;
use crate::publish::CommitError;
use crate::sync::lock;
use crate::tap::Outlet;

/// The most of one tap's queue in a commit.
const COMMIT_BYTES: u64 = 4 << 20;
/// How many commits may fail before a tap that has ended gives its events up.
const LAST_TRIES: u32 = 4;

/// A sealed chunk of one event, and why it was given up on.
type Aside = Arc<(Vec<u8>, String)>;

pub(super) trait Committer: Send + Sync {
    /// Puts a shelf in the next commit.
    fn call(self: Arc<Self>, shelf: Arc<Shelf>);
}

pub(super) struct Shelf {
    pub label: Label,
    /// The position up to which its events are an earlier process's.
    pub inherited: u64,
    pub state: Mutex<State>,
    /// It is on the writer's list.
    pub is_listed: AtomicBool,
    writer: Weak<dyn Committer>,
}

#[derive(Default)]
pub(super) struct State {
    /// As on disk.
    pub saved: Extent,
    /// As the reader has it, with the events that it has set aside since.
    pub done: u64,
    pub set_aside: Vec<Aside>,
    pub owners: VecDeque<Owner>,
    pub is_failing: bool,
}

pub(super) struct Owner {
    pub outlet: Arc<Outlet>,
    /// Out of its queue, and not committed.
    taken: VecDeque<Events>,
    committed: u64,
    last_tries: u32,
    was_full: bool,
    /// Its queue has ended, and nothing of it is left to commit.
    pub is_drained: bool,
}

/// One shelf's part of a commit.
pub(super) struct Entry {
    pub before: Extent,
    pub after: Extent,
    events: VecDeque<Events>,
    set_aside: Vec<Aside>,
    /// Its queue has events for which there is no room.
    pub is_full: bool,
}

impl Owner {
    pub fn new(outlet: Arc<Outlet>) -> Self {
        let (taken, committed, last_tries, was_full, is_drained) = Default::default();
        Self { outlet, taken, committed, last_tries, was_full, is_drained }
    }

    fn give_up(&mut self, waker: &Waker) {
        _ = self.outlet.queue.poll_take(waker, usize::MAX, &mut self.taken);
        self.outlet.queue.count_discarded(self.taken.drain(..).map(|it| it.len() as u64).sum());
        self.is_drained = true;
    }
}

impl State {
    fn committing(&mut self) -> Option<&mut Owner> {
        self.owners.iter_mut().find(|owner| !owner.is_drained)
    }

    /// Tells a tap that has become the reader of what earlier ones left.
    pub fn hand_to_oldest(&self) {
        if let (Some(owner), 1) = (self.owners.front(), self.owners.len()) {
            owner.outlet.queue.count_inherited(self.saved.end - self.done - owner.committed);
        }
        self.owners.iter().for_each(|owner| owner.outlet.rouse());
    }

    pub fn is_saved(&self) -> bool {
        self.done == self.saved.done && self.set_aside.is_empty()
    }
}

impl Shelf {
    pub fn new(label: Label, saved: Extent, writer: Weak<dyn Committer>) -> Arc<Self> {
        let state = Mutex::new(State { saved, done: saved.done, ..State::default() });
        Arc::new(Self {
            label,
            inherited: saved.end,
            state,
            is_listed: AtomicBool::new(false),
            writer,
        })
    }

    /// Whether the queue that it commits has been closed.
    pub fn is_ending(&self) -> bool {
        lock(&self.state).committing().is_none_or(|owner| owner.outlet.queue.level().is_closed)
    }

    /// Gathers what is to be written, given the spool's `free` bytes. `None` takes no new events.
    pub fn gather(self: &Arc<Self>, free: Option<u64>) -> Entry {
        let state = &mut *lock(&self.state);
        let (before, set_aside) = (state.saved, state.set_aside.clone());
        let after = Extent { done: state.done, ..before };
        let mut entry = Entry { before, after, events: VecDeque::new(), set_aside, is_full: false };
        let (Some(free), waker) = (free, Waker::from(self.clone())) else { return entry };
        // A tap may hold eight times what it leaves free, so a stuck one cannot shut out the rest.
        let room = free.saturating_mul(8).saturating_sub(before.bytes) / 9;
        while let Some(owner) = state.committing() {
            let queue = &owner.outlet.queue;
            if owner.taken.is_empty() {
                let level = queue.level();
                // What is left at the end goes in over the cap, rather than be lost.
                if room == 0 && after.done < after.end && level.bytes > 0 && !level.is_closed {
                    entry.is_full = true;
                    break;
                }
                let bytes = if level.is_closed { COMMIT_BYTES } else { room.min(COMMIT_BYTES) };
                if queue.poll_take(&waker, bytes as usize, &mut owner.taken) == Poll::Ready(false) {
                    owner.is_drained = true;
                    continue;
                }
            }
            entry.events.clone_from(&owner.taken);
            break;
        }
        entry
    }

    /// Gives the bytes that it has set aside.
    pub fn write(
        &self,
        connection: &Connection,
        entry: &mut Entry,
        chunk: &mut Chunk,
    ) -> Result<u64, Fault> {
        if entry.events.is_empty() && entry.after.done == entry.before.done {
            return Ok(0);
        }
        entry.after.bytes -= store::save_tap(connection, &self.label, entry.after.done)?;
        chunk.clear();
        for events in &entry.events {
            for index in events.indexes.clone() {
                chunk.push(&events.batch, index);
                if chunk.is_full() {
                    store::add_chunk(connection, self.label.id, &mut entry.after, chunk)?;
                    chunk.clear();
                }
            }
        }
        if chunk.count > 0 {
            store::add_chunk(connection, self.label.id, &mut entry.after, chunk)?;
        }
        let set_aside = entry.set_aside.iter();
        set_aside.map(|it| store::set_aside(connection, &self.label, &it.0, &it.1)).sum()
    }

    /// Only a commit that `took_events` shows that an earlier failure is over.
    pub fn committed(self: &Arc<Self>, entry: &Entry, took_events: bool) {
        let state = &mut *lock(&self.state);
        state.saved = entry.after;
        state.set_aside.drain(..entry.set_aside.len());
        let count = entry.after.end - entry.before.end;
        if let Some(owner) = state.committing() {
            if count > 0 {
                owner.taken = VecDeque::new();
                owner.committed += count;
                // Its queue holds no waker for the events that came meanwhile.
                self.clone().wake();
            }
            if entry.is_full && !std::mem::replace(&mut owner.was_full, true) {
                let news = "has filled its spool; publishers who can wait are held back";
                owner.outlet.log(LogLevel::Warn, news);
            }
            owner.outlet.update_account(|account| {
                (account.committed, account.is_full) = (owner.committed, entry.is_full);
                account.failure.take_if(|_| took_events);
            });
        }
        state.is_failing = false;
        let wakes = |owner: &&Owner| count > 0 || owner.outlet.queue.level().is_closed;
        state.owners.iter().filter(wakes).for_each(|owner| owner.outlet.rouse());
    }

    pub fn failed(self: &Arc<Self>, error: &str) {
        let state = &mut *lock(&self.state);
        state.is_failing = true;
        for owner in state.owners.iter_mut().filter(|owner| !owner.is_drained) {
            let (outlet, mut is_news) = (owner.outlet.clone(), false);
            let level = outlet.queue.level();
            owner.last_tries += u32::from(level.is_closed);
            if owner.last_tries > LAST_TRIES || outlet.queue.is_abandoned() {
                owner.give_up(&Waker::from(self.clone()));
            }
            if level.admitted > owner.committed {
                let failure = CommitError(format!("tap {:?}: {error}", outlet.name).into());
                outlet.update_account(|it| is_news = it.failure.replace(failure).is_none());
                outlet.note_failed_commit(error.into());
            }
            if is_news {
                outlet.log(LogLevel::Error, &format!("cannot commit, and will retry: {error}"));
            }
        }
        state.owners.iter().for_each(|owner| owner.outlet.rouse());
    }
}

impl Wake for Shelf {
    fn wake(self: Arc<Self>) {
        if let Some(writer) = self.writer.upgrade() {
            writer.call(self);
        }
    }
}
