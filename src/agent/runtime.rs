use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Host, Resolver, ServiceProvider};
use crate::clock::Clock;
use crate::dispatch::{Dispatcher, Ledger, Numbering, Sequencer};
use crate::publish::Inbox;
use crate::state::{SeqStore, StateFolder};
use crate::stream::Stream;
use crate::tap::Spool;

/// What the agents of one hub share.
pub(crate) struct Runtime {
    pub clock: Clock,
    pub dispatchers: Vec<Dispatcher>,
    pub agents_seated: AtomicUsize,
    pub stream: Arc<Stream>,
    pub spool: Option<Arc<dyn Spool>>,
    pub state: Option<StateFolder>,
    pub seq_store: Arc<dyn SeqStore>,
    /// Tried in order on each `lambda` of a config.
    pub resolvers: Vec<Box<dyn Resolver>>,
    pub provider: Option<Box<dyn ServiceProvider>>,
    pub host: Arc<Host>,
    pub backlog_bytes: usize,
    pub tap_queue_bytes: usize,
    pub follow_timestamps: bool,
}

impl Runtime {
    /// Makes a ring and puts its sequencer on a dispatcher.
    pub fn seat(&self, agent_id: Option<Arc<str>>, numbering: Option<Numbering>) -> Arc<Ledger> {
        let dispatcher =
            &self.dispatchers[self.agents_seated.fetch_add(1, Relaxed) % self.dispatchers.len()];
        dispatcher.seat(|cord| {
            let (inbox, drain) = Inbox::new(agent_id, self.clock.clone(), self.backlog_bytes, cord);
            let ledger = Arc::new(Ledger::new(
                inbox,
                dispatcher.pool.clone(),
                numbering.as_ref().map_or(0, |numbering| numbering.latest),
            ));
            (
                Sequencer::new(
                    ledger.clone(),
                    drain,
                    numbering,
                    self.stream.clone(),
                    self.follow_timestamps,
                ),
                ledger,
            )
        })
    }
}
