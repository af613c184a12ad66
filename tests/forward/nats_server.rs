//! A real nats-server with JetStream, on a loopback port.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use async_nats::jetstream::consumer::pull::OrderedConfig;
use async_nats::jetstream::{self, Context, Message};
use futures_util::{StreamExt, TryStreamExt};
use tempfile::TempDir;

use crate::{block_on, eventually};

/// Killed with SIGKILL when dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct NatsServer {
    process: Option<Process>,
    address: SocketAddr,
    pub url: String,
    pub folder: TempDir,
}

impl NatsServer {
    /// `settings` is the text of its config file.
    pub fn start(settings: &str) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("conf"), settings).unwrap();
        let mut server = Self { process: None, address, url: format!("nats://{address}"), folder };
        server.restart();
        server
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        let port = self.address.port().to_string();
        let process = Command::new("nats-server")
            .args(["-c", "conf", "-js", "-sd", "store", "-a", "127.0.0.1", "-p", &port])
            .current_dir(&self.folder)
            .stderr(Stdio::null())
            .spawn();
        self.process = Some(Process(process.expect("nats-server is not on the PATH")));
        eventually(|| TcpStream::connect(self.address).is_ok());
    }

    pub fn with_client<T>(&self, work: impl AsyncFnOnce(Context) -> T) -> T {
        block_on(async {
            work(jetstream::new(async_nats::connect(&self.url).await.unwrap())).await
        })
    }

    /// All that a stream holds, in its order.
    pub fn messages(&self, stream: &str) -> Vec<async_nats::Message> {
        self.with_client(async |jetstream| {
            let stream = jetstream.get_stream(stream).await.unwrap();
            let count = stream.cached_info().state.messages as usize;
            let consumer = stream.create_consumer(OrderedConfig::default()).await.unwrap();
            let messages = consumer.messages().await.unwrap().take(count);
            messages.map_ok(|it: Message| it.message).try_collect().await.unwrap()
        })
    }
}
