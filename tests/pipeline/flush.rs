use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};
use std::time::Duration;

use umbilical::{Agent, Hub, Tap};

use crate::support::*;

fn on(event_type: &str) -> Tap {
    Tap::new(event_type).types([event_type]).max_rate_per_sec(None)
}

/// Returns when all that has been published is in the taps' queues.
fn sequence(agent: &Agent) {
    futures::executor::block_on(agent.batch().publish_confirmed()).unwrap();
}

/// How many ticks a flush takes while a handler that answers each always has one more in hand.
fn ticks_to_flush(tap: Tap) -> u64 {
    let (_hub, agent) = hub_with_agent();
    let (allow, allowed) = mpsc::channel();
    let handled = Arc::new(AtomicU64::new(0));
    let count = handled.clone();
    agent
        .tap(tap.exclude_own_origin(false), move |event, context| {
            if event.event_type() == "custom.tick" {
                count.fetch_add(1, Relaxed);
                allowed.recv()?;
                context.emit("custom.answer", "{}")?;
            }
            Ok(())
        })
        .unwrap();
    agent.publish("custom.tick", "{}").unwrap();
    eventually("the first tick is in hand", || handled.load(Relaxed) == 1);
    let (mut flush, mut ticks) = (pin!(agent.flush_async()), 0);
    let mut is_flushed = || {
        (0..3).any(|_| {
            sequence(&agent);
            flush.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
        })
    };
    while !is_flushed() {
        ticks += 1;
        agent.publish("custom.tick", "{}").unwrap();
        allow.send(()).unwrap();
        eventually("the next tick is in hand", || handled.load(Relaxed) > ticks);
    }
    ticks
}

#[test]
fn a_flush_does_not_chase_later_events_and_their_answers() {
    assert_eq!(ticks_to_flush(on("custom.tick")), 1);
    // The first answer is queued behind the second tick, and may be delivered with the third.
    assert!(ticks_to_flush(custom("also answers")) <= 3);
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
