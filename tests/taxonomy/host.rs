//! A real hub with one agent, and a subscription to all that it publishes.

use serde_json::Value;
use umbilical::{Agent, AgentBuilder, Event, Hub, Subscription, Tap};

pub struct Host {
    pub hub: Hub,
    pub agent: Agent,
    all: Subscription,
}

impl Host {
    pub fn new() -> Self {
        Self::with(Hub::new(), |agent| agent)
    }

    pub fn with(hub: Hub, describe: impl FnOnce(AgentBuilder) -> AgentBuilder) -> Self {
        let agent = describe(hub.agent("scout")).load().unwrap();
        agent.flush().unwrap();
        let all = agent.subscribe(Tap::new("all").allow_wildcard()).unwrap();
        Self { hub, agent, all }
    }

    /// What was published since the last call.
    pub fn events(&mut self) -> Vec<Event> {
        self.agent.flush().unwrap();
        std::iter::from_fn(|| self.all.try_recv().ok()).collect()
    }

    /// The payloads of [`events`](Self::events), which must be of these types.
    #[track_caller]
    pub fn expect<const N: usize>(&mut self, types: [&str; N]) -> [Value; N] {
        let events = self.events();
        assert_eq!(events.iter().map(Event::event_type).collect::<Vec<_>>(), types);
        std::array::from_fn(|index| serde_json::from_str(events[index].payload().as_str()).unwrap())
    }
}
