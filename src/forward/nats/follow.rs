//! Reading a whole fleet's events as one stream.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use async_nats::jetstream::consumer::{DeliverPolicy, pull};
use async_nats::jetstream::context::GetStreamByNameErrorKind;
use async_nats::jetstream::{Context, Message, stream};
use futures_timer::Delay;
use futures_util::StreamExt;
use tokio::sync::mpsc;

use super::link::Link;
use super::server::Server;
use super::subject;
use crate::event::{Batch, Events};
use crate::lines::ParsedEvent;
use crate::sync::lock;
use crate::tap::Deferred;
use crate::{Agent, Hub};

/// About how much of the stream's past comes first: as much as a daemon keeps.
const REPLAY_BYTES: u64 = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// How long an unloaded agent's last events can take to come back to its hub.
const ECHO_TIME: Duration = Duration::from_secs(60);
const PULL_MESSAGES: usize = 512;
/// Between this many and twice as many of the latest events are known again when repeated.
const REMEMBERED_EVENTS: usize = 400_000;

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

/// What a [`Fleet`] gives. It displays as a line for a log.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum FleetItem {
    /// Events of one agent, each with the `seq` that it was given where it was published.
    Events(Box<Events>),
    /// Reading has started, or has started again.
    Connected,
    /// Reading has stopped or cannot start, and will be tried again. The same cause is told once.
    Disconnected(String),
    /// Messages left the stream unread. The count is unknown if the stream was made anew.
    Missed(Option<u64>),
    /// A message that is not an agent's own event was passed over.
    Skipped(String),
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

/// What is kept from one connection to the next.
#[derive(Default)]
struct Place {
    /// When the stream was made, and its next message for us.
    stream: Option<(i128, u64)>,
    /// Read, and not yet passed on.
    unsent: VecDeque<FleetItem>,
    skips_past: bool,
    is_connected: bool,
    told_cause: Option<String>,
    has_skipped: bool,
    seen: [HashSet<u64>; 2],
    hasher: RandomState,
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

impl Place {
    fn note_cause(&mut self, cause: String) {
        self.is_connected = false;
        if self.told_cause.replace(cause.clone()).as_ref() != Some(&cause) {
            self.unsent.push_back(FleetItem::Disconnected(cause));
        }
    }

    fn note_connected(&mut self) {
        self.told_cause = None;
        if !mem::replace(&mut self.is_connected, true) {
            self.unsent.push_back(FleetItem::Connected);
        }
    }

    fn start_in(&mut self, info: &stream::Info) -> u64 {
        let (created, state) = (info.created.unix_timestamp_nanos(), &info.state);
        let first = state.first_sequence.max(1);
        let next = match self.stream {
            Some((known, next)) if known == created && next <= state.last_sequence + 1 => {
                self.unsent.extend((next < first).then(|| FleetItem::Missed(Some(first - next))));
                next
            }
            Some(_) => {
                self.unsent.push_back(FleetItem::Missed(None));
                first
            }
            None if self.skips_past => state.last_sequence + 1,
            None => {
                let average_bytes = state.bytes.checked_div(state.messages).unwrap_or(0).max(1);
                (state.last_sequence + 1).saturating_sub(REPLAY_BYTES / average_bytes)
            }
        };
        self.stream.insert((created, next.max(first))).1
    }

    /// Turns messages into items. In a stream that is read whole, a jump means missed messages.
    fn take(&mut self, messages: &[Message], is_whole: bool) {
        let mut events = Vec::with_capacity(messages.len());
        for message in messages {
            if let (Ok(info), Some((_, next))) = (message.info(), &mut self.stream) {
                let missed = info.stream_sequence.saturating_sub(*next);
                self.unsent
                    .extend((is_whole && missed > 0).then_some(FleetItem::Missed(Some(missed))));
                *next = info.stream_sequence + 1;
            }
            match read_event(message) {
                Ok(event) => events.extend(self.is_new(&event).then_some(event)),
                Err(_) if mem::replace(&mut self.has_skipped, true) => {}
                Err(why) => self.unsent.push_back(FleetItem::Skipped(why)),
            }
        }
        let envelopes: Vec<_> = events.iter().map(|event| (event.envelope(), 0)).collect();
        for run in envelopes.chunk_by(|a, b| a.0.agent_id == b.0.agent_id) {
            let batch = Batch::of_sequenced(run[0].0.agent_id.map(Into::into), run, 0);
            self.unsent.push_back(FleetItem::Events(Box::new(Events::all(Arc::new(batch)))));
        }
    }

    /// The server forgets ids after two minutes, and a restart can take longer. The timestamp
    /// tells a repeat from an agent that has started again at 1.
    fn is_new(&mut self, event: &ParsedEvent) -> bool {
        let event = event.envelope();
        let key = self.hasher.hash_one((event.agent_id, event.seq, event.timestamp));
        if self.seen[0].len() == REMEMBERED_EVENTS {
            self.seen.swap(0, 1);
            self.seen[0].clear();
        }
        !self.seen[1].contains(&key) && self.seen[0].insert(key)
    }
}

/// Permissions are given by subject, so an envelope may speak only for the agent of its subject.
fn read_event(message: &Message) -> Result<ParsedEvent<'_>, String> {
    let fault = |why: &dyn fmt::Display| format!("{:?}: {why}", message.subject.as_str());
    let text = simdutf8::basic::from_utf8(&message.payload).map_err(|error| fault(&error))?;
    let event = ParsedEvent::parse(text).map_err(|error| fault(&error))?;
    let prefix = event.envelope().agent_id.map(subject::prefix);
    let is_own = prefix.is_some_and(|prefix| message.subject.starts_with(&prefix));
    if is_own { Ok(event) } else { Err(fault(&"its agent_id is not the subject's")) }
}

impl fmt::Display for FleetItem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Events(events) => write!(f, "{} event(s) from the fleet", events.len()),
            Self::Connected => write!(f, "following the fleet"),
            Self::Disconnected(cause) => write!(f, "cannot follow {cause}; trying again"),
            Self::Missed(Some(count)) => write!(f, "missed {count} of the fleet's events"),
            Self::Missed(None) => write!(f, "the fleet's stream is new, so events may be missed"),
            Self::Skipped(why) => write!(f, "passing over what is not an event, first on {why}"),
        }
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Fleet").finish_non_exhaustive()
    }
}
