use std::fmt::{self, Write as _};
use std::io;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tokio_util::task::TaskTracker;

use super::{Access, Bodies, Daemon, Feed, Roster, Server, keep_up};
use crate::hub::Hub;

/// The settings of a [`Server`], from [`Server::builder`].
#[must_use = "call `build` to get the server"]
pub struct ServerBuilder {
    hub: Arc<Hub>,
    token: Option<String>,
    hosts: Vec<String>,
    heartbeat: Duration,
    max_connections: usize,
    request_timeout: Duration,
}

impl ServerBuilder {
    pub(super) fn new(hub: Arc<Hub>) -> Self {
        Self {
            hub,
            token: None,
            hosts: Vec::new(),
            heartbeat: Duration::from_secs(15),
            max_connections: 4096,
            request_timeout: Duration::from_secs(15),
        }
    }

    /// The bearer token. By default one is minted, and kept in the hub's state folder if it has one.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Accepts this name or address as `Host`, on any port, besides the loopback ones.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// How often a stream gets a heartbeat. The default is 15 s.
    pub fn heartbeat(mut self, period: Duration) -> Self {
        self.heartbeat = period;
        self
    }

    /// How many connections may be open. Streams can take seven in eight of them, which leaves
    /// room for publishers. The default is 4,096.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.max_connections = count;
        self
    }

    /// How long a request's headers may take, and how long its body may pause. A whole body may
    /// take eight times that. The default is 15 s.
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.request_timeout = timeout;
        self
    }

    /// Fails if the token or a host is not usable, or the state folder cannot be written.
    pub fn build(self) -> io::Result<Server> {
        let Self { hub, max_connections, request_timeout, .. } = self;
        let token = match (self.token, hub.state()) {
            (Some(token), _) => token,
            (None, Some(state)) => state.token_or(random_hex::<32>()?)?,
            (None, None) => random_hex::<32>()?,
        };
        let max_readers = max_connections - max_connections / 8;
        let daemon = Arc::new(Daemon {
            access: Access::new(token, &self.hosts)?,
            feed: Arc::new(Feed::open(&hub, random_hex::<12>()?, max_readers, self.heartbeat)?),
            roster: Roster::new(hub.clone()),
            bodies: Bodies::new(request_timeout),
            publishes: TaskTracker::new(),
            hub,
            max_connections,
            request_timeout,
        });
        let watched = Arc::downgrade(&daemon);
        thread::Builder::new().name("umbilical-upkeep".into()).spawn(move || keep_up(&watched))?;
        Ok(Server(daemon))
    }
}

fn random_hex<const BYTES: usize>() -> io::Result<String> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    let mut hex = String::new();
    bytes.iter().for_each(|byte| _ = write!(hex, "{byte:02x}"));
    Ok(hex)
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ServerBuilder").field("hosts", &self.hosts).finish_non_exhaustive()
    }
}
