use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::time::Duration;

use umbilical::{Hub, Tap};

use crate::support::*;

fn on(event_type: &str) -> Tap {
    Tap::new(event_type).types([event_type]).max_rate_per_sec(None)
}

/// Returns when all that has been published is in the taps' queues.
fn sequence(agent: &umbilical::Agent) {
    futures::executor::block_on(agent.batch().publish_confirmed()).unwrap();
}

#[test]
fn a_flush_does_not_chase_the_answers_to_later_events() {
    let (_hub, agent) = hub_with_agent();
    let (allow, allowed) = mpsc::channel();
    agent
        .tap(on("custom.tick"), move |_, context| {
            allowed.recv()?;
            Ok(context.emit("custom.answer", "{}")?)
        })
        .unwrap();
    agent.publish("custom.tick", "{}").unwrap();
    let (mut flush, mut ticks) = (pin!(agent.flush_async()), 0);
    let mut is_flushed = || {
        (0..2).any(|_| {
            sequence(&agent);
            flush.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
        })
    };
    // The handler always has one more tick in hand.
    while !is_flushed() {
        ticks += 1;
        agent.publish("custom.tick", "{}").unwrap();
        allow.send(()).unwrap();
        eventually("a tick is handled", || counters(&agent, "custom.tick").delivered == ticks);
    }
    assert_eq!(ticks, 2, "the first tick, and the one that was queued with its answer");
}

#[test]
fn a_flush_does_not_wait_for_what_one_tap_got_while_another_was_slow() {
    let (_hub, agent) = hub_with_agent();
    let [(first, slow), (_second, stuck)] = [Gate::new(), Gate::new()];
    agent.tap(on("custom.early"), slow).unwrap();
    agent.tap(on("custom.late"), stuck).unwrap();
    agent.publish("custom.early", "{}").unwrap();
    let mut flush = pin!(agent.flush_async());
    let mut poll = || flush.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    for _ in 0..2 {
        assert!(poll().is_pending());
        sequence(&agent);
    }
    agent.publish("custom.late", "{}").unwrap();
    sequence(&agent);
    drop(first);
    eventually("the flush ends", || poll().is_ready());
}

#[test]
fn a_hubs_flush_follows_a_chain_from_one_agent_to_another() {
    let hub = Hub::new();
    let [quiet, busy] = ["a", "b"].map(|id| hub.agent(id).load().unwrap());
    let (seen, target) = (Seen::default(), quiet.clone());
    let mut keep = seen.handler();
    let slowly = || std::thread::sleep(Duration::from_millis(50));
    quiet
        .tap(on("custom.second"), move |event, context| {
            slowly();
            keep(event, context)
        })
        .unwrap();
    busy.tap(on("custom.first"), move |_, _| {
        slowly();
        Ok(target.publish("custom.second", "{}")?)
    })
    .unwrap();
    busy.publish("custom.first", "{}").unwrap();
    hub.flush().unwrap();
    assert_eq!(seen.types(), ["custom.second"]);
}
