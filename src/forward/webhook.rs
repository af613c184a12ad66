//! `builtin:webhook`: batches of envelopes, one per line.

use std::time::Duration;

use super::http::{Clients, Endpoint, Untaken};
use super::options::Options;
use crate::agent::TapSite;
use crate::tap::{Delivery, Handler, Sent, Setback};

pub(super) struct Webhook {
    endpoint: Endpoint,
    batch_events: usize,
    batch_bytes: usize,
    retry_for: Duration,
}

impl Webhook {
    pub fn new(site: &TapSite, clients: &Clients) -> Result<Self, String> {
        let mut options = Options::of(site)?;
        let example = "https://example.com/events";
        let webhook = Self {
            endpoint: Endpoint::new(&mut options, example, "application/x-ndjson", clients)?,
            batch_events: options.number("batch_events", 1)?.unwrap_or(1000) as usize,
            batch_bytes: options.number("batch_bytes", 1)?.unwrap_or(1_000_000) as usize,
            retry_for: options.retry_for()?,
        };
        options.finish();
        Ok(webhook)
    }
}

impl Handler for Webhook {
    fn handle(&mut self, delivery: &mut Delivery) {
        let (mut body, mut events) = (Vec::new(), 0);
        for event in delivery.envelopes().take(delivery.limit.min(self.batch_events)) {
            let start = body.len();
            event.write_json(&mut body);
            body.push(b'\n');
            if body.len() > self.batch_bytes && events > 0 {
                body.truncate(start);
                break;
            }
            events += 1;
        }
        let posting = self.endpoint.post(body.into());
        let judge = move |untaken: Untaken| match untaken.status.map(u16::from) {
            Some(400 | 413 | 422) => Setback::refused(events, untaken.error),
            // A wrong token or address is not the events' fault, and can be put right.
            _ => untaken.unavailable(),
        };
        delivery.defer(async move { Sent::all_or_none(events, posting.await.err().map(judge)) });
    }

    fn emits(&self) -> bool {
        false
    }

    fn retries_for(&self) -> Option<Duration> {
        Some(self.retry_for)
    }
}
