//! The daemon: a hub's HTTP API, to serve on its own or to mount in an [`axum`] app.
//!
//! ```no_run
//! use umbilical::{Hub, server::Server};
//!
//! # async fn host() -> std::io::Result<()> {
//! let server = Server::builder(Hub::new()).token("a long random string").build()?;
//! let agent = server.hub().agent("coder").load().expect("the id is free");
//!
//! let app = axum::Router::new().nest("/umbilical", server.router());
//! # Ok(()) }
//! ```
//!
//! [`Server::serve`] adds what a router cannot have: limits on connections and on slow headers,
//! and a shutdown that open streams do not hold up.

mod access;
mod agents;
mod body;
mod builder;
mod error;
mod events;
mod listen;
mod metrics;
mod openapi;
mod page;
mod params;
mod publish;
mod routes;
mod schemas;
mod status;

use std::fmt;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

pub use axum;
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;

pub use self::builder::ServerBuilder;
use self::{access::Access, agents::Roster, body::Bodies, events::Feed};
use crate::agent::LoadError;
use crate::hub::Hub;
use crate::taxonomy::DaemonStarted;
use crate::wait::block_on;

const UPKEEP_PERIOD: Duration = Duration::from_millis(250);
const LONGEST_UPKEEP_PERIOD: Duration = Duration::from_secs(10);

/// A hub with its HTTP API. Clones are handles to the same one.
#[derive(Clone)]
pub struct Server(Arc<Daemon>);

/// What the routes share.
struct Daemon {
    hub: Arc<Hub>,
    access: Access,
    roster: Roster,
    feed: Arc<Feed>,
    bodies: Bodies,
    /// The publishes under way, which a shutdown lets finish.
    publishes: TaskTracker,
    max_connections: usize,
    request_timeout: Duration,
}

impl Server {
    /// Starts from the default settings. Give it a `Hub` or an `Arc<Hub>`.
    pub fn builder(hub: impl Into<Arc<Hub>>) -> ServerBuilder {
        ServerBuilder::new(hub.into())
    }

    /// The hub that it serves.
    pub fn hub(&self) -> &Hub {
        &self.0.hub
    }

    /// What clients must send as `Authorization: Bearer <token>`.
    pub fn token(&self) -> &str {
        self.0.access.token()
    }

    /// What `GET /metrics` gives: every counter in Prometheus's text format, to add to your own.
    pub fn metrics(&self) -> String {
        metrics::render(&self.0)
    }

    /// Every route, behind its token, `Host` and `Origin` checks, and the live page at `/page`. Call
    /// [`shutdown`](Self::shutdown) when your server stops, or open streams will keep it waiting.
    /// Unless you call [`start`](Self::start), give your address to [`Hub::listens_on`].
    pub fn router(&self) -> axum::Router {
        routes::mountable(&self.0)
    }

    /// Emits `daemon.started`, loads the agents in these folders, and emits
    /// `daemon.autostart.report`. From then on, each agent follows the changes to its folder.
    ///
    /// It blocks. If a config is at fault, no agent is loaded.
    pub fn start(
        &self,
        address: SocketAddr,
        folders: &[impl AsRef<Path>],
    ) -> Result<(), LoadError> {
        let Daemon { hub, roster, .. } = &*self.0;
        hub.listens_on(address);
        let folders = roster.read_folders(folders)?;
        let (host, port) = (address.ip().to_string(), address.port().into());
        let started = DaemonStarted { host: host.as_str().into(), port, ..Default::default() };
        hub.daemon().emit_wait(&started).map_err(|_| LoadError::Closed)?;
        // Each agent has a ring of its own, so only waiting puts their events in order.
        let _ = block_on(hub.daemon().inbox().sequenced());
        let report = serde_json::json!({ "report": roster.autostart(folders)? });
        hub.daemon().publish_wait("daemon.autostart.report", report).map_err(|_| LoadError::Closed)
    }

    /// Serves until `stop` completes, then [shuts down](Self::shutdown). That takes the hub's
    /// [drain timeout](crate::HubBuilder::drain_timeout) and 1.5 s more at most.
    ///
    /// On a listener that is not loopback, any IP address is accepted as `Host`.
    pub async fn serve(&self, listener: TcpListener, stop: impl Future<Output = ()>) {
        listen::serve(self, listener, stop).await;
    }

    /// Shuts the hub down: taps drain, and each open stream gets `agent.unloaded` and ends. Says
    /// whether every handler finished in time.
    pub async fn shutdown(&self) -> bool {
        let daemon = self.0.clone();
        off_the_workers(move || {
            let is_drained = daemon.hub.shutdown();
            daemon.feed.close();
            is_drained
        })
        .await
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Server").field("hub", &self.0.hub).finish_non_exhaustive()
    }
}

/// Runs work that blocks or computes for long. It goes on to its end if the caller is cancelled.
async fn off_the_workers<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Reserves cursors and watches folders for as long as the daemon lives, on about 1% of a core at
/// most.
fn keep_up(daemon: &Weak<Daemon>) {
    while let Some(daemon) = daemon.upgrade() {
        daemon.feed.reserve_cursors();
        let began = Instant::now();
        let has_changes = daemon.roster.scan_folders();
        let pause = (began.elapsed() * 100).clamp(UPKEEP_PERIOD, LONGEST_UPKEEP_PERIOD);
        daemon.roster.follow_folders();
        drop(daemon);
        thread::sleep(if has_changes { UPKEEP_PERIOD } else { pause });
    }
}
