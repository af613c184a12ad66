//! One connection to a server, which is never mended.
//!
//! After a reconnect async-nats sends what it had buffered, which would overtake the events that
//! were lost with the old socket. So a link ends at its first break, and all work on it with it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::ConnectOptions;
use async_nats::jetstream::{Context, ContextBuilder};
use tokio::sync::Notify;

use super::server::Server;
use crate::forward::worker::Worker;

const BROKEN: &str = "the connection was lost";

pub(super) struct Link {
    worker: Worker,
    pub jetstream: Context,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    was_connected: AtomicBool,
    is_broken: AtomicBool,
    broke: Notify,
}

impl Link {
    pub async fn open(server: Server, timeout: Duration) -> Result<Self, String> {
        let state = Arc::new(State::default());
        let (watched, told, marked) = (state.clone(), state.clone(), state.clone());
        let worker = Worker::start("umbilical-nats", async move { watched.broke.notified().await });
        let worker = worker.map_err(|error| error.to_string())?;
        // This is asked before every attempt to connect, the first ones too.
        let delay = move |_| {
            if !told.was_connected.load(Relaxed) {
                return Duration::ZERO;
            }
            told.is_broken.store(true, Relaxed);
            told.broke.notify_one();
            Duration::from_secs(3600)
        };
        let options = ConnectOptions::new().connection_timeout(timeout);
        let connecting = async move {
            let client = server.connect(options.reconnect_delay_callback(delay)).await?;
            marked.was_connected.store(true, Relaxed);
            // Its own limit is taken a message at a time, so taps that share it can deadlock.
            Ok::<_, String>(
                ContextBuilder::new().max_ack_inflight(1 << 20).timeout(timeout).build(client),
            )
        };
        let jetstream = worker.run(connecting).await.ok_or(BROKEN)??;
        Ok(Self { worker, jetstream, state })
    }

    pub fn is_broken(&self) -> bool {
        self.state.is_broken.load(Relaxed)
    }

    /// Runs a job on the link's thread, unless the link breaks first.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, String> {
        self.worker.run(job).await.ok_or_else(|| BROKEN.into())
    }
}
