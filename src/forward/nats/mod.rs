//! A fleet on NATS JetStream: publishing to it, and following it.

mod follow;
mod link;
mod place;
mod publisher;
mod server;
mod subject;
mod uplink;

pub use follow::{Fleet, FleetError};
pub use place::FleetItem;
pub(super) use publisher::{Links, Publisher};
