//! A thread for network work, so that a host needs no async runtime, and none of its own is used.
//! Scripts wait on one too.

use std::{io, thread};

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// Its thread, and all work on it, ends when it is dropped.
pub(crate) struct Worker {
    pub runtime: Handle,
    _alive: oneshot::Sender<()>,
}

/// A task that is cancelled when this is dropped.
pub(crate) struct Owned<T = ()>(JoinHandle<T>);

impl Worker {
    /// The work also ends when `cut_off` does.
    pub fn start(name: &str, cut_off: impl Future + Send + 'static) -> io::Result<Self> {
        // Our TLS libraries take the process's provider. A host that has chosen one keeps it.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds anywhere")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let (alive, dropped) = oneshot::channel();
        let runtime = Builder::new_current_thread().enable_all().thread_name(name).build()?;
        let handle = runtime.handle().clone();
        let run = move || {
            runtime.block_on(async {
                tokio::select! { _ = dropped => {}, _ = cut_off => {} }
            });
            runtime.shutdown_background();
        };
        thread::Builder::new().name(name.into()).spawn(run)?;
        Ok(Self { runtime: handle, _alive: alive })
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        job: impl Future<Output = T> + Send + 'static,
    ) -> Owned<T> {
        Owned(self.runtime.spawn(job))
    }

    /// Gives `None` if the worker ends first. Dropping the future calls the job off.
    #[cfg(any(feature = "nats", feature = "webhook"))]
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let mut job = self.spawn(job);
        (&mut job.0).await.ok()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// It follows no redirect, which could take headers to another host or turn a POST into a GET.
#[cfg(any(feature = "script", feature = "webhook"))]
pub(crate) fn http_client() -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    builder.user_agent(concat!("umbilical/", env!("CARGO_PKG_VERSION")))
}
