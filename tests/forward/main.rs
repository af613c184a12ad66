//! Durable taps and the built-ins, against real files, sockets and servers on loopback.
//!
//! The tests that need `nats-server` on the `PATH` are ignored; `-- --include-ignored` runs them.

mod command;
mod durable;
mod fleet;
mod nats;
mod nats_server;
mod otlp;
mod receiver;
mod webhook;

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use umbilical::config::AgentConfig;
use umbilical::{Agent, Hub, HubBuilder, StateFolder, TapCounters};

/// Long enough that only a fault reaches it.
const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "it never came true");
        sleep(Duration::from_millis(10));
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

fn with_state(folder: impl AsRef<Path>) -> HubBuilder {
    Hub::builder().state(StateFolder::open(folder).unwrap()).drain_timeout(PATIENCE)
}

/// A config with one tap, `out`, of the `custom.*` events.
fn document(lambda: &str, durable: bool, options: Value) -> Value {
    let filter = json!({"event_types": ["custom.*"], "allow_wildcard": true});
    let tap = json!({"name": "out", "lambda": lambda, "durable": durable, "filter": filter, "options": options});
    json!({"umbilical_taps": [tap]})
}

fn config(id: &str, lambda: &str, durable: bool, options: Value) -> AgentConfig {
    AgentConfig::from_json(id, &document(lambda, durable, options).to_string()).unwrap()
}

fn publish(agent: &Agent, numbers: std::ops::Range<u64>) {
    numbers.for_each(|n| agent.publish_wait("custom.n", &*format!("{{\"n\":{n}}}")).unwrap());
}

fn lines(numbers: std::ops::Range<u64>) -> String {
    numbers
        .map(|n| format!("{{\"event_type\":\"custom.n\",\"payload\":{{\"n\":{n}}}}}\n"))
        .collect()
}

fn number(envelope: &str) -> u64 {
    serde_json::from_str::<Value>(envelope).unwrap()["payload"]["n"].as_u64().unwrap()
}

/// The first tap's counters, which must add up.
#[track_caller]
fn counters(agent: &Agent) -> TapCounters {
    let tap = agent.taps().remove(0);
    assert_eq!(tap.matched, tap.delivered + tap.lost() + tap.queued);
    tap
}
