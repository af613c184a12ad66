//! `builtin:nats` beside a bare async-nats publisher: the same envelopes, subjects and ids, to the
//! same JetStream file store on loopback, timed to the last acknowledgement.

use std::collections::VecDeque;
use std::rc::Rc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_nats::HeaderMap;
use async_nats::header::NATS_MESSAGE_ID;
use tempfile::TempDir;
use umbilical::config::TapConfig;
use umbilical::{Hub, StateFolder};

use super::Row;
use super::leaving::{Pace, UNIT, envelope, publish, rate};
use crate::contest::{Contender, Contest};
use crate::nats_server::NatsServer;
use crate::ours::carry_everything;
use crate::workload::Events;

pub const ROW: Row = Row { id: "nats", unit: UNIT, target: 0.8, contest };

/// A round is this many times the usual, so that a pipeline's start and end count for little.
const STRETCH: u32 = 3;

fn contest(mix: Events) -> Result<Contest> {
    let server = Rc::new(NatsServer::start()?);
    let ours = |name, agents, is_durable| {
        contender(&server, name, move |server, count| forward(server, mix, count, agents, is_durable))
    };
    let bare = |window: usize| {
        contender(&server, &format!("async-nats, {window} in flight"), move |server, count| {
            server.runtime.block_on(publish_bare(server, mix, count, window))
        })
    };
    Ok(Contest::new(ours("umbilical", 1, false), vec![bare(512), bare(4096)])
        .aside(ours("umbilical, durable", 1, true))
        .aside(ours("umbilical, durable, 1,000 agents", 1000, true))
        .rounds(7))
}

fn contender(
    server: &Rc<NatsServer>,
    name: &str,
    run: impl Fn(&NatsServer, usize) -> Result<f64> + 'static,
) -> Contender {
    let (server, mut pace) = (Rc::clone(server), Pace::new(40.0));
    Contender::new(name, move |time| {
        let count = pace.events(time * STRETCH);
        Ok(pace.note(server.expecting(count, || run(&server, count))?))
    })
}

/// One that no run has had, or the server could drop its events as duplicates.
fn fresh_agent_id() -> String {
    format!("agent-{:x}", fastrand::u64(..))
}

/// Ours connects while it is being timed.
fn forward(server: &NatsServer, mix: Events, count: usize, agents: usize, is_durable: bool) -> Result<f64> {
    let folder = TempDir::new()?;
    let hub = Hub::builder().state(StateFolder::open(&folder)?).build();
    let mut tap = TapConfig::new("fleet", "builtin:nats", vec!["*".parse()?]);
    tap.when = Some(umbilical::filter::When::compile("event.source != 'system:lifecycle'")?);
    tap.options.insert("url".into(), server.url.clone().into());
    tap.durable = is_durable;
    let load = |_| {
        let mut config = carry_everything(&fresh_agent_id(), false);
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

async fn publish_bare(server: &NatsServer, mix: Events, count: usize, window: usize) -> Result<f64> {
    let (jetstream, agent_id) = (server.connect().await?, fresh_agent_id());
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
