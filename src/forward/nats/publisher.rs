//! `builtin:nats`: pipelined JetStream publishes, in order.

use std::collections::{HashMap, VecDeque};
use std::error::Error;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant, UNIX_EPOCH};

use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::context::{
    GetStreamByNameErrorKind, PublishAckFuture, PublishError, PublishErrorKind,
};
use async_nats::jetstream::{self, Context, ErrorCode, stream};
use async_nats::{HeaderMap, Subject};
use bytes::Bytes;
use tokio::sync::{Mutex as AsyncMutex, OnceCell, Semaphore};

use super::link::Link;
use super::server::Server;
use super::subject;
use crate::agent::TapSite;
use crate::forward::options::Options;
use crate::sync::lock;
use crate::tap::{Delivery, Handler, Sent, Setback};

/// The most publishes that wait for their acknowledgements: of one tap, and of one connection.
const WINDOW: usize = 1024;
const SHARED_WINDOW: usize = 4 * WINDOW;
/// How long one failure to connect stands for all the taps that share the link.
const FAILURE_LIFE: Duration = Duration::from_millis(40);
const WEEK_MS: u64 = 7 * 24 * 3600 * 1000;

/// A hub's links. Taps with the same settings share one.
#[derive(Default)]
pub(in crate::forward) struct Links(Mutex<HashMap<Settings, Weak<Shared>>>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Settings {
    server: Server,
    timeout: Duration,
    /// For the stream, if it has to be made.
    stream: String,
    replicas: u64,
    max_age: Duration,
    max_bytes: Option<u64>,
}

struct Shared {
    settings: Settings,
    latest: AsyncMutex<Option<Attempt>>,
}

type Attempt = Result<Arc<Connection>, (String, Instant)>;

struct Connection {
    link: Link,
    window: Semaphore,
    /// The outcome of looking for the stream.
    stream: OnceCell<Result<(), String>>,
    /// The stream has stopped answering, and the next connection is to look for it again.
    is_stale: AtomicBool,
}

pub(in crate::forward) struct Publisher {
    shared: Arc<Shared>,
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

struct Message {
    subject: Subject,
    id: String,
    envelope: Bytes,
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
            shared: links.for_settings(settings),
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
        let (shared, agent) = (self.shared.clone(), self.agent_id.clone());
        let (is_flowing, id_suffix) = (self.is_flowing.clone(), self.id_suffix.clone());
        delivery.defer(async move {
            let mut tally = shared.publish(messages, repeats).await;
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
                *error = format!("{}: {error}", shared.settings.server.name());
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

impl Links {
    fn for_settings(&self, settings: Settings) -> Arc<Shared> {
        let mut links = lock(&self.0);
        links.get(&settings).and_then(Weak::upgrade).unwrap_or_else(|| {
            links.retain(|_, shared| shared.strong_count() > 0);
            let shared = Arc::new(Shared { settings: settings.clone(), latest: None.into() });
            links.insert(settings, Arc::downgrade(&shared));
            shared
        })
    }
}

/// How a run of publishes went.
#[derive(Default)]
struct Tally {
    acknowledged: usize,
    /// It stopped at an event that was never sent before, which the server took for a repeat.
    is_clash: bool,
    setback: Option<Setback>,
}

impl Shared {
    async fn connection(&self) -> Result<Arc<Connection>, String> {
        let mut latest = self.latest.lock().await;
        match &*latest {
            Some(Ok(it)) if !it.link.is_broken() && !it.is_stale.load(Relaxed) => {
                return Ok(it.clone());
            }
            Some(Err((error, at))) if at.elapsed() < FAILURE_LIFE => return Err(error.clone()),
            _ => {}
        }
        let link = Link::open(self.settings.server.clone(), self.settings.timeout).await;
        let ((stream, is_stale), window) = (Default::default(), Semaphore::new(SHARED_WINDOW));
        let connection = link.map(|link| Arc::new(Connection { link, window, stream, is_stale }));
        *latest = Some(connection.clone().map_err(|error| (error, Instant::now())));
        connection
    }

    /// The first `repeats` of the messages may have been sent before.
    async fn publish(&self, messages: Vec<Message>, repeats: u64) -> Tally {
        let published = async {
            let connection = self.connection().await?;
            let (link, jetstream) = (&connection.link, &connection.link.jetstream);
            let look = || link.run(ensure_stream(jetstream.clone(), self.settings.clone()));
            let stream = connection.stream.get_or_try_init(look).await?;
            let _share = connection.window.acquire_many(messages.len().min(WINDOW) as u32).await;
            // Publishing can work all the same, for a user who may do nothing else.
            let (mut tally, failure) =
                link.run(pipeline(jetstream.clone(), messages, repeats)).await?;
            tally.setback = failure.map(|error| connection.judge(&error, stream));
            Ok::<_, String>(tally)
        };
        let unavailable =
            |it| Tally { setback: Some(Setback::unavailable(it)), ..Tally::default() };
        published.await.unwrap_or_else(unavailable)
    }
}

impl Connection {
    fn judge(&self, error: &PublishError, stream: &Result<(), String>) -> Setback {
        let answer = error.source().and_then(|it| it.downcast_ref::<jetstream::Error>());
        match (error.kind(), answer) {
            (PublishErrorKind::MaxPayloadExceeded, _) => {
                let limit = self.link.jetstream.client().max_payload();
                Setback::refused(1, format!("the event is over the max_payload of {limit} bytes"))
            }
            (_, Some(it)) if it.error_code() == ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM => {
                Setback::refused(1, "the event is over the stream's max_msg_size")
            }
            (_, Some(answer)) => Setback::unavailable(answer),
            (_, None) => {
                self.is_stale.store(true, Relaxed);
                match stream {
                    Ok(()) => Setback::unavailable(error),
                    Err(why) => {
                        Setback::unavailable(format!("{error}; cannot make a stream: {why}"))
                    }
                }
            }
        }
    }
}

/// Makes the stream, unless there is one for our subjects, whatever its name.
async fn ensure_stream(jetstream: Context, settings: Settings) -> Result<(), String> {
    let mut asker = jetstream.clone();
    // A request that is not permitted gets no answer.
    asker.set_timeout(settings.timeout.min(Duration::from_secs(2)));
    match asker.stream_by_subject(subject::ALL).await {
        Err(error) if error.kind() == GetStreamByNameErrorKind::NotFound => {}
        found => return found.map(drop).map_err(|error| format!("is JetStream on? {error}")),
    }
    let config = stream::Config {
        name: settings.stream,
        subjects: vec![subject::ALL.into()],
        num_replicas: settings.replicas as usize,
        max_age: settings.max_age,
        max_bytes: settings.max_bytes.map_or(-1, u64::cast_signed),
        ..Default::default()
    };
    jetstream.get_or_create_stream(config).await.map(drop).map_err(|error| error.to_string())
}

async fn pipeline(
    jetstream: Context,
    messages: Vec<Message>,
    repeats: u64,
) -> (Tally, Option<PublishError>) {
    let (mut tally, mut in_flight) = (Tally::default(), VecDeque::<PublishAckFuture>::new());
    let (mut messages, mut unsent) = (messages.into_iter(), None);
    loop {
        while in_flight.len() < WINDOW
            && unsent.is_none()
            && let Some(Message { subject, id, envelope }) = messages.next()
        {
            let mut headers = HeaderMap::new();
            headers.insert(NATS_MESSAGE_ID, id);
            match jetstream.publish_with_headers(subject, headers, envelope).await {
                Ok(acknowledgement) => in_flight.push_back(acknowledgement),
                Err(error) => unsent = Some(error),
            }
        }
        let Some(oldest) = in_flight.pop_front() else { return (tally, unsent) };
        match oldest.await {
            Ok(it) if it.duplicate && tally.acknowledged as u64 >= repeats => {
                return (Tally { is_clash: true, ..tally }, None);
            }
            Ok(_) => {}
            Err(error) => return (tally, Some(error)),
        }
        tally.acknowledged += 1;
    }
}
