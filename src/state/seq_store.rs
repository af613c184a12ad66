use std::collections::HashMap;
use std::io;
use std::sync::Mutex;

use crate::sync::lock;

/// Remembers how far each agent's `seq` may have come, so that no number is used twice.
///
/// The hub reserves numbers a block at a time, ahead of need and off the publishing threads. If
/// the store fails, events wait in the ring until it works again.
pub trait SeqStore: Send + Sync + 'static {
    /// The value last saved for this agent, or 0 if there is none.
    fn load(&self, agent_id: &str) -> io::Result<u64>;

    /// Saves the highest `seq` that the agent may use. It must survive a crash once this returns.
    fn save(&self, agent_id: &str, seq: u64) -> io::Result<()>;

    /// How many numbers to reserve at once, which is also about how many a crash skips.
    fn block_size(&self) -> u64 {
        1 << 24
    }
}

/// Lets an agent that is loaded again go on counting, for as long as the hub lives.
#[derive(Default)]
pub(crate) struct MemoryStore(Mutex<HashMap<Box<str>, u64>>);

impl SeqStore for MemoryStore {
    fn load(&self, agent_id: &str) -> io::Result<u64> {
        Ok(lock(&self.0).get(agent_id).copied().unwrap_or(0))
    }

    fn save(&self, agent_id: &str, seq: u64) -> io::Result<()> {
        lock(&self.0).insert(agent_id.into(), seq);
        Ok(())
    }

    fn block_size(&self) -> u64 {
        1 << 40
    }
}
