//! Hands out an agent's `seq`, never past what its store has saved.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::log::{Log, LogLevel};
use crate::state::SeqStore;

/// The last number that JavaScript holds exactly.
const MAX_SEQ: u64 = (1 << 53) - 1;
/// A block holds several batches, whatever its store asks for.
const MIN_BLOCK: u64 = 4096;
const RETRY_AFTER: Duration = Duration::from_millis(250);

pub(crate) struct Numbering {
    agent_id: Arc<str>,
    store: Arc<dyn SeqStore>,
    block: u64,
    /// The latest `seq` used or skipped.
    pub latest: u64,
    reserved: u64,
    /// A store is the host's code and may be slow, so it is called on a thread of its own.
    renewal: Option<JoinHandle<io::Result<u64>>>,
    failed_at: Option<Instant>,
}

impl Numbering {
    pub fn open(agent_id: Arc<str>, store: Arc<dyn SeqStore>) -> io::Result<Self> {
        let (latest, block) = (store.load(&agent_id)?, store.block_size().max(MIN_BLOCK));
        let reserved = reserve(&*store, &agent_id, latest.saturating_add(block))?;
        Ok(Self { agent_id, store, block, latest, reserved, renewal: None, failed_at: None })
    }

    /// Whether `count` more numbers are reserved. Asks for the next block when half is left.
    #[inline]
    pub fn covers(&mut self, count: u64, log: &Log) -> bool {
        if self.latest + count + self.block / 2 > self.reserved {
            self.renew(count, log);
        }
        self.latest + count <= self.reserved
    }

    #[cold]
    fn renew(&mut self, count: u64, log: &Log) {
        if self.renewal.is_some() {
            return self.collect_renewal(log);
        }
        if self.failed_at.is_some_and(|failed_at| failed_at.elapsed() < RETRY_AFTER) {
            return;
        }
        let (store, agent_id) = (self.store.clone(), self.agent_id.clone());
        let up_to = (self.latest + count).saturating_add(self.block);
        match thread::Builder::new()
            .name("umbilical-seq".into())
            .spawn(move || reserve(&*store, &agent_id, up_to))
        {
            Ok(renewal) => self.renewal = Some(renewal),
            Err(error) => self.fail(&error, log),
        }
    }

    fn collect_renewal(&mut self, log: &Log) {
        let Some(renewal) = self.renewal.take_if(|renewal| renewal.is_finished()) else { return };
        match renewal.join().unwrap_or_else(|_| Err(io::Error::other("the store panicked"))) {
            Ok(reserved) => (self.reserved, self.failed_at) = (reserved, None),
            Err(error) => self.fail(&error, log),
        }
    }

    fn fail(&mut self, error: &io::Error, log: &Log) {
        if self.failed_at.replace(Instant::now()).is_none() {
            log.write(
                LogLevel::Error,
                &format!("cannot reserve seq numbers; events will wait until it works: {error}"),
            );
        }
    }

    pub fn is_failing(&self) -> bool {
        self.failed_at.is_some()
    }

    /// Gives the unused numbers back, so that the next load goes on without a jump.
    pub fn close(self) -> io::Result<()> {
        if let Some(renewal) = self.renewal {
            let _ = renewal.join();
        }
        self.store.save(&self.agent_id, self.latest)
    }
}

fn reserve(store: &dyn SeqStore, agent_id: &str, up_to: u64) -> io::Result<u64> {
    if up_to > MAX_SEQ {
        return Err(io::Error::other("seq would pass 2^53; give the agent a new id"));
    }
    store.save(agent_id, up_to).map(|()| up_to)
}
