//! Script lambdas, on the real engine, SQLite and loopback sockets.

mod calls;
#[cfg(feature = "cli")]
mod command;
mod database;
mod declarations;
mod fetch;
mod limits;
mod loading;
mod loops;
mod reads;
#[cfg(feature = "cli")]
mod replication;
mod services;

use std::cell::RefCell;
use std::fs;
use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use umbilical::config::AgentConfig;
use umbilical::{Agent, Hub, HubBuilder, Tap, TapCounters};

/// Only a test that is about to fail waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// An agent in a folder of its own, and all of its events.
struct Rig {
    hub: Hub,
    agent: Agent,
    folder: TempDir,
    incoming: Receiver<Value>,
    seen: RefCell<Vec<Value>>,
}

fn folder(config: &Value, files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut config = config.clone();
    config["id"] = json!("a");
    for (name, text) in [("agent.json", config.to_string().as_str())].iter().chain(files) {
        write(&folder.path().join(name), text);
    }
    folder
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn tap(name: &str, lambda: &str, event_type: &str) -> Value {
    let filter = json!({"event_types": [event_type], "allow_wildcard": true});
    json!({"name": name, "lambda": lambda, "filter": filter, "max_rate_per_sec": null})
}

/// `settings`, with the tap `t`, which calls `on` in `t.ts` for each `custom.in`.
fn one_tap(mut settings: Value) -> Value {
    settings["umbilical_taps"] = json!([tap("t", "t.ts:on", "custom.in")]);
    settings
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Rig {
    fn new(hub: HubBuilder, config: Value, files: &[(&str, &str)]) -> Self {
        let (hub, folder) = (hub.build(), folder(&config, files));
        let (sender, incoming) = mpsc::channel();
        let all = Tap::new("all").allow_wildcard().max_rate_per_sec(None);
        let agent = hub.agent_from(AgentConfig::from_folder(folder.path()).unwrap());
        let agent = agent.tap(all, move |event, _| {
            let line = event.to_string().replace("\\ud83d", "?");
            Ok(sender.send(serde_json::from_str(&line)?)?)
        });
        Self { agent: agent.load().unwrap(), hub, folder, incoming, seen: RefCell::default() }
    }

    /// [`one_tap`] on a script that can call `out(value)`.
    fn script(settings: Value, source: &str) -> Self {
        Self::script_on(Hub::builder(), settings, source)
    }

    fn script_on(hub: HubBuilder, settings: Value, source: &str) -> Self {
        let out =
            "function out(v) { return adf.emit_event({event_type: 'custom.out', payload: {v}}) }";
        Self::new(hub, one_tap(settings), &[("t.ts", &format!("{source}\n{out}"))])
    }

    /// A script that makes the call which each event names.
    fn caller(hub: HubBuilder, settings: Value) -> Self {
        let source = "export const on = ({payload: {name, input}}) => adf[name](input)
            .then(out, (error) => out({code: error.code, message: error.message}))";
        Self::script_on(hub, settings, source)
    }

    /// The call's value, or its error's code and message.
    fn call(&self, name: &str, input: Value) -> Value {
        self.send(json!({"name": name, "input": input}));
        self.outputs().pop().unwrap()
    }

    fn send(&self, payload: Value) {
        self.agent.publish("custom.in", payload).unwrap();
    }

    fn events(&self) -> Vec<Value> {
        assert!(self.agent.flush_timeout(PATIENCE));
        self.seen.borrow_mut().extend(self.incoming.try_iter());
        self.seen.borrow().clone()
    }

    fn of_type(&self, event_type: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["event_type"] == event_type).collect()
    }

    fn field(&self, event_type: &str, key: &str) -> Vec<Value> {
        self.of_type(event_type).iter().map(|event| event["payload"][key].clone()).collect()
    }

    fn outputs(&self) -> Vec<Value> {
        self.field("custom.out", "v")
    }

    fn errors(&self) -> Vec<String> {
        self.field("lambda.failed", "error").iter().map(|it| it.as_str().unwrap().into()).collect()
    }

    fn counters(&self, tap: &str) -> TapCounters {
        self.agent.taps().into_iter().find(|counters| counters.name == tap).unwrap()
    }

    fn reconfigure(&self, config: Value) -> Result<(), umbilical::LoadError> {
        let mut config = AgentConfig::from_json("a", &config.to_string()).unwrap();
        config.folder = Some(self.folder.path().into());
        self.agent.reconfigure(config)
    }
}
