//! `GET /events`: the hub's stream as server-sent events.

mod control;
mod cursors;
mod frames;
mod reader;
pub(super) mod sample;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit as Seat, Semaphore};
use utoipa::IntoParams;

use self::cursors::Cursors;
use self::frames::FrameCache;
use self::reader::{Reader, Wanted};
use super::Daemon;
use super::error::{ApiError, Code};
use super::params::{Integer, Params};
use crate::filter::{Filter, When};
use crate::hub::Hub;
use crate::stream::StreamReader;

/// Encoded frames get one part in this many of the stream's bytes.
const FRAME_SHARE: usize = 8;

/// What the readers of one daemon share.
pub(super) struct Feed {
    pub epoch: String,
    pub opened: Instant,
    cursors: Cursors,
    frames: FrameCache,
    /// It never reads. It makes the stream keep events from the start, and says how far it is.
    gauge: StreamReader,
    seats: Arc<Semaphore>,
    max_readers: usize,
    heartbeat: Duration,
}

impl Feed {
    pub fn open(
        hub: &Hub,
        epoch: String,
        max_readers: usize,
        heartbeat: Duration,
    ) -> io::Result<Self> {
        let (gauge, max_readers) = (hub.stream(0), max_readers.min(Semaphore::MAX_PERMITS));
        Ok(Self {
            epoch,
            opened: Instant::now(),
            cursors: Cursors::open(hub.state().cloned(), *gauge.buffered().end())?,
            frames: FrameCache::new(gauge.take_share_of_cap(FRAME_SHARE)),
            gauge,
            seats: Arc::new(Semaphore::new(max_readers)),
            max_readers,
            heartbeat,
        })
    }

    /// How many events the stream has had.
    pub fn position(&self) -> u64 {
        *self.gauge.buffered().end()
    }

    pub fn readers(&self) -> usize {
        self.max_readers - self.seats.available_permits()
    }

    pub fn reserve_cursors(&self) {
        self.cursors.reserve(self.position());
    }

    /// For when the stream has ended.
    pub fn close(&self) {
        self.cursors.close(self.position());
    }
}

/// An empty value is the same as none.
#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct StreamQuery {
    /// The cursor to go on from. It wins over `Last-Event-ID`.
    #[param(value_type = Option<i64>)]
    since: Integer,
    /// The process that gave that cursor.
    epoch: String,
    /// Only this agent's events.
    agent_id: String,
    /// Only these types or namespaces, with commas between them.
    types: String,
    /// Only events for which this expression is true.
    when: String,
}

impl StreamQuery {
    fn filter(&self) -> Result<Filter, ApiError> {
        let types = self.types.split(',').map(str::trim).filter(|pattern| !pattern.is_empty());
        let types = types.map(str::parse).collect::<Result<_, _>>();
        let when = (!self.when.trim().is_empty()).then(|| When::compile(&self.when)).transpose();
        Ok(Filter::new(
            types.map_err(|error| Code::BadRequest.because(format!("types: {error}")))?,
            when.map_err(|error| Code::BadRequest.because(format!("when: {error}")))?,
        ))
    }
}

/// Follow every agent's events
///
/// An event's frame has its cursor as `id`, its type as `event`, and `{cursor, event}` as `data`.
/// `stream.hello` comes first, and `stream.gap` before anything that cannot be exact.
#[utoipa::path(get, path = "/events",
    params(StreamQuery, ("Last-Event-ID" = Option<i64>, Header, nullable = false, description = "Like `since`")),
    responses(
        (status = 200, description = "Server-sent events", body = String, content_type = "text/event-stream"),
    ),
)]
pub(super) async fn stream(
    State(daemon): State<Arc<Daemon>>,
    Params(query): Params<StreamQuery>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let (reader, seat) = open(&daemon, query, &headers)?;
    let next = async |mut reader: Reader| Some((reader.next_chunk().await?, reader));
    Ok(respond(futures_util::stream::unfold(reader, next), seat))
}

fn open(
    daemon: &Daemon,
    query: StreamQuery,
    headers: &HeaderMap,
) -> Result<(Reader, Seat), ApiError> {
    let since = match (query.since, headers.get("last-event-id")) {
        (Integer(None), Some(id)) => (String::from_utf8_lossy(id.as_bytes()).parse())
            .map_err(|error| Code::BadRequest.because(format!("Last-Event-ID: {error}")))?,
        (since, _) => since,
    };
    let filter = query.filter()?;
    let wanted = Wanted { filter, agent_id: Some(query.agent_id).filter(|id| !id.is_empty()) };
    let feed = daemon.feed.clone();
    let seat = (feed.seats.clone().try_acquire_owned())
        .map_err(|_| Code::TooManyConnections.because("too many open streams; try again"))?;
    let epoch = Some(query.epoch.as_str()).filter(|epoch| !epoch.is_empty());
    let (greeting, after) = control::greet(&feed, since.0.unwrap_or(0), epoch);
    Ok((Reader::new(feed, daemon.hub.stream(after), wanted, greeting), seat))
}

/// The seat is held until the body is dropped.
fn respond(chunks: impl Stream<Item = Bytes> + Send + 'static, seat: Seat) -> Response {
    let chunks = chunks.map(move |chunk| {
        let _held = &seat;
        Ok::<_, Infallible>(chunk)
    });
    let headers = [
        ("content-type", "text/event-stream; charset=utf-8"),
        ("cache-control", "no-cache, no-transform"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(chunks)).into_response()
}
