//! Follows a fleet's stream on NATS.

use std::convert::Infallible;

use futures_util::FutureExt;
use umbilical::{Fleet, FleetItem};

use super::printer::Printer;
use crate::cli::exit::Failure;

/// Ends only with a failure. A first connection that fails is one: the address may be wrong.
pub async fn follow(url: &str, mut printer: Printer, new: bool) -> Result<Infallible, Failure> {
    let fleet = Fleet::follow(url, printer.agent_id.as_deref()).map_err(Failure::of)?;
    let (mut fleet, mut has_connected) = (if new { fleet.only_new() } else { fleet }, false);
    loop {
        let item = match fleet.recv_async().now_or_never() {
            Some(item) => item,
            None => {
                printer.flush()?;
                fleet.recv_async().await
            }
        };
        match item {
            FleetItem::Events(events) => events.envelopes().try_for_each(|it| printer.show(&it))?,
            FleetItem::Connected => has_connected = true,
            FleetItem::Disconnected(cause) if !has_connected => {
                return Err(Failure::Message(format!("cannot follow {cause}")));
            }
            news => {
                printer.flush()?;
                tracing::warn!("{news}");
            }
        }
    }
}
