//! Reading a whole fleet's events as one stream.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_nats::jetstream::Context;
use async_nats::jetstream::consumer::{DeliverPolicy, pull};
use async_nats::jetstream::context::GetStreamByNameErrorKind;
use futures_timer::Delay;
use futures_util::StreamExt;
use tokio::sync::mpsc;

use super::link::Link;
use super::place::{FleetItem, Place};
use super::server::Server;
use super::subject;
use crate::agent::Agent;
use crate::hub::Hub;
use crate::sync::lock;
use crate::tap::Deferred;

const TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// How long an unloaded agent's last events can take to come back to its hub.
const ECHO_TIME: Duration = Duration::from_secs(60);
const PULL_MESSAGES: usize = 512;

/// Follows the events that `builtin:nats` taps publish, from any number of machines. It starts
/// with the latest 64 MiB or so, goes on across reconnects, and leaves out repeats. It works on
/// any async runtime.
///
/// ```no_run
/// # async fn watch() -> Result<(), umbilical::FleetError> {
/// let mut fleet = umbilical::Fleet::follow("nats://localhost:4222", None)?;
/// loop {
///     match fleet.recv_async().await {
///         umbilical::FleetItem::Events(events) => events.for_each(|event| println!("{event}")),
///         news => eprintln!("{news}"),
///     }
/// }
/// # }
/// ```
pub struct Fleet {
    items: mpsc::Receiver<FleetItem>,
    /// Sends the items, and never ends. It is polled by whoever waits for one.
    session: Deferred<()>,
    place: Arc<Mutex<Place>>,
}

/// A fleet's URL or credentials are malformed.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct FleetError(String);

impl Fleet {
    /// Prepares to follow every agent, or one. `url` is `nats://` or `tls://`, or several with
    /// commas between. Credentials come from the URL, or from `NATS_TOKEN`, `NATS_USER` and
    /// `NATS_PASSWORD`, `NATS_NKEY_SEED` or `NATS_CREDS`, and certificates from `NATS_CA`,
    /// `NATS_CERT` and `NATS_KEY`.
    pub fn follow(url: &str, agent_id: Option<&str>) -> Result<Self, FleetError> {
        let server = Server::from_environment(url).map_err(FleetError)?;
        let (sender, items) = mpsc::channel(64);
        let filter = agent_id.map(|id| subject::prefix(id) + ">");
        let reader = Reader { filter, items: sender, place: Arc::default() };
        let place = reader.place.clone();
        Ok(Self { items, session: Box::pin(reader.keep_reading(server)), place })
    }

    /// Starts with the next event instead. Call it before the first is received.
    #[must_use]
    pub fn only_new(self) -> Self {
        lock(&self.place).skips_past = true;
        self
    }

    /// Waits for the next item. Cancelling it loses nothing.
    pub async fn recv_async(&mut self) -> FleetItem {
        tokio::select! {
            Some(item) = self.items.recv() => item,
            () = &mut self.session => unreachable!("it keeps reading for ever"),
        }
    }

    /// Shows the fleet on a hub's [stream](Hub::stream) until the future is dropped. The events go
    /// to no tap, so none is forwarded back, and those of the hub's own agents are not shown twice.
    pub async fn relay_to(mut self, hub: &Hub) {
        let (mut own, mut swept) = (HashMap::<String, (Agent, Instant)>::new(), Instant::now());
        loop {
            let batch = match self.recv_async().await {
                FleetItem::Events(events) => events.batch,
                FleetItem::Connected => continue,
                news => {
                    tracing::warn!("{news}");
                    continue;
                }
            };
            let id = batch.agent_id().unwrap_or_default();
            if swept.elapsed() > ECHO_TIME {
                own.retain(|_, (_, last_loaded)| last_loaded.elapsed() < ECHO_TIME);
                swept = Instant::now();
            }
            own.extend(hub.get(id).map(|agent| (id.to_owned(), (agent, Instant::now()))));
            match own.get(id).map(|(agent, _)| agent.counters().last_seq) {
                None => hub.relay(&batch),
                Some(last_seq) => {
                    let others = (0..batch.len()).filter(|&index| batch.seq(index) > last_seq);
                    let others = batch.copy_of(others, |_| None);
                    (others.len() > 0).then(|| hub.relay(&Arc::new(others)));
                }
            }
        }
    }
}

#[derive(Clone)]
struct Reader {
    filter: Option<String>,
    items: mpsc::Sender<FleetItem>,
    place: Arc<Mutex<Place>>,
}

impl Reader {
    async fn keep_reading(self, server: Server) {
        loop {
            let read = async {
                let link = Link::open(server.clone(), TIMEOUT).await?;
                link.run(self.clone().read(link.jetstream.clone()))
                    .await?
                    .map_err(|it| it.to_string())
            };
            let cause = read.await.err().unwrap_or("the server ended the reading".into());
            lock(&self.place).note_cause(format!("{}: {cause}", server.name()));
            self.pass_on().await;
            Delay::new(RETRY_AFTER).await;
        }
    }

    /// A link can break at any wait, so an item leaves `unsent` only when there is room for it.
    async fn pass_on(&self) {
        while !lock(&self.place).unsent.is_empty()
            && let Ok(permit) = self.items.reserve().await
        {
            let item = lock(&self.place).unsent.pop_front();
            if let Some(item) = item {
                permit.send(item);
            }
        }
    }

    async fn read(self, jetstream: Context) -> Result<(), async_nats::Error> {
        let subject = self.filter.as_deref().unwrap_or(subject::ALL);
        // The first publisher makes the stream, as its settings are a publisher's to choose.
        let name = loop {
            match jetstream.stream_by_subject(subject).await {
                Err(error) if error.kind() == GetStreamByNameErrorKind::NotFound => {}
                found => break found?,
            }
            lock(&self.place).skips_past = false;
            lock(&self.place).note_connected();
            self.pass_on().await;
            tokio::time::sleep(RETRY_AFTER).await;
        };
        let stream = jetstream.get_stream(name).await?;
        let start_sequence = lock(&self.place).start_in(stream.cached_info());
        // A stream that is shared with other subjects must be filtered.
        let is_ours_alone = stream.cached_info().config.subjects == [subject];
        let config = pull::OrderedConfig {
            filter_subject: if is_ours_alone { String::new() } else { subject.into() },
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence },
            ..Default::default()
        };
        let messages = stream.create_consumer(config).await?.messages().await?;
        let mut groups = messages.ready_chunks(PULL_MESSAGES);
        lock(&self.place).note_connected();
        self.pass_on().await;
        while let Some(group) = groups.next().await {
            let (mut messages, mut failure) = (Vec::new(), Ok(()));
            for message in group {
                match message {
                    Ok(message) if failure.is_ok() => messages.push(message),
                    other => failure = failure.and(other.map(drop)),
                }
            }
            lock(&self.place).take(&messages, is_ours_alone);
            self.pass_on().await;
            failure?;
        }
        Ok(())
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Fleet").finish_non_exhaustive()
    }
}
