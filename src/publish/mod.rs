//! The publisher's side: checking an event, and getting it into its agent's ring.

mod batch;
mod cause;
mod commits;
mod drain;
mod emitter;
mod error;
mod inbox;
mod payload;
mod scope;
mod waiting;

pub use batch::PublishBatch;
pub(crate) use cause::{Handling, Links, MAX_CHAIN};
pub use commits::CommitError;
pub(crate) use commits::{Account, Commits, SharedAccount};
pub(crate) use drain::{Arrival, Drain};
pub use emitter::Emitter;
pub use error::PublishError;
pub(crate) use inbox::{Inbox, Receipt};
pub(crate) use payload::Typed;
pub use payload::{AsJson, IntoPayload};
pub use scope::Scope;
