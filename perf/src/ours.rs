//! The jobs, done with umbilical's public API.

use std::fs::File;
use std::path::Path;
use std::rc::Rc;
use std::sync::mpsc;

use anyhow::Result;
use umbilical::config::AgentConfig;
use umbilical::lines::{Block, Reader};
use umbilical::{Envelope, Hub, PublishError, Scope, Tap};

use crate::contest::Contender;
use crate::job::{Item, Job, Measure, Pipe, Taps};
use crate::sink::Sink;
use crate::workload::Event;

/// The settings that a row may change.
#[derive(Clone, Copy)]
pub struct Setup {
    pub spin: bool,
    pub inline: bool,
}

impl Setup {
    pub const DEFAULT: Self = Self { spin: false, inline: false };

    pub fn contender(self, job: &Rc<Job>) -> Contender {
        let name = if self.inline { "umbilical, inline" } else { "umbilical" };
        let own = Rc::clone(job);
        job.contender(name, move |_, sinks| self.start(&own, sinks))
    }

    /// A tap without a rate cap, whose types are still to be set.
    pub fn tap(self, number: usize) -> Tap {
        let tap = Tap::new(format!("tap-{number}")).allow_wildcard().max_rate_per_sec(None);
        if self.inline { tap.inline() } else { tap }
    }

    pub fn start(self, job: &Job, sinks: Vec<Sink>) -> Result<Running> {
        let taps = &job.shape.taps;
        let is_filtered = matches!(taps, Taps::Filtered(_));
        let hub = Hub::builder().spin(self.spin).build();
        let (mut sinks, mut scopes) = (sinks.into_iter(), Vec::new());
        for number in 0..job.shape.agents {
            let agent = hub.load(carry_everything(&format!("agent-{number}"), is_filtered))?;
            for (index, mut sink) in sinks.by_ref().take(taps.count()).enumerate() {
                let tap = match taps {
                    // All that the job publishes, without the agent's own lifecycle events.
                    Taps::Plain(_) => self.tap(index).types(["custom.*"]),
                    Taps::Filtered(filters) => {
                        let filter = &filters[index];
                        self.tap(index).types(filter.types).when(&filter.when.javascript())
                    }
                };
                agent.tap(tap, move |event, _| {
                    let envelope = event.envelope();
                    sink.deliver(envelope.seq, envelope.timestamp, &borrow(&envelope));
                    Ok(())
                })?;
            }
            scopes.extend(job.origins.iter().map(|&(source, turn_id)| match turn_id {
                Some(turn_id) => agent.turn(turn_id).with_source(source),
                None => agent.with_source(source),
            }));
        }
        hub.flush()?;
        let waits = job.shape.measure == Measure::Throughput;
        Ok(Running { scopes, origins: job.origins.len(), is_filtered, waits, _hub: hub })
    }
}

/// A config that keeps `turn.delta`, which the peers carry too.
pub fn carry_everything(id: &str, replay: bool) -> AgentConfig {
    let mut config = AgentConfig::new(id);
    config.stream_deltas = true;
    config.log.enabled = replay;
    config
}

#[inline]
fn borrow<'a>(envelope: &Envelope<'a>) -> Event<'a> {
    let Envelope { event_type, source, turn_id, payload, .. } = *envelope;
    Event { event_type, source, turn_id, payload: payload.as_str() }
}

pub struct Running {
    /// Agent by agent, one for each origin: a host keeps its turn's scope while the turn lasts.
    scopes: Vec<Scope>,
    origins: usize,
    is_filtered: bool,
    waits: bool,
    _hub: Hub,
}

impl Running {
    #[inline]
    fn each(
        &self,
        mut items: impl Iterator<Item = &'static Item>,
        publish: impl Fn(&Scope, &Item) -> Result<(), PublishError>,
    ) -> Result<()> {
        let mut agent = 0;
        Ok(items.try_for_each(|item| {
            let scope = &self.scopes[agent + item.origin];
            agent += self.origins;
            if agent == self.scopes.len() {
                agent = 0;
            }
            publish(scope, item)
        })?)
    }
}

impl Pipe for Running {
    fn publish(&self, items: impl Iterator<Item = &'static Item>) -> Result<()> {
        if self.is_filtered {
            self.each(items, |to, Item { event, .. }| {
                to.publish_wait(event.event_type, event.payload)
            })
        } else if self.waits {
            self.each(items, |to, item| to.publish_wait(item.event.event_type, item.valid))
        } else {
            self.each(items, |to, item| to.publish(item.event.event_type, item.valid))
        }
    }
}

/// The events of an event file as a tap would get them. Bad lines are reported and left out.
pub fn read_settled(path: &Path) -> Result<Vec<Event<'static>>> {
    let (mut reader, mut block) = (Reader::new(File::open(path)?), Block::default());
    let hub = Hub::new();
    let agent = hub.load(carry_everything("input", false))?;
    let (sender, settled) = mpsc::channel();
    agent.tap(Setup::DEFAULT.tap(0), move |event, _| {
        let keep = |text: &str| &*text.to_owned().leak();
        let Event { event_type, source, turn_id, payload } = borrow(&event.envelope());
        let (event_type, source, payload) = (keep(event_type), keep(source), keep(payload));
        Ok(sender.send(Event { event_type, source, turn_id: turn_id.map(keep), payload })?)
    })?;
    agent.flush()?;
    settled.try_iter().for_each(drop);
    let mut batch = agent.batch();
    while reader.read_block(&mut block)? {
        for line in block.lines() {
            match &line.event {
                Ok(event) => batch.push_envelope(&event.envelope())?,
                Err(error) => eprintln!("{}:{}: {error}", path.display(), line.number),
            }
        }
        batch.publish_wait()?;
        agent.flush()?;
    }
    Ok(settled.try_iter().collect())
}
