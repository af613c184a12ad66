//! A `nats-server` of our own on loopback, with JetStream's file store.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_nats::jetstream;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

const STREAM: &str = "UMBILICAL";

pub struct NatsServer {
    pub url: String,
    /// For its clients.
    pub runtime: Runtime,
    process: Child,
    _store: TempDir,
}

impl NatsServer {
    pub fn start() -> Result<Self> {
        let (store, address) = (TempDir::new()?, TcpListener::bind("127.0.0.1:0")?.local_addr()?);
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let process = Command::new("nats-server")
            .args(["-js", "-a", "127.0.0.1", "-p", &address.port().to_string(), "-sd"])
            .arg(store.path())
            .stderr(Stdio::null())
            .spawn()
            .context("this needs nats-server; install it and put it on the PATH")?;
        let server = Self { process, url: format!("nats://{address}"), runtime, _store: store };
        let is_up = |_| {
            TcpStream::connect(address).inspect_err(|_| sleep(Duration::from_millis(20))).is_ok()
        };
        ensure!((0..500).any(is_up), "nats-server did not start");
        Ok(server)
    }

    pub async fn connect(&self) -> Result<jetstream::Context> {
        Ok(jetstream::new(async_nats::connect(&self.url).await?))
    }

    /// `run` starts on an empty stream, and must leave exactly `count` events there.
    pub fn expecting(&self, count: usize, run: impl FnOnce() -> Result<f64>) -> Result<f64> {
        let subjects = vec!["umbilical.>".into()];
        let config = jetstream::stream::Config { name: STREAM.into(), subjects, ..<_>::default() };
        let jetstream = self.runtime.block_on(self.connect())?;
        let mut stream = self.runtime.block_on(jetstream.create_stream(config))?;
        let figure = run()?;
        let stored = self.runtime.block_on(stream.info())?.state.messages;
        ensure!(stored == count as u64, "the stream has {stored} of {count} events");
        self.runtime.block_on(jetstream.delete_stream(STREAM))?;
        Ok(figure)
    }
}

impl Drop for NatsServer {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
