//! Allocations, default latency, and the cost of taps that do not match.

use std::time::{Duration, Instant};

use anyhow::Result;
use umbilical::{Agent, Hub, Tap};

use super::Figure;
use crate::allocator::count_allocations;
use crate::contest::Spread;
use crate::job::{Job, Measure, PACE, Shape};
use crate::ours::Setup;
use crate::workload::{self, Events};

/// How far two timings may differ and still be called flat.
const FLAT: f64 = 1.25;

pub fn allocations() -> Result<Vec<Figure>> {
    let (hub, events) = (Hub::new(), workload::small());
    let agent = hub.agent("steady").load()?;
    agent.tap(Setup::DEFAULT.tap(0).types([events[0].event_type]), |_, _| Ok(()))?;
    let publish = |count| {
        events.iter().cycle().take(count).try_for_each(|event| {
            let due = Instant::now() + PACE;
            while Instant::now() < due {}
            agent.publish(event.event_type, event.payload)
        })
    };
    publish(20_000)?;
    let (published, allocations) = count_allocations(|| publish(100_000));
    published?;
    Ok(vec![Figure::new("allocations in 100,000 publishes", allocations as f64).at_most(0.0)])
}

pub fn default_delivery() -> Result<Vec<Figure>> {
    let job =
        Job::new(workload::small(), Shape { measure: Measure::DeliveryP50, ..Shape::ONE_TO_ONE })?;
    let time = Duration::from_secs(1);
    let nanos = job.measure(time, |_, sinks| Setup::DEFAULT.start(&job, sinks))?.figure;
    Ok(vec![Figure::new("µs from publish to handler, median", nanos / 1e3).at_most(100.0)])
}

pub fn unmatched_taps() -> Result<Vec<Figure>> {
    let events = workload::small();
    let by_type = |tap| Setup::DEFAULT.tap(tap).types([format!("custom.other_{tap}")]);
    let by_when = |tap| {
        let when = format!("event.payload.note === 'other_{tap}'");
        Setup::DEFAULT.tap(tap).types([events[0].event_type]).when(&when)
    };
    let figures = [compare("type", events, by_type)?, compare("when", events, by_when)?];
    Ok(figures.into_iter().flatten().collect())
}

fn compare(by: &str, events: Events, tap: impl Fn(usize) -> Tap) -> Result<[Figure; 3]> {
    let hub = Hub::new();
    let load = |taps: usize| -> Result<Agent> {
        let agent = hub.agent(format!("taps-{taps}")).load()?;
        for number in 0..taps {
            agent.tap(tap(number), |_, _| Ok(()))?;
        }
        Ok(agent)
    };
    let (one, many) = (load(1)?, load(1_000)?);
    let round = |_| Ok([nanos_each(&one, events)?, nanos_each(&many, events)?]);
    let rounds = (0..21).map(round).collect::<Result<Vec<_>>>()?;
    let median = |of: fn(&[f64; 2]) -> f64| Spread::of(rounds.iter().map(of).collect()).median;
    Ok([
        Figure::new(format!("ns an event, 1 tap missed by {by}"), median(|[one, _]| *one)),
        Figure::new(format!("ns an event, 1,000 missed by {by}"), median(|[_, many]| *many)),
        Figure::new("times as much", median(|[one, many]| many / one)).at_most(FLAT),
    ])
}

fn nanos_each(agent: &Agent, events: Events) -> Result<f64> {
    const COUNT: usize = 100_000;
    // Validated beforehand: validation would hide the router's cost behind the publisher's.
    let valid = events.iter().map(|event| umbilical::Payload::new(event.payload));
    let payloads = valid.collect::<Result<Vec<_>, _>>()?;
    let started = Instant::now();
    for &payload in payloads.iter().cycle().take(COUNT) {
        agent.publish_wait(events[0].event_type, payload)?;
    }
    agent.flush()?;
    Ok(started.elapsed().as_nanos() as f64 / COUNT as f64)
}
