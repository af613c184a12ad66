//! A thread for network work, so that a host needs no async runtime, and none of its own is used.

use std::thread;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::tap::Setback;

/// Its thread, and all work on it, ends when it is dropped.
pub(super) struct Worker {
    runtime: Handle,
    _alive: oneshot::Sender<()>,
}

impl Worker {
    /// The work also ends when `cut_off` does.
    pub fn start(name: &str, cut_off: impl Future + Send + 'static) -> Result<Self, Setback> {
        // Our TLS libraries take the process's provider. A host that has chosen one keeps it.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let (alive, dropped) = oneshot::channel();
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Setback::unavailable)?;
        let handle = runtime.handle().clone();
        let run = move || {
            runtime.block_on(async {
                tokio::select! { _ = dropped => {}, _ = cut_off => {} }
            });
            runtime.shutdown_background();
        };
        thread::Builder::new().name(name.into()).spawn(run).map_err(Setback::unavailable)?;
        Ok(Self { runtime: handle, _alive: alive })
    }

    /// Gives `None` if the worker ends first. Dropping the future calls the job off.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let mut job = AbortOnDrop(self.runtime.spawn(job));
        (&mut job.0).await.ok()
    }
}

struct AbortOnDrop<T>(JoinHandle<T>);

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
