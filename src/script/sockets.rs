//! A config's `ws_connections`: each is kept open, and its messages go to its lambda.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Message, WebSocketConfig};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};

use super::engine::{Data, Job};
use super::io::millis_since;
use super::lambda::Lambda;
use super::world::{Outbox, Outgoing, World};
use crate::config::WsConfig;
use crate::event::MAX_PAYLOAD_BYTES;
use crate::log::LogLevel;
use crate::sync::lock;
use crate::taxonomy::{WsClosed, WsOpened};
use crate::wait::{Signal, block_until};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);
/// After this much silence the peer is pinged, and after as much again it counts as gone.
const SILENCE: Duration = Duration::from_secs(30);
/// A connection that lasted this long was a success, so the pauses start over.
const STEADY: Duration = Duration::from_secs(1);

type Stream = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// Dropping it closes the connection.
pub(super) struct Socket {
    pub config: WsConfig,
    line: Arc<Line>,
    _open: oneshot::Sender<()>,
}

/// What the connection's task shares with its [`Socket`].
pub(super) struct Line {
    config: WsConfig,
    lambda: Option<Arc<Lambda>>,
    world: Arc<World>,
    state: Mutex<State>,
    call_ended: Signal,
}

#[derive(Default)]
struct State {
    is_calling: bool,
    is_deaf: bool,
    /// Its id may belong to a successor by now.
    is_closed: bool,
}

impl Socket {
    pub fn check(config: &WsConfig) -> Result<(), String> {
        let request = config.url.as_str().into_client_request();
        request.map(drop).map_err(|error| format!("its url cannot be used: {error}"))
    }

    pub fn open(config: WsConfig, lambda: Option<Arc<Lambda>>, world: Arc<World>) -> Self {
        let (state, call_ended) = Default::default();
        let line = Arc::new(Line { config: config.clone(), lambda, world, state, call_ended });
        let (open, closed) = oneshot::channel();
        line.offer(None);
        line.world.commons.io.detach(line.clone().keep_open(closed));
        Self { config, line, _open: open }
    }

    pub fn stop_reading(&self) {
        lock(&self.line.state).is_deaf = true;
    }

    pub fn reader(&self) -> Arc<Line> {
        self.line.clone()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        lock(&self.line.state).is_closed = true;
        lock(&self.line.world.outboxes).remove(&self.config.id);
    }
}

impl Line {
    /// Waits for the lambda's current call.
    pub fn wait_idle(&self, deadline: Option<Instant>) {
        let is_idle = || (!lock(&self.state).is_calling).then_some(());
        block_until(deadline, self.call_ended.until(is_idle));
    }

    fn offer(&self, outbox: Option<Outbox>) {
        let state = lock(&self.state);
        if !state.is_closed {
            lock(&self.world.outboxes).insert(self.config.id.clone(), outbox);
        }
    }

