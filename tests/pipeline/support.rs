use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use umbilical::{Agent, Event, HandlerResult, Hub, Subscription, Tap, TapContext, TapCounters};

/// Long enough for a loaded machine. Only a failing test waits it out.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn hub_with_agent() -> (Hub, Agent) {
    let hub = Hub::new();
    let agent = hub.agent("a").load().unwrap();
    (hub, agent)
}

/// An uncapped tap on `custom.*`.
pub fn custom(name: &str) -> Tap {
    Tap::new(name).types(["custom.*"]).allow_wildcard().max_rate_per_sec(None)
}

pub fn drain(agent: &Agent, subscription: &mut Subscription) -> Vec<Event> {
    agent.flush().unwrap();
    std::iter::from_fn(|| subscription.try_recv().ok()).collect()
}

pub fn numbered(n: u64) -> String {
    format!(r#"{{"n":{n}}}"#)
}

pub fn number_in(event: &Event) -> u64 {
    event.payload().as_str()[5..].trim_end_matches('}').trim().parse().unwrap()
}

pub fn publish_numbers(agent: &Agent, numbers: std::ops::Range<u64>) {
    numbers.for_each(|n| agent.publish("custom.n", numbered(n)).unwrap());
}

/// A payload of exactly `bytes` bytes.
pub fn sized(bytes: usize) -> String {
    format!(r#"{{"s":"{}"}}"#, "x".repeat(bytes - 8))
}

/// A tap's counters, which must add up.
pub fn counters(agent: &Agent, name: &str) -> TapCounters {
    let tap = agent.taps().into_iter().find(|tap| tap.name == name).unwrap();
    assert_eq!(tap.matched, tap.delivered + tap.lost() + tap.queued, "{tap:?}");
    tap
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Keeps what a handler is given.
#[derive(Clone, Default)]
pub struct Seen(Arc<Mutex<Vec<Event>>>);

impl Seen {
    pub fn handler(
        &self,
    ) -> impl FnMut(&Event, &TapContext) -> HandlerResult + Clone + Send + Sync + use<> {
        let seen = self.0.clone();
        move |event, _| {
            seen.lock().unwrap().push(event.clone());
            Ok(())
        }
    }

    pub fn map<T>(&self, read: impl Fn(&Event) -> T) -> Vec<T> {
        self.0.lock().unwrap().iter().map(read).collect()
    }

    pub fn types(&self) -> Vec<String> {
        self.map(|event| event.event_type().to_owned())
    }
}

/// Holds a handler inside its first call until dropped.
pub struct Gate {
    entered: Receiver<()>,
    _open: Sender<()>,
}

impl Gate {
    pub fn new() -> (Self, impl FnMut(&Event, &TapContext) -> HandlerResult + Send) {
        let ((enter, entered), (_open, opened)) = (mpsc::channel(), mpsc::channel());
        let handler = move |_: &Event, _: &TapContext| {
            let _ = (enter.send(()), opened.recv());
            Ok(())
        };
        (Self { entered, _open }, handler)
    }

    pub fn wait_until_entered(&self) {
        self.entered.recv_timeout(PATIENCE).unwrap();
    }

    /// Stops the agent's dispatcher, so that its ring fills.
    pub fn on_dispatcher(agent: &Agent) -> Self {
        let (gate, handler) = Self::new();
        agent.tap(Tap::new("gate").types(["test.gate"]).inline(), handler).unwrap();
        agent.publish("test.gate", "{}").unwrap();
        gate.wait_until_entered();
        gate
    }
}
