//! Connections: how many, how slow, and how they end.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::error::Code;
use super::{Server, routes};

/// Bounds a request's headers, and what waits to be written to a reader that has stalled.
const BUFFER_BYTES: usize = 128 << 10;
/// How many connections past the limit are told so at a time, and how long each gets to ask.
const MAX_REFUSALS: usize = 256;
const REFUSAL_TIME: Duration = Duration::from_secs(1);
const LINGER: Duration = Duration::from_secs(3);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// What a shutdown gives to publishes under way, and then to readers.
const PUBLISH_GRACE: Duration = Duration::from_millis(500);
const READER_GRACE: Duration = Duration::from_secs(1);

pub(super) async fn serve(server: &Server, listener: TcpListener, stop: impl Future<Output = ()>) {
    let daemon = &server.0;
    if let Ok(address) = listener.local_addr() {
        daemon.hub.listens_on(address);
        if !address.ip().is_loopback() {
            daemon.access.allow_any_address();
        }
    }
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(daemon.request_timeout);
    http.max_buf_size(BUFFER_BYTES);
    let mut once = http.clone();
    once.keep_alive(false).header_read_timeout(REFUSAL_TIME);
    let app = routes::standalone(daemon);
    let full = || async { Code::TooManyConnections.because("too many connections; try again") };
    let refusal = Router::new().fallback(full);

    let (mut connections, mut refusals) = (JoinSet::new(), JoinSet::new());
    let (mut stop, stopping, mut is_failing) = (pin!(stop), CancellationToken::new(), false);
    loop {
        let accepted = tokio::select! {
            biased;
            () = &mut stop => break,
            Some(_) = connections.join_next() => continue,
            Some(_) = refusals.join_next() => continue,
            accepted = listener.accept() => accepted,
        };
        let was_failing = std::mem::replace(&mut is_failing, accepted.is_err());
        match accepted {
            Ok((socket, _)) if connections.len() < daemon.max_connections => {
                connections.spawn(converse(
                    socket,
                    http.clone(),
                    app.clone(),
                    stopping.child_token(),
                ));
            }
            Ok((socket, _)) if refusals.len() < MAX_REFUSALS => {
                refusals.spawn(converse(socket, once.clone(), refusal.clone(), stopping.clone()));
            }
            Ok(_) => {}
            Err(error) => {
                if !was_failing {
                    tracing::warn!("cannot accept connections: {error}");
                }
                sleep(ACCEPT_RETRY).await;
            }
        }
    }

    drop(listener);
    stopping.cancel();
    daemon.publishes.close();
    let _ = timeout(PUBLISH_GRACE, daemon.publishes.wait()).await;
    server.shutdown().await;
    let _ = timeout(READER_GRACE, async { while connections.join_next().await.is_some() {} }).await;
}

async fn converse(
    mut socket: TcpStream,
    http: http1::Builder,
    app: Router,
    stopping: CancellationToken,
) {
    let _ = socket.set_nodelay(true);
    {
        let service = TowerToHyperService::new(app);
        let mut connection = pin!(http.serve_connection(TokioIo::new(&mut socket), service));
        if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
    // Closing with unread bytes sends a reset. A client that is still sending a refused body
    // would get that in place of our answer.
    let _ = socket.shutdown().await;
    let mut nowhere = tokio::io::sink();
    let drained = timeout(LINGER, tokio::io::copy(&mut socket, &mut nowhere));
    stopping.run_until_cancelled(drained).await;
}
