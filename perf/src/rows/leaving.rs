//! What the rows that leave the process share: the mix, published for a while and then flushed.

use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use umbilical::{Agent, Envelope, Payload};

use crate::workload::{Event, Events};

pub const UNIT: crate::contest::Unit = crate::contest::Unit::Rate("k events/s");

pub fn rate(events: usize, started: Instant) -> f64 {
    events as f64 / started.elapsed().as_secs_f64() / 1e3
}

/// The number of events that takes about `time`, going by the last run.
pub struct Pace(f64);

impl Pace {
    pub fn new(thousands_a_second: f64) -> Self {
        Self(thousands_a_second)
    }

    pub fn events(&self, time: Duration) -> usize {
        ((self.0 * 1e3 * time.as_secs_f64()) as usize).max(16)
    }

    pub fn note(&mut self, rate: f64) -> f64 {
        self.0 = rate;
        rate
    }
}

/// Publishes the mix event by event, to the agents in turn.
pub fn publish(agents: &[Agent], mix: Events, count: usize) -> Result<()> {
    let mut batches: Vec<_> = agents.iter().map(|agent| agent.batch()).collect();
    for (number, event) in mix.iter().cycle().take(count).enumerate() {
        let batch = &mut batches[number % agents.len()];
        batch.push_envelope(&envelope(event, 0, None)?)?;
        batch.publish_wait()?;
    }
    Ok(())
}

/// Both sides check the payload, and read the same clock.
pub fn envelope<'a>(
    event: &Event<'a>,
    seq: u64,
    agent_id: Option<&'a str>,
) -> Result<Envelope<'a>> {
    let timestamp = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64;
    let rest = Envelope::new(event.event_type, Payload::new(event.payload)?);
    Ok(Envelope { seq, timestamp, source: event.source, agent_id, turn_id: event.turn_id, ..rest })
}
