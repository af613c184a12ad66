//! `builtin:nats`: a tap's events as messages, with ids by which the server knows a repeat.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use async_nats::Subject;
use bytes::Bytes;

use super::server::Server;
use super::subject;
use super::uplink::{Message, Settings, Uplink};
use crate::agent::TapSite;
use crate::forward::options::Options;
use crate::forward::sharing::Sharing;
use crate::tap::{Delivery, Handler, Sent, Setback};

const WEEK_MS: u64 = 7 * 24 * 3600 * 1000;

/// A hub's connections.
#[derive(Default)]
pub(in crate::forward) struct Links(Sharing<Settings, Uplink>);

pub(in crate::forward) struct Publisher {
    uplink: Arc<Uplink>,
    retry_for: Duration,
    agent_id: String,
    prefix: String,
    /// Whether its last publish was acknowledged. Until one is, it sends one at a time, because
    /// a stream that comes up in the middle of a pipeline would get its later events first.
    is_flowing: Arc<AtomicBool>,
    /// The position from which no event has been sent before. A spooled one may have been.
    unsent_from: u64,
    /// What its message ids end in, once the server has shown that it knows the plain ones.
    id_suffix: Arc<OnceLock<String>>,
}

impl Publisher {
    pub fn new(site: &TapSite, links: &Links) -> Result<Self, String> {
        let mut options = Options::of(site)?;
        let settings = Settings {
            server: Server::from_options(&mut options)?,
            timeout: options.timeout()?,
            stream: options.text("stream")?.unwrap_or("UMBILICAL".into()),
            replicas: options.number("replicas", 1)?.unwrap_or(1),
            max_age: options.millis("max_age_ms", 0, WEEK_MS)?,
            max_bytes: options.number("max_bytes", 1)?,
        };
        let retry_for = options.retry_for()?;
        options.finish();
        Ok(Self {
            uplink: links.0.get(settings, Uplink::new),
            retry_for,
            agent_id: site.config.id.clone(),
            prefix: subject::prefix(&site.config.id),
            is_flowing: Arc::default(),
            unsent_from: if site.tap.durable { u64::MAX } else { 0 },
            id_suffix: Arc::default(),
        })
    }

    /// The envelopes share one buffer, and the events of one type their subject.
    fn messages(&self, delivery: &Delivery, most: usize) -> Vec<Message> {
        let events = || delivery.envelopes().take(most);
        let mut json = Vec::with_capacity(events().map(|it| it.payload.as_str().len() + 192).sum());
        let mut subjects = foldhash::HashMap::<&str, Subject>::default();
        let (mut drafts, suffix) = (Vec::new(), self.id_suffix.get().map_or("", String::as_str));
        for event in events() {
            let start = json.len();
            event.write_json(&mut json);
            let subject = subjects
                .entry(event.event_type)
                .or_insert_with(|| subject::of_type(&self.prefix, event.event_type).into());
            let id = [&self.agent_id, ":", itoa::Buffer::new().format(event.seq), suffix].concat();
            drafts.push((subject.clone(), id, start..json.len()));
        }
        let json = Bytes::from(json);
        let message = |(subject, id, range)| Message { subject, id, envelope: json.slice(range) };
        drafts.into_iter().map(message).collect()
    }
}

impl Handler for Publisher {
    fn handle(&mut self, delivery: &mut Delivery) {
        let most = if self.is_flowing.load(Relaxed) { delivery.limit } else { 1 };
        let (messages, position) = (self.messages(delivery, most), delivery.position());
        let repeats =
            self.id_suffix.get().map_or(self.unsent_from.saturating_sub(position), |_| u64::MAX);
        self.unsent_from = self.unsent_from.max(position + messages.len() as u64);
        let (uplink, agent) = (self.uplink.clone(), self.agent_id.clone());
        let (is_flowing, id_suffix) = (self.is_flowing.clone(), self.id_suffix.clone());
        delivery.defer(async move {
            let mut tally = uplink.publish(messages, repeats).await;
            is_flowing.store(tally.setback.is_none(), Relaxed);
            if tally.is_clash {
                id_suffix.get_or_init(|| {
                    format!(":{:x}", UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos())
                });
                tracing::warn!(
                    agent,
                    "NATS has seen this agent id with these seq numbers before, so the events go \
                     out under other message ids. Give each agent its own id, and a state folder"
                );
            }
            if let Some(Setback { error, .. }) = &mut tally.setback {
                *error = format!("{}: {error}", uplink.settings.server.name());
            }
            Sent { delivered: tally.acknowledged, setback: tally.setback }
        });
    }

    fn emits(&self) -> bool {
        false
    }

    fn retries_for(&self) -> Option<Duration> {
        Some(self.retry_for)
    }
}
