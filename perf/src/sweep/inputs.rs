//! The ways in. Each ends in a handler that compares the payload.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;
use umbilical::lines::ParsedEvent;
use umbilical::taxonomy::{DbWrite, FromPayload};
use umbilical::{Agent, AsJson, Bytes, Hub, Payload, PublishError, Tap};

use super::Line;
use super::load::{Load, TYPE};
use super::outputs::{load_script, run_command};
use crate::http::{self, AGENT, LAST, Serving};

pub const WAYS: &[Line<Load>] = &[
    ("in: raw", |load| each(load, |agent| agent.publish_wait(TYPE, load.json))),
    ("in: Bytes", |load| {
        let bytes = Bytes::copy_from_slice(load.json.as_bytes());
        each(load, |agent| agent.publish_wait(TYPE, bytes.clone()))
    }),
    ("in: Serialize", |load| each(load, |agent| agent.publish_wait(TYPE, AsJson(&load.fields)))),
    ("in: typed", |load| {
        let typed = DbWrite::from_payload(Payload::new(load.json)?)?;
        each(load, |agent| agent.emit_wait(&typed))
    }),
    ("in: batch", batch),
    ("in: HTTP", post),
    ("in: run", run),
    ("in: emit_event", emit_event),
];

/// A batch or a request has about this many bytes.
const GROUP_BYTES: usize = 256 << 10;

fn to_handler(load: &Load, agent: &Agent, publish: impl FnOnce() -> Result<()>) -> Result<f64> {
    let count = load.count_at(agent, Tap::new("count").types([TYPE, "custom.copy"]))?;
    agent.flush()?;
    let nanos = load.time(|| publish().and_then(|()| Ok(agent.flush()?)))?;
    load.check(count.get()).map(|()| nanos)
}

fn each(load: &Load, publish: impl Fn(&Agent) -> Result<(), PublishError>) -> Result<f64> {
    let hub = Hub::new();
    let agent = hub.agent(AGENT).load()?;
    to_handler(load, &agent, || Ok((0..load.count).try_for_each(|_| publish(&agent))?))
}

fn batch(load: &Load) -> Result<f64> {
    let (hub, events) = (Hub::new(), load.events());
    let agent = hub.agent(AGENT).load()?;
    let mut batch = agent.batch();
    to_handler(load, &agent, || {
        events.chunks(GROUP_BYTES.div_ceil(load.json.len())).try_for_each(|events| {
            events.iter().try_for_each(|event| batch.push(event.event_type, event.payload))?;
            Ok(batch.publish_wait()?)
        })
    })
}

fn post(load: &Load) -> Result<f64> {
    let (hub, events) = (Arc::new(Hub::new()), load.events());
    let (agent, daemon) = (hub.agent(AGENT).load()?, Serving::daemon(hub.clone())?);
    let groups = events.chunks(GROUP_BYTES.div_ceil(load.json.len()));
    let (requests, mut connection) = (Vec::from_iter(groups.map(http::post)), daemon.connect()?);
    to_handler(load, &agent, || requests.iter().try_for_each(|it| connection.ask(it).map(drop)))
}

/// Prints only the last event, whose `seq` says how many came before.
fn run(load: &Load) -> Result<f64> {
    let (nanos, output) = run_command(load, LAST.event_type)?;
    let seq = ParsedEvent::parse(&output)?.envelope().seq as usize;
    ensure!(seq == load.count + 2, "the last event has seq {seq}");
    Ok(nanos)
}

fn emit_event(load: &Load) -> Result<f64> {
    let script = "export async function on({ payload: { count, json } }) {
        const event = { event_type: 'custom.copy', payload: JSON.parse(json) };
        while (count-- > 0) await adf.emit_event(event);
    }";
    let (hub, order) = (Hub::new(), json!({"count": load.count, "json": load.json}));
    let agent = load_script(&hub, script, "custom.order")?;
    to_handler(load, &agent, || Ok(agent.publish("custom.order", order)?))
}
