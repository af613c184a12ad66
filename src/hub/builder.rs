use std::fmt;
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use super::Hub;
use crate::agent::{Host, Resolver, Runtime, ServiceProvider, TapSite};
use crate::clock::Clock;
use crate::dispatch::Dispatcher;
use crate::event::Event;
use crate::state::{MemoryStore, SeqStore, StateFolder};
use crate::stream::Stream;
use crate::tap::{EachEvent, Handler, HandlerResult, TapContext};

const DEFAULT_BYTE_CAP: usize = 64 << 20;
const MAX_BACKLOG_BYTES: usize = 1 << 30;

/// The settings of a [`Hub`], from [`Hub::builder`].
#[must_use = "call `build` to start the hub"]
pub struct HubBuilder {
    clock: Option<Clock>,
    state: Option<StateFolder>,
    seq_store: Arc<dyn SeqStore>,
    resolvers: Vec<Box<dyn Resolver>>,
    provider: Option<Box<dyn ServiceProvider>>,
    pub(crate) host: Host,
    dispatchers: Option<usize>,
    spin: bool,
    backlog_bytes: usize,
    tap_queue_bytes: usize,
    stream_bytes: usize,
    #[cfg(feature = "durable")]
    spool_bytes: u64,
    drain_timeout: Duration,
    follow_timestamps: bool,
}

impl HubBuilder {
    pub(crate) fn new(
        resolvers: Vec<Box<dyn Resolver>>,
        provider: Option<Box<dyn ServiceProvider>>,
    ) -> Self {
        Self {
            clock: None,
            state: None,
            seq_store: Arc::new(MemoryStore::default()),
            resolvers,
            provider,
            host: Host::default(),
            dispatchers: None,
            spin: false,
            backlog_bytes: DEFAULT_BYTE_CAP,
            tap_queue_bytes: DEFAULT_BYTE_CAP,
            stream_bytes: DEFAULT_BYTE_CAP,
            #[cfg(feature = "durable")]
            spool_bytes: 1 << 30,
            drain_timeout: Duration::from_secs(5),
            follow_timestamps: false,
        }
    }

    /// Keeps state in a folder, so that no `seq` is ever used twice. Without one, each agent
    /// counts from 1 in each new hub.
    pub fn state(self, folder: StateFolder) -> Self {
        Self { state: Some(folder.clone()), ..self }.seq_store(folder)
    }

    /// Keeps `seq` reservations in a store of your own.
    pub fn seq_store(mut self, store: impl SeqStore) -> Self {
        self.seq_store = Arc::new(store);
        self
    }

    /// Lets a config's taps name this handler as their `lambda`. Each tap gets its own clone.
    pub fn handler(
        mut self,
        name: impl Into<String>,
        handler: impl FnMut(&Event, &TapContext) -> HandlerResult + Clone + Send + Sync + 'static,
    ) -> Self {
        self.resolvers.insert(0, Box::new(HostHandler { name: name.into(), handler }));
        self
    }

    /// Takes the time from this clock.
    pub fn clock(mut self, clock: Clock) -> Self {
        self.clock = Some(clock);
        self
    }

    /// How many threads sequence and route events. The default is one for every four cores, from
    /// 1 to 4. An agent stays on one of them.
    pub fn dispatchers(mut self, count: usize) -> Self {
        self.dispatchers = Some(count.max(1));
        self
    }

    /// Lets dispatchers spin, each on a whole core, until 100 ms after their last event. Quick
    /// handlers then run at once, and [inline](crate::Tap::inline) ones a little sooner still.
    pub fn spin(mut self, spin: bool) -> Self {
        self.spin = spin;
        self
    }

    /// Each agent's byte cap: how much may be published and not yet sequenced. The default is
    /// 64 MiB, and the most is 1 GiB.
    pub fn backlog_bytes(mut self, bytes: usize) -> Self {
        self.backlog_bytes = bytes.min(MAX_BACKLOG_BYTES);
        self
    }

    /// How much may wait in each tap's queue. The default is 64 MiB.
    pub fn tap_queue_bytes(mut self, bytes: usize) -> Self {
        self.tap_queue_bytes = bytes;
        self
    }

    /// How much the [stream](Hub::stream) keeps for its readers. The default is 64 MiB.
    pub fn stream_bytes(mut self, bytes: usize) -> Self {
        self.stream_bytes = bytes;
        self
    }

    /// How much may wait in the spool that all [durable](crate::Tap::durable) taps share. The
    /// default is 1 GiB. Events that are set aside can take a quarter as much again.
    #[cfg(feature = "durable")]
    pub fn spool_bytes(mut self, bytes: u64) -> Self {
        self.spool_bytes = bytes;
        self
    }

    /// How long an unload or a shutdown waits for handlers. The default is 5 s.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.drain_timeout = timeout;
        self
    }

    /// For playing recordings: token buckets go by the timestamps of
    /// [recorded events](crate::PublishBatch::push_envelope) instead of the clock.
    pub fn buckets_follow_timestamps(mut self, follow: bool) -> Self {
        self.follow_timestamps = follow;
        self
    }

    /// Starts the hub's dispatchers.
    pub fn build(self) -> Hub {
        let cores = available_parallelism().map_or(1, usize::from);
        let clock = self.clock.unwrap_or_else(Clock::system);
        let dispatchers = (0..self.dispatchers.unwrap_or((cores / 4).clamp(1, 4)))
            .map(|_| Dispatcher::start(clock.clone(), cores, self.spin))
            .collect();
        let runtime = Runtime {
            clock,
            dispatchers,
            agents_seated: 0.into(),
            stream: Arc::new(Stream::new(self.stream_bytes)),
            #[cfg(feature = "durable")]
            spool: self
                .state
                .clone()
                .map(|folder| crate::spool::in_folder(folder, self.spool_bytes)),
            #[cfg(not(feature = "durable"))]
            spool: None,
            state: self.state,
            seq_store: self.seq_store,
            resolvers: self.resolvers,
            provider: self.provider,
            host: Arc::new(self.host),
            backlog_bytes: self.backlog_bytes,
            tap_queue_bytes: self.tap_queue_bytes,
            follow_timestamps: self.follow_timestamps,
        };
        Hub::start(runtime, self.drain_timeout)
    }
}

struct HostHandler<F> {
    name: String,
    handler: F,
}

impl<F> Resolver for HostHandler<F>
where
    F: FnMut(&Event, &TapContext) -> HandlerResult + Clone + Send + Sync + 'static,
{
    fn resolve(&self, site: &TapSite) -> Option<Result<Box<dyn Handler>, String>> {
        (site.tap.lambda == self.name).then(|| Ok(Box::new(EachEvent(self.handler.clone())) as _))
    }

    fn name(&self) -> Option<&str> {
        Some(&self.name)
    }
}

impl fmt::Debug for HubBuilder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("HubBuilder").field("state", &self.state).finish_non_exhaustive()
    }
}
