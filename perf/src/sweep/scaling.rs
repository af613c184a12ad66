//! Costs that should stay level as agents, taps and the replay window grow. Payloads have 200 bytes.

use anyhow::{Result, ensure};
use umbilical::{Agent, Hub, Tap};

use super::Line;
use super::load::{Count, Load, TYPE, nanos_each};

pub const BY_AGENTS: &[Line<usize>] = &[
    ("agents: load one", |&agents| {
        let (hub, load) = (Hub::new(), Load::small()?);
        nanos_each(agents, || crowd(&hub, &load, agents).map(drop))
    }),
    ("agents: event, to each", |&agents| to_agents(agents, agents)),
    ("agents: event, to one", |&agents| to_agents(agents, 1)),
    ("agents: unload one", |&agents| {
        let hub = Hub::new();
        crowd(&hub, &Load::small()?, agents)?;
        nanos_each(agents, || {
            ensure!(hub.shutdown(), "a tap did not drain");
            Ok(())
        })
    }),
];

pub const BY_TAPS: &[Line<usize>] = &[
    ("taps: add one", |&taps| {
        let (hub, load) = (Hub::new(), Load::small()?);
        let agent = hub.agent("tapped").load()?;
        nanos_each(taps, || add_taps(&agent, &load, taps, by_when).map(drop))
    }),
    ("taps: delivery, all match", |&taps| to_taps(taps, taps, |tap, _| tap.types([TYPE]))),
    ("taps: event, one by type", |&taps| {
        to_taps(taps, 1, |tap, number| match number {
            1 => tap.types([TYPE]),
            _ => tap.types([format!("custom.other_{number}")]),
        })
    }),
    ("taps: event, one by when", |&taps| to_taps(taps, 1, by_when)),
];

pub const BY_WINDOW: &[Line<usize>] = &[
    ("window: event", |&events| {
        let (hub, load) = (Hub::new(), Load::small()?);
        let agent = full_window(&hub, &load, events)?;
        let nanos = load.time(|| load.publish(&agent, TYPE).and_then(|()| Ok(agent.flush()?)))?;
        let oldest = agent.replay(None, 1).oldest_seq;
        ensure!(oldest == Some(agent.counters().last_seq + 1 - events as u64), "it is not full");
        Ok(nanos)
    }),
    ("window: page of 10", |&events| {
        let (hub, load) = (Hub::new(), Load::small()?);
        let agent = full_window(&hub, &load, events)?;
        let before = agent.counters().last_seq - events as u64;
        nanos_each(events / 10, || {
            (before..).step_by(10).take(events / 10).try_for_each(|since| {
                let page = agent.replay(Some(since), 10);
                ensure!(page.last_seq == Some(since + 10) && !page.gap, "{page:?}");
                Ok(())
            })
        })
    }),
];

/// Agents with a tap each.
fn crowd(hub: &Hub, load: &Load, agents: usize) -> Result<Vec<(Agent, Count)>> {
    let tapped = |number| {
        let agent = hub.agent(format!("agent-{number}")).load()?;
        load.count_at(&agent, Tap::new("count").types([TYPE])).map(|count| (agent, count))
    };
    let crowd = (0..agents).map(tapped).collect::<Result<_>>()?;
    Ok(hub.flush().map(|()| crowd)?)
}

/// Publishes to the `busy` ones in turn.
fn to_agents(agents: usize, busy: usize) -> Result<f64> {
    let (hub, load) = (Hub::new(), Load { count: 500_000, ..Load::small()? });
    let crowd = crowd(&hub, &load, agents)?;
    let mut turns = crowd[..busy].iter().cycle().take(load.count);
    let nanos = load.time(|| {
        turns.try_for_each(|(agent, _)| agent.publish_wait(TYPE, load.json))?;
        Ok(if busy == 1 { crowd[0].0.flush() } else { hub.flush() }?)
    })?;
    load.check(crowd.iter().map(|(_, count)| count.get()).sum()).map(|()| nanos)
}

/// Sets what the tap of this number, from 1, selects.
type Select = fn(Tap, usize) -> Tap;

fn by_when(tap: Tap, number: usize) -> Tap {
    tap.types([TYPE]).when(&format!("event.payload.changes === {number}"))
}

fn add_taps(agent: &Agent, load: &Load, taps: usize, select: Select) -> Result<Vec<Count>> {
    let add = |number| load.count_at(agent, select(Tap::new(format!("tap-{number}")), number));
    let counts = (1..=taps).map(add).collect::<Result<_>>()?;
    Ok(agent.flush().map(|()| counts)?)
}

/// The first `matching` taps get each event.
fn to_taps(taps: usize, matching: usize, select: Select) -> Result<f64> {
    let (hub, load) = (Hub::new(), Load::small()?);
    let load = Load { count: load.count.min(5_000_000 / matching), ..load };
    let agent = hub.agent("tapped").load()?;
    let counts = add_taps(&agent, &load, taps, select)?;
    let nanos = load.time(|| load.publish(&agent, TYPE).and_then(|()| Ok(agent.flush()?)))?;
    counts[..matching].iter().try_for_each(|count| load.check(count.get()))?;
    ensure!(counts[matching..].iter().all(|count| count.get() == 0), "another tap got events");
    Ok(nanos / matching as f64)
}

fn full_window(hub: &Hub, load: &Load, events: usize) -> Result<Agent> {
    let agent = hub.agent("replayed").replay_window(events).load()?;
    (0..events.div_ceil(load.count)).try_for_each(|_| load.publish(&agent, TYPE))?;
    Ok(agent.flush().map(|()| agent)?)
}
