//! `builtin:nats` beside a bare async-nats publisher: the same envelopes, subjects and ids, to the
//! same JetStream file store on loopback, timed to the last acknowledgement.

use std::cell::Cell;
use std::collections::VecDeque;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_nats::header::NATS_MESSAGE_ID;
use async_nats::{HeaderMap, jetstream};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use umbilical::config::TapConfig;
use umbilical::{Hub, StateFolder};

use super::Row;
use super::leaving::{Pace, UNIT, envelope, publish, rate};
use crate::contest::{Contender, Contest};
use crate::ours::carry_everything;
use crate::workload::Events;

pub const ROW: Row = Row { id: "nats", unit: UNIT, target: 0.8, contest };

const STREAM: &str = "UMBILICAL";
/// A round is this many times the usual, so that a pipeline's start and end count for little.
const STRETCH: u32 = 3;

fn contest(mix: Events) -> Result<Contest> {
    let server = Rc::new(Server::start()?);
    let ours = |name, agents, is_durable| {
        server.contender(name, move |server, count| forward(server, mix, count, agents, is_durable))
    };
    let bare = |window: usize| {
        let name = format!("async-nats, {window} in flight");
        server.contender(&name, move |server, count| {
            server.runtime.block_on(publish_bare(server, mix, count, window))
        })
    };
    Ok(Contest::new(ours("umbilical", 1, false), vec![bare(512), bare(4096)])
        .aside(ours("umbilical, durable", 1, true))
        .aside(ours("umbilical, durable, 1,000 agents", 1000, true))
        .rounds(7))
}

struct Server {
    process: Child,
    url: String,
    runtime: Runtime,
    /// Gives each run its own agent ids, or the server would drop its events as duplicates.
    runs: Cell<u32>,
    _store: TempDir,
}

impl Server {
    fn start() -> Result<Self> {
        let (store, address) = (TempDir::new()?, TcpListener::bind("127.0.0.1:0")?.local_addr()?);
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let process = Command::new("nats-server")
            .args(["-js", "-a", "127.0.0.1", "-p", &address.port().to_string(), "-sd"])
            .arg(store.path())
            .stderr(Stdio::null())
            .spawn()
            .context("this row needs nats-server; install it and put it on the PATH")?;
        let url = format!("nats://{address}");
        let server = Self { process, url, runtime, runs: Cell::new(0), _store: store };
        let is_up = |_| TcpStream::connect(address).inspect_err(|_| sleep(Duration::from_millis(20))).is_ok();
        ensure!((0..500).any(is_up), "nats-server did not start");
        Ok(server)
    }

    async fn connect(&self) -> Result<jetstream::Context> {
        Ok(jetstream::new(async_nats::connect(&self.url).await?))
    }

    /// Each run starts on an empty stream, and must leave exactly its events there.
    fn contender(
        self: &Rc<Self>,
        name: &str,
        run: impl Fn(&Self, usize) -> Result<f64> + 'static,
    ) -> Contender {
        let (server, mut pace) = (Rc::clone(self), Pace::new(40.0));
        Contender::new(name, move |time| {
            server.runs.set(server.runs.get() + 1);
            let subjects = vec!["umbilical.>".into()];
            let config = jetstream::stream::Config { name: STREAM.into(), subjects, ..<_>::default() };
            let jetstream = server.runtime.block_on(server.connect())?;
            let mut stream = server.runtime.block_on(jetstream.create_stream(config))?;
            let count = pace.events(time * STRETCH);
            let rate = run(&server, count)?;
            let stored = server.runtime.block_on(stream.info())?.state.messages;
            ensure!(stored == count as u64, "the stream has {stored} of {count} events");
            server.runtime.block_on(jetstream.delete_stream(STREAM))?;
            Ok(pace.note(rate))
        })
    }

    fn agent_id(&self, number: usize) -> String {
        format!("agent-{}-{number}", self.runs.get())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// Ours connects while it is being timed.
fn forward(server: &Server, mix: Events, count: usize, agents: usize, is_durable: bool) -> Result<f64> {
    let folder = TempDir::new()?;
    let hub = Hub::builder().state(StateFolder::open(&folder)?).build();
    let mut tap = TapConfig::new("fleet", "builtin:nats", vec!["*".parse()?]);
    tap.when = Some(umbilical::filter::When::compile("event.source != 'system:lifecycle'")?);
    tap.options.insert("url".into(), server.url.clone().into());
    tap.durable = is_durable;
    let load = |number| {
        let mut config = carry_everything(&server.agent_id(number), false);
        config.taps.push(tap.clone());
        hub.load(config)
    };
    let agents = (0..agents).map(load).collect::<Result<Vec<_>, _>>()?;
    hub.flush()?;
    let started = Instant::now();
    publish(&agents, mix, count)?;
    hub.flush()?;
    for agent in &agents {
        while let [tap] = &agent.taps()[..]
            && tap.queued > 0
        {
            ensure!(tap.last_error.is_none(), "{:?}", tap.last_error);
            sleep(Duration::from_millis(1));
        }
    }
    Ok(rate(count, started))
}

async fn publish_bare(server: &Server, mix: Events, count: usize, window: usize) -> Result<f64> {
    let (jetstream, agent_id) = (server.connect().await?, server.agent_id(0));
    let (mut in_flight, started) = (VecDeque::new(), Instant::now());
    for (seq, event) in (1..).zip(mix.iter().cycle().take(count)) {
        let mut json = Vec::with_capacity(event.payload.len() + 192);
        envelope(event, seq, Some(&agent_id))?.write_json(&mut json);
        let mut headers = HeaderMap::new();
        headers.insert(NATS_MESSAGE_ID, format!("{agent_id}:{seq}"));
        let subject = format!("umbilical.{agent_id}.{}", event.event_type);
        in_flight.push_back(jetstream.publish_with_headers(subject, headers, json.into()).await?);
        if in_flight.len() == window {
            in_flight.pop_front().context("it is full")?.await?;
        }
    }
    for acknowledgement in in_flight {
        acknowledgement.await?;
    }
    Ok(rate(count, started))
}
