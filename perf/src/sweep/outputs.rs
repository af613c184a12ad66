//! The ways out. Each starts from a payload that is known to be valid.

use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result, ensure};
use axum::extract::DefaultBodyLimit;
use futures_util::StreamExt;
use serde_json::{Value, json};
use umbilical::config::{AgentConfig, TapConfig};
use umbilical::{Agent, Bytes, Hub, StateFolder, StreamItem, Subscription, Tap};

use super::Line;
use super::load::{Load, TYPE};
use crate::http::{self, AGENT, LAST, Serving};
use crate::nats_server::NatsServer;
use crate::{binary, workload};

pub const WAYS: &[Line<Load>] = &[
    ("out: handler", |load| handler(load, Hub::new(), Tap::new("count"))),
    ("out: durable handler", |load| {
        let folder = workload::folder_on_disk()?;
        let hub = Hub::builder().state(StateFolder::open(&folder)?).build();
        handler(load, hub, Tap::new("count").durable())
    }),
    ("out: subscription", |load| {
        subscription(load, |mut events| {
            Ok(events
                .iter()
                .take(load.count)
                .filter(|it| it.payload().as_str() == load.json)
                .count())
        })
    }),
    ("out: async stream", |load| {
        subscription(load, |events| {
            let whole = events
                .take(load.count)
                .filter(|event| std::future::ready(event.payload().as_str() == load.json));
            Ok(tokio::runtime::Builder::new_current_thread().build()?.block_on(whole.count()))
        })
    }),
    ("out: hub stream", hub_stream),
    ("out: replay page", replay),
    ("out: replay over HTTP", replay_over_http),
    ("out: SSE", sse),
    ("out: script, one field", |load| script(load, "event.payload.changes")),
    ("out: script, whole", |load| script(load, "Object(event.payload).changes")),
    ("out: stdout, by run", |load| {
        let (nanos, output) = run_command(load, TYPE)?;
        load.check_envelopes(output.lines()).map(|()| nanos)
    }),
    ("out: webhook", |load| {
        let (nanos, bodies) = to_receiver(load, "builtin:webhook", TYPE)?;
        load.check_envelopes(bodies.lines()).map(|()| nanos)
    }),
    ("out: otlp", |load| {
        // Each of these events is a span, and each span has this attribute.
        let (nanos, bodies) = to_receiver(load, "builtin:otlp", "llm.completed")?;
        load.check(bodies.matches("gen_ai.operation.name").count()).map(|()| nanos)
    }),
    ("out: nats", nats),
];

/// The most that one read of a replay window gives.
const PAGE: usize = 2_000;

/// Until the unload, as a flush does not wait for a durable tap's handler.
fn handler(load: &Load, hub: Hub, tap: Tap) -> Result<f64> {
    let agent = hub.agent(AGENT).load()?;
    let count = load.count_at(&agent, tap.types([TYPE]))?;
    agent.flush()?;
    let nanos = load.time(|| load.publish(&agent, TYPE).map(|()| drop(hub.unload(AGENT))))?;
    load.check(count.get()).map(|()| nanos)
}

/// Publishes while another thread reads, and gives what that one got.
fn to_reader<T: Send>(
    load: &Load,
    agent: &Agent,
    read: impl FnOnce() -> Result<T> + Send,
) -> Result<(f64, T)> {
    agent.flush()?;
    thread::scope(|scope| {
        let (reader, mut got) = (scope.spawn(read), None);
        let nanos = load.time(|| {
            load.publish(agent, TYPE)?;
            agent.publish_wait(LAST.event_type, LAST.payload)?;
            got = Some(reader.join().expect("the reader panicked")?);
            Ok(())
        })?;
        Ok((nanos, got.context("it has read")?))
    })
}

fn subscription(
    load: &Load,
    count_whole: impl FnOnce(Subscription) -> Result<usize> + Send,
) -> Result<f64> {
    let hub = Hub::new();
    let agent = hub.agent(AGENT).load()?;
    let events = agent.subscribe(Tap::new("reader").types([TYPE]))?;
    let (nanos, whole) = to_reader(load, &agent, || count_whole(events))?;
    load.check(whole).map(|()| nanos)
}

fn hub_stream(load: &Load) -> Result<f64> {
    let hub = Hub::new();
    let (mut reader, mut whole) = (hub.stream(0), 0);
    let (nanos, ()) = to_reader(load, &hub.agent(AGENT).load()?, || {
        while let Some(StreamItem::Events { events, .. }) = reader.recv() {
            whole += events.envelopes().filter(|it| it.payload.as_str() == load.json).count();
            if events.envelopes().any(|event| event.event_type == LAST.event_type) {
                break;
            }
        }
        Ok(())
    })?;
    load.check(whole).map(|()| nanos)
}

fn sse(load: &Load) -> Result<f64> {
    let hub = Arc::new(Hub::new());
    let (agent, daemon) = (hub.agent(AGENT).load()?, Serving::daemon(hub.clone())?);
    let mut kept = vec![1; load.count * (load.json.len() + 256)];
    let mut stream = daemon.open_stream()?;
    let (nanos, size) = to_reader(load, &agent, || stream.read_to_last(Some(&mut kept)))?;
    load.check_envelopes(http::frames(str::from_utf8(&kept[..size])?)).map(|()| nanos)
}

/// A window that holds the load, from `seq` 2 on.
fn full_window(load: &Load, hub: &Hub) -> Result<Agent> {
    let agent = hub.agent(AGENT).replay_window(load.count).load()?;
    load.publish(&agent, TYPE)?;
    Ok(agent.flush().map(|()| agent)?)
}

