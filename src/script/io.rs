//! The one thread on which a hub's timers, sockets and requests wait.

use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

/// The thread starts on first use, and ends when this is dropped.
#[derive(Default)]
pub(super) struct Io(OnceLock<(Handle, oneshot::Sender<()>)>);

/// A task that is cancelled when this is dropped.
pub(super) struct Owned(AbortHandle);

impl Io {
    pub fn detach(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.get_or_init(start).0.spawn(task);
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> Owned {
        Owned(self.0.get_or_init(start).0.spawn(task).abort_handle())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.0.abort();
    }
}

fn start() -> (Handle, oneshot::Sender<()>) {
    // This fails if the host has chosen a provider, which then serves us too.
    #[allow(deprecated, reason = "ring lacks post-quantum algorithms, but builds without CMake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let runtime = Builder::new_current_thread().enable_all().thread_name("umbilical-call").build();
    let runtime = runtime.expect("the system refused an event loop");
    let (handle, (open, closed)) = (runtime.handle().clone(), oneshot::channel());
    let serve = move || {
        let _ = runtime.block_on(closed);
        runtime.shutdown_background();
    };
    let thread = thread::Builder::new().name("umbilical-io".into()).spawn(serve);
    thread.expect("the system refused a thread");
    (handle, open)
}

/// Cuts a user's delay to one that can be added to any [`Instant`].
pub(super) fn bounded(delay: Duration) -> Duration {
    delay.min(Duration::from_secs(10 * 365 * 86_400))
}

pub(super) fn millis_since(start: Instant) -> f64 {
    start.elapsed().as_micros() as f64 / 1000.0
}
