//! The peer: axum, a tokio broadcast channel and serde_json. It encodes each event once for
//! all readers. It checks no token, applies no rule and keeps nothing for a resume.

use std::borrow::Cow;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response, Sse, sse};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use futures_util::Stream;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::net::TcpListener;
use tokio::sync::broadcast::{self, Receiver, Sender, error::RecvError};

/// More than a round's events, so that no reader lags.
const CAPACITY: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// As `Sse`, but with each payload parsed into a `Value`, which is the usual way.
    Values,
    /// A message for each event, sent through axum's `Sse`.
    Sse,
    /// A message for each event, as the finished bytes of its frame.
    Frames,
    /// A message for each request, with all its frames. That batches by hand, as umbilical does.
    Requests,
    /// As `Requests` in its first round, after which it sends the same frames again and reads no
    /// body. What is left is the cost of the sockets and the clients, so this is the row's floor.
    Canned,
}

struct Shared {
    layout: Layout,
    latest: Mutex<u64>,
    events: Sender<sse::Event>,
    frames: Sender<Bytes>,
    /// The frames of each request, and how many requests this round has had.
    canned: Mutex<(Vec<Bytes>, usize)>,
}

#[derive(Deserialize, Serialize)]
struct Envelope<'a, P> {
    #[serde(default)]
    seq: u64,
    #[serde(borrow)]
    event_type: Cow<'a, str>,
    #[serde(default)]
    timestamp: u64,
    #[serde(borrow)]
    source: Cow<'a, str>,
    #[serde(skip_deserializing)]
    agent_id: &'a str,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    turn_id: Option<&'a RawValue>,
    payload: P,
}

#[derive(Serialize)]
struct Frame<'a, P> {
    cursor: u64,
    event: Envelope<'a, P>,
}

pub async fn serve(listener: TcpListener, layout: Layout) -> std::io::Result<()> {
    let (events, frames) = (broadcast::channel(CAPACITY).0, broadcast::channel(CAPACITY).0);
    let app = Router::new()
        .route("/events", get(stream))
        .route("/agents/{id}/umbilical/events", post(publish))
        .layer(DefaultBodyLimit::max(64 << 20))
        .with_state(Arc::new(Shared { layout, latest: Mutex::new(0), events, frames, canned: Mutex::default() }));
    let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
    axum::serve(listener, app).await
}

async fn publish(
    State(shared): State<Arc<Shared>>,
    Path(id): Path<String>,
    body: Bytes,
) -> StatusCode {
    let published = match shared.layout {
        Layout::Values => shared.publish::<serde_json::Value>(&id, &body),
        Layout::Canned if shared.send_canned() => Ok(()),
        _ => shared.publish::<&RawValue>(&id, &body),
    };
    published.map_or(StatusCode::BAD_REQUEST, |()| StatusCode::OK)
}

impl Shared {
    fn uses_sse(&self) -> bool {
        matches!(self.layout, Layout::Values | Layout::Sse)
    }

    /// Says whether it had this request's frames.
    fn send_canned(&self) -> bool {
        let (canned, requests) = &mut *self.canned.lock().expect("nothing panics");
        *requests += 1;
        canned.get(*requests - 1).map(|frames| self.frames.send(frames.clone())).is_some()
    }

    fn publish<'a, P>(&self, agent_id: &'a str, body: &'a [u8]) -> Result<()>
    where
        P: Deserialize<'a> + Serialize,
    {
        let (mut latest, mut text) = (self.latest.lock().expect("nothing panics"), Vec::new());
        let timestamp = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as u64;
        for event in serde_json::Deserializer::from_str(str::from_utf8(body)?).into_iter() {
            *latest += 1;
            let event: Envelope<P> =
                Envelope { seq: *latest, timestamp, agent_id, ..event? };
            let frame = Frame { cursor: *latest, event };
            if self.uses_sse() {
                let event =
                    sse::Event::default().id(latest.to_string()).event(&frame.event.event_type);
                let _ = self.events.send(event.data(serde_json::to_string(&frame)?));
                continue;
            }
            write!(text, "id: {latest}\nevent: {}\ndata: ", frame.event.event_type)?;
            serde_json::to_writer(&mut text, &frame)?;
            text.extend_from_slice(b"\n\n");
            if self.layout == Layout::Frames {
                let _ = self.frames.send(Bytes::copy_from_slice(&text));
                text.clear();
            }
        }
        if matches!(self.layout, Layout::Requests | Layout::Canned) {
            let text = Bytes::from(text);
            let (canned, _) = &mut *self.canned.lock().expect("nothing panics");
            canned.extend((self.layout == Layout::Canned).then(|| text.clone()));
            let _ = self.frames.send(text);
        }
        Ok(())
    }
}

async fn stream(State(shared): State<Arc<Shared>>) -> Response {
    shared.canned.lock().expect("nothing panics").1 = 0;
    if shared.uses_sse() {
        return Sse::new(messages(shared.events.subscribe())).into_response();
    }
    let body = Body::from_stream(messages(shared.frames.subscribe()));
    ([("content-type", "text/event-stream")], body).into_response()
}

fn messages<T: Clone>(receiver: Receiver<T>) -> impl Stream<Item = Result<T, RecvError>> {
    futures_util::stream::unfold(receiver, async |mut receiver| {
        Some((receiver.recv().await, receiver))
    })
}
