//! Pipelined JetStream publishes, in order, on a connection that taps share.

use std::collections::VecDeque;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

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
use crate::tap::Setback;

/// The most publishes that wait for their acknowledgements: of one tap, and of one connection.
const WINDOW: usize = 1024;
const SHARED_WINDOW: usize = 4 * WINDOW;
/// How long one failure to connect stands for all the taps that share the link.
const FAILURE_LIFE: Duration = Duration::from_millis(40);

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Settings {
    pub server: Server,
    pub timeout: Duration,
    /// For the stream, if it has to be made.
    pub stream: String,
    pub replicas: u64,
    pub max_age: Duration,
    pub max_bytes: Option<u64>,
}

pub(super) struct Uplink {
    pub settings: Settings,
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

pub(super) struct Message {
    pub subject: Subject,
    pub id: String,
    pub envelope: Bytes,
}

/// How a run of publishes went.
#[derive(Default)]
pub(super) struct Tally {
    pub acknowledged: usize,
    /// It stopped at an event that was never sent before, which the server took for a repeat.
    pub is_clash: bool,
    pub setback: Option<Setback>,
}

impl Uplink {
    pub fn new(settings: Settings) -> Self {
        Self { settings, latest: None.into() }
    }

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
    pub async fn publish(&self, messages: Vec<Message>, repeats: u64) -> Tally {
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
