//! What outlives a process: the state folder, and in it how far each agent's `seq` has come.

#[cfg(feature = "server")]
mod daemon;
pub(crate) mod files;
mod folder;
pub(crate) mod had;
mod seq_store;

pub use folder::{StateError, StateFolder};
pub(crate) use seq_store::MemoryStore;
pub use seq_store::SeqStore;