/// What the window gives of the payload. It is a preview's start if the payload is large.
fn replayed(load: &Load) -> &str {
    if load.json.len() > 4096 { r#"{"_truncated":true,"preview":"{\"sql\":"# } else { load.json }
}

fn replay(load: &Load) -> Result<f64> {
    let (hub, mut whole) = (Hub::new(), 0);
    let (agent, expected) = (full_window(load, &hub)?, replayed(load));
    let nanos = load.time(|| {
        for since in (1..=load.count as u64).step_by(PAGE) {
            let events = agent.replay(Some(since), PAGE).events;
            let payloads = events.iter().map(|event| event.envelope().payload.as_str());
            whole += payloads.filter(|payload| payload.starts_with(expected)).count();
        }
        Ok(())
    })?;
    load.check(whole).map(|()| nanos)
}

fn replay_over_http(load: &Load) -> Result<f64> {
    let (hub, mut pages) = (Arc::new(Hub::new()), Vec::new());
    let daemon = full_window(load, &hub).and_then(|_| Serving::daemon(hub.clone()))?;
    let mut connection = daemon.connect()?;
    let nanos = load.time(|| {
        (1..=load.count).step_by(PAGE).try_for_each(|since| {
            let path = format!("/agents/{AGENT}/umbilical/events?since_seq={since}&limit={PAGE}");
            pages.push(connection.ask(&http::request(&format!("GET {path} HTTP/1.1"), &[]))?);
            Ok(())
        })
    })?;
    load.check(String::from_utf8(pages.concat())?.matches(replayed(load)).count()).map(|()| nanos)
}

fn with_tap(lambda: &str, event_type: &str, url: Option<String>) -> Result<AgentConfig> {
    let mut tap = TapConfig::new("out", lambda, vec![event_type.parse()?]);
    tap.max_rate_per_sec = Some(None);
    tap.options.extend(url.map(|url| ("url".into(), url.into())));
    let mut config = AgentConfig::new(AGENT);
    config.taps.push(tap);
    Ok(config)
}

/// An agent whose one tap is the function `on` of this module.
pub fn load_script(hub: &Hub, module: &str, event_type: &str) -> Result<Agent> {
    let (folder, mut config) = (tempfile::tempdir()?, with_tap("tap.js:on", event_type, None)?);
    fs::write(folder.path().join("tap.js"), module)?;
    config.folder = Some(folder.path().into());
    Ok(hub.load(config)?)
}

/// Until the agent's one tap has delivered all.
fn through_tap(load: &Load, agent: &Agent, event_type: &str) -> Result<f64> {
    agent.flush()?;
    let nanos = load.time(|| load.publish(agent, event_type).and_then(|()| Ok(agent.flush()?)))?;
    let tap = agent.taps().swap_remove(0);
    load.check(tap.delivered as usize).with_context(|| tap.last_error.unwrap_or_default())?;
    Ok(nanos)
}

fn script(load: &Load, changes: &str) -> Result<f64> {
    let module = format!("export function on(event) {{ if ({changes} !== 1) throw 'damaged' }}");
    let hub = Hub::new();
    through_tap(load, &load_script(&hub, &module, TYPE)?, TYPE)
}

/// Also gives all that a receiver on loopback was sent.
fn to_receiver(load: &Load, lambda: &str, event_type: &str) -> Result<(f64, String)> {
    let bodies = Arc::new(Mutex::new(Vec::new()));
    let kept = Arc::clone(&bodies);
    let keep = async move |body: Bytes| kept.lock().expect("nothing panics").push(body);
    let app = axum::Router::new().fallback(keep).layer(DefaultBodyLimit::disable());
    let receiver = Serving::start(|listener| axum::serve(listener, app))?;
    let (hub, url) = (Hub::new(), format!("http://{}", receiver.address));
    let nanos =
        through_tap(load, &hub.load(with_tap(lambda, event_type, Some(url))?)?, event_type)?;
    let bodies = bodies.lock().expect("nothing panics").concat();
    Ok((nanos, String::from_utf8_lossy(&bodies).into()))
}

fn nats(load: &Load) -> Result<f64> {
    let (server, hub) = (NatsServer::start()?, Hub::new());
    let config = with_tap("builtin:nats", TYPE, Some(server.url.clone()))?;
    server.expecting(load.count, || through_tap(load, &hub.load(config)?, TYPE))
}

/// Times `umbilical run` as a process, with a tap that prints the events of one type.
pub fn run_command(load: &Load, printed: &str) -> Result<(f64, String)> {
    let folder = tempfile::tempdir()?;
    let tap =
        json!({"name": "out", "lambda": "builtin:stdout", "filter": {"event_types": [printed]}});
    let config: Value = json!({"id": AGENT, "umbilical_taps": [tap]});
    fs::write(folder.path().join("agent.json"), config.to_string())?;
    fs::write(folder.path().join("events"), http::lines(&load.events()) + &http::lines(&[LAST]))?;
    let mut command = Command::new(binary::umbilical()?);
    command.args(["run", ".", "events"]).current_dir(&folder);
    let mut output = vec![1; load.count * (load.json.len() + 256)];
    output.clear();
    let nanos = load.time(|| {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        child.stdout.take().context("it is piped")?.read_to_end(&mut output)?;
        let status = child.wait()?;
        ensure!(status.success(), "it ended with {status}");
        Ok(())
    })?;
    Ok((nanos, String::from_utf8(output)?))
}
