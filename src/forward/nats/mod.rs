//! A fleet on NATS JetStream: publishing to it, and following it.

mod follow;
mod link;
mod publisher;
mod server;
mod subject;

pub use follow::{Fleet, FleetError, FleetItem};
pub(super) use publisher::{Links, Publisher};