    async fn keep_open(self: Arc<Self>, mut closed: oneshot::Receiver<()>) {
        let (mut pause, mut has_warned) = (FIRST_PAUSE, false);
        loop {
            let connected = tokio::select! {
                connected = self.connect() => connected,
                _ = &mut closed => return,
            };
            let opened = Instant::now();
            match connected {
                Ok(stream) => {
                    self.converse(stream, &mut closed).await;
                    has_warned = false;
                }
                Err(error) if !std::mem::replace(&mut has_warned, true) => {
                    let id = &self.config.id;
                    let message = format!("connection {id:?}: {error}; it will be tried again");
                    self.world.log(LogLevel::Warn, &message);
                }
                Err(_) => {}
            }
            if opened.elapsed() >= STEADY {
                pause = FIRST_PAUSE;
            }
            if lock(&self.state).is_closed || timeout(pause, &mut closed).await.is_ok() {
                return;
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn connect(&self) -> Result<Stream, String> {
        let limits = WebSocketConfig::default()
            .max_message_size(Some(MAX_PAYLOAD_BYTES))
            .read_buffer_size(8 << 10);
        let connecting = connect_async_with_config(&self.config.url, Some(limits), true);
        let connected = timeout(CONNECT_TIMEOUT, connecting).await.map_err(|_| "no answer")?;
        connected.map(|(stream, _)| stream).map_err(|error| error.to_string())
    }

    async fn converse(self: &Arc<Self>, stream: Stream, closed: &mut oneshot::Receiver<()>) {
        let (scope, opened) = (self.world.scope_of("system:ws"), Instant::now());
        let (id, direction) = (self.config.id.as_str(), "outbound");
        let (mut sink, mut messages) = stream.split();
        let (outbox, outgoing) = mpsc::unbounded_channel();
        self.offer(Some(outbox.clone()));
        // The url's parameters are left out, as they often hold a credential.
        let _ = scope.emit(&WsOpened {
            connection_id: id.into(),
            direction: direction.into(),
            ..Default::default()
        });
        let CloseFrame { code, reason } = tokio::select! {
            ending = self.read(&mut messages, &outbox) => ending,
            ending = write(&mut sink, outgoing) => ending,
            _ = closed => CloseFrame { code: CloseCode::Normal, reason: "".into() },
        };
        self.offer(None);
        let _ = scope.emit(&WsClosed {
            connection_id: id.into(),
            direction: direction.into(),
            code: Some(u16::from(code).into()),
            reason: Some(reason.as_str().into()),
            duration_ms: millis_since(opened),
            ..Default::default()
        });
        let _ = timeout(GOODBYE_TIMEOUT, sink.close()).await;
        // The lambda takes one call at a time, also from one connection to the next.
        self.call_ended.until(|| (!lock(&self.state).is_calling).then_some(())).await;
    }

    /// Reads nothing during a call, so a slow lambda slows the peer instead of filling memory.
    async fn read(self: &Arc<Self>, from: &mut SplitStream<Stream>, out: &Outbox) -> CloseFrame {
        let mut has_pinged = false;
        loop {
            let Ok(message) = timeout(SILENCE, from.next()).await else {
                if std::mem::replace(&mut has_pinged, true) {
                    return broken("the peer did not answer a ping");
                }
                let _ = out.send((Message::Ping(Default::default()), oneshot::channel().0));
                continue;
            };
            has_pinged = false;
            match message {
                None => return broken("the connection ended"),
                Some(Err(error)) => return broken(error),
                Some(Ok(Message::Close(frame))) => {
                    let silent = CloseFrame { code: CloseCode::Status, reason: "".into() };
                    return frame.unwrap_or(silent);
                }
                Some(Ok(Message::Text(text))) => {
                    self.pass_on(Data::Text(text.as_str().into())).await
                }
                Some(Ok(Message::Binary(bytes))) => self.pass_on(Data::Bytes(bytes)).await,
                Some(Ok(_)) => {}
            }
        }
    }

    async fn pass_on(self: &Arc<Self>, data: Data) {
        let Some(lambda) = self.lambda.clone() else { return };
        let is_heard = {
            let mut state = lock(&self.state);
            state.is_calling = !state.is_deaf;
            state.is_calling
        };
        if !is_heard {
            return std::future::pending().await;
        }
        let line = self.clone();
        let call = move || {
            lambda.call_once(Job::Message(data));
            lock(&line.state).is_calling = false;
            line.call_ended.notify();
        };
        let _ = spawn_blocking(call).await;
    }
}

async fn write(
    sink: &mut SplitSink<Stream, Message>,
    mut outgoing: mpsc::UnboundedReceiver<Outgoing>,
) -> CloseFrame {
    while let Some((message, written)) = outgoing.recv().await {
        match timeout(2 * SILENCE, sink.send(message)).await {
            Ok(Ok(())) => _ = written.send(()),
            Ok(Err(error)) => return broken(error),
            Err(_) => break,
        }
    }
    broken("the peer has stopped reading")
}

fn broken(reason: impl ToString) -> CloseFrame {
    CloseFrame { code: CloseCode::Abnormal, reason: reason.to_string().into() }
}
