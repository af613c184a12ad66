use super::CommitError;
use crate::event::EventError;

/// Why an event was not published.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// The event itself is at fault.
    #[error(transparent)]
    Invalid(#[from] EventError),
    /// The agent's backlog is at its byte cap. The events are counted as dropped, and their
    /// `seq` numbers are skipped.
    #[error("the agent's backlog is at its byte cap; {dropped} event(s) dropped")]
    Full {
        /// 1, or how many of a batch's last events did not fit.
        dropped: u64,
    },
    /// A durable tap's spool cannot be written. Some of the events may have been published, so
    /// publishing them again can repeat them.
    #[error(transparent)]
    NotCommitted(#[from] CommitError),
    /// The agent has been unloaded.
    #[error("the agent is unloaded")]
    Closed,
    /// Agent code and tap handlers may emit `custom.*` only.
    #[error("agent code can emit only event types that start with `custom.`")]
    NotCustom,
}
