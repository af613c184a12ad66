//! The daemon's agents: how they come and go, and what can be read of them.

pub(super) mod changes;
mod folder;
mod roster;
mod secrets;
pub(super) mod snapshots;

pub(super) use roster::Roster;
