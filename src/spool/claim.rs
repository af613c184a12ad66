//! One tap's hold on its shelf: the reading side of the spool.

use std::sync::Arc;
use std::task::{Poll, Wake};

use super::chunk::{self, Chunk};
use super::shelf::{Owner, Shelf, State};
use super::writer::Writer;
use super::{Fault, store};
use crate::event::{Batch, Event};
use crate::sync::lock;
use crate::tap::{Backlog, Outlet};

const MAX_ERROR_BYTES: usize = 2048;

pub(super) struct Claim {
    writer: Arc<Writer>,
    outlet: Arc<Outlet>,
    shelf: Option<Arc<Shelf>>,
    /// `None` until it is the shelf's reader.
    place: Option<Place>,
}

/// Positions on the shelf.
#[derive(Clone, Copy)]
struct Place {
    first: u64,
    next: u64,
}

impl Claim {
    pub fn new(writer: Arc<Writer>, outlet: Arc<Outlet>) -> Self {
        Self { writer, outlet, shelf: None, place: None }
    }

    fn shelf(&self) -> &Arc<Shelf> {
        self.shelf.as_ref().expect("a backlog is opened first")
    }

    fn is_mine(&self, owner: Option<&Owner>) -> bool {
        owner.is_some_and(|owner| Arc::ptr_eq(&owner.outlet, &self.outlet))
    }

    fn is_drained(&self, state: &State) -> bool {
        state.owners.iter().any(|owner| self.is_mine(Some(owner)) && owner.is_drained)
    }

    fn read(&self, next: &mut u64, end: u64, max_bytes: usize) -> Result<Vec<Batch>, Fault> {
        let (label, mut batches, mut bytes_read) = (&self.shelf().label, Vec::new(), 0);
        let now = self.outlet.scope.inbox().clock.ticks();
        let reader = lock(&self.writer.reader);
        let connection = reader.as_ref().ok_or(Fault::Closed)?;
        let read = store::read_chunks(connection, label.id, *next..end, |until, ticks, bytes| {
            // Another process's ticks mean nothing here.
            let ticks = if until <= self.shelf().inherited { now } else { ticks };
            batches.push(chunk::decode(bytes, until - *next, &label.agent_id, ticks)?);
            *next = until;
            bytes_read += bytes.len();
            Ok(bytes_read < max_bytes)
        });
        if batches.is_empty() { read.and(Err(Fault::Damaged)) } else { Ok(batches) }
    }
}

impl Backlog for Claim {
    fn open(&mut self) {
        let inbox = self.outlet.scope.inbox();
        self.outlet.account().into_iter().for_each(|account| inbox.commits.open(account));
        let shelf =
            self.writer.shelf(inbox.agent_id.clone().unwrap_or_default(), &self.outlet.name);
        let mut state = lock(&shelf.state);
        state.owners.push_back(Owner::new(self.outlet.clone()));
        state.hand_to_oldest();
        drop(state);
        self.shelf.insert(shelf).wake_by_ref();
    }

    fn poll_read(&mut self, max_bytes: usize) -> Poll<Result<Vec<Batch>, String>> {
        let state = lock(&self.shelf().state);
        if !self.is_mine(state.owners.back()) {
            return Poll::Ready(Ok(Vec::new()));
        }
        if !self.is_mine(state.owners.front()) {
            return Poll::Pending;
        }
        let mut place = self.place.unwrap_or(Place { first: state.done, next: state.done });
        let end = state.saved.end;
        if place.next == end {
            return if self.is_drained(&state) {
                Poll::Ready(Ok(Vec::new()))
            } else {
                Poll::Pending
            };
        }
        drop(state);
        let read = self.read(&mut place.next, end, max_bytes);
        self.place = Some(place);
        Poll::Ready(read.map_err(|fault| self.writer.describe(fault)))
    }

    fn advance(&mut self, set_aside: Option<(&Event, &str)>) {
        let Some(place) = self.place else { return };
        let mut state = lock(&self.shelf().state);
        state.done = place.first + self.outlet.settled();
        if let Some((event, error)) = set_aside {
            let error = error[..error.floor_char_boundary(MAX_ERROR_BYTES)].into();
            state.set_aside.push(Arc::new((Chunk::of_one(event).seal().into(), error)));
        }
        drop(state);
        self.shelf().wake_by_ref();
    }

    fn is_superseded(&self) -> bool {
        !self.is_mine(lock(&self.shelf().state).owners.back())
    }

    fn poll_close(&mut self) -> Poll<()> {
        let mut state = lock(&self.shelf().state);
        let is_saved = state.is_saved() || state.is_failing;
        if !(self.is_mine(state.owners.front()) && self.is_drained(&state) && is_saved) {
            return Poll::Pending;
        }
        state.owners.pop_front();
        state.hand_to_oldest();
        drop(state);
        let inbox = self.outlet.scope.inbox();
        self.outlet.update_account(|_| ());
        self.outlet.account().into_iter().for_each(|account| inbox.commits.close(account));
        Poll::Ready(())
    }
}
